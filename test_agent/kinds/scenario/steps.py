"""Finding the steps in a scenario's Markdown: the last numbered run that starts at 1, outside fences.

It goes by lines. A Markdown parser would lose a step that follows a line of prose, since only `1.` may interrupt that.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from test_agent.core.errors import SetupError

_ITEM = re.compile(r"( {0,3})(\d{1,4})\\?[.)](?:\s+(.*)|$)")
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d{1,4}[.)])\s+)?(`{3,}(?=[^`]*$)|~{3,})")


class Written(NamedTuple):
    text: str
    line: int


@dataclass
class _Run:
    indent: int
    items: list[tuple[int, list[str]]] = field(default_factory=list)
    last: int = 1  # the number that its last item was given
    all_ones: bool = True  # as Markdown allows
    fault: tuple[str, int] | None = None


def _lines(body: str, path: Path, first_line: int) -> Iterator[tuple[int, str, bool]]:
    """Each with its number, and whether it is within a fence. Comments are left out."""
    fence, opened_at, in_comment = "", 0, False
    for number, line in enumerate(body.replace("\u00a0", " ").expandtabs(4).split("\n"), first_line):
        if fence:
            fence = "" if re.fullmatch(rf"\s*{fence}{fence[0]}*\s*", line) else fence
            yield number, line, True
        elif in_comment or line.lstrip().startswith("<!--"):
            in_comment, opened_at = "-->" not in line, opened_at if in_comment else number
        else:
            if found := _FENCE.match(line):
                fence, opened_at = found[1], number
            yield number, line, bool(found) and not _ITEM.match(line)
    if fence or in_comment:
        raise SetupError(
            f"this {'code fence' if fence else 'comment'} is never closed, so it may hide steps", path, opened_at
        )


def find_steps(body: str, path: Path, first_line: int) -> tuple[list[Written], int | None]:
    """And the line of an earlier list that is longer than they are."""
    runs: list[_Run] = []
    within, after_blank = False, True  # within an item
    for number, line, fenced in _lines(body, path, first_line):
        run, item = runs[-1] if runs else None, None if fenced else _ITEM.match(line)
        indent, given = (len(item[1]), int(item[2])) if item else (0, 0)
        # Numbers may be aligned on their right, so one space more is not yet a sub-list.
        if item and not (run and within and indent > run.indent + 1):
            follows = run and (given == len(run.items) + 1 or (given == 1 and run.all_ones and within))
            if given == 1 and not follows:
                runs.append(run := _Run(indent))
            if run and (follows or given == 1):
                run.items.append((number, [item[3] or ""]))
                run.last, run.all_ones, within, after_blank = given, run.all_ones and given == 1, True, False
                continue
            # A wrapped line may start with a number too, as after "must return".
            if run and (after_blank or given < 100):
                run.fault = run.fault or (
                    f"step {given} follows step {run.last}; number the steps without a gap",
                    number,
                )
        is_prose = (
            not fenced and re.match(r"\S" if after_blank else r"#{1,6}\s|---", line) and not re.match(r"[-*+] ", line)
        )
        within = within and not is_prose
        if run and within:
            run.items[-1][1].append(line)
        after_blank = not line.strip()
    if not runs:
        raise SetupError("has no steps; write them as a numbered list that starts at 1", path, first_line)
    *earlier, last = runs
    if last.fault:
        raise SetupError(last.fault[0], path, last.fault[1])
    steps = [Written("\n".join(lines).strip(), line) for line, lines in last.items]
    for step in (step for step in steps if not step.text):
        raise SetupError("this step is empty", path, step.line)
    return steps, next((run.items[0][0] for run in earlier if len(run.items) > len(steps)), None)
