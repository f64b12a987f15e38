"""A model's call of a tool, taken as a step, and its result in words for that model."""

import json
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.actions.model_steps.prompt import CHECKS, PAGE, READ, WITH_SHELL
from test_agent.actions.steps.interpreter import Interpreter
from test_agent.actions.steps.node import read_node
from test_agent.core import yaml_file
from test_agent.core.credentials import variable_for
from test_agent.core.errors import Diagnostics, unknown
from test_agent.core.exact_json import map_strings
from test_agent.core.interpolation import credentials_in, doubled
from test_agent.core.output import Output
from test_agent.core.results import CheckResult, Verdict
from test_agent.core.text import QUOTE, clip
from test_agent.core.values import Document
from test_agent.tools.browser import snapshot
from test_agent.tools.errors import ToolFailed
from test_agent.tools.page import inspection, interaction
from test_agent.tools.probe.tool import NAME as PROBE
from test_agent.tools.session import ToolSession
from test_agent.tools.state import ObservedRequest

_ACTIONS = {tool.name for tool in interaction.TOOLS} | {"browser_wait_for"}  # the model is shown the page after these
_LONGEST_POLL = 300
_PLAIN_HEADERS = ("date", "server", "vary", "connection", "keep-alive")


class Refused(Exception):
    """The call was not made."""


class ToolCall(NamedTuple):
    """A call whose tool ran. `node` has the checks that held, and what it saved."""

    node: dict[str, Any]
    output: Output
    page: Output | None  # as the model was shown it
    saved: dict[str, str]
    failed: bool  # a check of it did not hold
    expects_its_code: bool = False  # a check of it is about its status or exit code
    refused: ObservedRequest | None = None  # the request that got its bad status

    @property
    def is_about_the_page(self) -> bool:
        """It acted on the page, or took a snapshot."""
        return self.page is not None or self.output.part is not None


class CallResult(NamedTuple):
    call: str  # as a report shows it
    text: str
    worked: bool
    tool_call: ToolCall | None = None
    error: CheckResult | None = None  # the scenario cannot be judged

    @property
    def is_checked(self) -> bool:
        """So that the model need not have read it."""
        return self.tool_call is None or bool(self.tool_call.node["assert"])


