"""Every tool."""

from test_agent.tools import agent, files, http, shell, sql
from test_agent.tools.page import inspection, interaction, presentation
from test_agent.tools.probe import tool as probe
from test_agent.tools.tool import Tool

_PARTS = (shell, http, files, sql, interaction, inspection, presentation, agent, probe)
TOOLS: dict[str, Tool] = {tool.name: tool for part in _PARTS for tool in part.TOOLS}
