"""The assertions on a step's output, and the registry of all."""

import json
import os
import re
import unicodedata
from dataclasses import replace

from test_agent.core import exact_json, values
from test_agent.core.errors import SetupError
from test_agent.core.file_names import portable
from test_agent.core.files import read_bytes
from test_agent.core.isolation import Unfinished, isolated
from test_agent.core.output import Output, Unread
from test_agent.core.patterns import matching
from test_agent.core.results import Cause, CheckResult, Proposal
from test_agent.core.text import quoted, without_colour
from test_agent.matchers import jq_filter, pixels
from test_agent.matchers.golden import Golden, matches_golden, proposal_of
from test_agent.tools import app_assertions, denials, spellings
from test_agent.tools.browser import inspection
from test_agent.tools.claim import Assertion, Claim
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import ToolFailed

NO_CODE = "the step has no exit code or status: it loaded no page, or its command is still running"
_MOST_FOR_A_MODEL = 200_000


def _seen(output: Output) -> str:
    return quoted(output.text) or "It is empty."


def _found(claim: Claim, output: Output, *, ends_a_line: bool = False) -> str | None:
    """The lines that hold the expected text."""
    forms = dict.fromkeys([claim.expected, unicodedata.normalize("NFC", claim.expected)])
    for text in spellings.for_a_text(output, claim.expected):
        for form in forms:
            if (at := f"{text}\n".find(f"{form}\n") if ends_a_line else text.find(form)) >= 0:
                end = text.find("\n", at + len(form))
                return text[text.rfind("\n", 0, at) + 1 : end if end >= 0 else None]
    return None


def _doubt(output: Output) -> str:
    """For a failure that stands, though not all was read."""
    return f"It {output.unread.why}." if output.unread else ""


async def _contains(claim: Claim, output: Output, _: ToolSession) -> CheckResult:
    if _found(claim, output, ends_a_line=claim.ends_a_line) is not None:
        return CheckResult.passed(claim.type)
    if output.cut:
        return claim.unjudged(output.cut)
    if claim.ends_a_line and _found(claim, output) is not None:
        hint = "A YAML block ends in a line break, unless it starts with |- or >-."
        return claim.failed(f"{claim.subject} has no line that ends in {claim.expected!r}", _seen(output), hint)
    hints = ["It holds that in other letter case."] if claim.expected.casefold() in output.text.casefold() else []
    return claim.failed(f"{claim.subject} lacks {claim.expected!r}", _seen(output), *hints, _doubt(output))


async def _not_contains(claim: Claim, output: Output, _: ToolSession) -> CheckResult:
    if (lines := _found(claim, output)) is not None:
        return claim.failed(f"{claim.subject} holds {claim.expected!r}", quoted(lines))
    if output.unread and output.unread.may_hide(claim.expected):
        return claim.unjudged(output.unread)
    return CheckResult.passed(claim.type)


async def _regex(claim: Claim, output: Output, session: ToolSession) -> CheckResult:
    """One spelling must match. What it forbids, as `^(?!.*error)` does, must be absent from every spelling."""

    async def matches(pattern: str, text: str) -> bool:
        return bool(await isolated(matching, [pattern], text, timeout=session.seconds) == [True])

    pattern, forbids = claim.expected, "(?!" in claim.expected
    is_verbose = re.match(r"\(\?[a-z]*x", pattern)
    if claim.ends_a_line and not is_verbose and not (forbids and await matches(pattern, "")):
        pattern += "(?m:$)"
    matched = False
    for text in dict.fromkeys(spellings.for_a_text(output, pattern) if forbids else spellings.for_a_pattern(output)):
        if await matches(pattern, text):
            matched = True
            if not forbids:
                break
        elif forbids and await matches(denials.forbidding_nothing(pattern), text):
            matched = False
            break
    if not matched:
        if output.cut:
            return claim.unjudged(output.cut)
        return claim.failed(f"{claim.subject} does not match {pattern!r}", _seen(output), _doubt(output))
    if output.unread and output.unread.may_hide(claim.expected) and denials.in_a_regex(claim.expected):
        return claim.unjudged(output.unread)
    return CheckResult.passed(claim.type)


