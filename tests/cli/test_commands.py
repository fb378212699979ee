"""`haltpoint doctor` and `haltpoint install`, as processes."""

import importlib.metadata
import json
import os
import subprocess
import sys

import pytest

from haltpoint.process.system import WINDOWS

posix = pytest.mark.skipif(WINDOWS, reason="needs scripts and terminals")


def haltpoint(*arguments, **options):
    argv = [sys.executable, "-m", "haltpoint", *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run(argv, encoding="utf-8", check=False, **streams)


@pytest.fixture
def script(write):
    def write_script(name, line):
        path = write(name, f"#!/bin/sh\n{line}\n")
        path.chmod(0o755)
        return path

    return write_script


@posix
def test_doctor_reports_declared_adapters_and_their_fixes(write, script, tmp_path):
    write("js/package.json", '{"version": "1.99.0"}')
    ssh = script("ssh", f"touch {tmp_path}/ran")
    gdb = script("gdb", "echo 'GNU gdb (Debian 9.9-1) 14.2'")
    config = write(
        "config.toml",
        f"""
        [adapters]
        dlv.command = '{script("dlv", "echo Version: 1.2.3")}'
        gdb.command = '{gdb}'
        lldb-dap.command = '{script("lldb-dap", "echo no libpython >&2; exit 127")}'
        js-debug.command = ['{script("node", "echo v22.0.0")}', '{write("js/src/dapDebugServer.js", "")}']
        rdbg.command = 'no-such-rdbg'
        netcoredbg.command = ['{ssh}', 'box', 'netcoredbg']
        lua = {{ connect_port = 1, extensions = ['lua'] }}
        """,
    )
    done = haltpoint("doctor", "--config", config, "--format", "json")
    found = {each["adapter"]: each for each in json.loads(done.stdout)["debuggers"]}
    assert {
        name: (each["status"], each["version"])
        for name, each in found.items()
        if name not in ("codelldb", "cdb", "kd", "jdi", "browser")
    } == {
        "debugpy": ("ok", importlib.metadata.version("debugpy")),
        "dlv": ("ok", "1.2.3"),
        "gdb": ("ok", "14.2"),
        "lldb-dap": ("broken", None),
        "js-debug": ("ok", "1.99.0"),
        "rdbg": ("missing", None),
        "netcoredbg": ("unchecked", None),
        "lua": ("unchecked", None),
    }
    assert "no libpython" in found["lldb-dap"]["fix"]
    assert "adapters.rdbg.command" in found["rdbg"]["fix"]
    assert not (tmp_path / "ran").exists()


def test_doctor_is_plain_in_a_pipe_and_reads_the_users_settings(home):
    (home / "config.toml").write_text("adapters.dlv.command = 'no-such-dlv'", encoding="utf-8")
    done = haltpoint("doctor", env={**os.environ, "FORCE_COLOR": "1"})
    assert (done.returncode, "\x1b" in done.stdout) == (0, False)
    assert ["Go", "dlv", "missing", "-", "-"] in [line.split() for line in done.stdout.splitlines()]
    assert "Go: The command of adapter dlv" in done.stdout


@posix
def test_install_shows_progress_on_a_terminal_and_doctor_finds_the_result(script, monkeypatch):
    go = script("bin/go", '[ "$1" = version ] && exec echo go1.26; cp "${0%/*}/built" "$GOBIN/dlv"')
    script("bin/built", "echo Version: 9.8.7")
    monkeypatch.setenv("PATH", str(go.parent), prepend=os.pathsep)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        assert haltpoint("install", "dlv", stderr=terminal).stdout.startswith("Installed dlv")
        haltpoint("doctor", stdout=terminal)
        shown = b""
        while b"9.8.7" not in shown:
            shown += screen.read(4096)
    assert b"\x1b[32mok" in shown


def test_install_refuses_an_unknown_adapter_and_knows_debugpy():
    done = haltpoint("install", "dvl")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean dlv?" in done.stderr
    assert "ships with haltpoint" in haltpoint("install", "debugpy").stdout


def test_the_command_line_starts_without_its_heavy_libraries():
    code = "import sys, haltpoint.cli.main; print(*{'rich', 'pydantic', 'mcp', 'httpx2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").strip() == ""
