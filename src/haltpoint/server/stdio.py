"""Serving one client on the standard streams."""

import asyncio
import os
from collections.abc import Mapping
from typing import NoReturn

from mcp.server.stdio import stdio_server

from haltpoint.core.settings import Settings
from haltpoint.process.system import on_shutdown_signal, user_name
from haltpoint.server.app import create_server
from haltpoint.session.registry import Registry
from haltpoint.tools.definition import Tool


async def serve_stdio(settings: Settings, tools: Mapping[str, Tool]) -> NoReturn:
    """Serves until the input ends or a signal comes, ends every session, and exits the process."""
    registry, owner = Registry(settings), user_name()
    server = create_server(registry, tools, lambda context: owner)

    async def converse() -> None:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    over = asyncio.Event()
    on_shutdown_signal(over.set)
    conversation = asyncio.create_task(converse())
    conversation.add_done_callback(lambda _: over.set())
    await over.wait()
    await registry.close()
    if conversation.done():
        conversation.result()
    os._exit(0)  # The SDK reads stdin in a thread that nothing can interrupt.
