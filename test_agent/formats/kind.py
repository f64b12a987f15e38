"""What a kind of case gives to the engine."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from test_agent.core.errors import Diagnostics
from test_agent.core.hosts import Host
from test_agent.core.keys import Reader
from test_agent.core.redaction import Secrets
from test_agent.core.results import CheckResult
from test_agent.core.settings import Model, Settings
from test_agent.core.suite_files import SuiteFiles

if TYPE_CHECKING:
    from test_agent.app.services import KeepLog, RunningService, Services
    from test_agent.formats.bench import Bench
    from test_agent.formats.stand_ins import Recorded, Scripted
    from test_agent.matchers.golden import Change
    from test_agent.web.har.site import Site

DETERMINISTIC = "deterministic"
LIVE = "live"

Spec = TypeVar("Spec")


class Needs(NamedTuple):
    """What an attempt must be given."""

    agent: bool = False  # with its model
    model: bool = False  # for our own calls
    vision_model: Model | None = None  # another one, for screenshots


class SetUpContext(NamedTuple):
    """What a set-up works with."""

    settings: Settings
    starts: bool  # False under --no-setup
    services: "Services"  # of the settings
    keep_log: "KeepLog"
    warn: Callable[[str], None]  # at the end of the run
    note: Callable[[str], None]  # at once
    repeating: bool = False  # in a further round, the set-up has been made and undone before


class SetUp(NamedTuple):
    """What is done before the cases that share it, and undone after them. It raises `SetupError`."""

    name: str
    enter: "Callable[[SetUpContext], AbstractAsyncContextManager[Sequence[RunningService]]]"
    alone: bool = False  # its cases wait until all others have finished


@dataclass(frozen=True)
class Case(Generic[Spec]):
    id: str
    kind: "Kind[Spec]"
    spec: Spec
    files: tuple[Path, ...]  # the source first; a PATH that names any of them selects the case
    line: int = 1
    tags: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # from [case."…"]
    mock_model: "Scripted | Recorded | None" = None  # in place of the model
    site: "Site | None" = None  # in place of the public web
    own_needs: Needs | None = None  # where they are not those of its kind's layer
    turns: "Scripted | None" = None  # a turn script that the case names itself
    set_up: SetUp | None = None
    goldens: tuple[Path, ...] = ()  # what `update-golden` may write for it
    only_with_tag: str | None = None  # it runs only when chosen by that, or by path
    triage: bool | None = None  # None leaves it to --triage
    allowed_hosts: tuple[Host, ...] | None = None  # the only hosts that it may ask
    skip: str | None = None  # why its own file takes it out
    escalates: bool = True  # see [on_failure]
    entry: str | None = None  # names it by its content, where its id is only a position in a list
    facts: Mapping[str, Any] = field(default_factory=dict)  # for `list --json`

    @property
    def needs(self) -> Needs:
        return self.own_needs or Needs(agent=self.kind.layer == LIVE)

    @property
    def layer(self) -> str:
        return LIVE if self.uses_live_model else str(self.options.get("layer", DETERMINISTIC))

    @property
    def uses_live_model(self) -> bool:
        """Whether it asks a real model. A live case that only reads a public site does not."""
        return self.asks_a_model and not self.mock_model

    @property
    def names(self) -> tuple[str, ...]:
        """Its id, and for `ID@…` that of the live case too."""
        return (self.id, self.id.rpartition("@")[0]) if self.mock_model else (self.id,)

    @property
    def identity(self) -> str | None:
        """What it stays known by when its position, and so its id, changes."""
        return self.entry and self.entry + self.id.removeprefix(self.names[-1])

    @property
    def states(self) -> set[str]:
        """Its group and its set-up, through which it may meet what other cases have left."""
        return {self.unit, self.set_up.name if self.set_up else self.id} - {self.id}

    @property
    def unit(self) -> str:
        """Cases with the same one run in order, and in one shard."""
        if "group" in self.options:
            return f"group {self.options['group']}"
        return self.set_up.name if self.set_up else self.id

    @property
    def asks_a_model(self) -> bool:
        return any(self.needs)

    def can_run(self, settings: Settings) -> bool:
        """Whether it won't be skipped."""
        return not self.skip and (not self.uses_live_model or settings.model.available)

    @property
    def source(self) -> Path:
        return self.files[0]


@dataclass(frozen=True)
class Kind(Generic[Spec]):
    name: str
    layer: str
    load: Callable[[SuiteFiles], Iterator[Case[Spec]]]
    attempt: Callable[[Case[Spec], "Bench"], Awaitable[list[CheckResult]]]
    # Whether it runs scripts, which takes Lightpanda whatever the agent is, and whether the agent saves them.
    replays: bool = False
    saves: bool = False
    retries: int = 0
    # Its own keys under [case."…"].
    options: Mapping[str, Reader] = field(default_factory=dict)
    # All the suite's cases again, for a kind whose keys under [case."…"] say which of its files are cases.
    settle: Callable[[Sequence[Case[Any]], SuiteFiles], Iterator[Case[Any]]] | None = None
    # Checks that are too slow for every load, made on the selected cases before any starts.
    verify: Callable[[Case[Spec], Diagnostics], None] | None = None
    # For `lint`: warnings about a case that runs, and proves little.
    lint: Callable[[Case[Spec], Diagnostics], None] | None = None
    # For `record`: keeps what a passing attempt did, in place of a recording.
    keep: Callable[[Case[Spec], "Bench"], Awaitable[CheckResult]] | None = None
    # For `update-golden`: the change that the attempts' proposals for one of a case's goldens come to.
    review: Callable[[Case[Spec], Path, Sequence[bytes], Secrets], "Change | None"] | None = None