async def _exit_code(claim: Claim, output: Output, _: ToolSession) -> CheckResult:
    if output.text == claim.expected.strip():
        return CheckResult.passed(claim.type)
    return claim.failed(f"{claim.subject} is {output.text}, not {claim.expected}", quoted(output.details["output"]))


async def _element_exists(claim: Claim, output: Output, _: ToolSession) -> CheckResult:
    """Whole words of one name or text, so that `Saved` is not found in `UnSaved`, nor `4` in `4.2`."""
    wanted = " ".join(claim.expected.split())
    sides = ((wanted[0], r"(?<!\w)", r"(?<!\d[.,])"), (wanted[-1], r"(?!\w)", r"(?![.,]\d)"))
    # Scripts from Thai on may have no spaces between their words.
    edges = [word * (char.isalnum() and char < "\u0e00") + number * char.isdigit() for char, word, number in sides]
    if any(re.search(re.escape(wanted).join(edges), " ".join(text.split())) for text in output.details["wordings"]):
        return CheckResult.passed(claim.type)
    return claim.failed(f"no element has the name or text {claim.expected!r}", _seen(output))


async def _semantic(claim: Claim, output: Output, session: ToolSession) -> CheckResult:
    from test_agent.llm.clients import NoAnswer
    from test_agent.llm.judge import meets

    if output.unread and not output.unread.trusted_for:
        return claim.unjudged(output.unread)
    if len(output.text) > _MOST_FOR_A_MODEL:
        return CheckResult.error(
            claim.type, f"{claim.subject} is over the limit of {_MOST_FOR_A_MODEL:,} characters for a model"
        )
    try:
        holds, reason = await meets(
            session.host.model, *map(session.host.secrets.redact, (claim.expected, output.text))
        )
    except NoAnswer as error:
        return CheckResult.error(claim.type, "the model gave no clear answer", quoted(str(error)), cause=Cause.PROVIDER)
    if holds:
        return CheckResult.passed(claim.type)
    what = f"the model finds that {claim.subject} does not meet {claim.expected!r}"
    return claim.failed(what, _seen(output), "Its reason:", quoted(reason))


async def _needs_the_unread(claim: Claim, output: Output, unread: Unread, session: ToolSession) -> bool:
    """Whether a filter denies something, and no longer holds once the doubtful text is taken from it."""
    if not denials.in_jq(claim.expected) or not unread.may_hide(claim.expected):
        return False
    if unread.rest is None and "$step" not in claim.expected:
        return True
    # Indexing or searching `true` is an error, where null would let a filter pass.
    variables = {"step": {**output.details, **dict.fromkeys(("body", "stdout", "stderr"), True)}}
    given = (claim.expected, unread.rest or "true", variables)
    return await isolated(jq_filter.fault, *given, timeout=session.seconds) is not None


async def _fault_without_colour(claim: Claim, output: Output, session: ToolSession) -> list[str] | None:
    """Colour codes may split the text that a filter denies. One that names them is about them."""
    if not denials.in_jq(claim.expected) or re.search(r"(?i)\\(?:u001b|x1b|e)", claim.expected):
        return None
    if "\x1b" not in output.text and "\\u001b" not in output.text.lower():
        return None
    result = exact_json.dumps(exact_json.map_strings(exact_json.loads(output.result), without_colour))
    variables = {"step": exact_json.map_strings(dict(output.details), without_colour)}
    fault: list[str] | None = await isolated(
        jq_filter.fault, claim.expected, result, variables, timeout=session.seconds
    )
    return fault


async def _jq(claim: Claim, output: Output, session: ToolSession) -> CheckResult:
    if output.cut:
        return claim.unjudged(output.cut)
    variables = {"step": dict(output.details)}
    fault = await isolated(jq_filter.fault, claim.expected, output.result, variables, timeout=session.seconds)
    fault = fault or await _fault_without_colour(claim, output, session)
    if fault is None:
        if output.unread and await _needs_the_unread(claim, output, output.unread, session):
            return claim.unjudged(output.unread)
        return CheckResult.passed(claim.type)
    evidence = (f"jq: {fault[0]}", quoted(fault[1]), "Its result:", _seen(output))
    return claim.failed(f"{claim.subject} breaks {claim.expected.strip()}", *evidence)


