"""browser-use. It sends no history, and its actions are JSON that it asks for as structured output."""

import re
from typing import Any

from test_agent.agents import command, with_chromium
from test_agent.agents.preset import AgentJob, Launch, Preset
from test_agent.core.exact_json import map_strings, strings_in
from test_agent.gateway.conversation import Call
from test_agent.gateway.lenient import fields, objects
from test_agent.gateway.structured_output import action, as_actions, schemas_with
from test_agent.gateway.traits import AgentTraits, IdKind, IdRules, Rename
from test_agent.gateway.wire import Body
from test_agent.web.chromium import sandboxed

_REMEDY = "install it with `python3 -m venv .venv && .venv/bin/pip install browser-use` in the suite's folder"
_LAUNCHER = "run_browser_use.py"
_QUIET = {
    **dict.fromkeys(("ANONYMIZED_TELEMETRY", "BROWSER_USE_CLOUD_SYNC", "BROWSER_USE_VERSION_CHECK"), "false"),
    **dict.fromkeys(("BROWSER_USE_DISABLE_EXTENSIONS", "BROWSER_USE_HEADLESS"), "true"),  # it downloads the extensions
}
_INDENT = r"^\t*(?:\|SHADOW\((?:open|closed)\)\|)?"
_MASKS = {
    r"(?<=Today:)\d{4}-\d\d-\d\d": "{{date}}",
    r"\d+ network request\(s\) in flight and little text rendered - page may still be loading, consider waiting - ": "",
    # These count the marks that it draws around an element after a click, which fade by themselves.
    r"Page appears empty - consider waiting - |, \d+ total elements(?=</page_stats>)": "",
    # The star of a new element. It goes by the ids, which a new page may or may not share with the last one.
    rf"(?m)({_INDENT})\*(?=(?:\|scroll element)?\[\d+\]<)": r"\1",
    r"(browser_use_agent_|browser-use-downloads-)[\w-]+": r"\1{{…}}",
}
# An element's id is Chromium's backend node id, which depends on timing. A tab's is the end of its target id.
_KINDS = {
    "element": IdKind(
        [_INDENT + r"\*?(?:\|scroll element)?\[(\d+)\]<"],
        [r'"index": "?(\d+)', r"\b(?:[Ii]ndex(?::? |=| \[)|element )(\d+)"],
    ),
    "tab": IdKind(
        [r"^Tab ([0-9A-F]{4}):", r"Current tab: ([0-9A-F]{4})$"],
        [r'(?:tab_id"?: "?|[Tt]ab #)([0-9A-F]{4})\b'],
    ),
}
_ID_FIELDS = {"index": "element", "tab_id": "tab"}
_CUT_PAGE = r"(?s)Interactive elements \(truncated to \d+ characters\):.*?(?=(?:\n\[End of page\])?\n</browser_state>)"


def _renamed(value: Any, _: Body, rename: Rename) -> Any:
    def with_ids(args: Any) -> Any:
        if not isinstance(args, dict):
            return args
        return {key: rename(_ID_FIELDS[key], item) if key in _ID_FIELDS else item for key, item in args.items()}

    if not (steps := objects(fields(value).get("action"))) or steps != value["action"]:
        return value
    return value | {"action": [{name: with_ids(args) for name, args in step.items()} for step in steps]}


def _cut_alike(old: Any, new: Any) -> tuple[Any, Any]:
    """It cuts a long page at a number of characters, so longer ids leave less room. The lines that both have count."""
    cut = [found[0] for text in strings_in([old, new]) if (found := re.search(_CUT_PAGE, text))]
    if len(cut) != 2:
        return old, new
    lines = min(page.count("\n") for page in cut)

    def shortened(text: str) -> str:
        return re.sub(_CUT_PAGE, lambda page: "\n".join(page[0].split("\n")[:lines]), text)

    return map_strings(old, shortened), map_strings(new, shortened)


def _actions(output: Body) -> list[Call]:
    steps = objects(output.get("action"))
    return [action(name, args) for step in steps for name, args in step.items() if args is not None]


def _action_names(request: Body) -> list[str]:
    items = [fields(schema, "properties", "action", "items") for schema in schemas_with("action", request)]
    choices = (choice for each in items for choice in objects(each.get("anyOf") or each.get("any_of")) or [each])
    return [name for choice in choices for name in fields(choice, "properties")]


def _variables(job: AgentJob) -> dict[str, str]:
    # Chromium does not start as root with its sandbox on, and this is browser-use's switch for that.
    return with_chromium.variables(job) | ({} if sandboxed() else {"IN_DOCKER": "true"})


def _launch(job: AgentJob) -> Launch:
    return with_chromium.launcher(_LAUNCHER, job, **with_chromium.browser_options(job))


PRESET = Preset(
    "browser-use",
    _REMEDY,
    lambda settings: with_chromium.find_python("browser_use", settings, _REMEDY),
    lambda _: [str(with_chromium.LAUNCHERS / _LAUNCHER), "--version"],
    _QUIET,
    _launch,
    command.read,
    requires={"Chromium": with_chromium.find_chromium},
    traits=AgentTraits(
        sends_history=False,
        closing_replies={"^You are an expert judge": {"verdict": True}},  # it judges its own run, which changes nothing
        masks=_MASKS,
        ids=IdRules(_KINDS, _renamed),
        cut_alike=_cut_alike,
        actions=lambda _, reply: as_actions(reply, _actions),
        action_names=_action_names,
    ),
    starts_chromium=True,
    page_tools=("navigate",),
    variables=_variables,
)
