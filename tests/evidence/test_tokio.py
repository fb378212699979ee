"""The pending awaits of a tokio program that hangs."""

import shutil
import subprocess

import pytest

from tests.support import needs
from tests.support.agent import PROGRAMS, connected, line_of

pytestmark = pytest.mark.anyio

CRATE = PROGRAMS / "rust" / "awaits"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = shutil.copytree(CRATE, tmp_path_factory.mktemp("tokio") / "awaits")
    cargo = needs.program("cargo")
    if subprocess.run([cargo, "fetch"], cwd=folder, capture_output=True, check=False).returncode:
        pytest.skip("cargo cannot fetch tokio")
    subprocess.run([cargo, "build", "-q", "--target-dir", "target"], cwd=folder, check=True)
    return folder / "target" / "debug" / "awaits"


@pytest.mark.parametrize("flavour", ["current", "multi"])
@pytest.mark.parametrize("adapter", ["gdb", "lldb-dap", "codelldb"])
async def test_a_hang_shows_each_pending_await_and_what_it_holds(program, adapter, flavour, home):
    needs.debugger(adapter)
    async with connected() as agent:
        text = await agent.text(
            "@diagnose", program=program, args=[flavour], adapter=adapter, timeout_ms=1500
        )
    assert text.startswith("blocked: ")
    assert "awaits::run holds outbox, _go and awaits tokio::spawn(total(inbox))" in text
    assert "awaits::next awaits inbox.recv()" in text
    for mark in ("next", "total", "signal", "run"):
        assert f"main.rs:{line_of(CRATE / 'src' / 'main.rs', mark)}\n" in text
    assert "sum=42" in text
    assert "spare=" not in text
