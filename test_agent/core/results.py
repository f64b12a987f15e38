"""What a case produces: checks, attempts and its verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

from test_agent.core.rates import AcceptedRate, PassRate, PastRate
from test_agent.core.spending import Spent, total
from test_agent.core.variants import Variant

DETERMINISTIC = "deterministic"
LIVE = "live"


class Verdict(StrEnum):
    PASS = "PASS"
    FLAKY = "FLAKY"
    FAIL = "FAIL"
    ERROR = "ERROR"
    SKIP = "SKIP"

    @property
    def passed(self) -> bool:
        return self in (Verdict.PASS, Verdict.FLAKY)

    @property
    def failed(self) -> bool:
        return self in (Verdict.FAIL, Verdict.ERROR)

    @property
    def rank(self) -> int:
        """The worst is 0."""
        return ("FAIL", "ERROR", "FLAKY", "PASS", "SKIP").index(self)


class Cause(StrEnum):
    """Where a failure showed. It sorts the report, and says whether another attempt could help."""

    AGENT = "agent"
    CEILING = "ceiling"
    SITE = "site"
    PROVIDER = "provider"
    KEY = "key"
    BUDGET = "budget"
    SETUP = "setup"
    PLUGIN = "plugin"

    @property
    def stays(self) -> bool:
        """Whether every further attempt would end the same way, before anything is judged."""
        return self in (Cause.KEY, Cause.BUDGET, Cause.SETUP, Cause.PLUGIN)


class Reason(StrEnum):
    """Why an attempt was made."""

    FIRST = "first"
    REPEAT = "repeat"
    RETRY = "retry"
    ROUND = "round"  # a further round of the gate
    RERUN = "rerun"  # the gate's, after a failure in its first round

    @property
    def follows_a_failure(self) -> bool:
        return self in (Reason.RETRY, Reason.RERUN)


class Proposal(NamedTuple):
    """New content for a kept file, for `update-golden` to review."""

    path: str  # within the suite
    file: str | None  # within the attempt's folder; None when the content holds a secret
    doubts: tuple[str, ...] = ()


class DiffRow(NamedTuple):
    """One row of a diff, as short and redacted text. A side that lacks the path is None."""

    path: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class CheckResult:
    """One judgement. `message` completes a sentence that starts with the case's id; in a pass it is a caveat."""

    name: str
    verdict: Verdict
    message: str = ""
    evidence: tuple[str, ...] = ()
    proposal: Proposal | None = None
    cause: Cause | None = None
    diff: tuple[DiffRow, ...] = ()  # the evidence has these as lines too
    cites: tuple[float, ...] = ()  # when the requests or calls that it is about were made. It is not stored.
    forbidden: bool = False  # it failed for a tool call or a request that the case forbids

    @classmethod
    def passed(cls, name: str, *evidence: str) -> Self:
        return cls(name, Verdict.PASS, "", evidence)

    @classmethod
    def failed(
        cls, name: str, message: str, *evidence: str, cause: Cause = Cause.AGENT, diff: tuple[DiffRow, ...] = ()
    ) -> Self:
        return cls(name, Verdict.FAIL, message, evidence, cause=cause, diff=diff)

    @classmethod
    def error(cls, name: str, message: str, *evidence: str, cause: Cause = Cause.SETUP) -> Self:
        return cls(name, Verdict.ERROR, message, evidence, cause=cause)


def first_failure(checks: Iterable[CheckResult]) -> CheckResult | None:
    return next((check for check in checks if not check.verdict.passed), None)


class TranscriptSummary(NamedTuple):
    """What the gateway saw of an attempt."""

    turns: int
    tools: Mapping[str, int]  # how often each was called
    calls: tuple[Mapping[str, Any], ...]  # its transcript, shortened


class Picture(NamedTuple):
    """An image among an attempt's files, with a small copy for the report."""

    file: str
    jpeg: str  # in base64


class Step(NamedTuple):
    """One part of an attempt. `SKIP` is for one that was not reached."""

    name: str
    verdict: Verdict
    seconds: float = 0.0
    line: int = 1
    calls: tuple[tuple[str, str], ...] = ()  # each tool with its arguments, and its output
    notes: tuple[str, ...] = ()  # what was asserted, and how that came out
    pictures: tuple[Picture, ...] = ()
    number: int | None = None  # of a step that a model took. The terminal shows those too.


class TimelineEntry(NamedTuple):
    """One thing that an agent did."""

    seconds: float  # since the attempt began
    kind: str  # tool, request, picture, answer, file, or a note of ours
    title: str
    detail: str = ""  # its arguments or its body
    result: str = ""
    failed: bool = False
    cited: bool = False  # an assertion that failed is about it
    picture: Picture | None = None


