"""Finding the steps in a scenario's Markdown: the last numbered run that starts at 1, outside fences.

It goes by lines. A Markdown parser would lose a step that follows a line of prose, since only `1.` may interrupt that.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from test_agent.actions.model_steps.instructions import WrittenStep
from test_agent.core.errors import Diagnostics, SetupError

_ITEM = re.compile(r"( {0,3})(\d{1,4})\\?[.)](?:\s+(.*)|$)")
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d{1,4}[.)])\s+)?(`{3,}(?=[^`]*$)|~{3,})")
_COMMENT = re.compile(r"(`[^`]*`)|<!--.*?(-->\s*|$)")
_NEARLY_AN_ITEM = re.compile(r"(\*\*|#+ +)(Step )?\d+[.):]|0[.)]\s|\d+[a-z][.)]\s")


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
            continue
        opened_at, whole = opened_at if in_comment else number, f"<!--{line}" if in_comment else line
        in_comment = any(found[2] == "" for found in _COMMENT.finditer(whole))
        text = _COMMENT.sub(lambda found: found[1] or "", whole)
        if found := _FENCE.match(text):
            fence = found[1]
        if text.strip() or text == whole:
            yield number, text, bool(found) and not _ITEM.match(text)
    if fence or in_comment:
        what = f"this {'code fence' if fence else 'comment'} is never closed, so it may hide steps"
        raise SetupError(what, path, opened_at)


def _runs(lines: Iterator[tuple[int, str, bool]], strays: list[tuple[int, str]]) -> list[_Run]:
    runs: list[_Run] = []
    within, after_blank = False, True  # within an item
    for number, line, fenced in lines:
        run, item = runs[-1] if runs else None, None if fenced else _ITEM.match(line)
        indent, given = (len(item[1]), int(item[2])) if item else (0, 0)
        # Numbers may be aligned on their right, so one space more is not yet a sub-list.
        if item and given and not (run and indent > run.indent + 1):
            follows = run and (given == len(run.items) + 1 or (given == 1 and run.all_ones and within))
            if given == 1 and not follows:
                unclear = "the numbers start again here; indent a sub-list, and put a heading before a new list"
                runs.append(run := _Run(indent, fault=(unclear, number) if within and not after_blank else None))
            if run and (follows or given == 1):
                run.items.append((number, [item[3] or ""]))
                run.last, run.all_ones, within, after_blank = given, run.all_ones and given == 1, True, False
                continue
            # A wrapped line may start with a number too, as after "must return".
            if run and not run.fault and (after_blank or given < 100):
                run.fault = f"step {given} follows step {run.last}; number the steps without a gap", number
        starts_prose = re.match(r"(?![-*+] )\S" if after_blank else r"#{1,6}\s|---", line)
        within = within and (fenced or not starts_prose)
        if run and within:
            run.items[-1][1].append(line)
        elif not fenced and (item or _NEARLY_AN_ITEM.match(line)):
            strays.append((number, line))
        after_blank = not line.strip()
    return runs


def find_steps(body: str, path: Path, first_line: int, diagnostics: Diagnostics) -> list[WrittenStep]:
    """What may have been meant as a step, and is none, gets a warning."""
    strays: list[tuple[int, str]] = []
    if not (runs := _runs(_lines(body, path, first_line), strays)):
        raise SetupError("has no steps; write them as a numbered list that starts at 1", path, first_line)
    *earlier, last = runs
    if last.fault:
        raise SetupError(last.fault[0], path, last.fault[1])
    steps = [WrittenStep("\n".join(lines).strip(), line) for line, lines in last.items]
    if empty := next((step for step in steps if not step.text), None):
        raise SetupError("this step is empty", path, empty.line)
    doubts = [run.items[0][0] for run in earlier if len(run.items) >= len(steps) or last.all_ones]
    doubts += [line for line, text in strays if line > steps[-1].line or text[0].isdigit()][:1]
    for line in doubts:
        diagnostics.warn(f"this is not a step; the steps are the last list, from line {steps[0].line}", path, line)
    return steps
