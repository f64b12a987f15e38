"""Stagehand. Each `act`, `observe` or `extract` is a conversation of its own, which it answers in JSON."""

from typing import Any

from test_agent.agents import command, outside, with_chromium
from test_agent.agents.preset import AgentJob, Launch, Preset
from test_agent.agents.providers import versioned_address
from test_agent.core.exact_json import strings_in
from test_agent.gateway.conversation import Call, Reply
from test_agent.gateway.lenient import fields, objects, string
from test_agent.gateway.structured_output import action, as_actions, schemas_with
from test_agent.gateway.traits import AgentTraits, IdKind, IdRules, Rename
from test_agent.gateway.wire import Body
from test_agent.web.chromium import named_or_on_path

_REMEDY = "install Node.js, and run `npm install @browserbasehq/stagehand` in the suite's folder"
_LAUNCHER = "run_stagehand.mjs"
_EXTRACTING = "You are extracting content on behalf of a user."
_OF_A_LINK = "This field must be the element-ID"  # starts the description of a field that the user asked for as a URL
# An id is a frame's number and Chromium's backend node id. The call after an `extract` quotes the ids of its links.
_KINDS = {"element": IdKind([r"(?:^ *|Tree: |Tree:\\n|DOM: |\\n *)\[(\d+-\d+)\] "], [r'"(\d+-\d+)"'])}


def _renamed(value: Any, request: Body, rename: Rename) -> Any:
    if not isinstance(value, dict) or not value:
        return value
    for schema in schemas_with(next(iter(value)), request):
        value = _with_links(value, schema, rename)
    return _with_elements(value, rename)


def _with_elements(value: Any, rename: Rename) -> Any:
    if isinstance(value, list):
        return [_with_elements(item, rename) for item in value]
    if not isinstance(value, dict):
        return value
    if "elementId" not in value:
        return {key: _with_elements(item, rename) for key, item in value.items()}
    renamed = value | {"elementId": rename("element", value["elementId"])}
    if value.get("method") == "dragAndDrop" and isinstance(value.get("arguments"), list):
        renamed["arguments"] = [rename("element", target) for target in value["arguments"]]
    return renamed


def _with_links(value: Any, schema: Body, rename: Rename) -> Any:
    """A score such as "0-12" looks like an id, so only the schema tells."""
    if string(schema, "description").startswith(_OF_A_LINK):
        return rename("element", value)
    for choice in objects(schema.get("anyOf")):
        if (renamed := _with_links(value, choice, rename)) != value:
            return renamed
    if isinstance(value, list):
        return [_with_links(item, fields(schema, "items"), rename) for item in value]
    if isinstance(value, dict):
        return {key: _with_links(item, fields(schema, "properties", key), rename) for key, item in value.items()}
    return value


def _actions(request: Body, reply: Reply) -> list[Call]:
    """What `observe` proposes counts too, since the script can act on it without asking the model again."""

    def read(output: Body) -> list[Call]:
        if output and any(text.startswith(_EXTRACTING) for text in strings_in(request)):
            return [action("extract", output)]
        steps = [output, fields(output, "action"), *objects(output.get("elements"))]
        return [
            action(step["method"], {key: item for key, item in step.items() if key != "method"})
            for step in steps
            if "elementId" in step and string(step, "method")
        ]

    return as_actions(reply, read)


def _action_names(request: Body) -> list[str]:
    methods = [fields(schema, "properties", "method").get("enum") for schema in schemas_with("elementId", request)]
    return ["extract", *strings_in(methods)]


def _variables(job: AgentJob) -> dict[str, str]:
    found = named_or_on_path(job.settings)
    return with_chromium.variables(job) | ({"CHROME_PATH": found} if found else {})


def _launch(job: AgentJob) -> Launch:
    base_url = versioned_address(job.model)
    options = {"suite": str(job.settings.root), "base_url": base_url, **with_chromium.browser_options(job)}
    return with_chromium.launcher(_LAUNCHER, job, **options)


PRESET = Preset(
    "Stagehand",
    _REMEDY,
    lambda settings: outside.find_program("node", settings, _REMEDY, "the program"),
    lambda settings: [str(with_chromium.LAUNCHERS / _LAUNCHER), "--version", str(settings.root)],
    {},
    _launch,
    command.read,
    requires={"Chromium": with_chromium.find_chromium},
    traits=AgentTraits(
        sends_history=False,
        masks={r'<date display="local" iso="[^"]*">[^<]*': "<date>{{date}}"},
        ids=IdRules(_KINDS, _renamed),
        actions=_actions,
        action_names=_action_names,
    ),
    starts_chromium=True,
    page_tools=("goto", "ariaTree"),
    variables=_variables,
)
