"""Writing a suite's files."""

import json
import textwrap

from harness.builders import as_turns


class SuiteFolder:
    def __init__(self, folder, port=8081):
        self.outside = folder.resolve()
        self.root = self.outside / "suite"
        self.root.mkdir()
        self.port = port
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings("")

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def settings(self, text):
        self.write("test-agent.toml", f"{textwrap.dedent(text)}\n[fixtures]\nport = {self.port}\n")

    def replay(self, name, script, golden=None):
        self.write(f"scripts/{name}.js", script)
        if golden is not None:
            self.write(f"golden/{name}.json", golden)

    def drill_suite(self, name="app", **config):
        """A drill suite. JSON is YAML too."""
        self.write(f"drills/{name}.yaml", json.dumps({"type": "drill_suite", "suite_config": config}))

    def drill(self, name, *nodes, of="app", parameters=None, **config):
        if not (self.root / f"drills/{of}.yaml").exists():
            self.drill_suite(of, base_url=self.url)
        drill = {"type": "drill", "suite": of, "drill_config": config, "parameters": parameters or [], "nodes": nodes}
        self.write(f"drills/{name}.yaml", json.dumps(drill, indent=1, ensure_ascii=False))

    def scenario(self, name, *turns, steps=1, **front):
        """With a turn script, of which each turn is a list of calls or a text."""
        body = (
            "".join(f"{number}. Do thing {number}.\n" for number in range(1, steps + 1))
            if type(steps) is int
            else steps
        )
        self.write(f"scenarios/{name}.md", f"---\n{json.dumps(front)}\n---\n\n{body}")
        if turns:
            self.turns(f"scenario/{name}", as_turns(turns))

    def turns(self, case, turns):
        self.write(f"scripts/turns/{case}.json", json.dumps(turns))

    def visit(self, page):
        """The start of a script that opens a fixture."""
        return f'const page = new Page(); await page.goto("{self.url}/{page}");\n'
