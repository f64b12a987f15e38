"""Placeholders such as `{task}` in a command that a suite gives."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

from test_agent.core.errors import unknown

_PLACEHOLDER = r"\{\{([a-z_]+)\}\}|(?<!\$)\{([a-z_]+)\}"
_INTERPRETERS = {r"(?:ba|da|z|k|a|fi)?sh": r"-\w*c", r"python[\d.]*": "-c", "node|bun|perl|ruby": "-e|--eval"}


def used_in(text: str) -> list[str]:
    return [name for _, name in re.findall(_PLACEHOLDER, text) if name]


def holds_any(text: str) -> bool:
    return re.search(_PLACEHOLDER, text) is not None


def check(texts: Sequence[str], names: Collection[str]) -> None:
    """Raises `ValueError`."""
    for name in (name for text in texts for name in used_in(text) if name not in names):
        raise ValueError(f"holds an {unknown('placeholder', name, names)}. Write {{{{{name}}}}} for the text itself")


def code_in(command: Sequence[str]) -> Iterator[str]:
    """The words that it hands to an interpreter, as `sh -c` does."""
    for at, word in enumerate(command):
        flag = next((f for program, f in _INTERPRETERS.items() if re.fullmatch(program, os.path.basename(word))), None)
        if flag:
            yield next((code for before, code in pairwise(command[at + 1 :]) if re.fullmatch(flag, before)), "")


def check_not_code(command: Sequence[str], foreign: Collection[str]) -> None:
    """Within such code, the words of a `foreign` placeholder would be run."""
    for code in code_in(command):
        for name in (name for name in used_in(code) if name in foreign):
            example = f"""["sh", "-c", 'my-program "$1"', "sh", "{{{name}}}"]"""
            raise ValueError(f"puts {{{name}}} into code; pass it as an argument, as in {example}")


def fill(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so that a task which holds braces stays as it is."""
    return re.sub(_PLACEHOLDER, lambda found: f"{{{found[1]}}}" if found[1] else values[found[2]], text)
