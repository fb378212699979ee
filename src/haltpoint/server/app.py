"""haltpoint as an MCP server, whatever the transport."""

from collections.abc import Mapping
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server

from haltpoint import __version__
from haltpoint.core.errors import did_you_mean
from haltpoint.server import prompts
from haltpoint.server.context import Context, OwnerOf, refuse_cursor
from haltpoint.server.resources import Resources
from haltpoint.session.registry import Registry
from haltpoint.tools.definition import Tool
from haltpoint.tools.dispatch import call_tool

INSTRUCTIONS = (
    "A real debugger for Python, Go, C, C++, Rust, JavaScript, .NET and Ruby. Reach for it when reading the "
    "code has not shown why a program fails: it is quicker than adding prints, and edits nothing. Ask first: "
    "diagnose, with the command that fails, for a crash, hang or test; compare for a failed assertion, or a "
    "test that is flaky or fails only among others; trace_values for a value gone wrong; "
    "trace_call for a function that gives a wrong result; profile for slowness or a leak. Each is one call. "
    "Use debug to look further, and launch it with a conditional breakpoint rather than stepping there."
)


def _annotations(tool: Tool) -> types.ToolAnnotations:
    """Marks each tool that is not read-only as destructive: it can do whatever the program does."""
    return types.ToolAnnotations(
        read_only_hint=tool.read_only, destructive_hint=None if tool.read_only else True
    )


def create_server(registry: Registry, tools: Mapping[str, Tool], owner_of: OwnerOf) -> Server[Any]:
    resources = Resources(registry, owner_of)
    listed = types.ListToolsResult(
        tools=[
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.schema(),
                annotations=_annotations(tool),
            )
            for tool in tools.values()
        ]
    )

    async def list_tools(context: Context, parameters: object) -> types.ListToolsResult:
        refuse_cursor(parameters)
        return listed

    async def call(context: Context, parameters: types.CallToolRequestParams) -> types.CallToolResult:
        async def report(seconds: float, doing: str) -> None:
            await context.session.report_progress(seconds, message=doing)

        tool = tools.get(parameters.name)
        if tool is None:  # As in the SDK's own server, this is no protocol error, so that the model sees it.
            text = (
                f"There is no tool {parameters.name[:100]}.{did_you_mean(parameters.name, tools, cutoff=0.1)}"
            )
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        arguments = dict(parameters.arguments or {})
        # Gemini CLI adds this to every tool's schema, acts on it itself, and still sends it.
        arguments.pop("wait_for_previous", None)
        reply = await call_tool(tool, arguments, registry, owner_of(context), report)
        await resources.announce_changes()
        return types.CallToolResult(
            content=[types.TextContent(text=text) for text in (reply.text, reply.notice) if text],
            structured_content=reply.data,
            is_error=reply.is_error,
        )

    server: Server[Any] = Server(
        "haltpoint",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call,
        on_list_resources=resources.list,
        on_list_resource_templates=resources.list_templates,
        on_read_resource=resources.read,
        on_subscribe_resource=resources.subscribe,
        on_unsubscribe_resource=resources.unsubscribe,
        on_subscriptions_listen=resources.listen,
        on_list_prompts=prompts.list_prompts,
        on_get_prompt=prompts.get_prompt,
        on_completion=prompts.Completer(registry, owner_of),
    )
    server.middleware.clear()  # The SDK's own makes a telemetry span of each message, which nothing reads.
    return server
