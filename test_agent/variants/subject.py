"""A case whose variants are to be made, with what is known of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from test_agent.assertions.registry import is_negative
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core import values
from test_agent.core.redaction import Secrets
from test_agent.core.settings import Settings
from test_agent.matchers.answer import without_not
from test_agent.runner.case import Case
from test_agent.runner.log_plan import task_of
from test_agent.variants.observation import Observation

_ADDRESS = r"""(?i)(?:https?://|(?<![\w/.])(?=(?:localhost|127\.0\.0\.1):\d))[^\s<>"`\\]+"""


class NotTried(Exception):
    """Why a variant cannot be made of a case."""


@dataclass(frozen=True, kw_only=True)
class Subject:
    case: Case
    controls: Sequence[Case]  # they run first, with nothing changed. For `mutate`, a live case's are its `ID@…`.
    settings: Settings
    seed: int
    seen: Observation = field(default_factory=Observation)  # of the first control

    @property
    def control(self) -> Case | None:
        return self.controls[0] if self.controls else None

    def is_secret(self, text: str) -> bool:
        """Once altered, a secret would no longer be masked, and would yet be easy to guess."""
        secrets = self.settings.secrets
        return Secrets(secrets).found_in(text) or (len(text) > 5 and any(text in secret for secret in secrets))

    def random(self, purpose: str) -> Random:
        """It gives the same whichever other cases run, and in whatever order."""
        return Random(f"{self.seed} {self.case.names[-1]} {purpose}".encode(errors="replace"))


def with_options(case: Case, *dropped: str, **options: Any) -> Case:
    kept = {key: value for key, value in case.options.items() if key not in dropped}
    return replace(case, options=kept | options)


def addresses_in_the_task(case: Case) -> list[str]:
    found = (_without_punctuation(each) for each in re.findall(_ADDRESS, task_of(case)))
    return list(filter(_is_an_address, dict.fromkeys(each if "://" in each else f"http://{each}" for each in found)))


def _is_an_address(text: str) -> bool:
    """And no sketch of one, such as http://HOST:PORT/."""
    try:
        return bool(values.url(text))
    except ValueError:
        return False


def _without_punctuation(address: str) -> str:
    """A bracket that the address itself has opened is a part of it."""
    address = address.partition("](")[0]  # a link in Markdown
    while address.endswith(tuple(".,;:!?'*’”»。]}")) or (
        address.endswith(")") and address.count(")") > address.count("(")
    ):
        address = address[:-1]
    return address


def expectations(case: Case) -> list[AssertionSpec]:
    """The assertions that say what its answer must hold."""

    def expects_a_text(spec: AssertionSpec) -> bool:
        if spec.type == "answer":
            return without_not(spec.value) is not None
        return spec.type in ("contains", "regex", "golden") and not is_negative(spec)

    return [spec for spec in case.assertions if spec.source is Source.OUTPUT and expects_a_text(spec)]


def invariants(case: Case) -> list[AssertionSpec]:
    """The assertions on the shape of its JSON result."""
    return [spec for spec in case.assertions if spec.source is Source.OUTPUT and spec.type in ("jq", "schema")]
