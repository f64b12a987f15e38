"""The arguments of pytest that choose among a suite's cases: paths and node ids."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from test_agent.runner.case import Case

CASE_FOLDERS = ("cases", "drills", "golden", "scenarios", "schemas", "scripts")


class Argument(NamedTuple):
    path: Path  # under the suite's real path, if it is within the suite
    case_id: str

    def names(self, case: "Case") -> bool:
        return self.case_id in ("", case.id) and any(file.is_relative_to(self.path) for file in case.files)

    def is_among_cases(self, root: Path) -> bool:
        return self.path.suffix != ".py" and any(self.path.is_relative_to(root / each) for each in CASE_FOLDERS)


def read_argument(text: str, start: Path, root: Path) -> Argument:
    """A link may lead to the suite, and a folder within the suite may be one."""
    name, _, case_id = text.partition("::")
    path = Path(os.path.abspath(start / name))
    of_the_suite = (root / path.relative_to(each) for each in (path, *path.parents) if each.resolve() == root)
    return Argument(next(of_the_suite, path.resolve()), case_id)


def chosen_by(arguments: Sequence[Argument], cases: Sequence["Case"], root: Path) -> list["Case"]:
    """Raises `LookupError` for a file or an id that is no case's. A folder may hold only tests in Python."""
    own = [each for each in arguments if each.is_among_cases(root)]
    for each in own:
        if not each.path.is_dir() and not any(map(each.names, cases)):
            raise LookupError("::".join(filter(None, [str(each.path), each.case_id])))
    named = {case.id for case in cases if any(each.names(case) for each in own)}
    with_the_usual = not named or any(root.is_relative_to(each.path) for each in arguments)
    return [case for case in cases if case.id in named or (with_the_usual and not case.only_with_tag)]
