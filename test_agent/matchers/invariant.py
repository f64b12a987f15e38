"""Holding a result to invariants: jq filters and JSON Schemas."""

from pathlib import Path
from typing import NamedTuple

from test_agent.core.errors import Diagnostics
from test_agent.core.redaction import Secrets
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers import jq_filter, json_schema
from test_agent.matchers.difference import brief
from test_agent.matchers.json_result import JsonResult


class Invariant(NamedTuple):
    path: Path
    name: str  # as shown
    source: str | json_schema.Library  # a jq filter, or a schema with those that it refers to


def verify(invariant: Invariant, diagnostics: Diagnostics) -> None:
    with diagnostics.gathering():
        if isinstance(invariant.source, str):
            jq_filter.verify(invariant.source, invariant.path)
        else:
            from test_agent.matchers import schema_lint

            schema_lint.verify(invariant.source, diagnostics)


async def holds(invariant: Invariant, result: JsonResult, secrets: Secrets, timeout: float) -> CheckResult:
    from test_agent.core.isolation import Unfinished, isolated

    path, name, source = invariant
    try:
        if isinstance(source, str):
            fault = await isolated(jq_filter.fault, source, result.text, timeout=timeout)
            evidence = [f"jq: {fault[0]}", quoted(fault[1])] if fault else []
        else:
            from test_agent.matchers.schema_validation import violations

            found = await isolated(violations, str(path), source, result.text, timeout=timeout)
            evidence = [quoted(f"{at}   {_ends(secrets.redact(message))}") for at, message in found]
    except Unfinished as error:
        last_words = error.stderr.strip().rpartition("\n")[2]
        return CheckResult.failed(name, f"has an invariant, {name}, that {error}", quoted(last_words))
    if evidence:
        return CheckResult.failed(name, f"breaks {name}", *evidence, f"Its result: {brief(result.value, secrets)}")
    return CheckResult.passed(name)


def _ends(message: str) -> str:
    """jsonschema spells out the whole value, and says what is wrong with it last."""
    return message if len(message) <= 200 else f"{message[:100]} … {message[-100:]}"
