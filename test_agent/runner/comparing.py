"""The plans with which `compare` runs its targets."""

from collections.abc import Sequence
from dataclasses import replace

from test_agent.core.results import CaseResult
from test_agent.core.runs import Run
from test_agent.core.settings import Target
from test_agent.pass_rates.comparison import is_clear_early
from test_agent.reporters.run_folder import SIDES, make_room_for_sides
from test_agent.runner.plan import Plan, Rounds

ROUNDS = 5


def plans_for(sides: Sequence[Target | Run], plan: Plan) -> list[Plan]:
    """One for each side that is a target. `plan` has the cases and the flags."""
    most = plan.repeat or ROUNDS

    def goes_on(results: Sequence[Sequence[CaseResult]]) -> bool:
        so_far = iter(results)
        a, b = (side.cases if isinstance(side, Run) else next(so_far) for side in sides)
        return not is_clear_early(a, b, most)

    plan = plan._replace(repeat=most, rounds=Rounds(most, frozenset(case.id for case in plan.cases), goes_on))
    targets = {name: side for name, side in zip(SIDES, sides, strict=True) if isinstance(side, Target)}
    if plan.out:
        make_room_for_sides(plan.out, list(targets))
    return [
        plan._replace(
            out=plan.out and plan.out / name,
            cases=[replace(case, target=target, has_one_judge=True) for case in plan.cases],
        )
        for name, target in targets.items()
    ]
