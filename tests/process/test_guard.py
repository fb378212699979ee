"""What becomes of a process tree when its owner is killed outright."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper and pidfd_open")

OWNER = """
import asyncio, sys
from haltpoint.process.spawn import spawn

async def main():
    process = await spawn([sys.executable, "-S", "-u", "-c", sys.argv[1]])
    pids = await process.stdout.readline()
    {action}
    print(pids.decode(), flush=True)
    await asyncio.sleep(60)

asyncio.run(main())
"""
STUBBORN = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.signal(signal.SIGHUP, signal.SIG_IGN)
"""
DAEMONS = f"""{STUBBORN}
heard, told = os.pipe()
if not (middle := os.fork()):
    os.setsid()
    if daemon := os.fork():
        os.write(told, b"%d" % daemon)
        os._exit(0)
    time.sleep(600)
os.waitpid(middle, 0)
print(os.getppid(), os.getpid(), int(os.read(heard, 20)))
time.sleep(600)
"""
IDLE = f"{STUBBORN}\nprint(os.getppid(), os.getpid())\ntime.sleep(600)"


def recorder(path):
    return f"""
import os, sys
with open({str(path)!r}, "w") as file:
    print(os.getppid(), os.getpid())
    for line in sys.stdin:
        print(line, end="", file=file, flush=True)
        print("ok")
"""


@contextlib.contextmanager
def owner_of(child, action="", **options):
    """The owner, and a pidfd for each process id that the child prints."""
    command = [sys.executable, "-c", OWNER.format(action=action), child]
    pidfds = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as owner:
        try:
            pidfds += (os.pidfd_open(int(pid)) for pid in owner.stdout.readline().split())
            assert pidfds
            yield owner, pidfds
        finally:
            owner.kill()
            for pidfd in pidfds:
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(pidfd, signal.SIGKILL)
                os.close(pidfd)


def all_end(pidfds):
    return all(select.select([pidfd], [], [], 20)[0] for pidfd in pidfds)


def test_killing_the_owner_ends_the_guard_the_child_and_a_daemon_in_a_new_session():
    with owner_of(DAEMONS) as (owner, tree):
        assert len(tree) == 3
        assert not select.select(tree, [], [], 0)[0]

        owner.kill()

        assert all_end(tree)


@pytest.mark.parametrize(
    ("latest", "heard"), [([b"clear\n", b"disconnect\n"], "clear\ndisconnect\n"), ([], "")]
)
def test_only_the_latest_detach_requests_reach_the_child(tmp_path, latest, heard):
    action = f"for m in ([b'old\\n'], {latest!r}): process.set_detach_requests(m, *process.descriptors())"
    with owner_of(recorder(tmp_path / "heard"), action) as (owner, tree):
        owner.kill()

        assert all_end(tree)
    assert (tmp_path / "heard").read_text(encoding="utf-8") == heard


def test_detach_requests_go_over_a_socket_and_a_child_that_ignores_them_is_killed():
    ours, theirs = socket.socketpair()
    fd = theirs.fileno()
    action = f"process.set_detach_requests([b'bye'], {fd}, {fd})"
    with ours, theirs, owner_of(IDLE, action, pass_fds=[fd]) as (owner, tree):
        ours.settimeout(20)

        owner.kill()

        assert ours.recv(100) == b"bye"
        assert all_end(tree)


def test_a_child_that_may_finish_does_so_after_the_owners_death(tmp_path):
    done = tmp_path / "done"
    child = f"""
import os, sys, time
print(os.getppid(), os.getpid(), flush=True)
sys.stdin.read()
time.sleep(0.2)
open({str(done)!r}, "x")
"""
    with owner_of(child, "process.let_finish()") as (owner, tree):
        owner.kill()

        assert all_end(tree)
    assert done.exists()


def test_released_child_survives_the_owner():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(20)
        child = f"""
import os, socket
link = socket.create_connection({server.getsockname()!r})
print(os.getppid(), os.getpid())
link.recv(1)
print("x" * 3_000_000)
link.sendall(b"alive")
"""
        with owner_of(child, "await process.release()") as (owner, tree), server.accept()[0] as link:
            owner.kill()
            owner.wait()

            link.sendall(b"?")

            assert link.recv(5) == b"alive"
            assert all_end(tree)
