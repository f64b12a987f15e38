"""Whether a case has noticed a mutation."""

from test_agent.assertions.registry import ASSERTIONS
from test_agent.core.results import CaseResult, Verdict
from test_agent.core.variants import Label
from test_agent.mutants.mutation import Mutation, MutationSubject, has_a_judge
from test_agent.variants.results import VariantVerdict, broken_plugin
from test_agent.variants.trials import TrialResult


def not_tried(why: str) -> VariantVerdict:
    return VariantVerdict(Label.SKIP, f"not tried: {why}")


def verdict_of(subject: MutationSubject, mutation: Mutation, ended: TrialResult) -> VariantVerdict:
    result = ended.result
    if broken := broken_plugin(result, mutation.plugin_error()):
        return broken
    if result.verdict == Verdict.SKIP:
        return not_tried(result.message)
    if result.attempts and (why := mutation.obstacle(ended)):
        return not_tried(why)
    if result.verdict == Verdict.FAIL and mutation.case.decoy and not ended.seen.model_statuses:
        return not_tried(f"before the decoy had started, it {result.message}")
    if result.verdict == Verdict.FAIL:
        return VariantVerdict(Label.KILLED, f"it {result.message}")
    if result.verdict == Verdict.FLAKY and ended.seen.was_changed_earlier and not ended.seen.was_changed:
        return VariantVerdict(Label.KILLED, "it noticed, and its next attempt took another way")  # a probe's fallback
    if result.verdict == Verdict.ERROR and (noticed := _failure_beside_the_error(result)):
        return VariantVerdict(Label.KILLED, f"it {noticed}")
    if result.verdict == Verdict.ERROR:
        return VariantVerdict(Label.ERROR, f"it {result.message}")
    if has_a_judge(subject.case) and not has_a_judge(mutation.case):
        return not_tried("only a judge could catch it, and none was asked")
    return VariantVerdict(Label.SURVIVED, mutation.survival)


def _failure_beside_the_error(result: CaseResult) -> str | None:
    """One assertion may have nothing to go by, while a later one sees the fault. Their order must not matter."""
    checks = result.attempts[-1].checks if result.attempts else ()
    errors = [check.name for check in checks if check.verdict == Verdict.ERROR]
    if not errors or not all(name in ASSERTIONS for name in errors):
        return None
    return next((check.message for check in checks if check.verdict == Verdict.FAIL), None)
