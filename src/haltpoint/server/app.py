"""haltpoint as an MCP server, whatever the transport."""

from collections.abc import Callable, Mapping
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from haltpoint import __version__
from haltpoint.core.errors import did_you_mean
from haltpoint.session.registry import Registry
from haltpoint.tools.definition import Tool
from haltpoint.tools.dispatch import call_tool

INSTRUCTIONS = (
    "A real debugger for Python, Go, C, C++, Rust, JavaScript, .NET and Ruby. Reach for it when reading the "
    "code has not shown why a program fails: it is quicker than adding prints, and edits nothing. Ask first: "
    "diagnose for a crash, hang or failing test; trace_values for a value that goes wrong somewhere; "
    "trace_call for a function that gives a wrong result. Each is one call. Use debug to look further, and "
    "launch it with a conditional breakpoint rather than stepping there."
)

Context = ServerRequestContext[Any]


def create_server(
    registry: Registry, tools: Mapping[str, Tool], owner_of: Callable[[Context], str]
) -> Server[Any]:
    listed = types.ListToolsResult(
        tools=[
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema())
            for tool in tools.values()
        ]
    )

    async def list_tools(context: Context, parameters: object) -> types.ListToolsResult:
        return listed

    async def call(context: Context, parameters: types.CallToolRequestParams) -> types.CallToolResult:
        async def report(seconds: float, doing: str) -> None:
            await context.session.report_progress(seconds, message=doing)

        tool = tools.get(parameters.name)
        if tool is None:
            text = (
                f"There is no tool {parameters.name[:100]}.{did_you_mean(parameters.name, tools, cutoff=0.1)}"
            )
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        reply = await call_tool(tool, parameters.arguments or {}, registry, owner_of(context), report)
        return types.CallToolResult(
            content=[types.TextContent(text=text) for text in (reply.text, reply.notice) if text],
            structured_content=reply.data,
            is_error=reply.is_error,
        )

    return Server(
        "haltpoint",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call,
    )
