"""Skips a test, with the reason, if something that it needs is absent, too old or broken.

With HALTPOINT_REQUIRE_DEBUGGERS, as in CI, the test fails instead. Each check runs once in a test process.
"""

import contextlib
import functools
import json
import os
import platform
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from haltpoint.adapters import registry
from haltpoint.tools.windbg.tool import ADAPTERS

OLDEST = {
    "cargo": "1.73",
    "dlv": "1.27",
    "dotnet": "10.0",
    "gdb": "18.0",
    "go": "1.22",
    "javac": "17.0",
    "node": "22.7",
    "nvim": "0.11",
    "ruby": "3.1",
    "rustc": "1.73",
}
"""The versions that the tests are written for. haltpoint itself takes older ones, which can do less."""

_VERSION_ARGUMENTS = {
    "dlv": ["version"],
    "go": ["version"],
    "ip": ["-V"],
    "lldb-server": ["version"],
    # These have no such argument, and would start their work.
    **dict.fromkeys(("codelldb", "js-debug", "js-debug-adapter", "js-debug-dap", "mcp-inspector", "winedbg")),
}
_C = ("main.c", "#include <stdio.h>\nint main(void) { return 0; }\n")
_SAMPLES = {
    **dict.fromkeys(("cc", "gcc", "clang", "x86_64-w64-mingw32-gcc"), _C),
    "c++": ("main.cpp", "#include <cstdio>\nint main() { return 0; }\n"),
    "rustc": ("main.rs", "fn main() {}\n"),
}
"""A compiler that tells its version may still lack its headers or a linker."""
_TOOLCHAINS = {"dlv": "go", "js-debug": "node", "rdbg": "ruby", "netcoredbg": "dotnet", "jdi": "javac"}
_SECONDS = 60
# Tests change PATH, and a result that is kept must not depend on which of them asked first.
_ENVIRONMENT = {**os.environ, "RUSTUP_AUTO_INSTALL": "0"}
_PTRACE_SEIZE = 0x4206


def adapter_class(name):
    """For a test that calls or replaces a built-in adapter's `find`."""
    return registry.ADAPTERS[name]


def unusable(reason):
    if os.environ.get("HALTPOINT_REQUIRE_DEBUGGERS"):
        pytest.fail(reason)
    pytest.skip(reason)


def missing(what):
    unusable(f"{what} is not installed")


def program(*names, any_version=False):
    """The path of the first of these programs that is on PATH, runs, and is new enough."""
    problems = []
    for name in names:
        if path := shutil.which(name):
            problem = _program_problem(name, path, any_version)
            if not problem:
                return path
            problems.append(problem)
    return unusable(problems[0]) if problems else missing(names[0])


def debugger(adapter, command=None):
    """An adapter that works, with its runtime. `command` is a particular program to run as that adapter."""
    if problem := _debugger_problem(adapter, command):
        if adapter == "netcoredbg":  # It is in no registry, so not even CI has it.
            pytest.skip(problem)
        unusable(problem)
    if adapter in _TOOLCHAINS:
        program(_TOOLCHAINS[adapter])
    if adapter == "jdi":
        _reuse_java_bridge()
    return adapter


def _reuse_java_bridge():
    """Each test has an empty home, in which the bridge would be compiled again."""
    home = Path(os.environ.get("HALTPOINT_HOME", ""))
    if home.name.startswith("home") and (made := next(home.parent.glob("home*/cache/jdi-[0-9]*"), None)):
        with contextlib.suppress(FileExistsError):
            shutil.copytree(made, home / "cache" / made.name)


def native_debugger():
    """For a test that lets haltpoint choose the debugger for C or C++."""
    program("cc")
    return debugger(next(each["adapter"] for each in _doctor() if each["language"] == "C, C++"))


def rust_debugger():
    """For a test that lets haltpoint choose the debugger for Rust."""
    program("rustc")
    return debugger(next(each["adapter"] for each in _doctor() if each["language"] == "Rust"))


def engine(name):
    """`name` is what the windbg tools call it."""
    debugger("cdb" if name == "dbgeng" else ADAPTERS[name])
    return name


def browser():
    debugger("js-debug")
    return program("chromium", "chromium-browser", "google-chrome")


def lldb_server():
    return program("lldb-server", "lldb-server-19")


def attaching():
    """Ubuntu, for one, lets only root trace a process that is not the debugger's child."""
    if sys.platform == "linux" and not _can_trace_a_sibling():
        unusable("this user may not attach to a process (see kernel.yama.ptrace_scope)")


def attaching_to_python():
    """debugpy enters a process through gdb, which needs no DAP for that."""
    attaching()
    program("gdb", any_version=True)


def link(path, target):
    """Makes a symbolic link. Windows needs a privilege for that, and Wine only claims to have made one."""
    with contextlib.suppress(OSError):
        path.symlink_to(target)
    if not path.is_symlink():
        pytest.skip("symbolic links cannot be made here")


def socket_owners():
    """Wine does not say which process listens on a port."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        if server.getsockname() not in [each.laddr for each in psutil.Process().net_connections("tcp")]:
            pytest.skip("the owner of a socket cannot be found here")


def linux(*version):
    if sys.platform != "linux" or _numbers(platform.release())[:2] < version:
        pytest.skip(f"needs Linux {'.'.join(map(str, version))} or newer")


def variable(name, what):
    return os.environ.get(name) or missing(f"{what} ({name})")


def python_with(*packages):
    """The interpreter of the runners' environment, which has gevent, eventlet, numpy, coverage and pytest."""
    python = Path(variable("HALTPOINT_TEST_RUNNERS", "the set of test runners"), "venv", "bin", "python")
    for package in packages:
        if not _has_package(python, package):
            missing(f"{package} (for {python})")
    return str(python)


