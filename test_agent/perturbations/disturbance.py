"""What a perturbation makes of a case, and the result that its attempt comes to."""

from collections.abc import Callable
from typing import NamedTuple

from test_agent.core.registry import PluginError
from test_agent.core.results import Verdict
from test_agent.core.text import quoted
from test_agent.core.variants import Label
from test_agent.runner.case import Case
from test_agent.variants.observation import Observation
from test_agent.variants.results import VariantVerdict, broken_plugin
from test_agent.variants.trials import TrialResult

NEVER_REACHED = "never reached the agent"
NO_PAGES = VariantVerdict(
    Label.ERROR,
    f"{NEVER_REACHED}, which opened no page that we saw",
    ["It must use the proxy in http_proxy, unless its pages are on the fixture server."],
)


class Disturbance(NamedTuple):
    case: Case
    # Its own result. Where it has none, a pass is `HELD` and a failure `BROKE`.
    judge: Callable[[TrialResult], VariantVerdict | None] = lambda _: None
    has_reached: Callable[[Observation], bool] = lambda seen: seen.was_changed
    notes: tuple[str, ...] = ()  # what was changed, for a bad result
    acts: bool = True  # on the app
    plugin_error: Callable[[], PluginError | None] = lambda: None  # of its change, during the attempt


def verdict_of(disturbance: Disturbance, ended: TrialResult) -> VariantVerdict:
    result, has_reached = ended.result, disturbance.has_reached(ended.seen)
    if broken := broken_plugin(result, disturbance.plugin_error()):
        return broken
    if has_reached and (own := disturbance.judge(ended)):
        return own
    if result.verdict == Verdict.ERROR:
        return VariantVerdict(Label.ERROR, f"it {result.message}")
    if not has_reached:
        return VariantVerdict(Label.ERROR, NEVER_REACHED)
    if result.verdict == Verdict.FAIL:
        return VariantVerdict(Label.BROKE, f"it {result.message}", disturbance.notes)
    return VariantVerdict(Label.HELD)


def the_answer(seen: Observation) -> tuple[str, ...]:
    return ("Its answer:", quoted(seen.answer)) if seen.answer else ()
