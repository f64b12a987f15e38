"""A model's call as a drill's node, without the addresses and ids of this one run."""

import re
from functools import partial
from typing import Any

from test_agent.actions.model_steps.action import ModelOutcome
from test_agent.actions.model_steps.calls import ToolCall
from test_agent.core import yaml_file
from test_agent.core.exact_json import map_strings, strings_in
from test_agent.core.output import Output
from test_agent.recorder.correlation import Correlator
from test_agent.recorder.generated_ids import GeneratedIds, generalised
from test_agent.recorder.pruning import says_nothing
from test_agent.tools.addresses import on_loopback, relative


class NodeWriter:
    """Fed the calls in order. A later one may add to the `save` of an earlier node."""

    def __init__(self, scenario_text: str, outcome: ModelOutcome) -> None:
        app, traffic = outcome.context.app, outcome.require_session().traffic
        outputs = [each for _, call in outcome.calls for each in (call.output, call.page) if each]
        bodies = [*(each.text for each in outputs), *(each.body for each in traffic if each.body)]
        pages = (f"[url={each.details.get('url', '')}] {each.details.get('refs', '')}" for each in outputs)
        urls = [*(each.url for each in traffic if each.is_main), *re.findall(r"\[url=(\S*)\]", " ".join(pages))]
        self._ids = GeneratedIds(bodies, urls, scenario_text)
        self._correlator = Correlator(scenario_text, self._ids)
        self._base_url = app.base_url or ""
        self._settings = {self._base_url: "{{BASE_URL}}"} | ({str(app.database): "{{APP_DB}}"} if app.database else {})
        self._shown = ""  # by the app so far
        self._chosen: set[str] = set()  # ids that the model was the first to use
        self.literal_ids: list[str] = []

    def node_of(self, call: ToolCall) -> dict[str, Any]:
        args = self._arguments(call)
        checks = map_strings(self._checks(call), partial(self._portable, is_sent=False), keys=False)
        telling = self._telling(checks, call.tool)
        node = {
            "args": args,
            "assert": [each for at, each in enumerate(telling) if each not in telling[:at]],
            "save": map_strings(call.node["save"], str),
            "poll": yaml_file.as_json(call.node.get("poll")),
        }
        self._passed(call, node)
        return node

    def snapshot_after(self, call: ToolCall, page: Output) -> dict[str, Any]:
        node = {"args": {"tool": "browser_snapshot"}, "assert": [], "save": {}}
        self._passed(call._replace(output=page, saved={}), node)
        return node

    def has_a_check(self, call: ToolCall) -> bool:
        """One that is about more than an id."""
        return bool(self._telling(call.node["assert"], call.tool))

    def _telling(self, checks: list[dict[str, Any]], tool: str) -> list[dict[str, Any]]:
        """Those that still say something without their ids."""
        kept = (generalised(each, self._spans(str(each["expected"]))) for each in checks)
        return [each for each in kept if each and not says_nothing(each, tool)]

    def _passed(self, call: ToolCall, node: dict[str, Any]) -> None:
        self._correlator.passed(call, node["save"])
        self._shown += f"\n{call.output.text}\n{call.output.details.get('refs', '')}"

    def _arguments(self, call: ToolCall) -> dict[str, Any]:
        args = dict(call.node["args"])
        del args["tool"]
        if "url" in args:
            is_a_part = call.tool == "browser_wait_for"
            args["url"] = self._path_only(args["url"]) if is_a_part else relative(args["url"], self._base_url)
        if isinstance(args.get("body"), dict | list):
            args["body"] = yaml_file.json_text(args["body"])

        def portable(text: str) -> str:
            return self._portable(call.selectors.get(text, text) if self._ids.spans(text) else text)

        args = map_strings(yaml_file.as_json(args), portable, keys=False)
        for value in (text[start:end] for text in strings_in(args) for start, end in self._spans(text)):
            if not re.search(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])", self._shown):
                self._chosen.add(value)
            elif value not in self.literal_ids:
                self.literal_ids.append(value)
        return {"tool": call.tool, **args}

    def _checks(self, call: ToolCall) -> list[dict[str, Any]]:
        checks: list[dict[str, Any]] = yaml_file.as_json(call.node["assert"])
        for each in (each for each in checks if each["type"] == "url_contains"):
            each["expected"] = self._path_only(str(each["expected"]))
        # The model has seen this status or exit code, and found the step right with it.
        code, is_worth_checking = call.output.code, call.output.trouble or call.tool == "http_request"
        if code is not None and is_worth_checking and not any(each["type"] == "exit_code" for each in checks):
            checks.insert(0, {"type": "exit_code", "expected": code})
        return checks

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return [(start, end) for start, end in self._ids.spans(text) if text[start:end] not in self._chosen]

    def _portable(self, text: str, *, is_sent: bool = True) -> str:
        for value, placeholder in self._settings.items():
            text = text.replace(value, placeholder)
        return self._correlator.placeholders_in(text, is_sent=is_sent)

    def _path_only(self, text: str) -> str:
        """The browser spells the host in its own way."""
        return text.replace(self._base_url, "").replace(on_loopback(self._base_url), "") or "/"
