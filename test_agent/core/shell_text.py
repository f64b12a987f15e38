"""Getting values into a shell command as variables, each with a reference that suits where it stands."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, dropwhile, pairwise

HOLE = "\0"
_VARIABLE = "TEST_AGENT_VALUE_"
_HEREDOC = r"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|()<>'"\\])+)"""
_BARE = ("", "(", "`", "case")
_SYNTAX = r"""['"`$\\;&|<>()\n]"""
_OPERATORS = "();|&\n"
_BEFORE_A_COMMAND = ("if", "then", "elif", "else", "while", "until", "do", "!", "{", "command")
_INTERPRETERS = {r"(?:ba|da|z|k|a|fi)?sh": r"-\w*c", r"python[\d.]*": "-c", "node|bun|perl|ruby": "-e|--eval"}
_CLOSERS = {"(": ")", "`": "`", '"': '"', "'": "'", "((": "))", "{": "}", '\\"': '\\"', "case": "esac"}


class Command(str):
    """With the variables that it refers to."""

    variables: Mapping[str, str]


def with_variables(holed: str, values: Sequence[str]) -> Command:
    """Each NUL in `holed` stands for a value. Whatever this misjudges, no value is ever part of the command's text."""
    if any(HOLE in value for value in values):
        raise ValueError("gets a value with a NUL, which a command cannot take")
    risky = {number for number, value in enumerate(values) if re.search(_SYNTAX, value)}
    if risky and risky.intersection(_handed_on(holed)):
        example = """sh -c 'my-program "$1"' sh {{NAME}}"""
        raise ValueError(f"puts a value with a quote or an operator into code; pass it as an argument: {example}")
    command = Command(_Scanner(values).scan(holed, ""))
    command.variables = {f"{_VARIABLE}{number}": value for number, value in enumerate(values, 1)}
    return command


def code_in(command: Sequence[str]) -> Iterator[str]:
    """The words that it hands to an interpreter, as `sh -c` does."""
    for at, word in enumerate(command):
        flag = next((f for program, f in _INTERPRETERS.items() if re.fullmatch(program, os.path.basename(word))), None)
        if flag:
            yield next((code for before, code in pairwise(command[at + 1 :]) if re.fullmatch(flag, before)), "")


def _handed_on(holed: str) -> Iterator[int]:
    """Which values stand within the code of `eval`, `sh -c` or its like. One that is all of it is meant as code."""
    numbers, mark = count(), rf"{HOLE}(\d+){HOLE}"
    text = re.sub(HOLE, lambda _: f"{HOLE}{next(numbers)}{HOLE}", holed)
    lexer = shlex.shlex(re.sub(r"(?m)^[ \t]*#.*", "", text), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.commenters, lexer.whitespace_split = " \t", "", True
    commands: list[list[str]] = [[]]
    with suppress(ValueError):  # a here-document may hold a lone quote
        for word in lexer:
            if word and not word.strip(_OPERATORS):
                commands.append([])
            else:
                commands[-1].append(word)
    for command in commands:
        words = list(dropwhile(lambda word: word in _BEFORE_A_COMMAND, command))
        for code in [" ".join(words[1:])] if words[:1] == ["eval"] else code_in(words):
            if not re.fullmatch(mark, code):
                yield from map(int, re.findall(mark, code))


class _Scanner:
    def __init__(self, values: Sequence[str]) -> None:
        self._values = enumerate(values, 1)

    def _reference(self, places: list[str]) -> str:
        number, value = next(self._values)
        reference = f"${{{_VARIABLE}{number}}}"
        if "((" in places and not re.fullmatch("-?[0-9]+", value):  # bash would run what an expression holds
            raise ValueError("puts a value that is not a whole number into $((…))")
        if places[-1] == "'":
            return f"'\"{reference}\"'"
        return reference if places[-1] in ('"', '\\"', "<<") or "((" in places else f'"{reference}"'

    def scan(self, text: str, outermost: str) -> str:
        places, at = [outermost], 0
        out: list[str] = []
        heredocs: list[tuple[int, re.Match[str]]] = []
        while at < len(text):
            place, char = places[-1], text[at]
            piece, length = char, 1
            if char == HOLE:
                piece = self._reference(places)
            elif (closer := _CLOSERS.get(place)) and text.startswith(closer, at):
                places.pop()
                piece, length = closer, len(closer)
            elif place == "'":
                pass
            elif char in "\\$" and text.startswith(HOLE, at + 1):
                piece = "" if char == "\\" and place in _BARE else f"\\{char}"
            elif places[-2:] == ['"', "`"] and text.startswith('\\"', at):
                places.append(piece := '\\"')
                length = 2
            elif char == "\\":
                piece, length = text[at : at + 2], 2
            elif opener := next((each for each in ("$((", "$(", "${", "`") if text.startswith(each, at)), None):
                places.append(opener.lstrip("$"))
                piece, length = opener, len(opener)
            elif place == "{" and (char == '"' or (char == "'" and places[-2] in _BARE)):
                places.append(char)
            elif place == "((" and char == "(":
                places.append("(")
            elif place not in _BARE:
                pass
            elif re.compile(r"(?<![^\s;&|(`])case\s+\S+\s+in\s").match(text, at):
                places.append("case")  # where a `)` closes nothing
            elif char in "'\"(":
                places.append(char)
            elif char == "#" and text[at - 1 : at] in " \t\n;&|(":
                length = len(piece := text[at:].partition("\n")[0])
                piece = re.sub(HOLE, lambda _: self._reference([""]), piece)
            elif text.startswith("<<<", at):
                piece, length = "<<<", 3
            elif heredoc := re.compile(_HEREDOC).match(text, at):
                heredocs.append((len(out), heredoc))
                piece, length = heredoc[0], len(heredoc[0])
            elif char == "\n":
                for index, heredoc in heredocs:
                    out[index], body, taken = self._heredoc(heredoc, text[at + length :])
                    piece, length = piece + body, length + taken
                heredocs.clear()
            out.append(piece)
            at += length
        return "".join(out)

    def _heredoc(self, head: re.Match[str], rest: str) -> tuple[str, str, int]:
        """Its new head, its new body with the line that ends it, and how much of `rest` those were."""
        if HOLE in head[2]:
            raise ValueError("puts a value into the word that ends a here-document")
        word = re.sub(r"""['"\\]""", "", head[2])
        tabs = "\t*" if head[1] else ""
        end = re.search(rf"(?m)^{tabs}{re.escape(word)}$\n?", rest)
        body, last = (rest[: end.start()], end[0]) if end else (rest, "")
        taken = len(body) + len(last)
        if HOLE not in body:
            return head[0], body + last, taken
        if word == head[2]:
            return head[0], self.scan(body, "<<") + last, taken
        # Under a quoted word nothing is expanded, so the quotes go, and what they protected is escaped.
        word = "TEST_AGENT_END"
        return f"<<{head[1]}{word}", self.scan(re.sub(r"[\\$`]", r"\\\g<0>", body), "<<") + f"{word}\n", taken
