"""The tools that a model may call. Each request describes the usual ones, and the others once they are wanted."""

from collections.abc import Mapping, Sequence
from typing import Any

from test_agent.attempt.context import AttemptContext
from test_agent.core import yaml_file
from test_agent.core.keys import Key
from test_agent.gateway.scenario_chat import FINISH, LOAD
from test_agent.llm.chat import ToolDefinition
from test_agent.tools import arguments
from test_agent.tools.page import presentation
from test_agent.tools.probe.tool import NAME as PROBE
from test_agent.tools.recheck import CHECK_RESULT
from test_agent.tools.registry import TOOLS, no_such_tool

LOOK, READ = "check_screenshot", "read_result"
_USUAL = (
    *("http_request", "browser_navigate", "browser_snapshot", "browser_click", "browser_type", "browser_fill_form"),
    *("sql_query", "shell_command", CHECK_RESULT, FINISH, LOAD),
)
_WITH_SHELL = ("shell_command", "read_file", "write_file", PROBE)
_NOT_FOR_A_MODEL = ("browser_run_code", "browser_take_screenshot", *(tool.name for tool in presentation.TOOLS))
_HIDDEN = ("animate_cursor", "database", "maxChars", "max_bytes")
_RARE = ("body_path", "multipart", "content_type", "credential", "follow_redirects", "button", "doubleClick", "slowly")
_TEXT = arguments.text("")
# The prompt explains these once, for all tools.
_CHECKS = {
    "expect": Key("array", "", items=arguments.record(type=_TEXT, expected=_TEXT, source=_TEXT)),
    "save": Key("object", "", items=_TEXT),
}
_OWN: Mapping[str, tuple[str, Key]] = {
    FINISH: (
        "Report on the current step.",
        arguments.record(
            step=arguments.whole("Its number.", required=True),
            passed=arguments.required(arguments.flag("Whether the results show all that it asks for.")),
            note=arguments.text("What they showed, in one sentence."),
        ),
    ),
    LOOK: (
        "Put a step's visual question to a model that sees the page.",
        arguments.record(question=arguments.text("One to which the right answer is yes.", required=True)),
    ),
    READ: (
        "Read on in a result that was cut.",
        arguments.record(
            result=arguments.whole("Its number.", required=True), page=arguments.whole("From 1.", required=True)
        ),
    ),
    LOAD: (
        "Get more tools, or all the arguments of one that you have. There are:",
        arguments.record(names=Key("array", "", required=True, items=_TEXT)),
    ),
}


class Refused(Exception):
    """The call was not made."""


def own_arguments(tool: str, args: Any) -> dict[str, Any]:
    """Of a tool that only a model has."""
    try:
        given = {key: value for key, value in args.items() if value is not None} if isinstance(args, dict) else args
        return dict(arguments.read(_OWN[tool][1], yaml_file.from_json(given), lambda text, _: text))
    except arguments.BadArgument as error:
        raise Refused(str(error)) from None


class Toolbox:
    def __init__(self, *, has_a_database: bool, has_a_shell: bool, allowed: Sequence[str] = ()) -> None:
        """A plugin's tool must be among the `allowed`: it can do anything, and a page may mislead the model."""
        self.has_a_shell = has_a_shell
        self._names = [
            "http_request",
            *(name for name, tool in TOOLS.items() if tool.uses_browser and name not in _NOT_FOR_A_MODEL),
            *(["sql_query"] if has_a_database else ()),
            *(_WITH_SHELL if has_a_shell else ()),
            *(name for name in TOOLS.from_plugins if name in allowed),
            CHECK_RESULT,
            *_OWN,
        ]
        self._offered = [name for name in _USUAL if name in self._names]
        self._loaded: set[str] = set()  # these show their rare arguments too
        self._on_request = [name for name in self._names if name not in (*_USUAL, READ)]

    @classmethod
    def of(cls, context: AttemptContext) -> "Toolbox":
        allowed = context.settings.app.allow
        return cls(has_a_database=bool(context.app.database), has_a_shell="shell" in allowed, allowed=allowed)

    def offer(self, name: str) -> None:
        """From the next request on. Raises `Refused` for one that may not be called."""
        if name in _WITH_SHELL and not self.has_a_shell:
            raise Refused(f'{name} is off; the suite would need allow = ["shell"] under [scenarios]')
        if name in TOOLS.from_plugins and name not in self._names:
            raise Refused(f'{name} is off; the suite would need allow = ["{name}"] under [app]')
        if name not in self._names:
            raise Refused(no_such_tool(name, self._names))
        if name not in self._offered:
            self._offered.append(name)

    def load(self, names: Sequence[str]) -> str:
        for name in names:
            self.offer(name)
            self._loaded.add(name)
        return f"You now have {', '.join(names)}."

    @property
    def definitions(self) -> list[ToolDefinition]:
        return [self._definition(name) for name in self._offered]

    def _definition(self, name: str) -> ToolDefinition:
        if name in _OWN:
            words, taken = _OWN[name]
            words += f" {', '.join(self._on_request)}." if name == LOAD else ""
            return ToolDefinition(name, words, arguments.json_schema(taken))
        tool = TOOLS[name]
        fields = {key: arg for key, arg in (tool.arguments.fields or {}).items() if key not in _HIDDEN} | _CHECKS
        if name != CHECK_RESULT:
            fields["poll"] = arguments.seconds("")
        rare = [key for key in fields if key in _RARE and name not in self._loaded]
        words = f"{tool.description} {LOAD} adds {', '.join(rare)}." if rare else tool.description
        shown = arguments.record(**{key: arg for key, arg in fields.items() if key not in rare})
        return ToolDefinition(name, words, arguments.json_schema(shown))