def _copy_name(claim: Claim) -> str:
    return portable(claim.expected, os.path.splitext(claim.expected)[1])


def _proposal(claim: Claim, session: ToolSession, content: bytes | None) -> Proposal:
    """Two steps may share a golden, and each keeps a file of its own."""
    names = (f"new/{'again/' * times}{_copy_name(claim)}" for times in range(len(session.host.files) + 1))
    file = next(name for name in names if name not in session.host.files)
    if content is not None:
        session.host.files[file] = content
    return Proposal(claim.expected, None if content is None else file)


async def _golden(claim: Claim, output: Output, session: ToolSession) -> CheckResult:
    if output.cut:
        return claim.unjudged(output.cut)
    secrets, result = session.host.secrets, output.result
    golden = Golden(session.path(claim.expected), claim.expected, claim.volatile)
    check = matches_golden(exact_json.loads(result), golden, secrets, claim.update)
    proposal = _proposal(claim, session, proposal_of(result, secrets))
    return replace(check, message=check.message and f"{claim.subject} {check.message}", proposal=proposal)


async def _visual_match(claim: Claim, output: Output, session: ToolSession) -> CheckResult:
    assert output.image
    name, path = claim.expected, session.path(claim.expected)
    proposal = _proposal(claim, session, None if output.private else output.image)
    try:
        baseline = read_bytes(path)
        share, how, marked = pixels.compare(baseline, output.image)
    except (SetupError, ValueError) as error:
        why = error.problems[0].what if isinstance(error, SetupError) else error
        what = f"the baseline {name} {why if path.exists() else 'is missing'}"
        return replace(
            CheckResult.failed(claim.type, what, f"To write it: {claim.update}", cause=Cause.SETUP), proposal=proposal
        )
    if share <= claim.threshold:
        return replace(CheckResult.passed(claim.type), proposal=proposal)
    session.host.files[f"old/{_copy_name(claim)}"] = baseline
    if marked and not output.private:
        session.host.files[f"diff/{_copy_name(claim)}"] = marked
    evidence = (f"The threshold is {claim.threshold:.2%}." if marked else "", f"If this is intended: {claim.update}")
    return replace(claim.failed(f"the screenshot is not like {name}: {how}", *evidence), proposal=proposal)


ASSERTIONS = {
    "contains": Assertion(_contains),
    "not_contains": Assertion(_not_contains),
    "regex": Assertion(_regex, "regex", reader=values.regex),
    "exit_code": Assertion(_exit_code, source="exit_code", reader=values.spelt(values.whole(-255, 999))),
    "element_exists": Assertion(_element_exists, source="snapshot"),
    "semantic": Assertion(_semantic, asks_a_model=True),
    "visual_match": Assertion(_visual_match, source="screenshot", kept_in=("baselines", ".png")),
    "jq": Assertion(_jq, "jq"),
    "golden": Assertion(_golden, kept_in=("golden", ".json")),
    **app_assertions.ASSERTIONS,
}


async def look_at(source: str, output: Output, session: ToolSession) -> tuple[str, Output]:
    """What an assertion with that source sees after a step, and what to call it. Raises `ToolFailed`."""
    if source == "exit_code":
        if output.code is None:
            raise ToolFailed(NO_CODE)
        details = {**output.details, "output": output.text}
        return "the exit code" if "stdout" in details else "the status", Output(json.dumps(output.code), details)
    if source == "screenshot":
        return "the page", output if output.image else await inspection.screenshot(session, {})
    if source == "snapshot":  # a new one, of what the step's own snapshot kept to
        output = await inspection.take_snapshot(session, {"selector": output.part} if output.part else {})
    return "the output" if output.part is None else output.part or "the page", output


async def judge(claim: Claim, output: Output, session: ToolSession) -> CheckResult:
    if not claim.expected.strip():
        return claim.failed("what is expected is empty, which proves nothing")
    try:
        return await ASSERTIONS[claim.type].judge(claim, output, session)
    except Unfinished as error:
        return claim.failed(f"the {claim.type} assertion {error}", quoted(error.stderr.strip().rpartition("\n")[2]))
