"""The JSON in a model's answer."""

import re

from test_agent.core import exact_json
from test_agent.core.output import JsonResult

_FENCE = r"(?ms)^ {0,3}(`{3,}|~{3,})[^`\n]*\n(.*?)\n?^ {0,3}\1[`~]*[ \t]*$"
_ON_ONE_LINE = r"(?si)```(?:json)?(.*)```"


def json_in(answer: str) -> JsonResult:
    """The whole answer, or its one code fence. Raises `ValueError`, whose words follow "the answer"."""
    text = answer.replace("\r\n", "\n").strip().removeprefix("\ufeff")
    fences = [found[2] for found in re.finditer(_FENCE, text)] if text.count("```") + text.count("~~~") < 100 else []
    if len(fences) > 1:
        raise ValueError(f"has {len(fences)} code fences, so it is not clear which is its JSON")
    if fences:
        text = fences[0]
    elif whole := re.fullmatch(_ON_ONE_LINE, text):
        text = whole[1].strip()
    try:
        return JsonResult(exact_json.loads(text), text)
    except exact_json.JsonError as error:
        raise ValueError(f"is not JSON, bare or in one code fence: {error}") from None
