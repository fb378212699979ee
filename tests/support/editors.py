"""Other people's DAP clients, joined to a shared session. Their drivers are in tests/editors."""

import asyncio
import contextlib
import json
import os
import re
from pathlib import Path

import pytest

from tests.support import needs

_DRIVERS = Path(__file__).parent.parent / "editors"
_MANUAL = _DRIVERS.parent.parent / "docs" / "sharing.md"


def debug_client(config, folder):
    packages = Path(needs.variable("HALTPOINT_TEST_DAP_CLIENT", "Microsoft's DAP client"), "node_modules")
    package = packages / "@vscode" / "debugadapter-testsupport"
    return [needs.program("node"), _DRIVERS / "debug_client.cjs", package, json.dumps(config)]


def neovim(config, folder):
    """Set up by the manual's own snippet."""
    if not (plugin := os.environ.get("HALTPOINT_TEST_NVIM_DAP")):  # CI lacks it too.
        pytest.skip("HALTPOINT_TEST_NVIM_DAP does not name a checkout of nvim-dap")
    snippet = folder / "init.lua"
    snippet.write_text(re.findall(r"(?s)```lua\n(.*?)```", _MANUAL.read_text("utf-8"))[0], "utf-8")
    nvim = [needs.program("nvim"), "--headless", "--clean", "-n", "-l", _DRIVERS / "neovim.lua"]
    return [*nvim, plugin, snippet, config["debugServer"], config["token"]]


@contextlib.asynccontextmanager
async def editor(client, config, folder):
    """A function that gives the client one of its driver's verbs, and returns the answer."""
    env = os.environ | {f"XDG_{kind}_HOME": str(folder) for kind in ("CACHE", "STATE", "DATA")}
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE, "limit": 2**24}
    process = await asyncio.create_subprocess_exec(*map(str, client(config, folder)), env=env, **pipes)

    async def tell(*order):
        process.stdin.write(json.dumps(order, default=str).encode() + b"\n")
        line = await asyncio.wait_for(process.stdout.readline(), 60)
        assert line, f"The editor ended at {order}."
        return json.loads(line)

    try:
        yield tell
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        process.stdin.close()
        await process.communicate()
