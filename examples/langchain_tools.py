"""haltpoint's tools as LangChain tools. They are called directly here, so no model is needed.

Run it with `haltpoint` on PATH, after `pip install langchain-mcp-adapters` in another environment than
haltpoint's: the two need different versions of the MCP SDK.
"""

import asyncio
import os
from pathlib import Path

from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools

SERVER = {
    "transport": "stdio",
    "command": "haltpoint",
    "args": ["serve"],
    "cwd": Path(__file__).resolve().parent,
    "env": dict(os.environ),
}


async def main() -> None:
    # Hold one session. The tools of `get_tools()` start a server for each call, which loses the stop.
    async with MultiServerMCPClient({"haltpoint": SERVER}).session("haltpoint") as session:
        tools = {tool.name: tool for tool in await load_mcp_tools(session)}  # Give these to your agent.
        print("tools:", *tools)
        for call in (
            {"action": "launch", "program": "orders.py", "breakpoints": ["discount if quantity > 200"]},
            {"action": "evaluate", "expression": "DISCOUNTS[-1]"},
        ):
            print(*(part["text"] for part in await tools["debug"].ainvoke(call)), sep="\n")


if __name__ == "__main__":
    asyncio.run(main())
