"""Finding Debugging Tools for Windows, and doing without them."""

import asyncio
import sys

import pytest

from haltpoint.adapters import dbgeng_tools
from haltpoint.core.errors import AdapterMissing
from haltpoint.core.settings import Settings
from haltpoint.languages import health
from tests.support.windbg import Windbg


@pytest.fixture
def install(write, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for variable in ("ProgramFiles", "ProgramFiles(x86)", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(tmp_path / variable))

    def make(name):
        path = write(name, "#!/bin/sh\necho cdb version 10.0.26100.1\n")
        path.chmod(0o755)
        return path

    return make


@pytest.mark.parametrize(
    "name",
    [
        "ProgramFiles(x86)/Windows Kits/10/Debuggers/x86/cdb.exe",
        "ProgramFiles/WindowsApps/Microsoft.WinDbg_1.2402_x64__8wekyb3d8bbwe/x86/cdb.exe",
        "LOCALAPPDATA/Microsoft/WindowsApps/cdbX86.exe",
        "bin/cdb.exe",
    ],
)
def test_cdb_is_found_where_it_is_installed(install, name):
    assert dbgeng_tools.find_tool("cdb", Settings(), "x86") is None
    path = install(name)
    assert dbgeng_tools.find_tool("cdb", Settings(), "x86") == path


def test_a_setting_wins_and_leads_to_the_other_tool(install):
    install("bin/kd.exe")
    cdb, kd = install("own/cdb.exe"), install("own/kd.exe")
    for settings in (Settings(cdb_path=str(cdb)), Settings(kd_path=str(kd.parent))):
        assert [dbgeng_tools.find_tool(each, settings) for each in ("cdb", "kd")] == [cdb, kd]
    with pytest.raises(AdapterMissing, match="cdb_path"):
        dbgeng_tools.find_tool("cdb", Settings(cdb_path="nowhere"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
def test_doctor_shows_both(install):
    install("bin/cdb.exe")
    found = {each.adapter: (each.status, each.version) for each in asyncio.run(health.examine(Settings()))}
    assert (found["cdb"], found["kd"]) == (("ok", "10.0.26100.1"), ("missing", None))


@pytest.mark.anyio
@pytest.mark.usefixtures("install")
async def test_without_them_what_needs_them_is_refused_by_name(agent):
    for tool, arguments in (
        ("kernel_attach", {"connect_string": "net:port=50000,key=1.2.3.4"}),
        ("connect", {"options": "tcp:server=127.0.0.1,port=1"}),
        ("create", {"path": sys.executable, "engine": "dbgeng"}),
    ):
        assert "Debugging Tools for Windows" in await Windbg(agent).fails(
            "adapter_missing", tool, **arguments
        )
