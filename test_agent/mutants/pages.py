"""The mutants that change what a replay, a probe or a drill reads."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from test_agent.actions.playwright import RunProbe
from test_agent.actions.script import RunScript
from test_agent.actions.steps.action import RunSteps
from test_agent.assertions.registry import is_negative
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core import exact_json
from test_agent.core.exact_json import strings_in
from test_agent.core.results import Verdict
from test_agent.matchers import volatile
from test_agent.matchers.text_search import as_whole_words
from test_agent.mutants.mutation import Mutation, MutationSubject, Survivor, WrittenAssertion, without_judges
from test_agent.tools.recheck import CHECK_RESULT
from test_agent.variants.made_up import made_up
from test_agent.variants.observation import FetchedText
from test_agent.variants.subject import NotTried, with_options
from test_agent.variants.trials import TrialResult
from test_agent.web.changes.additions import is_opened
from test_agent.web.changes.faults import Place, emptying
from test_agent.web.changes.handler import WebChange
from test_agent.web.changes.texts import replacing, texts_of
from test_agent.web.har.masks import masked_url

_MOST_TEXTS = 200  # of a result, that are looked for on the pages
_QUOTABLE = r"(?=.*\w{3})[^\n]{3,80}"
_WITH_A_TEXT = ("contains", "answer", "element_exists")


def blank_page(subject: MutationSubject) -> Iterator[Mutation]:
    """The one that has most to do with what the case asserts or returns, since it may only pass through the others."""
    if not reads_pages(subject):
        return
    texts = [*(spec.expected for spec in _positive(subject)), *strings_in(_result(subject))[:_MOST_TEXTS]]
    words = set(re.findall(r"\w{3,}", " ".join(texts)))

    def shared(page: FetchedText) -> int:
        return len(words.intersection(re.findall(r"\w{3,}", page.source.text)))

    def weight(page: FetchedText) -> tuple[int, bool, bool]:
        return shared(page), page.request.method == "GET", is_opened(page.request)

    # The answer to a write is a page only if the case seems to read it.
    pages = [page for page in subject.seen.pages if page.request.method == "GET" or shared(page)]
    pages = [page for page in pages if page.source.text.strip() not in ("", "[]", "{}")]
    if page := max(reversed(pages), key=weight, default=None):
        change, url = emptying(Place.of(page.request, subject.seen.traffic)), masked_url(page.request.url)
        yield on_a_changed_web(
            subject, change, f"it passes though {url} is empty", lambda survivor: _advice(subject, survivor, page)
        )


def changed_text(subject: MutationSubject) -> Iterator[Mutation]:
    if not reads_pages(subject):
        return
    asserted = [text for spec in _positive(subject) if spec.type in _WITH_A_TEXT for text in strings_in(spec.sample)]
    result = _result(subject)
    sorts = (asserted + strings_in(_steady(subject, result)), _numbers_in(result), strings_in(result))
    if found := next(filter(None, (_on_its_pages(subject, texts) for texts in sorts)), None):
        # Each draws a lot of its own, so that the choice mostly stays when the case gains another text.
        old = min(found, key=lambda text: subject.random(text).random())
        new = made_up(old, subject.random("changed"))
        survival = f'it passes though "{old}" has become "{new}" on its pages'
        yield on_a_changed_web(subject, replacing({old: new}), survival, lambda _: _pins(subject, [old]))


def _on_its_pages(subject: MutationSubject, texts: Iterable[str]) -> list[str]:
    """A very short one may stand there by chance."""
    usable = [text for text in dict.fromkeys(map(str.strip, texts)) if len(text) > 2 and any(map(str.isalnum, text))]
    found = (text for text in usable[:_MOST_TEXTS] if re.search(as_whole_words(text), subject.seen.texts))
    return [text for text in found if not subject.is_secret(text)]


def reads_pages(subject: MutationSubject) -> bool:
    """Raises `NotTried` for a case that does, and cannot be run here."""
    if not isinstance(subject.case.action, RunScript | RunProbe | RunSteps):
        return False
    if subject.control is None:
        raise NotTried("the case cannot run without a key or a public site")
    return True


def on_a_changed_web(
    subject: MutationSubject,
    change: WebChange,
    survival: str,
    advice: Callable[[Survivor], Iterable[WrittenAssertion]],
) -> Mutation:
    """A case may notice by waiting in vain, so its steps get little more time than the control's took."""
    assert subject.control
    case = replace(without_judges(subject.control), web_change=change)
    if isinstance(action := case.action, RunSteps):  # a step may have a limit of its own
        case = replace(case, action=replace(action, timeout=min(action.timeout, round(15 + 3 * subject.seen.seconds))))
    seconds = min(5 + 3 * subject.seen.longest_step, case.options.get("timeout", float("inf")))
    return Mutation(with_options(case, timeout=round(seconds, 1)), survival, advice, acts=True, obstacle=_obstacle)


