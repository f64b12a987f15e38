"""What a kind of case gives to the engine."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from test_agent.core.errors import Findings
from test_agent.core.redaction import Secrets
from test_agent.core.results import Check
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.values import Reader

if TYPE_CHECKING:
    from test_agent.checks.golden import Change
    from test_agent.kinds.bench import Bench
    from test_agent.kinds.stand_ins import Recorded, Scripted
    from test_agent.sites.frozen import Site

DETERMINISTIC = "deterministic"
LIVE = "live"

Spec = TypeVar("Spec")


@dataclass(frozen=True)
class Case(Generic[Spec]):
    id: str
    kind: "Kind[Spec]"
    spec: Spec
    files: tuple[Path, ...]  # the source first; a PATH that names any of them selects the case
    line: int = 1
    tags: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # from [case."…"]
    stand_in: "Scripted | Recorded | None" = None  # in place of the model
    site: "Site | None" = None  # in place of the public web

    @property
    def layer(self) -> str:
        return DETERMINISTIC if self.stand_in else self.kind.layer

    @property
    def names(self) -> tuple[str, ...]:
        """Its id, and for `ID@…` that of the live case too."""
        return (self.id, self.id.rpartition("@")[0]) if self.stand_in else (self.id,)

    @property
    def unit(self) -> str:
        """Cases with the same one run in order, and in one shard."""
        return f"group {self.options['group']}" if "group" in self.options else self.id

    @property
    def asks_a_model(self) -> bool:
        return self.kind.layer == LIVE

    @property
    def source(self) -> Path:
        return self.files[0]


@dataclass(frozen=True)
class Kind(Generic[Spec]):
    name: str
    layer: str
    load: Callable[[SuiteFiles], Iterator[Case[Spec]]]
    attempt: Callable[[Case[Spec], "Bench"], Awaitable[list[Check]]]
    # Whether it runs scripts, which takes Lightpanda whatever the agent is, and whether the agent saves them.
    replays: bool = False
    saves: bool = False
    retries: int = 0
    # Its own keys under [case."…"].
    options: Mapping[str, Reader] = field(default_factory=dict)
    # Checks that are too slow for every load, made on the selected cases before any starts.
    verify: Callable[[Case[Spec], Findings], None] | None = None
    # For `lint`: warnings about a case that runs, and proves little.
    lint: Callable[[Case[Spec], Findings], None] | None = None
    # For `update-golden`: the change that the proposals of a case's attempts come to.
    review: Callable[[Case[Spec], Sequence[bytes], Secrets], "Change | None"] | None = None
