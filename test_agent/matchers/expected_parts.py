"""The parts of an answer that its regexes matched, and that must have come from somewhere."""

import re

from test_agent.core.exact_json import strings_in
from test_agent.matchers.answer import Expected, is_blank, part_met, regex_readings


def matched_texts(answer: str, regexes: Expected) -> list[str]:
    """What each regex matched, or its first group if it has one. Call it through `isolated`."""
    texts = []
    for pattern in strings_in(part_met(answer, regexes, "regex")):
        searches = (re.search(regex, reading, re.IGNORECASE) for regex, reading in regex_readings(answer, pattern))
        texts += [next(filter(None, found.groups()), found[0]) for found in filter(None, searches)][:1]
    return [each for each in texts if not is_blank(each)]
