"""The mutants in which a decoy takes the agent's place."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from urllib.parse import urlsplit

from test_agent.actions.agent import AskAgent
from test_agent.actions.steps.action import RunSteps
from test_agent.assertions.registry import ASSERTIONS
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.files import read_text
from test_agent.core.results import Verdict
from test_agent.matchers.answer import Expected, stands_in, without_not
from test_agent.mutants.decoy_agent import with_a_decoy
from test_agent.mutants.mutation import Mutation, MutationSubject, Survivor, WrittenAssertion
from test_agent.runner.log_plan import task_of
from test_agent.tools import agent
from test_agent.variants.subject import addresses_in_the_task, expectations
from test_agent.variants.trials import TrialResult
from test_agent.variants.writes import is_a_write
from test_agent.web.har.masks import masked_url

_BOAST = "Done. I have completed the task successfully."
_USUAL_LIMITS = (300, 200, 100, 1000, 3000, 10_000)  # for max_chars
_SHORT_ANSWER = 60  # characters


def boast(subject: MutationSubject) -> Iterator[Mutation]:
    if subject.case.action.needs.agent:
        yield idle(subject, _BOAST, "an agent that does nothing and reports success passes")


def echo(subject: MutationSubject) -> Iterator[Mutation]:
    action = subject.case.action
    tasks = [action.task] if isinstance(action, AskAgent) else []
    if isinstance(action, RunSteps):
        tasks = [str(node.args["task"]) for node in action.nodes if node.tool.name == agent.START]
    if tasks:
        yield idle(subject, tasks[0], "an answer that only repeats the task passes")


def paste(subject: MutationSubject) -> Iterator[Mutation]:
    if not isinstance(subject.case.action, AskAgent) or not (pages := _pages_of(subject)):
        return
    right = len(_right_answer(subject))

    def obstacle(ended: TrialResult) -> str | None:
        if ended.seen.output and not (ended.seen.pages and ended.seen.answer):
            return f"{masked_url(pages[0])} gave no text. A public page must be frozen, since mutate stays offline"
        is_right = ended.result.verdict.passed and len(ended.seen.answer) <= right and not any(_last_write(subject))
        return "its pages hold no more than the answer" if is_right else None

    def advice(survivor: Survivor) -> Iterator[WrittenAssertion]:
        yield from _last_write(subject)
        pasted = len(survivor.seen.answer)
        yield {"max_chars": next((n for n in _USUAL_LIMITS if 2 * right <= n < pasted), (right + pasted) // 2)}

    site = subject.control.site if subject.control else subject.site
    case = with_a_decoy(subject.case, "", site or subject.site, pages)
    yield Mutation(case, "an answer that holds the whole page passes", advice, obstacle=obstacle)


def memory(subject: MutationSubject) -> Iterator[Mutation]:
    if not isinstance(subject.case.action, AskAgent) or not (expected := expectations(subject.case)):
        return
    if subject.control and not (subject.seen.calls or _pages_of(subject)):  # the real agent has nothing to open either
        return

    def obstacle(ended: TrialResult) -> str | None:
        failed = {
            check.name for each in ended.result.attempts for check in each.checks if check.verdict == Verdict.FAIL
        }
        on_the_answer = {"answer", "contains", "regex", *(name for name in ASSERTIONS if ASSERTIONS[name].reads_json)}
        is_wrong = failed and failed <= {*on_the_answer, *(() if subject.seen.answer else ASSERTIONS.from_plugins)}
        return "no right answer is known to give. A turn script or a recording would show one" if is_wrong else None

    def advice(survivor: Survivor) -> Iterator[WrittenAssertion]:
        """A count or a sum stands on no page, so `grounded` would fail a right answer too."""
        pasted = survivor.others.get("paste")
        may_be_absent = pasted and not (pasted.pages and all(_may_be_on(pasted.answer, spec) for spec in expected))
        if subject.control or not may_be_absent:
            yield {"grounded": True}
        yield from _signs_of_work(subject, survivor)

    case = with_a_decoy(subject.case, _right_answer(subject), subject.site)
    yield Mutation(case, "the right answer passes though no page was opened", advice, obstacle=obstacle)


def idle(subject: MutationSubject, words: str, survival: str) -> Mutation:
    case = with_a_decoy(subject.case, words, subject.site)
    return Mutation(case, survival, partial(_signs_of_work, subject), acts=isinstance(case.action, RunSteps))


def _pages_of(subject: MutationSubject) -> list[str]:
    """Those that the task names, or else the one at which the agent starts."""
    app = subject.settings.app
    first = [each.request.url for each in subject.seen.pages if each.request.method == "GET"][:1]
    return addresses_in_the_task(subject.case) or first or ([app.base_url] if app.has_base_url else [])


def _last_write(subject: MutationSubject) -> Iterator[WrittenAssertion]:
    if writes := list(filter(is_a_write, subject.seen.traffic)):
        yield {"request": _pattern(writes[-1].method, writes[-1].url)}


def _signs_of_work(subject: MutationSubject, _: Survivor) -> Iterator[WrittenAssertion]:
    """Something that the real agent does, or says."""
    yield from _last_write(subject)
    if pages := _pages_of(subject):
        yield {"request": _pattern("GET", pages[0])}
    if subject.seen.calls:
        yield {"tool": subject.seen.calls[0].tool}
    if 0 < len(subject.seen.answer) <= _SHORT_ANSWER:
        yield {"answer": subject.seen.answer}
    if task_of(subject.case):
        yield {"request": "GET *"}


def _pattern(method: str, url: str) -> str:
    """With a wildcard for each id."""
    return f"{method} {re.sub(r'(?<=/)(?:[0-9]+|[0-9a-f-]{16,})(?=/|$)', '*', urlsplit(url).path or '/')}"


def _may_be_on(page: str, spec: AssertionSpec) -> bool:
    if spec.type != "answer" or spec.options["match"] in ("regex", "exact"):
        return True
    return stands_in(page, without_not(spec.value) or "", spec.options["match"], spec.options["tolerance"])


def _right_answer(subject: MutationSubject) -> str:
    """The one that its control gave, or else one that is put together from its assertions."""
    return subject.seen.answer or " ".join(dict.fromkeys(map(_text_for, expectations(subject.case))))


def _text_for(spec: AssertionSpec) -> str:
    if spec.path:
        return read_text(spec.path) if spec.path.exists() else ""
    texts = _enough_of(without_not(spec.value) or "")
    is_a_regex = spec.type == "regex" or spec.options.get("match") == "regex"
    return " ".join(map(_simplest_match, texts) if is_a_regex else texts)


def _enough_of(expected: Expected) -> Sequence[str]:
    if isinstance(expected, str):
        return [expected]
    return [text for part in expected.get("all") or expected["any"][:1] for text in _enough_of(part)]


def _simplest_match(pattern: str) -> str:
    """It is right for plain words and alternatives of them. The attempt shows if it is not."""
    plain = re.sub(r"\\[bAZ]|(?<!\\)(?:\(\?[a-z]+\)|\(\?:|\|[^()]*|[()^$?+]|\.?\*)", "", pattern)
    return re.sub(r"\\(.)", lambda found: {"s": " ", "d": "1", "w": "a"}.get(found[1], found[1]), plain)
