"""Clients that share no code with the server: the MCP Inspector, the conformance suite, and the examples."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.http import TOKENS, http_server, token_relay

pytestmark = pytest.mark.anyio

EXAMPLES = Path(__file__).parents[2] / "examples"
GENERIC = [
    "server-initialize",
    "ping",
    "completion-complete",
    "tools-list",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]
EXPECTED_FAILURES = {
    "logging-set-level": "the server does not declare the optional logging capability",
    "tools-call-with-logging": "needs logging, and the suite's own tool",
    "server-sse-polling": "needs the suite's own tool, and streams that can be resumed",
    "json-schema-2020-12": "needs the suite's own tool",
    "tools-call-image": "needs the suite's own tool",
    "tools-call-audio": "needs the suite's own tool",
    "tools-call-embedded-resource": "needs the suite's own tool",
    "tools-call-mixed-content": "needs the suite's own tool",
    "tools-call-with-progress": "needs the suite's own tool",
    "tools-call-sampling": "needs the suite's own tool",
    "tools-call-elicitation": "needs the suite's own tool",
    "elicitation-sep1034-defaults": "needs the suite's own tool",
    "elicitation-sep1330-enums": "needs the suite's own tool",
    "resources-read-text": "needs the suite's own resource",
    "resources-read-binary": "needs the suite's own resource",
    "resources-templates-read": "needs the suite's own resource",
    "resources-subscribe": "needs the suite's own resource",
    "resources-unsubscribe": "needs the suite's own resource",
    "prompts-get-simple": "needs the suite's own prompt",
    "prompts-get-with-args": "needs the suite's own prompt",
    "prompts-get-embedded-resource": "needs the suite's own prompt",
    "prompts-get-with-image": "needs the suite's own prompt",
}
PROVE_NOTHING = ["tools-call-simple-text", "tools-call-error"]
"""They call the suite's own tools, and take our "There is no tool" for a pass."""


async def run(*command, cwd, **env):
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 100, "stdin": subprocess.DEVNULL}
    return await asyncio.to_thread(subprocess.run, command, cwd=cwd, env=os.environ | env, **options)


async def test_conformance_suite_fails_only_where_expected(tmp_path):
    suite = needs.program("mcp-conformance")
    async with http_server(cwd=tmp_path) as server, token_relay(server) as url:
        done = await run(suite, "server", "--url", url, "--suite", "all", cwd=tmp_path)
    summary = [line.split(":")[0].split() for line in done.stdout.splitlines() if line.endswith(" failed")]
    assert {name for *mark, name in summary if mark == ["✓"]} == {*GENERIC, *PROVE_NOTHING}, done.stdout
    assert {name for *mark, name in summary if mark == ["✗"]} == set(EXPECTED_FAILURES)


async def inspect(folder, *words):
    """It gets a home folder of its own, and stays out of the keychain."""
    own = {"HOME": str(folder), "MCP_INSPECTOR_SECRET_STORE": "memory"}
    done = await run(needs.program("mcp-inspector"), "--cli", *words, cwd=folder, **own)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


async def test_inspector_finds_the_schemas_portable_on_stdio(tmp_path, home):
    toolsets = [f"--toolset={name}" for name in ("debug", "windbg", "workspace")]
    entry = {
        "command": sys.executable,
        "args": ["-m", "haltpoint", "serve", *toolsets],
        "env": {"HALTPOINT_HOME": str(home)},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"haltpoint": entry}}), encoding="utf-8")
    listing = ["--config", "mcp.json", "--server", "haltpoint", "--method", "tools/list", "--strict"]
    done = await inspect(tmp_path, *listing)
    assert {"debug", "read_file"} < {tool["name"] for tool in json.loads(done.stdout)["tools"]}
    assert [
        line for line in done.stderr.splitlines() if line and not line.startswith("[mcp-inspector]")
    ] == []


async def test_inspector_carries_one_session_across_transports_and_revisions(tmp_path):
    async with http_server(cwd=EXAMPLES) as server:

        async def debug(path, era, *arguments):
            done = await inspect(
                tmp_path,
                server.url.replace("/mcp", path),
                *("--header", f"Authorization: Bearer {TOKENS['ann']}", "--protocol-era", era),
                *("--method", "tools/call", "--tool-name", "debug", "--tool-arg", *arguments),
            )
            return json.loads(done.stdout)["content"][0]["text"]

        launch = ["action=launch", "program=orders.py", 'breakpoints=["discount if quantity > 200"]']
        assert "quantity=201" in await debug("/mcp", "legacy", *launch)
        assert "= 402" in await debug("/mcp", "modern", "action=evaluate", "expression=quantity * 2")
        assert "stopped (step)" in await debug("/sse", "legacy", "action=step_over")


async def test_raw_example_gets_a_diagnosis(tmp_path):
    done = await run(sys.executable, EXAMPLES / "raw_jsonrpc.py", cwd=tmp_path)
    assert "exception: ZeroDivisionError" in done.stdout, done.stderr


async def test_typescript_example_gets_a_diagnosis(tmp_path):
    packages = Path(needs.variable("HALTPOINT_CI_TOOLS", "the TypeScript SDK"), "clients", "node_modules")
    (tmp_path / "node_modules").symlink_to(packages)
    for name in ("mcp_client.mts", "report.py"):
        shutil.copy(EXAMPLES / name, tmp_path)
    done = await run(needs.program("node"), "mcp_client.mts", cwd=tmp_path)
    assert "exception: ZeroDivisionError" in done.stdout, done.stderr
