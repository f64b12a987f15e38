"""Detecting a table's header row."""

import re
from collections.abc import Sequence
from itertools import pairwise

# What spreadsheets, data sets and other tools call the two columns.
_TASK = {
    *("task", "question", "ques", "query", "input", "prompt", "instruction", "intent", "problem", "goal", "objective"),
    *("request", "utterance", "frage", "aufgabe", "pregunta", "pergunta", "domanda", "vraag", "вопрос"),
    *("问题", "問題", "質問", "질문"),
}
_EXPECTED = {
    *("expected", "expect", "expectation", "answer", "ans", "target", "ideal", "output", "reference", "response"),
    *("completion", "truth", "groundtruth", "gold", "golden", "label", "solution", "result", "reply", "assert"),
    *("antwort", "réponse", "respuesta", "resposta", "risposta", "antwoord", "ответ", "答案", "回答", "답변"),
}
_OTHER = {
    *("id", "no", "index", "name", "title", "description", "text", "value", "type", "category", "level", "tag"),
    *("test", "case", "example", "sample", "user", "actual", "final", "correct", "ground", "confirmed", "context"),
    *("web", "website", "site", "url", "start", "source", "metadata", "note", "comment", "not", "match", "choice"),
}
_PROMPTFOO = r"__(?:expected|description|prefix|suffix|metric|threshold|metadata|config)"
_PLACEHOLDERS = r"(?i)(?:#,)?q,a|(?:(?:column|col|field)[ _]?(?:\d+|[a-z])(?:,|$)){2,}"


def is_header(cells: Sequence[str]) -> bool:
    return {"task", "expected"} <= {cell.strip().casefold() for cell in cells}


def names_both_columns(cells: Sequence[str]) -> bool:
    """Whether a row is surely a header in other words, such as `question,answer` or `id,input,expected_output`."""
    names = [set(_words(cell)) for cell in cells if _is_column_name(cell)]
    both = any(name & _TASK for name in names) and any(name & _EXPECTED for name in names)
    return len(names) > 1 and both and all(map(_is_label, cells[:2]))


def looks_like_header(cells: Sequence[str]) -> bool:
    """For a first row, where less is enough: no task is the one word `question`, or `country` beside `answer`."""
    cells = [cell.strip() for cell in cells]
    filled = [cell for cell in cells if cell]
    if names_both_columns(cells) or any(re.match(_PROMPTFOO, cell) for cell in cells):
        return True
    if re.fullmatch(_PLACEHOLDERS, ",".join(filled)):
        return True
    if cells and _is_label(cells[0].removesuffix("?")) and any(_are_titles(*pair) for pair in pairwise(cells)):
        return True
    if len(filled) < 2 or not all(map(_is_label, cells[:2])) or (cells[0] and not cells[1]):
        return False
    if all(map(_is_column_name, filled[:2])):
        return True
    representative = [cell for cell in filled if _is_column_name(cell) and {*_words(cell)} & (_TASK | _EXPECTED)]
    return bool(representative) and " " not in filled[0] and not re.search(r"\d", filled[0])


def _are_titles(left: str, right: str) -> bool:
    """`Customer question` beside `Ideal answer (short)`, or any few words beside `Expected result`."""
    if re.search(r"\d", left + right):
        return False
    first, second = (_words(re.sub(r"\(.*\)", "", cell)) for cell in (left, right))
    if second[:1] == ["expected"]:
        return 0 < len(first) <= 3 and len(second) <= 3 and not left.endswith("?")
    names_task, names_expected = {*first} & {*_TASK, "message", "scenario"}, {*second} & {*_EXPECTED, "outcome"}
    return max(len(first), len(second)) <= 2 and bool(names_task and names_expected)


def _is_label(cell: str) -> bool:
    """A few words, and no number, question or URL."""
    return bool(re.fullmatch(r"(?:[^\W\d][\w ./()\[\]-]{0,60}[:*]?|Unnamed: \d+|#)?", cell.strip()))


def _is_column_name(cell: str) -> bool:
    """`Expected output`, or a name from code that holds a known word, as `inputs.country` does."""
    words = _words(cell) if _is_label(cell) else []
    if re.fullmatch(r"\w+[._]\w[\w.]*", cell.strip()) and {*words} & (_TASK | _EXPECTED):
        return True
    return bool(words) and {*words} <= _TASK | _EXPECTED | _OTHER


def _words(cell: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell.replace("(s)", "")).casefold()
    words = re.findall(r"[^\W\d_]+", spaced)
    return [word.removesuffix("s") if word not in _TASK | _EXPECTED else word for word in words]
