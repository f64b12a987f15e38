"""A tool that a plugin registers as one function. Its parameters are the tool's arguments."""

import inspect
import json
from functools import partial
from types import NoneType, UnionType
from typing import Union, get_args, get_origin

from test_agent.core import values
from test_agent.core.keys import Key
from test_agent.core.output import Output
from test_agent.core.plugin_calls import BadEntry, PluginFunction, require_a_function
from test_agent.core.plugin_types import Failed, ToolInput
from test_agent.core.registry import Registration
from test_agent.gateway.scenario_chat import FINISH, LOAD
from test_agent.tools import arguments
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool

_OF_A_MODEL = (FINISH, LOAD, "check_screenshot", "read_result")
_PERMISSIONS = ("shell", "sql_write")  # these stand beside tools' names in `allow`
_OF_A_STEP = ("tool", "expect", "save", "poll")
_KEYS: dict[type, Key] = {
    str: arguments.text(""),
    int: Key("integer", "", values.spelt(values.whole(-(10**18), 10**18))),
    float: arguments.number("", -1e18, 1e18),
    bool: arguments.flag(""),
}


def adapt(owner: Registration, given: object) -> Tool:
    if owner.name.startswith("browser_") or owner.name in (*_OF_A_MODEL, *_PERMISSIONS):
        raise BadEntry("has a name that is reserved; choose another")
    function = require_a_function(given)
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters or parameters[0].kind not in (parameters[0].POSITIONAL_ONLY, parameters[0].POSITIONAL_OR_KEYWORD):
        raise BadEntry("must take a ToolInput first")
    fields = {each.name: _argument(each) for each in parameters[1:]}
    description = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
    guarded = PluginFunction(owner, function, str | dict | list | Failed)
    # Its requests and its writes are out of our sight, as a program's are.
    return Tool(owner.name, description, arguments.record(**fields), partial(_run, guarded), runs_a_program=True)


def _argument(parameter: inspect.Parameter) -> Key:
    name = parameter.name
    if name in _OF_A_STEP:
        raise BadEntry(f"has a parameter {name}, which is a reserved name")
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise BadEntry(f"has a parameter {name}, which cannot be given by name")
    sort = _type_of(parameter)
    if name == "timeout":  # as with every tool, it replaces the step's limit
        key = arguments.seconds("Its time limit, in seconds.")
    elif isinstance(sort, type) and sort in _KEYS:
        key = _KEYS[sort]
    else:
        raise BadEntry(f"has a parameter {name}, whose type must be str, int, float or bool")
    return key._replace(required=parameter.default is parameter.empty)


def _type_of(parameter: inspect.Parameter) -> object:
    """Without `| None`. It is text if nothing says otherwise."""
    sort = parameter.annotation
    if sort is parameter.empty:
        return str if parameter.default in (parameter.empty, None) else type(parameter.default)
    if isinstance(sort, str):  # under `from __future__ import annotations`
        return {each.__name__: each for each in _KEYS}.get(sort.removesuffix(" | None"))
    others = [each for each in get_args(sort) if each is not NoneType]
    return others[0] if get_origin(sort) in (Union, UnionType) and len(others) == 1 else sort


async def _run(function: PluginFunction, session: ToolSession, args: Args) -> Output:
    context = session.context
    given = ToolInput(root=context.settings.root, base_url=context.app.base_url)
    result = await function._replace(function=partial(function.function, **args)).call(given, session.plugin_seconds)
    if isinstance(result, Failed):
        raise ToolFailed(result.message, result.evidence)
    return Output(result) if isinstance(result, str) else Output.of(json.loads(function.as_json(result)))
