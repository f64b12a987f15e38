"""A case, whichever file format it came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from test_agent.actions.action import Action, Needs
from test_agent.app.set_up import Scope, SetUp
from test_agent.assertions.registry import ASSERTIONS, Asks, is_golden
from test_agent.assertions.spec import LACKING, AssertionSpec, Source
from test_agent.core.errors import Diagnostics
from test_agent.core.hosts import Host
from test_agent.core.lazy import Lazy
from test_agent.core.results import DETERMINISTIC, LIVE
from test_agent.core.settings import Target

if TYPE_CHECKING:
    from test_agent.attempt.context import Decoy
    from test_agent.gateway.recordings.file import Recording
    from test_agent.gateway.turns import Turn
    from test_agent.web.changes.handler import WebChange
    from test_agent.web.site import Site

_fingerprint = Lazy("runner.fingerprint:fingerprint")

Inspection = Callable[["Case", Diagnostics], None]


class Scripted(NamedTuple):
    """A turn script that answers in place of the model."""

    file: str  # within the suite
    path: Path
    turns: "Sequence[Turn]"
    files: tuple[Path, ...]  # all that it was read from


class ReplayMode(Enum):
    """What a request that differs from the recorded one leads to."""

    STRICT = auto()  # a failure
    KEEP = auto()  # the recorded reply, for `record --keep-replies`
    CHECK = auto()  # that reply too, and at the end a failure that shows all that varied


class Recorded(NamedTuple):
    """A recording that answers in place of the model."""

    file: str
    recording: "Recording"
    mode: ReplayMode = ReplayMode.STRICT


@dataclass(frozen=True, kw_only=True)
class Case:
    id: str
    target: Target
    set_up: SetUp | None = None  # on top of the run's
    action: Action
    assertions: tuple[AssertionSpec, ...] = ()  # on the action's outcome

    files: tuple[Path, ...]  # the source first; a PATH that names any of them selects the case
    line: int = 1
    tags: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # from [case."…"]
    facts: Mapping[str, Any] = field(default_factory=dict)  # for `list --json`
    entry: str | None = None  # names it by its content, where its id is only a position in a list

    drill_header: Mapping[str, Any] | None = None  # `record` saves it as a drill that starts with these keys
    mock_model: Scripted | Recorded | None = None
    resumes: Recorded | None = None  # answers in place of the live model, up to the first difference
    turns: Scripted | None = None  # a turn script that the case names itself, for its `ID@scripted`
    site: "Site | None" = None  # in place of the public web
    allowed_hosts: tuple[Host, ...] | None = None  # None: any
    logs_the_app: bool = False  # its report shows the requests to the app, even if no assertion is about them

    # What `mutate` and `perturb` do to it.
    web_change: "WebChange | None" = None
    decoy: "Decoy | None" = None  # in place of the agent. Its turns are the `mock_model`, and the judge stays live.
    is_rate_limited: bool = False  # the first call to its model gets a 429

    skip: str | None = None  # why its own file takes it out
    only_with_tag: str | None = None  # it runs only when chosen by that, or by path
    triage: bool | None = None  # None leaves it to --triage
    escalates: bool = True  # see [on_failure]
    has_one_judge: bool = False  # the model of [judge] answers `semantic` too, so that targets are graded alike

    verifier: Inspection | None = None  # its format's part of `verify`
    linter: Inspection | None = None  # for `lint`: warnings about a case that runs, and proves little

    @property
    def kind(self) -> str:
        """The name of its format."""
        return self.id.partition("/")[0]

    @property
    def source(self) -> Path:
        return self.files[0]

    @property
    def all_assertions(self) -> tuple[AssertionSpec, ...]:
        return (*self.action.assertions, *self.assertions)

    @property
    def goldens(self) -> tuple[Path, ...]:
        """What `update-golden` may write for it."""
        return tuple(dict.fromkeys(spec.path for spec in self.all_assertions if spec.path and is_golden(spec)))

    @cached_property
    def needs(self) -> Needs:
        asked = {ASSERTIONS[spec.type].asks for spec in self.all_assertions}
        if self.has_one_judge and Asks.MODEL in asked:
            asked = {Asks.JUDGE}
        needs = self.action.needs
        return needs._replace(model=needs.model or Asks.MODEL in asked, judge=Asks.JUDGE in asked)

    @property
    def has_steps(self) -> bool:
        """Our own tools act in it, as in a drill or a scenario."""
        return Source.PAGE in self.action.sources

    @property
    def asks_a_model(self) -> bool:
        return self.needs.agent or self.needs.model or self.needs.judge

    @property
    def uses_live_model(self) -> bool:
        """A live case that only reads a public site does not."""
        return self.asks_a_model and not self.mock_model

    @property
    def layer(self) -> str:
        return LIVE if self.uses_live_model else str(self.options.get("layer", DETERMINISTIC))

    @property
    def can_run(self) -> bool:
        """Whether it won't be skipped."""
        return not self.skip and (not self.uses_live_model or self.target.model.available)

    @property
    def names(self) -> tuple[str, ...]:
        """Its id, and for `ID@…` that of the live case too."""
        return (self.id, self.id.rpartition("@")[0]) if self.mock_model else (self.id,)

    @property
    def identity(self) -> str | None:
        """What it stays known by when its position, and so its id, changes."""
        return self.entry and self.entry + self.id.removeprefix(self.names[-1])

    @property
    def key(self) -> str:
        """What it is known by from run to run."""
        return self.identity or self.id

    @cached_property
    def fingerprint(self) -> str | None:
        """Of a live case's task and assertions."""
        return _fingerprint(self.action, self.all_assertions, self.options) if self.layer == LIVE else None

    @property
    def unit(self) -> str:
        """Cases with the same one run in order, and in one shard."""
        if "group" in self.options:
            return f"group {self.options['group']}"
        return self.set_up.name if self.set_up else self.id

    @property
    def repeats_with_its_unit(self) -> bool:
        """The cases of a group or a drill suite may build on each other."""
        return "group" in self.options or bool(self.set_up and self.set_up.scope is Scope.GROUP)

    @property
    def states(self) -> set[str]:
        """Its group and its set-up, through which it may meet what other cases have left."""
        return {self.unit, self.set_up.name if self.set_up else self.id} - {self.id}

    def verify(self, diagnostics: Diagnostics) -> None:
        """What is too slow to check on every load, or matters only once the case is selected."""
        if self.set_up:
            diagnostics.errors += self.set_up.problems
        for spec in self.all_assertions:
            if not spec.is_implied and spec.source not in self.action.sources:
                what = f"{self.names[-1]} cannot have a {spec.type} assertion, which needs {LACKING[spec.source]}"
                diagnostics.error(what, spec.defined_in, spec.line)
            if verify := ASSERTIONS[spec.type].verify:
                verify(spec, diagnostics)
        if self.verifier:
            self.verifier(self, diagnostics)

    def lint(self, diagnostics: Diagnostics) -> None:
        if self.mock_model is None:  # else its live case has the same files
            self.verify(diagnostics)
        if self.linter:
            with diagnostics.gathering():
                self.linter(self, diagnostics)
