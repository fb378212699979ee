"""A connection with no SDK: JSON-RPC on the server's standard streams, one message on each line.

Run it with `haltpoint` on PATH.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).resolve().with_name("report.py")

with subprocess.Popen(
    ["haltpoint", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
) as server:

    def send(**message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    def ask(number: int, method: str, **params: object) -> Any:
        send(id=number, method=method, params=params)
        assert server.stdout
        # Notifications, which have no id, may come before the reply.
        reply = next(each for each in map(json.loads, server.stdout) if each.get("id") == number)
        if "error" in reply:
            raise RuntimeError(reply["error"]["message"])
        return reply["result"]

    client = {"name": "example", "version": "1"}
    ask(1, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
    send(method="notifications/initialized")
    print("tools:", *(tool["name"] for tool in ask(2, "tools/list")["tools"]))
    print(ask(3, "tools/call", name="diagnose", arguments={"program": str(PROGRAM)})["content"][0]["text"])
