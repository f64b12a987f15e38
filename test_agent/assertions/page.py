"""Assertions on the browser's page."""

import re

from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.lazy import Lazy
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers.text_search import as_whole_words
from test_agent.tools.addresses import url_holds

_first_match = Lazy("tools.browser.elements:first_match")


async def url_contains(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    url = (await outcome.require_session().require_tabs().page()).url
    if url_holds(url, spec.expected):
        return CheckResult.passed(spec.type)
    return outcome.failed(spec.type, f"the browser's URL lacks {spec.expected!r}", quoted(url))


async def selector_visible(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    tabs = outcome.require_session().require_tabs()
    if await tabs.read(lambda page: _first_match(page, spec.expected)):
        return CheckResult.passed(spec.type)
    return outcome.failed(spec.type, f"the page shows no {spec.expected}", quoted((await tabs.page()).url))


async def element_exists(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    """Whole words of one name or text, so that `Saved` is not found in `UnSaved`, nor `4` in `4.2`."""
    pattern = as_whole_words(spec.expected)
    if any(re.search(pattern, text) for text in outcome.seen.details["wordings"]):
        return CheckResult.passed(spec.type)
    return outcome.failed(spec.type, f"no element has the name or text {spec.expected!r}", outcome.seen.shown)
