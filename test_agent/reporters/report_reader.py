"""Reading a stored run into the result types. A report may come from anywhere, so pydantic checks every value."""

import re
from collections.abc import Callable
from dataclasses import is_dataclass, replace
from datetime import datetime
from functools import cache, reduce
from inspect import signature
from operator import or_
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    SkipValidation,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    create_model,
)
from pydantic.json_schema import SkipJsonSchema

from test_agent.core import exact_json, values
from test_agent.core.errors import SetupError
from test_agent.core.results import LIVE, Attempt, CaseResult, CheckResult, Picture, Reason, TranscriptSummary, Verdict
from test_agent.core.runs import TIME_FORMAT, Gate, PastRun, Run, Shard, read_gate_rule
from test_agent.core.settings import DEFAULT_TARGET
from test_agent.core.spending import Spent, total
from test_agent.reporters.report_json import FORMAT

# Any value will do for a text that is only shown. A flag that decides the exit code counts only if it is `true`.
_Text = Annotated[str, BeforeValidator(str)]
_Flag = Annotated[bool, BeforeValidator(bool)]
_OnlyTrue = Annotated[bool, BeforeValidator(lambda value: value is True)]


class _Program(BaseModel):
    binary: _Text
    version: _Text


class _Agent(BaseModel):
    name: _Text | None = "Lightpanda"
    binary: _Text | None = None
    version: _Text | None = None
    provider: _Text | None = None
    model: _Text | None = None
    base_url: _Text | None = None
    replays: _Program | None = None
    direct: _Flag = False
    sealed: _Flag = False


class _Call(BaseModel, extra="allow"):
    messages: list[dict[Any, Any]]
    tool_calls: list[dict[Any, Any]]


def _checked_call(call: Any, validate: Callable[[Any], _Call]) -> Any:
    validate(call)
    return call  # with its keys in their order


def _checked_time(text: str) -> str:
    try:
        datetime.strptime(text, TIME_FORMAT)
    except ValueError:
        raise ValueError("it is not a time such as 2026-01-31T08:00:00Z") from None
    return text


def _only_base64(text: str) -> str:
    """A picture goes into a URL in the HTML report."""
    return re.sub("[^A-Za-z0-9+/=]", "", text)


# The result types declare the keys. These are the few that are read with another type or default; `...` is none.
_OVERRIDES: dict[type, dict[str, tuple[Any, Any]]] = {
    Run: {
        "started": (Annotated[str, AfterValidator(_checked_time)], ...),
        "agent": (Annotated[_Agent, AfterValidator(lambda agent: agent.model_dump())], ...),
        "cases": (tuple[CaseResult, ...], ...),
        "complete": (_OnlyTrue, ...),
        "may_be_empty": (_OnlyTrue, False),
        "outdated": (_OnlyTrue, False),
        "spent": (Spent | None, None),
        "target": (Annotated[str, AfterValidator(values.name)], DEFAULT_TARGET),
    },
    Shard: {"in_part": (_OnlyTrue, False)},
    Gate: {"rule": (Annotated[str, AfterValidator(read_gate_rule)], ...)},
    Attempt: {
        "spent": (Spent | None, None),
        "retry_after": (Annotated[Any, AfterValidator(lambda _: 0.0)], 0.0),
        "reason": (Reason | None, None),
    },
    CheckResult: {"cites": (SkipJsonSchema[tuple[float, ...]], ())},  # which is never written
    TranscriptSummary: {"calls": (tuple[Annotated[_Call, WrapValidator(_checked_call)], ...], ...)},
    Picture: {"jpeg": (Annotated[str, AfterValidator(_only_base64)], ...)},
}


# What the writer adds for other programs. It follows from the rest, so only the JSON Schema looks at it.
_USD = Annotated[float | None, Field(description="The cost in dollars, or null if it is not known.")]
_DERIVED: dict[type, dict[str, Any]] = {
    Run: {"test_agent": Annotated[str, Field(description="The version that wrote it.")], "usd": _USD},
    PastRun: {"usd": _USD},
    CaseResult: {"tokens": int | None, "usd": _USD},
    Attempt: {"verdict": Verdict, "usd": _USD},
}


