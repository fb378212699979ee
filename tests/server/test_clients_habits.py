"""What particular clients do to a server: an argument of their own, and a short PATH."""

import os
import sys

import pytest
from mcp import Client

from haltpoint.core.settings import Settings
from haltpoint.languages.toolchains import complete_path
from haltpoint.server.app import create_server
from haltpoint.session.registry import Registry
from haltpoint.tools.toolsets import TOOLSETS, tools_of


@pytest.mark.anyio
async def test_geminis_wait_for_previous_changes_no_reply():
    tools, registry = tools_of(TOOLSETS), Registry(Settings())
    async with Client(create_server(registry, tools, lambda _: "tester")) as client:
        for name in tools:  # The unknown argument keeps each tool from acting.
            plain = await client.call_tool(name, {"zzz": 1})
            assert await client.call_tool(name, {"wait_for_previous": True, "zzz": 1}) == plain
        assert not (await client.call_tool("debug", {"action": "help", "wait_for_previous": False})).is_error
    await registry.close()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX folders")
def test_only_missing_toolchains_join_path_and_at_its_end(tmp_path, monkeypatch):
    nvm = ".nvm/versions/node"
    for name in (
        "bin/go",
        "go/bin/go",
        ".cargo/bin/cargo",
        f"{nvm}/v20.1.0/bin/node",
        f"{nvm}/v22.0.0/bin/node",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch(0o755)
    (tmp_path / ".nvm/alias").mkdir()
    (tmp_path / ".nvm/alias/default").write_text("20\n")
    home, own = str(tmp_path), str(tmp_path / "bin")
    monkeypatch.setattr(os, "environ", {"HOME": home, "PATH": own})
    complete_path()
    path = os.environ["PATH"]
    assert path.startswith(f"{own}:{home}/.cargo/bin:{home}/{nvm}/v20.1.0/bin")
    assert f"{home}/go/bin" not in path
    complete_path()
    assert os.environ["PATH"] == path
