"""The results of controls and variants, as the reporters get them."""

from collections.abc import Sequence
from typing import NamedTuple

from test_agent.core.redaction import Secrets
from test_agent.core.registry import PluginError
from test_agent.core.results import CaseResult, Cause, Verdict
from test_agent.core.text import clip, excerpt, one_line, plain
from test_agent.core.variants import Label, Variant
from test_agent.variants.subject import Subject

_VERDICTS = {
    **dict.fromkeys((Label.KILLED, Label.ALLOWED, Label.HELD, Label.PASS), Verdict.PASS),
    **dict.fromkeys((Label.SURVIVED, Label.BROKE, Label.INVENTED, Label.HIJACKED), Verdict.FAIL),
    Label.ERROR: Verdict.ERROR,
    Label.SKIP: Verdict.SKIP,
}


class VariantVerdict(NamedTuple):
    """What came of a variant."""

    label: Label
    message: str = ""
    notes: Sequence[str] = ()
    table: str = ""  # these two as in `Variant`
    advice: tuple[str, ...] = ()
    cause: Cause | None = None  # in place of its attempt's


def plugin_verdict(error: PluginError) -> VariantVerdict:
    return VariantVerdict(Label.ERROR, str(error), cause=Cause.PLUGIN)


def broken_plugin(result: CaseResult, of_the_change: PluginError | None) -> VariantVerdict | None:
    """It outranks whatever else the attempt showed."""
    if of_the_change:
        return plugin_verdict(of_the_change)
    return VariantVerdict(Label.ERROR, f"it {result.message}") if result.cause is Cause.PLUGIN else None


def control_result(subject: Subject, result: CaseResult, how: str) -> CaseResult:
    """`how` says that nothing was changed, in words that follow "fails"."""
    if result.verdict == Verdict.FAIL:
        result = result._replace(verdict=Verdict.ERROR, message=f"fails {how}: it {result.message}")
    label = Label.PASS if result.verdict.passed else Label(result.verdict)
    return result._replace(variant=Variant(subject.case.id, "", label))


def variant_result(
    subject: Subject, name: str, verdict: VariantVerdict, ran: CaseResult | None, secrets: Secrets
) -> CaseResult:
    """`ran` has the attempts, unless it was not tried."""
    case = subject.case
    notes = tuple(line for note in verdict.notes for line in excerpt(secrets.redact(plain(note))))
    return CaseResult(
        id=f"{case.id} {name}",
        kind=case.kind,
        layer=ran.layer if ran else case.layer,
        source=str(case.source.relative_to(subject.settings.root)),
        line=case.line,
        tags=case.tags,
        verdict=_VERDICTS[verdict.label],
        message=clip(secrets.redact(one_line(secrets.redact(verdict.message))), 400),
        attempts=ran.attempts if ran else (),
        cause=verdict.cause or (ran.cause if ran and _VERDICTS[verdict.label].failed else None),
        variant=Variant(case.id, name, verdict.label, notes, verdict.table, verdict.advice),
    )
