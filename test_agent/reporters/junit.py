"""A run as JUnit XML, with further attempts as Maven's Surefire writes them."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from test_agent.core.results import CaseResult, Verdict
from test_agent.core.runs import Run
from test_agent.core.text import plain
from test_agent.reporters import phrases

_TAGS = {Verdict.FAIL: "failure", Verdict.ERROR: "error", Verdict.SKIP: "skipped"}


def render(run: Run) -> str:
    root = Element("testsuites", name="test-agent")
    suites: dict[str, Element] = {}

    def suite(name: str) -> Element:
        if name not in suites:
            suites[name] = SubElement(root, "testsuite", name=_clean(name), timestamp=_clean(run.started.rstrip("Z")))
        return suites[name]

    for case in run.cases:
        _add_case(suite(case.kind), case, run.suite)
    # A reader that counts only failures must not take a partial run for a green one.
    judged = {case.id for case in run.cases}
    unjudged = [(name, "got no verdict") for name in run.selected if name not in judged]
    for name, message in [*unjudged, *(("the run", gap) for gap in run.gaps)]:
        element = SubElement(suite("incomplete"), "testcase", name=_clean(name), classname="incomplete", time="0")
        SubElement(element, "error", message=_clean(message), type="ERROR")
    if gate := run.gate:
        element = SubElement(suite("gate"), "testcase", name=f"--gate {gate.rule}", classname="gate", time="0")
        if gate.verdict.failed:
            SubElement(element, _TAGS[gate.verdict], message=_clean(gate.summary), type=gate.verdict)
        SubElement(element, "system-out").text = _text(phrases.gate_lines(run))
    for element in (*suites.values(), root):
        cases = list(element.iter("testcase"))
        element.set("tests", str(len(cases)))
        for key, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(key, str(sum(case.find(tag) is not None for case in cases)))
        element.set("time", f"{sum(float(case.get('time', 0)) for case in cases):.3f}")
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _add_case(suite: Element, case: CaseResult, folder: str) -> None:
    seconds = sum(attempt.seconds for attempt in case.attempts)
    place = {"file": _clean(phrases.source_of(case, folder)), "line": str(case.line)}
    element = SubElement(
        suite, "testcase", place, name=_clean(case.id), classname=_clean(case.kind), time=f"{seconds:.3f}"
    )
    if case.verdict == Verdict.SKIP:
        SubElement(element, "skipped", message=_clean(case.message))
        return
    lines = phrases.case_lines(case)
    if case.verdict.failed:
        outcome = SubElement(element, _TAGS[case.verdict], message=_clean(case.message), type=case.verdict)
        outcome.text = _text([f"{case.id} {case.message}", *lines])
    for attempt in case.attempts:
        if attempt is not case.representative and (check := attempt.decisive):
            tag = ("flaky" if case.verdict.passed else "rerun") + _TAGS[check.verdict].title()
            other = SubElement(element, tag, message=_clean(check.message), type=check.verdict)
            SubElement(other, "stackTrace").text = _text(
                [f"{case.id} {check.message}", *phrases.attempt_lines(attempt)]
            )
    if case.verdict.passed and (lines or case.message):
        SubElement(element, "system-out").text = _text([*filter(None, [case.message]), *lines])


def _text(lines: Sequence[str]) -> str:
    return _clean("\n".join(lines))


def _clean(text: str) -> str:
    """XML cannot hold these at all, not even escaped."""
    return re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", plain(text))
