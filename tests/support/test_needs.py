"""A tool that is on PATH but of no use skips its tests, and says why."""

import sys

import pytest

from tests.support import needs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")


@pytest.fixture
def install(write, tmp_path, monkeypatch):
    monkeypatch.delenv("HALTPOINT_REQUIRE_DEBUGGERS", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))

    def install_script(name, line):
        path = write(name, f"#!/bin/sh\n{line}\n")
        path.chmod(0o755)
        return str(path)

    return install_script


@pytest.mark.parametrize(
    ("name", "line", "reason"),
    [
        ("python3.9", "echo 'pyenv: python3.9: command not found' >&2; exit 127", "command not found"),
        ("rustc", "echo 'rustup could not choose a version' >&2; exit 1", "could not choose"),
        ("cc", '[ "$1" = --version ] || { echo no stdio.h; exit 1; }', "cannot build a program: no stdio.h"),
        ("go", "echo go version go1.19.8 linux/amd64", "go is 1.19"),
        ("node", "echo v20.20.2", "node is 20.20"),
        ("gdb", "echo 'GNU gdb (Debian 99.1-3) 13.1'", "gdb is 13.1"),
        ("lldb-dap", "exit 127", "does not run"),
    ],
)
def test_an_old_or_broken_program_is_skipped_with_the_reason(install, name, line, reason):
    install(name, line)
    with pytest.raises(pytest.skip.Exception, match=reason):
        needs.program(name)


def test_the_first_program_that_works_is_taken(install):
    install("first", "exit 127")
    working = install("second", "echo 1.0")
    assert needs.program("absent", "first", "second") == working


def test_a_gdb_without_python_is_skipped(install):
    gdb = install("gdb", '[ "$1" = --version ] && echo GNU gdb 18.1 || echo no scripting')
    with pytest.raises(pytest.skip.Exception, match="has no Python: no scripting"):
        needs.debugger("gdb", command=gdb)


def test_where_debuggers_are_required_a_skip_is_a_failure(install, monkeypatch):
    monkeypatch.setenv("HALTPOINT_REQUIRE_DEBUGGERS", "1")
    with pytest.raises(pytest.fail.Exception, match="absent is not installed"):
        needs.program("absent")
