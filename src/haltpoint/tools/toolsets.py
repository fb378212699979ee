"""The sets of tools that a server can offer. A set's code loads when it is first asked for."""

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from typing import Any

from haltpoint.plan import load_registries
from haltpoint.tools.definition import Tool

_DEBUG_TOOLS = {
    "diagnose": "evidence:DIAGNOSE",
    "compare": "compare:COMPARE",
    "trace_values": "evidence:TRACE_VALUES",
    "trace_call": "evidence:TRACE_CALL",
    "profile": "profile:PROFILE",
    "debug": "debug:DEBUG",
}


class _Toolset:
    """The tools at some places in this package. Each place holds a tool or a list of them."""

    def __init__(self, *places: str) -> None:
        self._places = places

    def __iter__(self) -> Iterator[Tool]:
        for found in map(_load, self._places):
            yield from found if isinstance(found, Sequence) else [found]


TOOLSETS: dict[str, Iterable[Tool]] = {
    "debug": _Toolset(*_DEBUG_TOOLS.values()),
    "windbg": _Toolset("windbg:TOOLS"),
    "workspace": _Toolset("workspace:TOOLS"),
}


def _load(place: str) -> Any:
    module, _, name = place.partition(":")
    return getattr(import_module(f"{__package__}.{module}"), name)


def tools_of(names: Iterable[str]) -> dict[str, Tool]:
    """The tools of a server, with what their first calls would otherwise have to load."""
    load_registries()
    return {tool.name: tool for name in names for tool in TOOLSETS[name]}


def debug_tool(name: str) -> Tool:
    """One tool of the debug set, without the code of the others."""
    tool: Tool = _load(_DEBUG_TOOLS[name])
    return tool
