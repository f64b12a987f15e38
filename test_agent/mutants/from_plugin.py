"""A mutant that a plugin registers as one function, which lists wrong things to do."""

import json
from collections.abc import Iterator
from functools import partial

from test_agent.core import exact_json
from test_agent.core.plugin_calls import BadEntry, PluginFunction, described
from test_agent.core.plugin_types import MutantInput, WebPage, WrongAnswer, WrongPages, WrongResult
from test_agent.core.registry import Registration
from test_agent.mutants import decoys, pages, results
from test_agent.mutants.mutation import Mutation, MutationSubject
from test_agent.mutants.registry import Mutant
from test_agent.runner.log_plan import task_of
from test_agent.variants.plugin_pages import PluginPages


def adapt(owner: Registration, given: object) -> Mutant:
    return partial(_mutations, PluginFunction.of(owner, given, list))


def _mutations(function: PluginFunction, subject: MutationSubject) -> Iterator[Mutation]:
    """Without those that do not fit this sort of case, or that change nothing."""
    given = MutantInput(
        id=subject.case.id,
        task=task_of(subject.case),
        text=subject.seen.answer,
        json=json.loads(subject.result.result) if subject.result else None,
    )
    for wrong in function.call_and_wait(given):
        match wrong:
            case WrongAnswer(str(text)):
                if subject.case.action.needs.agent and not (given.text and text.strip() == given.text):
                    yield decoys.idle(subject, text, f'the answer "{text}" passes')
            case WrongResult(value):
                yield from _with_a_result(function, subject, value)
            case WrongPages(change):
                yield from _with_pages(function, subject, change)
            case _:
                wanted = "WrongAnswer with a str, WrongResult or WrongPages"
                raise function.error(f"listed {described(wrong)}, and may list only {wanted}")


def _with_a_result(function: PluginFunction, subject: MutationSubject, value: object) -> Iterator[Mutation]:
    text, good = function.as_json(value), subject.result
    if not good or not results.takes_damaged_results(subject.case) or text == json.dumps(json.loads(good.result)):
        return
    try:
        case = results.with_a_result(subject.case, good, exact_json.loads(text))
    except exact_json.JsonError as error:
        raise function.error(f"returned a value that is not JSON: {error}") from None
    yield Mutation(case, "a result that the plugin has made wrong passes", lambda _: ())


def _with_pages(function: PluginFunction, subject: MutationSubject, change: object) -> Iterator[Mutation]:
    try:
        changed = PluginPages(PluginFunction.of(function.owner, change, WebPage))
    except BadEntry as error:
        raise function.error(f"listed WrongPages, whose change {error}") from None
    if pages.reads_pages(subject) and changed.would_change(subject.seen):
        survival = "it passes on pages that the plugin has made wrong"
        yield pages.on_a_changed_web(subject, changed, survival, lambda _: ())._replace(
            plugin_error=lambda: changed.error
        )
