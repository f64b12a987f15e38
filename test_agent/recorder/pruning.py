"""Which of a model's calls and checks are worth keeping in a drill."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from test_agent.actions.model_steps.calls import ToolCall
from test_agent.assertions import negation
from test_agent.core.interpolation import names_in
from test_agent.tools.dialogs import HANDLE_DIALOG
from test_agent.tools.page.navigation import BACK
from test_agent.tools.recheck import CHECK_RESULT
from test_agent.tools.registry import TOOLS

Calls = Sequence[tuple[int, ToolCall]]  # each with its step
_DONE = '{"success": true, "url": "http://", "title": ""}'  # what every action gives
_TRUE_OF_ANYTHING = r"true|\.|\.!=null|length>=0|(\S+)==\1|type!=\"null\""
_TRUE_OF_AN_ACTION = r"\.success(==true)?|\.url(!=null)?"
_MOVES = (
    "browser_click",
    BACK,
    "browser_navigate",
    "browser_press_key",
    "browser_hover",
    "browser_snapshot",
    HANDLE_DIALOG,
)
_ASKS_FOR_IT = re.compile(
    r"(?i)\b(cancel|dismiss|declin|refus|abort|back\b|return|clos|und[oi]|twice|again|toggl|collaps)"
)


def says_nothing(check: Mapping[str, Any], tool: str) -> bool:
    """Whether it would hold whatever the app did, once the call has worked."""
    sort, expected = check["type"], str(check["expected"]).strip()
    of_an_action = not TOOLS[tool].gives_content and check.get("source", "output") == "output"
    match sort:
        case "exit_code":
            return expected == "0" and TOOLS[tool].uses_browser
        case "url_contains":
            return (
                re.fullmatch(
                    r"/|https?(://)?|(\{\{BASE_URL\}\}|(https?://)?(localhost|127\.0\.0\.1)(:\d+)?)/?", expected
                )
                is not None
            )
        case "selector_visible":
            return expected in ("*", "html", "body", ":root", "div")
        case "contains":
            return expected in '{["<' or (of_an_action and expected.replace(" ", "") in _DONE.replace(" ", ""))
        case "not_contains":
            return of_an_action
        case "regex":
            return _matches_anything(expected) or (of_an_action and _matches(expected, '"success": true'))
        case "jq":
            always = f"{_TRUE_OF_ANYTHING}|{_TRUE_OF_AN_ACTION}" if of_an_action else _TRUE_OF_ANYTHING
            return re.fullmatch(always, "".join(expected.split())) is not None
    return False


def _matches_anything(pattern: str) -> bool:
    return not negation.in_a_regex(pattern) and all(_matches(pattern, text) for text in ("x", "7 Q"))


def _matches(pattern: str, text: str) -> bool:
    """The text must be short, since the pattern is a model's and runs in this process."""
    return not names_in(pattern) and re.search(pattern, text) is not None


def with_telling_checks(calls: Calls) -> Calls:
    """A recheck is to join the call that it reads, where an assertion cannot use what that call saves."""
    kept, tool, saved = [], CHECK_RESULT, set[str]()
    for step, call in calls:
        if call.tool != CHECK_RESULT:
            tool, saved = call.tool, set()
        usable = (each for each in call.node["assert"] if saved.isdisjoint(names_in(each["expected"])))
        checks = [each for each in usable if not says_nothing(each, tool)]
        kept.append((step, call._replace(node={**call.node, "assert": checks})))
        saved.update(call.saved)
    return kept


def with_rechecks_joined(calls: Calls) -> Calls:
    """To the call whose result they read."""
    kept: list[tuple[int, ToolCall]] = []
    for step, call in calls:
        if call.tool != CHECK_RESULT:
            kept.append((step, call))
        elif kept:
            first_step, first = kept.pop()
            node = {
                **first.node,
                "assert": first.node["assert"] + call.node["assert"],
                "save": first.node["save"] | call.node["save"],
            }
            kept.append((first_step, first._replace(node=node, saved=first.saved | call.saved, failed=call.failed)))
    return kept


def without_detours(calls: Calls, steps: Sequence[str]) -> Calls:
    """A detour starts with a click, checks nothing, and ends with the browser as it was. `steps` are their texts."""
    kept: list[tuple[int, ToolCall]] = []
    for step, group in groupby(calls, lambda each: each[0]):
        own = [call for _, call in group]
        while own:
            before = next((call for _, call in reversed(kept) if TOOLS[call.tool].uses_browser), None)
            length = 0 if _ASKS_FOR_IT.search(steps[step - 1]) else max(_detours(before, own), default=0)
            if not length:
                kept.append((step, own[0]))
            del own[: length or 1]
    return kept


def _detours(before: ToolCall | None, calls: Sequence[ToolCall]) -> Iterator[int]:
    """The length of each that starts with the first of a step's remaining calls, and that is not the step's end."""
    if not before or not before.browser_state or calls[0].tool != "browser_click":
        return
    for at, call in enumerate(calls[:-1]):
        if call.tool not in _MOVES or call.node["save"]:
            return
        way = calls[: at + 1]
        has_left = any(each.browser_state != before.browser_state for each in way)
        # A check of the way back is about the page as it was, so the step can do without it if it has another.
        is_spare = not call.node["assert"] or any(later.node["assert"] for later in calls[at + 1 :])
        if has_left and is_spare and call.browser_state == before.browser_state and _changes_no_data(way):
            yield at + 1
            return
        if call.node["assert"]:
            return


def _changes_no_data(way: Sequence[ToolCall]) -> bool:
    """A switch that is clicked twice writes twice."""
    writing = [call.node["args"] for call in way if call.writes]
    return not writing or (len(writing) == 2 and writing[0] == writing[1])
