"""Making one run of its shards."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from test_agent.core.errors import SetupError
from test_agent.core.results import LIVE, CaseResult
from test_agent.core.runs import Gate, PastRun, Run
from test_agent.core.settings import Budgets
from test_agent.core.spending import total


def digest(ids: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(ids)).encode(errors="replace")).hexdigest()[:16]


def merge(runs: Sequence[Run]) -> Run:
    """What keeps the shards from being one whole run becomes its faults, so that it can still be read."""
    if len(runs) == 1 and runs[0].shard is None:
        return runs[0]
    if unstarted := [fault for run in runs if run.never_started for fault in run.faults]:
        rest = merge([run for run in runs if not run.never_started] or runs[:1])
        return replace(rest, complete=False, faults=tuple(dict.fromkeys([*unstarted, *rest.faults])))
    if any(run.shard is None for run in runs):
        raise SetupError("only the shards of one run can be merged, and one of these was made without --shard")
    runs = sorted(runs, key=lambda run: run.shard.number if run.shard else 0)
    cases: dict[str, CaseResult] = {}
    for case in (case for run in runs for case in run.cases):
        cases[case.id] = min(cases.get(case.id, case), case, key=lambda each: each.verdict.rank)
    selected = tuple(dict.fromkeys(name for run in runs for name in run.selected))
    faults = _faults(runs)
    shards = runs[0].shard.of if runs[0].shard else 1
    tokens, *amounts = runs[0].budgets
    return replace(
        runs[0],
        started=min(run.started for run in runs),
        # A shard with no live case names no model.
        agent={
            key: next(filter(None, (run.agent.get(key) for run in runs)), value) for key, value in runs[0].agent.items()
        },
        judge=next(filter(None, (run.judge for run in runs)), None),
        gate=next((Gate(run.gate.rule, run.gate.cases) for run in runs if run.gate), None),  # for the caller to judge
        selected=selected,
        cases=tuple(cases[name] for name in selected if name in cases),
        complete=not faults,
        seconds=max(run.seconds for run in runs),
        shard=None,
        may_be_empty=not selected and not faults,
        budgets=Budgets(tokens and int(tokens * shards), *(usd and round(usd * shards, 9) for usd in amounts)),
        spent=total(run.spent for run in runs),
        warnings=tuple(dict.fromkeys(warning for run in runs for warning in run.warnings)),
        faults=tuple(faults),
        trend=_trend([run for run in runs if run.trend]),
    )


def _faults(runs: Sequence[Run]) -> list[str]:
    shards = [run.shard for run in runs if run.shard]
    of = shards[0].of
    if len({shard[1:] for shard in shards}) > 1 or len({run.layer for run in runs}) > 1:
        return [
            "these shards are not from the same run: they differ in their number, their layer or the cases selected"
        ]
    seen = Counter(shard.number for shard in shards)
    faults = [f"shard {number}/{of} is missing" for number in range(1, min(of, 1000) + 1) if number not in seen]
    faults += [f"shard {number}/{of} was given {times} times" for number, times in seen.items() if times > 1]
    if (
        not faults
        and not shards[0].in_part
        and digest(name for run in runs for name in run.selected) != shards[0].selection
    ):
        faults.append("the shards do not contain each selected case exactly once")
    faults += [f"shard {run.shard.number}/{of} is incomplete" for run in runs if run.shard and not run.complete]
    faults += [f"shard {run.shard.number}/{of}: {fault}" for run in runs if run.shard for fault in run.faults]
    if len(targets := {run.target for run in runs}) > 1:
        faults.append(f"the shards tested more than one target: {', '.join(sorted(targets))}")
    if len({run.gate and (run.gate.rule, run.gate.cases) for run in runs}) > 1:
        faults.append("the shards were not all run with the same --gate")
    # A shard of replays alone names Lightpanda, whatever the agent is, and one without a live case names no model.
    for name in {run.agent["name"] for run in runs}:
        if len(versions := {str(run.agent["version"]) for run in runs if run.agent["name"] == name}) > 1:
            faults.append(f"the shards tested more than one version: {', '.join(sorted(versions))}")
    # A live case that ran on no tokens may be one that needs no model.
    asked = (any(c.layer == LIVE and (c.tokens != 0 or not c.attempts) for c in run.cases) for run in runs)
    live = [run for run, did in zip(runs, asked, strict=True) if did or run.model]
    if len(models := {run.model or "none" for run in live}) > 1:
        faults.append(f"the shards tested more than one model: {', '.join(sorted(models))}")
    moments = [datetime.fromisoformat(run.started) for run in runs]
    if max(moments) - min(moments) > timedelta(days=7):
        faults.append("the shards were made more than a week apart")
    return faults


def _trend(runs: Sequence[Run]) -> tuple[PastRun, ...]:
    """Each shard has a history of its own, and their last runs belong together."""
    past_runs = zip(*(reversed(run.trend) for run in runs), strict=False)
    return tuple(
        PastRun(
            min(p.started for p in parts),
            sum(p.passed for p in parts),
            sum(p.failed for p in parts),
            total(p.spent for p in parts),
        )
        for parts in past_runs
    )[::-1]