def _stored_form(annotation: Any) -> Any:
    """The same type, with each result type read through a model of its fields.

    pydantic can fill a `NamedTuple` by itself, but then refuses the keys that a later release may add.
    """
    if annotation in (str, bool):
        return _Text if annotation is str else _Flag
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return reduce(or_, map(_stored_form, arguments))
    if origin is tuple:
        return origin[tuple(map(_stored_form, arguments))]
    if origin or not (is_dataclass(annotation) or hasattr(annotation, "_fields")):
        return annotation
    return _model_of(annotation)


@cache  # so that the JSON Schema has one definition of each
def _model_of(annotation: Any) -> Any:
    hints, fields = get_type_hints(annotation), dict[str, Any]()
    for name, parameter in signature(annotation).parameters.items():
        declared = hints[name], ... if parameter.default is parameter.empty else parameter.default
        field_type, default = _OVERRIDES.get(annotation, {}).get(name, declared)
        fields[name] = _stored_form(field_type), default
    unread: dict[str, Any] = {
        name: (Annotated[hint, SkipValidation], None) for name, hint in _DERIVED.get(annotation, {}).items()
    }
    if annotation is Run:
        unread["format"] = Annotated[Literal[FORMAT], SkipValidation], ...
    is_made_up = annotation.__doc__.startswith(f"{annotation.__name__}(")  # by Python, for a class that has none
    model = create_model(annotation.__name__, __doc__=None if is_made_up else annotation.__doc__, **fields, **unread)
    return Annotated[model, AfterValidator(lambda read: annotation(**{name: getattr(read, name) for name in fields}))]


STORED_RUN: TypeAdapter[Run] = TypeAdapter(_stored_form(Run))


def parse_report(text: str, path: Path) -> Run:
    return _validated(exact_json.parse_file(text, path, exact=False), path)


def parse_events(text: str, path: Path) -> Run:
    """The run as it began, with the cases that had ended when it was killed."""
    events = []
    for number, line in enumerate(text.split("\n")[:-1], 1):  # the last is empty, or cut off
        try:
            events.append(exact_json.loads(line, exact=False))
        except exact_json.JsonError as error:
            raise _damaged(str(error), path, number) from None
    if not events or not isinstance(events[0], dict):
        raise _damaged("it does not start with a run", path)
    first, *cases = events
    return _validated({**first, "cases": cases, "spent": None}, path)


def _damaged(cause: str, path: Path, line: int = 1) -> SetupError:
    return SetupError(f"is not a test-agent report, or is damaged ({cause})", path, line)


def _validated(data: Any, path: Path) -> Run:
    if not isinstance(data, dict) or "format" not in data:
        raise _damaged("it has no format", path)
    if data["format"] != FORMAT:
        raise SetupError(f"has format {data['format']}, and this test-agent reads {FORMAT}; upgrade it", path)
    try:
        run = STORED_RUN.validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        cause = re.sub(r"^Value error, | or instance of \w+", "", first["msg"])  # these mean nothing to a user
        raise _damaged(f"{'/'.join(map(str, first['loc']))}: {cause}", path) from None
    for case in run.cases:
        if not all(0 <= each.passed <= each.runs for each in (case.accepted, *case.pass_rates) if each):
            raise _damaged(f"{case.id} has an impossible pass rate", path)
    # The first reports do not say why an attempt was made. Only --repeat makes one after a pass.
    was_repeated = any(attempt.verdict.passed for case in run.cases for attempt in case.attempts[:-1])
    cases = tuple(
        _with_reasons(_with_spending(case), Reason.REPEAT if was_repeated else Reason.RETRY) for case in run.cases
    )
    return replace(
        run,
        cases=cases,
        complete=run.complete and {case.id for case in cases} == set(run.selected),
        spent=run.spent or total(case.spent for case in cases),
    )


def _with_spending(case: CaseResult) -> CaseResult:
    """The first reports have tokens, and no prices."""

    def unpriced(attempt: Attempt) -> Spent:
        if case.layer != LIVE:
            return Spent()
        return Spent(tokens=attempt.tokens or 0, uncounted=attempt.tokens is None, unpriced=True)

    return case._replace(attempts=tuple(each._replace(spent=each.spent or unpriced(each)) for each in case.attempts))


def _with_reasons(case: CaseResult, further: Reason) -> CaseResult:
    attempts = (
        each._replace(reason=each.reason or (further if at else Reason.FIRST)) for at, each in enumerate(case.attempts)
    )
    return case._replace(attempts=tuple(attempts))
