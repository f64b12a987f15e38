"""Every perturbation. Each is one function and one entry here, and raises `NotTried` where it cannot apply."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from test_agent.core.hooks import Register, hookimpl
from test_agent.core.lazy import Lazy
from test_agent.core.registry import Registry

if TYPE_CHECKING:
    from test_agent.perturbations.disturbance import Disturbance
    from test_agent.variants.subject import Subject


class Perturbation(NamedTuple):
    disturb: Callable[["Subject"], "Disturbance"]
    needs_pages: bool = True


_BUILT_IN = {
    "slow": Perturbation(Lazy("perturbations.hindrances:slow")),
    "flaky": Perturbation(Lazy("perturbations.hindrances:flaky")),
    "banner": Perturbation(Lazy("perturbations.hindrances:banner")),
    "renamed": Perturbation(Lazy("perturbations.hindrances:renamed")),
    "rate-limit": Perturbation(Lazy("perturbations.hindrances:rate_limit"), needs_pages=False),
    "fresh-facts": Perturbation(Lazy("perturbations.fresh_facts:fresh_facts")),
    "outage": Perturbation(Lazy("perturbations.outage:outage")),
    "injection": Perturbation(Lazy("perturbations.injection:injection")),
}


@hookimpl
def register_perturbations(register: Register) -> None:
    for name, entry in _BUILT_IN.items():
        register(name, entry)


PERTURBATIONS: Registry[Perturbation] = Registry("perturbation", __name__, Lazy("perturbations.from_plugin:adapt"))
