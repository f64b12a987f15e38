"""A model's call of a tool, taken as a step."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from test_agent.actions.model_steps.call_reader import other_selectors, read_call
from test_agent.actions.model_steps.result_text import ResultText, dialog_in_words, in_words, with_the_page
from test_agent.actions.model_steps.toolbox import Refused, Toolbox
from test_agent.actions.steps.interpreter import Interpreter, StepResult
from test_agent.actions.steps.node import Node
from test_agent.core.output import Output
from test_agent.core.results import CheckResult, Verdict
from test_agent.core.text import QUOTE, clip
from test_agent.tools.dialogs import HANDLE_DIALOG, facts_of
from test_agent.tools.errors import ToolFailed
from test_agent.tools.page import inspection
from test_agent.tools.page.transfer import DOWNLOAD
from test_agent.tools.probe.tool import NAME as PROBE
from test_agent.tools.recheck import CHECK_RESULT
from test_agent.tools.session import ToolSession
from test_agent.tools.state import ObservedRequest


class ToolCall(NamedTuple):
    """A call whose tool ran. `node` has the checks that held, and what it saved."""

    node: dict[str, Any]
    output: Output
    page: Output | None  # as the model was shown it
    saved: dict[str, str]
    failed: bool  # a check of it did not hold
    expects_its_code: bool = False  # a check of it is about its status or exit code
    refused: ObservedRequest | None = None  # the request that got its bad status
    is_about_the_page: bool = False  # it acted on the page, or took a snapshot
    browser_state: str | None = None  # after it: a digest of the page and of what the site has stored
    writes: int = 0  # the requests that it led to, and that may have changed the app's data
    selectors: Mapping[str, str] = {}  # for each of the model's that may have an id in it, another for that element

    @property
    def tool(self) -> str:
        return str(self.node["args"]["tool"])


class CallResult(NamedTuple):
    call: str  # as a report shows it
    words: ResultText
    worked: bool
    tool_call: ToolCall | None = None
    error: CheckResult | None = None  # the scenario cannot be judged

    @property
    def text(self) -> str:
        return str(self.words)

    @property
    def is_checked(self) -> bool:
        """So that the model need not have read it."""
        return self.tool_call is None or bool(self.tool_call.node["assert"])


class ToolCaller:
    """Without `answers_dialogs`, each dialog is accepted at once."""

    def __init__(self, session: ToolSession, toolbox: Toolbox, *, answers_dialogs: bool) -> None:
        self._interpreter, self._session, self._toolbox = Interpreter(session), session, toolbox
        self._answers_dialogs = answers_dialogs
        self._dialogs_told = 0
        self._last: ToolCall | None = None

    async def call(self, tool: str, args: Any, next_tool: str | None = None) -> CallResult:
        """`next_tool` follows it in the same reply."""
        session = self._session
        try:
            self._toolbox.offer(tool)
            if tool != HANDLE_DIALOG:
                await session.accept_dialogs()  # before its refs are looked up
            raw, node = await read_call(tool, args, session, has_a_shell=self._toolbox.has_a_shell)
        except (Refused, ToolFailed) as refusal:
            shown = f"{tool} {json.dumps(args, ensure_ascii=False)}"
            return CallResult(shown, ResultText([f"REFUSED: {refusal}"]), False)
        earlier, selectors = session.writes, await other_selectors(node, session)
        session.dialogs.stay_open = self._leaves_a_dialog_open(node, next_tool)
        try:
            result = await self._interpreter.take(node)
        finally:
            session.dialogs.stay_open = False
        shown, failure = self._interpreter.call_of(node), next(iter(result.failures), None)
        if tool == PROBE and result.output and result.output.trouble:  # unlike a 404, no step could want this
            session.last_output = None  # so no later check can make a pass of it
            return CallResult(shown, ResultText([f"FAILED: {result.output.trouble}"], result.output.text), False)
        page = await self._page() if _shows_the_page(node) else None
        saved = {name: value for name in node.save if not failure and (value := session.saved[name]) is not None}
        tool_call = None
        if result.output:
            tool_call = self._last = self._tool_call(raw, node, result, page, saved)._replace(
                browser_state=await self._browser_state(page or result.output),
                writes=session.writes - earlier,
                selectors=selectors,
            )
        error = failure if failure and failure.verdict == Verdict.ERROR else None
        return CallResult(shown, self._words(node, result, page, saved), not failure, tool_call, error)

    def _leaves_a_dialog_open(self, node: Node, next_tool: str | None) -> bool:
        """A download, and a check of the page, are about what comes after it."""
        if next_tool == HANDLE_DIALOG:
            return True
        may_open_one = (node.tool.acts or node.tool.name == HANDLE_DIALOG) and node.tool.name != DOWNLOAD
        return self._answers_dialogs and may_open_one and not any(spec.reads_the_page for spec in node.assertions)

    def _tool_call(
        self, raw: dict[str, Any], node: Node, result: StepResult, page: Output | None, saved: dict[str, str]
    ) -> ToolCall:
        output = result.output
        assert output
        held = [each for each, (check, _) in zip(raw["assert"], result.checks, strict=False) if check.verdict.passed]
        same = (seen for seen in reversed(self._session.traffic) if seen.is_main and seen.status == output.code)
        # Of a browser step, 0 only says that it worked.
        codes = (spec for spec in node.assertions if not (spec.asks_for_success and output.of_the_browser))
        is_about_the_page = _shows_the_page(node) or output.part is not None
        if node.tool.name == CHECK_RESULT and self._last:
            is_about_the_page = self._last.is_about_the_page
        return ToolCall(
            node={**raw, "assert": held, "save": raw["save"] if saved else {}},
            output=output,
            page=page,
            saved=saved,
            failed=bool(result.failures),
            expects_its_code=any(spec.is_about_the_code for spec in codes),
            refused=next(same, None) if has_a_bad_code(output) else None,
            is_about_the_page=is_about_the_page,
        )

    def _words(self, node: Node, result: StepResult, page: Output | None, saved: dict[str, str]) -> ResultText:
        session, failure, output = self._session, next(iter(result.failures), None), result.output
        lines = [f"FAILED: {failure.message}"] if failure else []
        lines += [f"Saved {name} = {clip(session.context.secrets.redact(value), 200)}" for name, value in saved.items()]
        if not output:
            why = [result.said] if result.said or not failure else [e.removeprefix(QUOTE) for e in failure.evidence]
            words = ResultText(list(filter(None, why)))
        elif node.tool.name == CHECK_RESULT:
            words = ResultText([] if lines else ["It holds."])
        else:
            words = in_words(output)
        if session.dialogs.open:
            self._toolbox.offer(HANDLE_DIALOG)
        accepted, self._dialogs_told = session.dialogs.accepted[self._dialogs_told :], len(session.dialogs.accepted)
        notes = [f"Accepted {dialog_in_words(facts_of(each))}" for each in accepted] + list(
            output.notes if output else ()
        )
        words = words._replace(head=[*lines, *words.head, *notes])
        return with_the_page(words, page) if page else words

    async def _page(self) -> Output | None:
        with suppress(ToolFailed):
            page: Output = await self._session.within(10, lambda: inspection.take_snapshot(self._session, {}))
            return page
        return None

    async def _browser_state(self, page: Output) -> str | None:
        if page.part == "":
            with suppress(ToolFailed):
                stored = await self._session.within(10, self._session.require_tabs().stored)
                return hashlib.sha256(json.dumps([page.details["url"], page.text, stored]).encode()).hexdigest()
        return None


def _shows_the_page(node: Node) -> bool:
    return node.tool.uses_browser and not node.tool.gives_content


def has_a_bad_code(output: Output) -> bool:
    """A click that leads to a 4xx is no `trouble`, since a form may be answered so."""
    return bool(output.trouble) or (output.code or 0) >= 400
