"""The assertion that an answer came from a tool or a page, and not from the model's memory."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from email.message import Message as Headers
from functools import cache, cached_property, partial
from typing import Any

from test_agent.assertions.counting import listed
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.exact_json import strings_in
from test_agent.core.isolation import isolated
from test_agent.core.output import misread
from test_agent.core.results import CheckResult
from test_agent.core.text import clip, count, one_line
from test_agent.gateway.exchange import Exchange
from test_agent.gateway.images import sent_images
from test_agent.gateway.tool_policy import it_called
from test_agent.matchers.answer import Expected, faults, find, holds, is_blank, part_met, without_not
from test_agent.matchers.expected_parts import matched_texts
from test_agent.matchers.json_answer import json_in
from test_agent.matchers.page_text import PageTexts, as_it_reads
from test_agent.web.blind_spots import ANY_REQUEST, blind_spot
from test_agent.web.har.entry import header
from test_agent.web.request_log import LoggedRequest

Has = Callable[[str], bool]  # whether a text has what is looked for


class _Inputs:
    """What the model was sent, and the pages that were fetched."""

    def __init__(self, outcome: Outcome) -> None:
        model = outcome.context.model
        self.exchanges: Sequence[Exchange] = model.exchanges if model and outcome.agent else ()
        self.fetched = [each for each in outcome.context.request_log.requests if each.got_text]
        spellings = (outcome.task, json.dumps(outcome.task)[1:-1], json.dumps(outcome.task, ensure_ascii=False)[1:-1])
        words = (r"\s+".join(map(re.escape, each.split())) for each in dict.fromkeys(spellings) if each)
        self._task = rf"(?<!\w)(?:{'|'.join(words)})(?!\w)"

    @cached_property
    def pages(self) -> list[str]:
        return [_decoded(each) for each in self.fetched if each.page is not None]

    def reached_the_model(self, has: Has) -> bool:
        """An agent may echo the model's own words back to it, so a text that the model wrote first needs a page too."""
        is_suspect = was_sent = False
        for speaker, text in self._conversation:
            if has(text):
                if speaker == "agent" and not is_suspect:
                    return True
                is_suspect |= speaker == "model"
                was_sent |= speaker != "model"
        return was_sent and any(map(has, self.pages))

    @cached_property
    def _conversation(self) -> list[tuple[str, str]]:
        """Each text once, in order, and without the task."""
        said = dict.fromkeys(pair for exchange in self.exchanges for pair in _texts_of(exchange))
        return [(speaker, re.sub(self._task, " ", text)) for speaker, text in said]


def _texts_of(exchange: Exchange) -> Iterator[tuple[str, str]]:
    if conversation := exchange.conversation:
        yield "system", conversation.system
        yield from (("agent", message.text) for message in conversation.messages if message.role != "assistant")
    if reply := exchange.outcome.reply:
        yield "model", reply.text or ""
        yield from (("model", json.dumps(call.args, ensure_ascii=False)) for call in reply.calls)


def _decoded(request: LoggedRequest) -> str:
    headers = Headers()
    headers["content-type"] = header(request.response_headers, "content-type")
    with suppress(LookupError):
        return (request.page or b"").decode(headers.get_content_charset("utf-8"), "replace")
    return "\ufffd"


async def grounded(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    inputs = _Inputs(outcome)
    answers = [each for each in outcome.assertions if each.type == "answer"] if outcome.is_an_answer else []
    expected = [(each, part) for each in answers if (part := await _to_ground(each, outcome))]
    strings = [text for text in dict.fromkeys(strings_in(_result(outcome))) if not is_blank(text)]
    if not expected and not strings:
        what = "there is nothing to look for: it takes an `answer` assertion, or a JSON result with a string"
        return CheckResult.error(spec.type, what)
    if expected and not any(each.conversation for each in inputs.exchanges):
        return CheckResult.error(spec.type, "no call to the model went through the gateway, so we cannot tell")
    for answer, part in expected:
        finder = cache(partial(_is_grounded, answer, inputs))
        if not holds(part, finder):
            return _from_memory(spec, outcome, inputs, [text for text, _ in faults(part, finder)])
    return await _on_pages(spec, outcome, inputs, strings) if strings else CheckResult.passed(spec.type)


def _result(outcome: Outcome) -> Any:
    if not outcome.is_an_answer:
        return outcome.seen.value
    with suppress(ValueError):
        if isinstance(value := json_in(outcome.seen.text).value, dict | list):
            return value
    return None


async def _to_ground(answer: AssertionSpec, outcome: Outcome) -> Expected | None:
    """Of alternatives, those that the answer gave. Of a regex, the text that it matched."""
    text, match = outcome.seen.text, answer.options["match"]
    if match == "regex":
        found = await isolated(matched_texts, text, answer.value, timeout=outcome.seconds)
        return {"all": found} if found else None
    return part_met(text, answer.value, match, answer.options["tolerance"]) or without_not(answer.value)


def _is_grounded(answer: AssertionSpec, inputs: _Inputs, expected: str) -> bool:
    match = "contains" if answer.options["match"] in ("exact", "regex") else answer.options["match"]

    def has(text: str) -> bool:
        # A page that gives a date in a way that reads two ways has still shown it.
        found = (find(each, expected, match, answer.options["tolerance"]) for each in {text, as_it_reads(text)})
        return any(each is not False for each in found)

    return inputs.reached_the_model(has)


def _from_memory(spec: AssertionSpec, outcome: Outcome, inputs: _Inputs, lacking: Sequence[str]) -> CheckResult:
    if sent_images(inputs.exchanges):
        what = f'"{lacking[0]}" is in no text that the model was sent, and we cannot read the images that it saw'
        return CheckResult.error(spec.type, what, cause=outcome.cause)
    called = dict.fromkeys(call.tool for each in inputs.exchanges for call in each.outcome.called)
    what = f'it answered from memory: no tool or page had shown the model "{lacking[0]}"'
    return outcome.failed(spec.type, what, it_called(called), outcome.seen.shown)


async def _on_pages(spec: AssertionSpec, outcome: Outcome, inputs: _Inputs, strings: Sequence[str]) -> CheckResult:
    pages = PageTexts(inputs.pages, [each.url for each in inputs.fetched])
    lacking = [text for text in strings if not pages.have(text)]
    if outcome.is_an_answer:  # a page's script may have put a text together, which then shows only in a tool's result
        read = cache(lambda text: PageTexts([text]))
        lacking = [each for each in lacking if not inputs.reached_the_model(partial(_stands_in, read, each))]
    if not lacking:
        return CheckResult.passed(spec.type)
    if why := await blind_spot(outcome.context.request_log, ANY_REQUEST):
        return CheckResult.error(spec.type, *why)
    shown = [f'"{clip(one_line(outcome.context.secrets.redact(text)), 100)}"' for text in lacking]
    unread = filter(None, map(misread, inputs.pages))
    if len(inputs.pages) < len(inputs.fetched) or any(all(map(each.may_hide, lacking)) for each in unread):
        return CheckResult.error(spec.type, f"{shown[0]} is on no page that we could read, and one was not read whole")
    fetched = f"{count(len(inputs.fetched), 'page')} fetched. Not on any:"
    return outcome.failed(spec.type, f"{shown[0]} stood on no page that was fetched", fetched, *listed(shown))


def _stands_in(read: Callable[[str], PageTexts], string: str, text: str) -> bool:
    return read(text).have(string)
