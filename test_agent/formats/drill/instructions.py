"""A drill suite's preparation in words, for a person or an agent. It holds no credential's value."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from test_agent.app.set_up import Injection, SetUpCommand
from test_agent.core.advice import command_for
from test_agent.core.credentials import variable_for
from test_agent.core.settings import Ready
from test_agent.formats.drill.suite_file import DrillSuite


def instructions_for(suite: DrillSuite, root: Path) -> list[str]:
    if "run_instructions" in suite.notes:
        return suite.notes["run_instructions"].rstrip("\n").split("\n")
    lines = [
        f"To prepare and run the drills of {suite.name}" + (f" ({suite.description}):" if suite.description else ":")
    ]
    for number, (words, *commands) in enumerate(_steps(suite, root), 1):
        lines += [
            "",
            f"{number}. {words}",
            *(f"       {line}" for each in commands for line in each.rstrip().split("\n")),
        ]
    return lines


def _steps(suite: DrillSuite, root: Path) -> Iterator[list[str]]:
    notes, set_up = suite.notes, suite.set_up
    aliases = set_up.keyring.local
    if "template" in notes:
        yield [f"Use the sandbox template {notes['template']}."]
    if "workspace" in notes:
        git, branch = f"git -C {shlex.quote(notes['workspace'])}", shlex.quote(notes.get("branch", "main"))
        yield ["Bring the workspace up to date:", f"{git} fetch && {git} checkout {branch} && {git} pull --ff-only"]
    elif "branch" in notes:
        yield [f"Check out the branch {notes['branch']}."]
    names = dict.fromkeys(
        [*aliases, *(each.credential for each in (*set_up.injected_variables, *set_up.injected_files))]
    )
    if names:
        stored = (f"{name}: {variable_for(aliases.get(name, name))}" for name in names)
        yield ["Set each credential's variable, to plain text or a JSON object of fields:", *stored]
    if set_up.injected_variables or set_up.injected_files:
        variables = (f"the variable {each.target}: {_part_of(each)}" for each in set_up.injected_variables)
        files = (
            f"the file {each.target}, with mode {each.mode:04o}: {_part_of(each)}" for each in set_up.injected_files
        )
        yield ["Before anything starts, put the credentials in place:", *variables, *files]
    if suite.environment:
        yield ["Set these variables:", *_exports(suite.environment)]
    if configure := [step.args[-1] for step in set_up.steps if isinstance(step, SetUpCommand)]:
        yield ["Configure, in the suite's folder:", *configure]
    for service in set_up.services:
        if service.command:
            yield [f"Start {service.name}, in the suite's folder:", *_exports(service.env), service.command[-1]]
        if service.ready:
            yield [_waiting(service.ready)]
    if set_up.ready:
        yield [_waiting(set_up.ready)]
    yield ["Run the drills:", command_for(root, "all", "--no-setup", suite.file)]
    if teardown := [*(line for service in reversed(set_up.services) for line in service.teardown), *set_up.teardown]:
        yield ["Tear down, also after a failure:", *teardown]


def _part_of(injection: Injection) -> str:
    return f"the {injection.field} of {injection.credential}" if injection.field else injection.credential


def _exports(variables: Mapping[str, str]) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]


def _waiting(ready: Ready) -> str:
    sign = f"port {ready.port} of {ready.host} is open" if ready.port else f"its output contains {ready.contains!r}"
    if ready.url:
        sign = f"{ready.url} answers" + (f" with a body that matches {ready.pattern!r}" if ready.pattern else "")
    return f"Wait up to {ready.timeout:g} s until {sign}."
