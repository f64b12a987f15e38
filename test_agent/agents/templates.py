"""The placeholders that a suite may use in an agent's `command`, `args`, `save_args` and `env`."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from test_agent.core.errors import unknown

NAMES = ("task", "model", "provider", "base_url", "key", "save", "suite")

_PLACEHOLDER = r"\{\{([a-z_]+)\}\}|(?<!\$)\{([a-z_]+)\}"
_INTERPRETERS = {r"(?:ba|da|z|k|a|fi)?sh": r"-\w*c", r"python[\d.]*": "-c", "node|bun|perl|ruby": "-e|--eval"}


def used_in(text: str) -> list[str]:
    return [name for _, name in re.findall(_PLACEHOLDER, text) if name]


def holds_any(text: str) -> bool:
    return re.search(_PLACEHOLDER, text) is not None


def check(texts: Sequence[str]) -> None:
    """Raises `ValueError`."""
    for name in (name for text in texts for name in used_in(text) if name not in NAMES):
        raise ValueError(f"holds an {unknown('placeholder', name, NAMES)}. Write {{{{{name}}}}} for the text itself")


def check_not_code(command: Sequence[str]) -> None:
    """Within the script of `sh -c`, a task's words would be run."""
    for at, word in enumerate(command):
        flag = next((f for program, f in _INTERPRETERS.items() if re.fullmatch(program, os.path.basename(word))), None)
        code = next((code for before, code in pairwise(command[at + 1 :]) if flag and re.fullmatch(flag, before)), "")
        if "task" in used_in(code):
            example = """["sh", "-c", 'my-agent "$1"', "sh", "{task}"]"""
            raise ValueError(f"puts {{task}} into code; pass it as an argument, as in {example}")


def fill(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so that a task which holds braces stays as it is."""
    return re.sub(_PLACEHOLDER, lambda found: f"{{{found[1]}}}" if found[1] else values[found[2]], text)
