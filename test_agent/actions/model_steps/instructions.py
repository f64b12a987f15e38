"""What a model is to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from test_agent.assertions.spec import AssertionSpec
from test_agent.core.interpolation import DB_NAMES, URL_NAMES, names_in


class WrittenStep(NamedTuple):
    text: str
    line: int


@dataclass(frozen=True, kw_only=True)
class Instructions:
    title: str
    body: str
    steps: Sequence[WrittenStep]
    assertions: tuple[AssertionSpec, ...]  # that will be judged at the end

    @property
    def wanted_values(self) -> list[str]:
        """Those that the assertions need the model to save."""
        texts = (f"{spec.options.get('request')} {spec.expected}" for spec in self.assertions)
        names = dict.fromkeys(name for text in texts for name in names_in(text))
        return [name for name in names if name not in (*DB_NAMES, *URL_NAMES)]