def _obstacle(ended: TrialResult) -> str | None:
    if ended.result.verdict == Verdict.ERROR:
        return None
    if not ended.seen.was_changed and not ended.seen.was_changed_earlier:
        return "the case did not fetch the same again, so nothing was changed"
    failure = ended.result.attempts[-1].decisive
    return "its scripted or recorded model cannot follow the change" if failure and failure.name == "model" else None


def _positive(subject: MutationSubject) -> list[AssertionSpec]:
    """Of a drill, only those on what came from the web."""
    case = subject.case
    specs = list(case.assertions)
    for node in case.action.nodes if isinstance(case.action, RunSteps) else ():
        if node.uses_browser or node.tool.name in ("http_request", CHECK_RESULT):
            specs += node.assertions
    looks_at_pages = (Source.OUTPUT, Source.SNAPSHOT, Source.PAGE)
    return [spec for spec in specs if spec.source in looks_at_pages and not is_negative(spec)]


def _result(subject: MutationSubject) -> Any:
    """What a drill gave last counts only if a golden holds it."""
    output, case = subject.seen.output, subject.case
    is_returned = not isinstance(case.action, RunSteps) or any(spec.type == "golden" for spec in case.all_assertions)
    return output.value if output and is_returned else None


def _steady(subject: MutationSubject, result: Any) -> Any:
    """Without what its goldens let vary."""
    goldens = (spec for spec in subject.case.all_assertions if spec.type == "golden")
    return volatile.masked(result, [path for spec in goldens for path in spec.options["volatile"]])[0]


def _numbers_in(result: Any) -> list[str]:
    return re.findall(r"\d+(?:\.\d+)?", exact_json.without_strings(exact_json.inline(result)))


def _advice(subject: MutationSubject, survivor: Survivor, page: FetchedText) -> Iterator[WrittenAssertion]:
    """A text of that page which the case's last output has lost, or else one that the browser may still show."""
    texts = [text for text in dict.fromkeys(texts_of(page.source)) if re.fullmatch(_QUOTABLE, text)]
    lost = [text for text in texts if text in subject.seen.answer and text not in survivor.seen.answer]
    steadiest = sorted(lost, key=lambda text: bool(re.search(r"\d", text)))
    yield from _pins(subject, steadiest[:2])
    if _uses_the_browser(subject):
        shown = (text for text in reversed(texts) if not re.search(r"\d", text))
        yield from ({"element_exists": text} for text in islice(shown, 3))
        if texts:
            yield {"contains": texts[0], "source": "snapshot"}


def _pins(subject: MutationSubject, texts: Iterable[str]) -> Iterator[WrittenAssertion]:
    """Assertions that the case still gives these texts, and has them from a page."""
    for text in texts:
        yield {"contains": text}
        if _uses_the_browser(subject):
            yield {"element_exists": text}
    yield {"grounded": True}


def _uses_the_browser(subject: MutationSubject) -> bool:
    action = subject.case.action
    return isinstance(action, RunSteps) and any(node.uses_browser for node in action.nodes)
