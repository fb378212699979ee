"""A real MCP client that finds the bug in orders.py, as an agent would, and prints the conversation.

Run it with a Python that has haltpoint installed.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.types import TextContent

SERVER = StdioServerParameters(
    command=sys.executable,
    args=["-m", "haltpoint", "serve"],
    cwd=Path(__file__).resolve().parent,
    env=dict(os.environ),
)


async def debug(client: Client, thought: str, expect: str, **arguments: object) -> None:
    """Prints one call and its reply, which must hold `expect`."""
    print(f"# {thought}\n>>> debug {json.dumps(arguments)}", flush=True)
    result = await client.call_tool("debug", arguments)
    reply = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
    print(f"{reply}\n", flush=True)
    if result.is_error or expect not in reply:
        raise RuntimeError(f"The reply should have shown {expect!r}.")


async def main() -> None:
    async with Client(SERVER) as client:
        await debug(
            client,
            "The total of 1,000 orders is too low. Stop at the first that gets over 15% off.",
            expect="rate=15.0",
            action="launch",
            program="orders.py",
            breakpoints=["orders.py:/return round(/ if rate > 0.15"],
        )
        await debug(
            client,
            "A rate of 15.0 is 1,500%. Which tier does it come from?",
            expect="('200', '15')",
            action="evaluate",
            expression="[tier for tier in DISCOUNTS if float(tier[1]) == rate]",
        )
        await debug(
            client,
            "That tier is written as a percentage, and the others as shares. See what it does to the charge.",
            expect="amount=-",
            action="step_over",
            count=2,
        )
        await debug(client, "The customer is paid to order. Done.", expect="terminated", action="terminate")
    print('Found the bug: the last tier of DISCOUNTS in orders.py should be "0.15", not "15".')


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    asyncio.run(main())