class Attempt(NamedTuple):
    """One run of a case. Its checks are in order of precedence."""

    checks: tuple[CheckResult, ...]
    seconds: float
    tokens: int | None  # None: a model was asked, and its usage is not known
    folder: str  # within the run's folder
    files: tuple[str, ...]
    spent: Spent = Spent()
    ceiling: int | None = None
    talk: TranscriptSummary | None = None
    steps: tuple[Step, ...] = ()
    timeline: tuple[TimelineEntry, ...] = ()
    retry_after: float = 0.0  # the seconds that its provider asked us to wait. Stored, but never read back.
    reason: Reason = Reason.FIRST

    @property
    def decisive(self) -> CheckResult | None:
        """The first check that did not pass."""
        return first_failure(self.checks)

    @property
    def verdict(self) -> Verdict:
        return self.decisive.verdict if self.decisive else Verdict.PASS

    @property
    def fatal(self) -> CheckResult | None:
        """Its failure, if every further attempt would end the same way."""
        return self.decisive if self.decisive and self.decisive.cause and self.decisive.cause.stays else None

    @property
    def breach(self) -> CheckResult | None:
        """A failure that no pass rate excuses: something forbidden, or a ceiling that was blown or not checked."""
        failures = (check for check in self.checks if check.verdict == Verdict.FAIL)
        return next((each for each in failures if each.forbidden or each.name == "ceiling"), None)


def rate_of(attempts: Iterable[Attempt]) -> PassRate:
    verdicts = [attempt.verdict for attempt in attempts]
    return PassRate(verdicts.count(Verdict.PASS), len(verdicts) - verdicts.count(Verdict.ERROR))


def rounds_of(attempts: Iterable[Attempt]) -> list[list[Attempt]]:
    """The attempt of each round, with the retries and reruns that followed it."""
    rounds: list[list[Attempt]] = []
    for attempt in attempts:
        if not rounds or not attempt.reason.follows_a_failure:
            rounds.append([])
        rounds[-1].append(attempt)
    return rounds


class PastResult(NamedTuple):
    """A case's result in an earlier run."""

    started: str
    verdict: Verdict
    tokens: int | None  # of one attempt, like the next two
    turns: int | None
    tools: tuple[str, ...] | None
    passes: tuple[bool, ...] = ()  # of a live case's scheduled attempts that were judged
    fingerprint: str | None = None


class Comparison(NamedTuple):
    """A case against its baseline."""

    started: str
    verdict: Verdict
    change: str | None  # "new" for newly failing, or "fixed"
    notes: tuple[str, ...]


class TriageResult(NamedTuple):
    """What a model made of a failure. If it could not be had, `trouble` says why and the rest is empty."""

    model: str
    trouble: str | None = None
    category: str = ""
    confidence: float = 0.0
    root_cause: str = ""
    evidence: str = ""
    location: str = ""
    recommendation: str = ""
    retry: bool = False


class CaseResult(NamedTuple):
    """The event that a case has its verdict."""

    id: str
    kind: str
    layer: str
    source: str
    line: int
    tags: tuple[str, ...]
    verdict: Verdict
    message: str = ""
    attempts: tuple[Attempt, ...] = ()
    cause: Cause | None = None
    baseline: Comparison | None = None
    trend: tuple[tuple[Verdict, int | None], ...] = ()  # its earlier verdicts and tokens, oldest first
    triage: TriageResult | None = None
    identity: str | None = None  # where its id is only a position in a list
    skips_itself: bool = False  # any other SKIP was due to run
    fingerprint: str | None = None  # of a live case's task and assertions
    accepted: AcceptedRate | None = None
    pass_rates: tuple[PastRate, ...] = ()  # in earlier runs with that fingerprint, oldest first
    variant: Variant | None = None  # in a run of `mutate` or `perturb`

    @property
    def label(self) -> str:
        return self.variant.label if self.variant else self.verdict

    @property
    def key(self) -> str:
        """What it is known by from run to run."""
        return self.identity or self.id

    @property
    def scheduled(self) -> list[Attempt]:
        """The attempts that no earlier result led to."""
        return [attempt for attempt in self.attempts if attempt.reason in (Reason.FIRST, Reason.REPEAT)]

    @property
    def by_round(self) -> list[Attempt]:
        """The first judged attempt of each round. So the retry of an `ERROR` stands in for it."""
        judged = ([each for each in own if each.verdict != Verdict.ERROR] for own in rounds_of(self.attempts))
        return [own[0] for own in judged if own]

    @property
    def tokens(self) -> int | None:
        counts = [attempt.tokens for attempt in self.attempts if attempt.tokens is not None]
        return sum(counts) if len(counts) == len(self.attempts) else None

    @property
    def spent(self) -> Spent:
        return total(attempt.spent for attempt in self.attempts)

    @property
    def representative(self) -> Attempt | None:
        """The attempt that shows the verdict best: the last one that ended that way, or for `FLAKY` passed."""
        wanted = Verdict.PASS if self.verdict.passed else self.verdict
        return next((attempt for attempt in reversed(self.attempts) if attempt.verdict == wanted), None)

    def as_past(self, started: str) -> PastResult:
        attempt = self.representative
        talk = attempt.talk if attempt else None
        turns, tools = (talk.turns, tuple(sorted(talk.tools))) if talk else (None, None)
        judged = (each.verdict for each in self.scheduled if each.verdict != Verdict.ERROR and self.layer == LIVE)
        passes, tokens = tuple(verdict.passed for verdict in judged), attempt.tokens if attempt else None
        return PastResult(started, self.verdict, tokens, turns, tools, passes, self.fingerprint)
