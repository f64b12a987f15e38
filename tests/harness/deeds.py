"""Judging in-process what an agent did, from a made-up log and made-up calls."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

from harness.builders import completion
from harness.exchanges import exchange_of
from test_agent.agents.registry import preset_named
from test_agent.assertions.judgement import judge
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.parser import AssertionScope, read_assertions
from test_agent.attempt.context import AttemptContext
from test_agent.core import yaml_file
from test_agent.core.errors import Diagnostics
from test_agent.core.output import Output
from test_agent.core.redaction import Secrets
from test_agent.web.request_log import LoggedRequest, RequestLog

TASK = "Find the harbour master."


def sent(line, body=b"", status=200, headers=(), page=None, kind="text/html"):
    method, url = line.split()
    return LoggedRequest(
        method=method,
        url=url if "://" in url else f"http://127.0.0.1:8081{url}",
        headers=tuple(dict(headers).items()),
        sent=body.encode() if isinstance(body, str) else body,
        status=status,
        response_headers=(("Content-Type", kind),),
        page=page.encode() if isinstance(page, str) else page,
    )


def log_of(*requests, plan=None, **fields):
    request_log = RequestLog(plan)
    vars(request_log).update(requests=list(requests), **fields)
    return request_log


def chat(*uses, task=TASK, system="", tools=("goto", "click", "markdown")):
    """The exchanges of an agent whose model makes each call and gets its result, as (tool, args, result)."""
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
    offered, exchanges = [{"type": "function", "function": {"name": name}} for name in tools], []
    for number, (tool, args, result) in enumerate(uses):
        calls = [{"id": f"c{number}", "function": {"name": tool, "arguments": json.dumps(args)}}]
        body = {"messages": messages, "tools": offered}
        exchanges.append(exchange_of("/chat/completions", completion(None, tool_calls=calls), body))
        reply = {"role": "assistant", "tool_calls": calls}
        messages = [*messages, reply, {"role": "tool", "tool_call_id": f"c{number}", "content": result}]
    return [*exchanges, exchange_of("/chat/completions", completion("Done"), {"messages": messages, "tools": offered})]


def judged(assertions, *, answer="", log=None, exchanges=(), preset=None, task=TASK, secrets=(), **outcome):
    """The last of these assertions, which are YAML, as `VERDICT message` with a line for each piece of evidence."""
    raw, document = yaml_file.parse(assertions, Path("case.yaml"), diagnostics := Diagnostics())
    specs = read_assertions(raw, (), AssertionScope(document, "", None))
    diagnostics.raise_errors()
    context = dict.fromkeys(AttemptContext.__dataclass_fields__) | {
        "settings": SimpleNamespace(root=Path()),
        "secrets": Secrets(secrets),
        "request_log": log or RequestLog(),
        "model": SimpleNamespace(exchanges=exchanges),
        "binaries": SimpleNamespace(agent=SimpleNamespace(preset=preset_named(preset))),
    }
    agent = SimpleNamespace(finished=SimpleNamespace(stdout=""))
    fields = {"output": Output(answer), "is_an_answer": True, "subject": "the answer", "agent": agent} | outcome
    check = asyncio.run(judge(specs, Outcome(context=AttemptContext(**context), task=task, **fields))).checks[-1]
    return "\n".join([f"{check.verdict} {check.message.partition(' assertion: ')[2]}".strip(), *check.evidence])
