"""Dumps of the tests' own programs, each made once for all the workers of a run."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support import needs
from tests.support.agent import PROGRAMS

CRASH, WINDOWS = PROGRAMS / "dumps" / "crash.c", PROGRAMS / "dumps" / "windows.c"
PUBLIC = Path(__file__).resolve().parents[3] / "shared" / "dumps"
ENGINES = {"lldb": "lldb-dap", "gdb": "gdb"}


def run(folder, *argv, **options):
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def once(factory, name, make):
    """A folder that `make` has filled."""
    base = factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "done").touch()
    return folder


def dump_core(folder, name, *argv):
    """By the kernel where it writes cores beside the program, and else by gdb."""
    if Path("/proc/sys/kernel/core_pattern").read_text(encoding="utf-8").strip() == "core":
        limited = ["sh", "-c", 'ulimit -c unlimited && exec "$@"', "sh", *argv]
        subprocess.run(limited, cwd=folder, capture_output=True, check=False)
    if made := [*folder.glob("core"), *folder.glob("core.[0-9]*")]:
        made[0].rename(folder / name)
    else:
        gdb = needs.program("gdb", any_version=True)
        run(folder, gdb, "-batch", "-nx", "-ex", "run", "-ex", f"gcore {name}", "--args", *argv)
    return folder / name


def make_cores(folder):
    if sys.platform != "linux":
        pytest.skip("only Linux writes ELF cores")
    run(folder, needs.program("cc"), "-g", "-pthread", "-Wl,--build-id", CRASH, "-o", "crash")
    dump_core(folder, "fault.core", "./crash")
    dump_core(folder, "abort.core", "./crash", "abort")
    # As shipped: the program is stripped, has gone from where it ran, and has its symbols elsewhere.
    for name in ("symbols", "dumps", "moved"):
        (folder / name).mkdir()
    run(folder, needs.program("objcopy"), "--only-keep-debug", "crash", "symbols/shipped.debug")
    run(folder, "objcopy", "--strip-all", "crash", "shipped")
    dump_core(folder, "dumps/shipped.core", "./shipped")
    (folder / "shipped").rename(folder / "moved" / "renamed")
    run(folder, "cc", "-g", "-O1", "-pthread", "-Wl,--build-id", CRASH, "-o", "moved/rebuilt")


def make_minidumps(folder):
    gcc, clang = needs.program("x86_64-w64-mingw32-gcc"), needs.program("clang-19")
    wine = needs.program("wine")
    needs.program("ld.lld-19")
    for name in ("dwarf", "pdb", "dumps"):
        (folder / name).mkdir()
    run(folder, gcc, "-gdwarf-4", WINDOWS, "-o", "dwarf/app.exe", "-ldbghelp")
    runtime = Path(run(folder, gcc, "-print-libgcc-file-name").strip()).parent
    flags = ["--target=x86_64-w64-mingw32", "-g", "-gcodeview", "-fuse-ld=lld", "-Wl,--pdb=pdb/app.pdb"]
    run(folder, clang, *flags, f"-L{runtime}", WINDOWS, "-o", "pdb/app.exe", "-ldbghelp")
    variables = {
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
    }
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": {**os.environ, **variables}}
    try:
        for name in ("dwarf", "pdb"):
            subprocess.run([wine, f"{name}/app.exe", f"dumps/{name}.dmp"], cwd=folder, check=True, **quiet)
    finally:
        if server := shutil.which("wineserver"):  # It ends only that prefix's processes.
            subprocess.run([server, "-k"], check=False, **quiet)
        shutil.rmtree(folder / "wine", ignore_errors=True)


def public(name):
    if not PUBLIC.is_dir():
        pytest.skip("the folder of public minidumps is absent")
    needs.debugger("lldb-dap")
    return PUBLIC / name


async def ask(agent, tool, /, **arguments):
    """The JSON of a windbg tool that succeeds."""
    result = await agent.raw(f"@{tool}", **arguments)
    assert not result.is_error, result.content[0].text
    return json.loads(result.content[0].text)


async def refused(agent, code, tool, /, **arguments):
    result = await agent.raw(f"@{tool}", **arguments)
    assert result.is_error, result.content[0].text
    error = json.loads(result.content[0].text)["error"]
    assert error["code"] == code, error
    return error["message"]


async def everything(agent, tool, /, **arguments):
    """All the pages of a list."""
    found = []
    while page := await ask(agent, tool, start=len(found), **arguments):
        found += page
    return found
