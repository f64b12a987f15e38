"""Separating the code of a script from its comments and strings."""

import re

DEFAULT_CALLS = (r"\bgoto\s*\(", r"\bextract\s*\(")

_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_STRING = r""""(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?"""
_TOKEN = rf"(?s)(?P<comment>{_COMMENT})|(?P<string>{_STRING})|[\w$]+|\s+|."
_TEMPLATE_TEXT = r"(?s)(?:[^`\\$]|\\.|\$(?!\{))*(?:`|\$\{|\\?\Z)"
_REGEX = r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\]?)*/?"
_BEFORE_A_REGEX = {*"(,=:[!&|?{};+-*%<>~^", "", "return", "typeof", "case", "of", "in", "await"}


def code_of(script: str) -> str:
    """JavaScript without its comments, and with the `(` in strings blanked, so that neither can pose as a call."""
    token, template_text, regex = re.compile(_TOKEN), re.compile(_TEMPLATE_TEXT), re.compile(_REGEX)
    braces: list[str] = []
    parts, previous, at = [], "", 0
    while found := token.match(script, at):
        word, is_text = found[0], found["string"] is not None
        literal = None
        if word == "`" or (word == "}" and braces and braces.pop() == "${"):
            literal = template_text.match(script, found.end())
        elif word == "/" and previous in _BEFORE_A_REGEX:
            literal = regex.match(script, at)
        if literal:
            word, is_text = script[at : literal.end()], True
        at += len(word)
        opens_template = literal is not None and word.endswith("${")
        if word == "{" or opens_template:
            braces.append("${" if opens_template else "{")
        if found["comment"]:
            word = " "
        parts.append(word.replace("(", "\0") if is_text else word)
        if not word.isspace():
            previous = "{" if opens_template else word
    return "".join(parts)
