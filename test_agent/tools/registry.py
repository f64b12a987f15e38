"""Every tool, and what to use in place of those that only Astonish has."""

from collections.abc import Iterable

from test_agent.core.errors import unknown
from test_agent.core.hooks import Register, hookimpl
from test_agent.core.lazy import Lazy
from test_agent.core.registry import Registry
from test_agent.tools import agent, files, http, recheck, shell, sql
from test_agent.tools.page import emulation, inspection, interaction, navigation, presentation, site_data, transfer
from test_agent.tools.probe import tool as probe
from test_agent.tools.tool import Tool

_ON_THE_PAGE = (navigation, interaction, inspection, transfer, site_data, emulation, presentation)
_PARTS = (shell, http, files, sql, recheck, *_ON_THE_PAGE, agent, probe)


@hookimpl
def register_tools(register: Register) -> None:
    for part in _PARTS:
        for tool in part.TOOLS:
            register(tool.name, tool)


TOOLS: Registry[Tool] = Registry("tool", __name__, Lazy("tools.from_plugin:adapt"))

_INSTEAD = {
    "browser_start_recording browser_stop_recording browser_recording_status": (
        "`mode: tutorial`, with `record: start` and `record: stop` on its nodes"
    ),
    "browser_start_action_capture browser_stop_action_capture browser_get_action_log browser_clear_action_log": (
        "the command `test-agent capture`"
    ),
    "browser_request_human": "`login` in the suite's file, or browser_cookies, since no person watches a drill",
    "browser_move_cursor": "browser_hover with `animate_cursor: true`",
    "browser_clear_highlights": "`duration_ms` of browser_highlight",
    "web_fetch": "http_request",
    "filter_json": "a `jq` assertion, or `save`",
    "edit_file": "write_file, or shell_command",
    "file_tree find_files grep_search git_diff_add_line_numbers": "shell_command",
    "read_pdf": "shell_command with pdftotext",
    "process_list process_read process_write process_kill": (
        "shell_command with `background: true` and its output sent to a file, and then read_file"
    ),
    "resolve_credential list_credentials save_credential remove_credential test_credential": "{{CREDENTIAL:NAME}}",
    "email_list email_read email_search email_wait email_send email_reply email_mark_read email_delete": (
        "http_request on the API of a test mail server, with `poll`"
    ),
    "memory_save memory_get memory_search memory_delete": "`save`, and {{NAME}} in a later step",
    "run_drill run_flow": "`steps` in the suite's file, and a node with `use`",
}


def no_such_tool(name: str, known: Iterable[str] = TOOLS) -> str:
    if instead := next((words for names, words in _INSTEAD.items() if name in names.split()), None):
        return f"{name} is one of Astonish's tools that test-agent lacks; use {instead}"
    return unknown("tool", name, known)