class Caller:
    def __init__(self, session: ToolSession, offered: Collection[str]) -> None:
        self._interpreter, self._session, self._offered = Interpreter(session), session, offered
        self._results: list[str] = []

    async def call(self, tool: str, args: Any) -> CallResult:
        shown = f"{tool} {json.dumps(args, ensure_ascii=False)}"
        try:
            raw = await self._node(tool, args)
            document = Document(Path(), lambda _: 1, Diagnostics())
            node = read_node(raw, 0, document, self._session.placeholders._replace(keyring=None))
            if node is None or document.diagnostics.errors:
                raise Refused("; ".join(problem.what for problem in document.diagnostics.errors))
            self._require_own_files(node.args)
        except (Refused, ToolFailed) as refusal:
            return CallResult(shown, f"REFUSED: {refusal}", False)
        result = await self._interpreter.take(node._replace(poll=min(node.poll, _LONGEST_POLL)))
        failure, output = next(iter(result.failures), None), result.output
        lines = [f"FAILED: {failure.message}"] if failure else []
        page = await self._page() if tool in _ACTIONS else None
        saved = {name: value for name in node.save if not failure and (value := self._session.saved[name]) is not None}
        redact = self._session.context.secrets.redact
        lines += [f"Saved {name} = {clip(redact(value), 200)}" for name, value in saved.items()]
        lines += [_in_words(output) if output else result.said, _in_words(page) if page else ""]
        if failure and not output and not result.said:
            lines += [line.removeprefix(QUOTE) for line in failure.evidence]
        tool_call = None
        if output:
            held = [
                each for each, (check, _) in zip(raw["assert"], result.checks, strict=False) if check.verdict.passed
            ]
            tool_call = ToolCall(
                {**raw, "assert": held, "save": raw["save"] if saved else {}}, output, page, saved, bool(failure)
            )
            tool_call = tool_call._replace(expects_its_code=any(each.is_about_the_code for each in node.assertions))
            if has_a_bad_code(output):
                same = (seen for seen in reversed(self._session.traffic) if seen.is_main and seen.status == output.code)
                tool_call = tool_call._replace(refused=next(same, None))
        if tool == PROBE and output and output.trouble:  # unlike a 404, this is nothing that a step could want
            return CallResult(self._interpreter.call_of(node), f"FAILED: {output.trouble}\n{output.text}", False)
        error = failure if failure and failure.verdict == Verdict.ERROR else None
        return CallResult(
            self._interpreter.call_of(node), "\n".join(filter(None, lines)), not failure, tool_call, error
        )

    async def _node(self, tool: str, args: Any) -> dict[str, Any]:
        if tool in WITH_SHELL and tool not in self._offered:
            raise Refused(f'{tool} is off; the suite would need allow = ["shell"] under [scenarios]')
        if tool not in self._offered:
            raise Refused(unknown("tool", tool, self._offered))
        if not isinstance(args, dict):
            raise Refused("the arguments must be a JSON object")
        given = yaml_file.from_json(self._with_placeholders(_without_blanks(args)))
        checks, save, poll = given.pop("expect", []), given.pop("save", {}), given.pop("poll", None)
        checks = checks if isinstance(checks, list) else [checks]
        if not all(
            isinstance(each, dict) and each.get("type") in CHECKS and each.keys() <= {"type", "expected", "source"}
            for each in checks
        ):
            raise Refused(f"each entry of expect needs `expected` and a type: {', '.join(CHECKS)}")
        named = [*credentials_in(json.dumps(args)), *filter(None, [given.get("credential")])]
        for name in named:
            if variable_for(str(name)) not in self._session.context.app.keyring.stored:
                raise Refused(f"the scenario names no credential {name}")
        if tool == "sql_query":
            given["database"] = "{{APP_DB}}"
        fields = given.get("fields")
        for target in (given, *(fields if isinstance(fields, list) else ())):
            if isinstance(target, dict) and snapshot.is_ref(ref := str(target.get("ref"))):
                lasting = partial((await self._session.tabs()).lasting_selector, ref)
                target["selector"] = await self._session.within(10, lasting)
                del target["ref"]
        return {"args": {**given, "tool": tool}, "assert": checks, "save": save, **({"poll": poll} if poll else {})}

    def _with_placeholders(self, args: dict[str, Any]) -> dict[str, Any]:
        """Scenarios write a saved value as `{name}`, and so does their model. In code, that may be an object."""

        def respelt(text: str) -> str:
            return doubled(text.replace("\0", ""), self._session.saved)

        is_code = {"code", "expression", "save"}
        return {key: value if key in is_code else map_strings(value, respelt) for key, value in args.items()}

    def _require_own_files(self, args: Any) -> None:
        """Without a shell, a model uploads only what lies openly in the suite."""
        parts = args.get("multipart") or ()
        root = self._session.context.settings.root
        uploads = [part.get("file_path") for part in ([parts] if isinstance(parts, dict) else parts)]
        for name in filter(None, [args.get("body_path"), *uploads]):
            with suppress(ValueError):
                path = self._session.path(self._session.fill(name)).resolve()
                if WITH_SHELL[0] in self._offered or not any(
                    part.startswith(".") for part in path.relative_to(root).parts
                ):
                    continue
            raise Refused(f"{name} is outside the suite, or hidden")

    async def _page(self) -> Output | None:
        with suppress(ToolFailed):
            page: Output = await self._session.within(10, lambda: inspection.take_snapshot(self._session, {}))
            return page
        return None

    def for_the_model(self, text: str) -> str:
        """Redacted, and then cut. The whole goes to a file."""
        text = self._session.context.secrets.redact(text) or "It gave no output."
        if len(text) <= PAGE:
            return text
        self._results.append(text)
        self._session.context.files[f"results/{len(self._results)}.txt"] = text
        return self.read(len(self._results), 1)

    def read(self, result: int, page: int) -> str:
        if not 1 <= result <= len(self._results):
            raise Refused(f"there is no result {result}")
        text, size = self._results[result - 1], PAGE - 100
        if not 1 <= page <= (pages := -(-len(text) // size)):
            raise Refused(f"result {result} has {pages} pages")
        mark = f"[Page {page} of {pages} of result {result}. {READ} gives the others.]"
        return f"{text[(page - 1) * size : page * size]}\n{mark}"


def has_a_bad_code(output: Output) -> bool:
    """A click that leads to a 4xx is no `trouble`, since a form may be answered so."""
    return bool(output.trouble) or (output.code or 0) >= 400


def _without_blanks(value: Any) -> Any:
    """Models send what they have no use for as null, or empty."""
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if not isinstance(value, dict):
        return value
    meant = {
        key: item for key, item in value.items() if key in ("text", "content", "value", "body") and item is not None
    }
    return {key: _without_blanks(item) for key, item in value.items() if item not in (None, "", [], {})} | meant


def _in_words(output: Output) -> str:
    details = output.details
    if "refs" in details:
        return f"Page {details['url']}\n{details['refs']}"
    if "headers" in details:
        headers = (
            f"{name}: {clip(value, 200)}" for name, value in details["headers"].items() if name not in _PLAIN_HEADERS
        )
        body = "(binary)" if "\0" in output.text else output.text
        return "\n".join(
            [
                f"{output.code} {details['url']}, {details['size']} bytes, sha256 {details['sha256'][:12]}…",
                *headers,
                "",
                body,
            ]
        )
    if "exit_code" in details:
        return f"Exit code {output.code}\n{output.text}"
    if "status_code" in details:
        return f"Status {output.code}" if output.code else "Done."
    return f"{output.text}\n{details['changes']} rows changed" if details.get("changes") else output.text
