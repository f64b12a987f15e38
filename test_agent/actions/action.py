"""What an action is."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, NamedTuple, Protocol

from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core.settings import Model

if TYPE_CHECKING:
    from test_agent.attempt.context import AttemptContext

EVERY_OUTCOME = frozenset({Source.OUTPUT, Source.DATABASE})
OF_AN_AGENT = EVERY_OUTCOME | {Source.REQUESTS, Source.MODEL_CALLS, Source.GROUNDS}
OF_STEPS = frozenset(Source) - {Source.PROBE, Source.MODEL_CALLS, Source.GROUNDS}


class Needs(NamedTuple):
    """What an attempt must be given."""

    lightpanda: bool = False  # to run scripts, whatever the agent is
    agent: bool = False  # with its model
    saved_script: bool = False  # an agent that can save one
    model: bool = False  # for our own calls
    judge: bool = False  # the model of [judge]
    vision_model: Model | None = None  # another one, for screenshots


class Action(Protocol):
    @property
    def needs(self) -> Needs: ...

    @property
    def assertions(self) -> Sequence[AssertionSpec]:
        """Those that it judges on its way."""

    @property
    def sources(self) -> frozenset[Source]:
        """What an assertion can look at in its outcome."""

    @property
    def definition(self) -> object:
        """What it asks for, as plain data. Baselines hold a digest of it, so its shape must not change."""

    def perform(self, context: "AttemptContext") -> AbstractAsyncContextManager[Outcome]:
        """What the outcome refers to, such as a page, lasts until the block ends. Raises `SetupError`."""