@functools.cache
def _has_package(python, package):
    return _try([python, "-c", f"import importlib.metadata as m; m.version({package!r})"])[0]


@functools.cache
def _debugger_problem(adapter, command):
    """Why the tests cannot use an adapter, or None if they can."""
    if adapter == "debugpy":  # It is a dependency, so its tests are never skipped.
        return None
    findings = _doctor(adapter, command) if command else _doctor()
    found = next(each for each in findings if each["adapter"] == adapter)
    if found["status"] != "ok":
        return f"{command or adapter} is {found['status']}. {found['fix'] or ''}".strip()
    if adapter in ("gdb", "lldb-dap") and (problem := _scripting_problem(adapter, found["command"])):
        return problem
    return _age_problem(adapter, found["version"])


@functools.cache
def _doctor(adapter=None, command=None):
    """What `haltpoint doctor` finds with an empty home, as each test has."""
    # Without being named, only each language's first choice would be examined.
    tables = {"lldb-dap": "{}", "gdb": "{}", "codelldb": "{}"}
    if command:
        tables[adapter] = f"{{ command = {json.dumps(command)} }}"
    with tempfile.TemporaryDirectory() as home:
        config = Path(home, "doctor.toml")
        config.write_text("".join(f"adapters.{name} = {own}\n" for name, own in tables.items()), "utf-8")
        argv = [sys.executable, "-m", "haltpoint", "doctor", "--config", config, "--format", "json"]
        env = {**_ENVIRONMENT, "HALTPOINT_HOME": home}
        done = subprocess.run(argv, env=env, capture_output=True, timeout=_SECONDS, check=False)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)["debuggers"]


@functools.cache
def _program_problem(name, path, any_version):
    if name.startswith("lldb-dap"):
        return _scripting_problem("lldb-dap", path)
    arguments = _VERSION_ARGUMENTS.get(re.sub(r"-\d+$", "", name), ["--version"])
    if arguments is None:
        return None
    works, printed = _try([path, *arguments])
    if not works:
        return f"{path} does not run: {printed[:200]}"
    # gdb puts its packager's version first, in brackets.
    version = re.search(r"\d+\.\d+", re.sub(r"\([^)]*\)", "", printed))
    if not any_version and (problem := _age_problem(name, version and version[0])):
        return problem
    if name in _SAMPLES:
        file, text = _SAMPLES[name]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, file).write_text(text, "utf-8")
            works, printed = _try([path, file], cwd=folder)
    return None if works else f"{path} cannot build a program: {printed[:200]}"


def _age_problem(name, version):
    if version and name in OLDEST and _numbers(version) < _numbers(OLDEST[name]):
        return f"{name} is {version}, and the tests need {OLDEST[name]} or newer"
    return None


@functools.cache
def _scripting_problem(adapter, path):
    """Either debugger can be built without Python, or installed without its modules. `doctor` cannot tell."""
    with tempfile.TemporaryDirectory() as folder:
        proof = Path(folder, "ran")
        touch = f"open({str(proof)!r}, 'w').close()"
        if adapter == "gdb":
            _, printed = _try([path, "-nx", "-batch", "-ex", f"python import gdb.printing; {touch}"])
        else:
            # The launch fails for want of a program, but only after its first commands have run.
            launch = {"program": str(proof.with_name("absent")), "initCommands": [f"script lldb; {touch}"]}
            requests = {"initialize": {"adapterID": "lldb-dap", "pathFormat": "path"}, "launch": launch}
            printed = _ask_adapter(path, requests)
        return None if proof.exists() else f"{path} does not run, or has no Python: {printed[-200:]}"


def _ask_adapter(path, requests):
    """What an adapter prints up to its answer to the last of the requests."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    printed = b""
    with (
        contextlib.suppress(OSError),
        subprocess.Popen([path], bufsize=0, env=_ENVIRONMENT, **streams) as adapter,
    ):
        try:
            for number, (command, arguments) in enumerate(requests.items(), 1):
                request = {"seq": number, "type": "request", "command": command, "arguments": arguments}
                body = json.dumps(request).encode()
                adapter.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
                while b'"request_seq":%d' % number not in printed and (more := adapter.stdout.read(4096)):
                    printed += more
        finally:
            adapter.kill()
    return " ".join(printed.decode("utf-8", "replace").split())


@functools.cache
def _can_trace_a_sibling():
    waiting = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE) as target:
        seize = f"import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace({_PTRACE_SEIZE}, {target.pid}, 0, 0))"
        return _try([sys.executable, "-c", seize])[0]


def _try(argv, cwd=None):
    """Whether a command succeeds, and what it prints, on one line."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        done = subprocess.run(argv, cwd=cwd, env=_ENVIRONMENT, timeout=_SECONDS, check=False, **streams)
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    printed = " ".join(done.stdout.decode("utf-8", "replace").split())
    return done.returncode == 0, printed or f"exit code {done.returncode}"


def _numbers(version):
    return tuple(map(int, re.findall(r"\d+", version)))
