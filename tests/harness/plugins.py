"""Writing plugins."""

import json
import textwrap

from test_agent import plugin

IMPORTS = f"import asyncio, dataclasses, os, sys, time; from test_agent.plugin import {', '.join(plugin.__all__)}\n"


def plugin_source(body="", **kinds):
    """`body` starts on line 2. Each keyword, such as `tools`, has the code of each entry by its name."""
    hooks = (
        f"\n@hookimpl\ndef register_{kind}(register):\n"
        + "".join(f"    register({name!r}, {code})\n" for name, code in entries.items())
        for kind, entries in kinds.items()
    )
    return IMPORTS + textwrap.dedent(body).lstrip("\n") + "".join(hooks)


def name_plugins(folder, *names, key="plugins"):
    """Above the tables that the settings have by now."""
    folder.write("test-agent.toml", f"{key} = {json.dumps(names)}\n{folder.read('test-agent.toml')}")


def with_a_plugin(folder, body="", **kinds):
    folder.write("checks.py", plugin_source(body, **kinds))
    name_plugins(folder, "checks.py")
