"""Drill steps, model turns and model replies, as plain data."""

import json


def completion(text="Oslo", tokens=100, **message):
    """A body of OpenAI's chat completions."""
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 0}}


def step(tool, *asserts, name=None, save=None, node=None, **args):
    """A drill's node. An assertion is a dict, or its type, what it expects and perhaps its source."""
    listed = [a if isinstance(a, dict) else dict(zip(("type", "expected", "source"), a, strict=False)) for a in asserts]
    named = {"name": name} if name else {}
    return {**named, "args": {"tool": tool, **args}, "assert": listed, "save": save or {}, **(node or {})}


def sh(command, *asserts, **more):
    return step("shell_command", *asserts, command=command, **more)


def do(tool, *claims, **args):
    return step(f"browser_{tool}", *claims, **args)


def page_has(text):
    return "contains", text, "snapshot"


def as_turns(turns):
    return [{"text": t} if isinstance(t, str) else {"calls": t} if isinstance(t, list) else t for t in turns]


def call(tool, *expect, **args):
    """A scenario's model makes it. An expectation is a type, what it expects and perhaps its source."""
    checks = [dict(zip(("type", "expected", "source"), each, strict=False)) for each in expect]
    return {"tool": tool, "args": {**args, "expect": checks} if checks else args}


def calling(calls):
    """A body of OpenAI's chat completions that makes them."""
    functions = [{"name": each["tool"], "arguments": json.dumps(each["args"])} for each in calls]
    return completion(
        None, tool_calls=[{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    )


def passes(number, passed=True):
    return call("finish_step", step=number, passed=passed, note="So it is.")


def copied(pattern):
    """What a model copies from an earlier result."""
    return {"$extract": pattern, "group": 1}
