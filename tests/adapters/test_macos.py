"""What macOS does differently, played from its documented messages. Nothing here needs macOS."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from haltpoint.adapters import mach
from haltpoint.adapters.python_boot import pydevd_folder
from haltpoint.inside import inject
from haltpoint.languages.rules.waits import Wait, WaitRules
from haltpoint.process.listeners import listener_on
from tests.support import fake
from tests.support.agent import connected

# The fake adapter, at a fault that it raises again on each resumption until it is killed.
_FAULTING = """
import sys
source = open(sys.argv.pop(1), encoding="utf-8").read()
head, mark, loop = source.partition('record({"pid"')
exec(head)
text, plain = script["text"], act
def run_on():
    event("stopped", {"reason": "exception", "description": text, "threadId": 0, "allThreadsStopped": True})
def act(command, arguments):
    if "process kill" in arguments.get("expression", ""):
        event("exited", {"exitCode": 9})
        event("terminated")
    plain(command, arguments)
exec(mark + loop)
"""


@pytest.mark.anyio
@pytest.mark.parametrize(
    "text",
    [
        "EXC_BAD_ACCESS (code=1, address=0x0)",
        "EXC_BAD_INSTRUCTION (code=EXC_I386_INVOP, subcode=0x0)",
        "EXC_ARITHMETIC (code=EXC_I386_DIV, subcode=0x0)",
        "EXC_BREAKPOINT (code=1, subcode=0x1000)",
    ],
)
async def test_a_mach_exception_is_one_crash(tmp_path, text):
    info = {"body": {"exceptionId": "exception", "description": text, "breakMode": "always"}}
    script = {"log": str(tmp_path / "log"), "text": text, "on": {"exceptionInfo": info}}
    script["can"] = {"supportsExceptionInfoRequest": True, "supportsFunctionBreakpoints": True}
    args = ["-c", _FAULTING, str(Path(fake.__file__).with_name("fake_adapter.py")), json.dumps(script)]
    async with connected(adapters={"lldb-dap": {"command": sys.executable, "args": args}}) as agent:
        asked = {"program": os.path.realpath(sys.executable), "adapter": "lldb-dap"}
        assert text.split()[0] in await agent.text("launch", **asked)
        said = await agent.text("continue")
        assert "SIGKILL" in said and "no signal handler runs" in said
        said = await agent.text("@diagnose", **asked)
        assert f"{text.split()[0]}: code=" in said


def test_a_trap_that_was_stepped_over_is_not_stuck():
    assert not mach.is_stuck("EXC_BREAKPOINT (code=1, subcode=0x1000)", "0x1004")
    assert not mach.is_stuck("EXC_BREAKPOINT (code=EXC_I386_BPT, subcode=0x0)", "0x1001")


@pytest.mark.parametrize(
    ("called", "wait"),
    [
        ("__read_nocancel __sread fgets", Wait.READ),
        ("__write_nocancel", Wait.WRITE),
        ("__wait4_nocancel system", Wait.CHILD),
        ("select$DARWIN_EXTSN", Wait.EVENT),
        ("__psynch_cvwait", Wait.CONDITION),
        ("__psynch_rw_wrlock", Wait.LOCK),
        ("__ulock_wait _pthread_join", Wait.JOIN),
        ("__semwait_signal nanosleep", Wait.SLEEP),
        ("mach_msg2_trap", Wait.EVENT),
        ("thread_nocancel", None),
    ],
)
def test_waits(called, wait):
    assert WaitRules().wait_in(called.split()) is wait


def test_a_listener_is_found_without_the_list_of_all_sockets(monkeypatch):
    def refuse(kind):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil, "net_connections", refuse)
    monkeypatch.setattr(psutil, "process_iter", lambda: [psutil.Process()])
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert listener_on(server.getsockname()[1]) == os.getpid()


@pytest.mark.skipif(not os.path.exists("/bin/ps"), reason="needs /bin/ps")
def test_the_guard_reads_processor_times_without_proc(monkeypatch):
    from haltpoint.process import guard

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child, monkeypatch.context() as patch:
        patch.setattr(guard, "_exists", lambda path: False)
        below, times = guard.descendants(os.getpid()), guard._cpu_times()
        assert child.pid in below and b":" in times[below.index(child.pid)][0]


def test_an_attach_that_lldb_fails_is_a_failure(tmp_path, monkeypatch):
    lldb = shutil.which("lldb") or shutil.which("lldb-19")
    if sys.platform != "linux" or not lldb:
        pytest.skip("needs lldb, on Linux")
    (tmp_path / "lldb").symlink_to(lldb)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYDEVD_ATTACH_PREFER_LLDB", "1")
    monkeypatch.syspath_prepend(pydevd_folder())
    monkeypatch.syspath_prepend(pydevd_folder() / "pydevd_attach_to_process")
    with subprocess.Popen(["true"]) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert inject._through_pydevd(child.pid, "pass").startswith("lldb: attach failed")
