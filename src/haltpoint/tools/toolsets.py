"""The sets of tools that a server can offer."""

from collections.abc import Iterable

from haltpoint.tools import windbg, workspace
from haltpoint.tools.compare import COMPARE
from haltpoint.tools.debug import DEBUG
from haltpoint.tools.definition import Tool
from haltpoint.tools.evidence import DIAGNOSE, TRACE_CALL, TRACE_VALUES
from haltpoint.tools.profile import PROFILE

TOOLSETS: dict[str, list[Tool]] = {
    "debug": [DIAGNOSE, COMPARE, TRACE_VALUES, TRACE_CALL, PROFILE, DEBUG],
    "windbg": windbg.TOOLS,
    "workspace": workspace.TOOLS,
}


def tools_of(names: Iterable[str]) -> dict[str, Tool]:
    return {tool.name: tool for name in names for tool in TOOLSETS[name]}
