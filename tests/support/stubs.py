"""gdb stubs that only this machine can reach. gdbserver and winedbg would listen on every interface."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

from tests.support import needs
from tests.support.agent import running

# Runs with no network but its own loopback, and joins winedbg's port to the listener that it inherits.
_WINE_RELAY = """
import select, socket, subprocess, sys, time
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
stub = subprocess.Popen(["winedbg", "--gdb", "--no-start", "--port", "2345", sys.argv[1]],
    stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
ends = [socket.socket(fileno=int(sys.argv[2])), socket.socket()]
while ends[1].connect_ex(("127.0.0.1", 2345)) and stub.poll() is None:  # It does not flush its "ready".
    time.sleep(0.02)
print("ready", flush=True)
ends[0] = ends[0].accept()[0]
for end in ends:
    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
while data := (ready := select.select(ends, [], [])[0][0]).recv(65536):
    ends[ready is ends[0]].sendall(data)
"""


def _address(listener):
    return f"gdb:127.0.0.1:{listener.getsockname()[1]}"


@contextlib.asynccontextmanager
async def _on_streams(*argv, **options):
    """Starts a command for the first connection, which becomes its input and output."""
    started = []

    async def serve():
        connection, _ = await asyncio.get_running_loop().sock_accept(listener)
        with connection:
            connection.setblocking(True)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            streams = {"stdin": connection, "stdout": connection, "start_new_session": True}
            started.append(await asyncio.create_subprocess_exec(*argv, **streams, **options))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        serving = asyncio.create_task(serve())
        try:
            yield _address(listener)
        finally:
            serving.cancel()
            for process in started:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()


def gdbserver(program=None, pid=None):
    if pid:
        needs.attaching()
    target = ["--attach", "-", str(pid)] if pid else ["-", program]
    return _on_streams(needs.program("gdbserver"), "--once", *target)


@contextlib.asynccontextmanager
async def lldb_server(program=None, pid=None):
    if pid:
        needs.attaching()
    argv = [needs.lldb_server(), "gdbserver", "--pipe", "1", "127.0.0.1:0"]
    target = ["--attach", str(pid)] if pid else ["--", program]
    process = await asyncio.create_subprocess_exec(*argv, *target, stdout=subprocess.PIPE)
    try:
        said = await asyncio.wait_for(process.stdout.readuntil(b"\0"), 60)
        yield f"gdb:127.0.0.1:{int(said[:-1].split()[-1])}"
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


@contextlib.asynccontextmanager
async def winedbg(program, prefix):
    needs.program("winedbg"), needs.program("ip")
    apart = [needs.program("unshare"), "-n" if os.geteuid() == 0 else "-rn"]
    if subprocess.run([*apart, "true"], check=False).returncode:
        needs.missing("a network namespace for winedbg")
    quiet = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    env = {**os.environ, **quiet}
    try:
        if not os.path.exists(prefix):
            setup = "wineboot; wineserver -k; wineserver -w"
            subprocess.run([*apart, "sh", "-c", setup], env=env, check=False)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            relay = [*apart, sys.executable, "-c", _WINE_RELAY, program, listener.fileno()]
            async with running(*relay, env=env, pass_fds=[listener.fileno()]):
                yield _address(listener)
    finally:
        subprocess.run(["wineserver", "-k"], env=env, check=False)


@contextlib.asynccontextmanager
async def qemu(kernel):
    """The stub's address, and a function that tells whether the machine runs. It starts stopped."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        stub = f"socket,id=stub,fd={listener.fileno()},server=on,wait=off,nodelay=on"
        flags = f"-accel tcg -nic none -display none -m 16 -S -qmp stdio -chardev {stub} -gdb chardev:stub"
        argv = [needs.program("qemu-system-i386"), *flags.split(), "-kernel", kernel]
        async with running(*argv, pass_fds=[listener.fileno()]) as process:

            async def ask(command):
                process.stdin.write(json.dumps({"execute": command}).encode())
                while "return" not in (reply := json.loads(await process.stdout.readline())):
                    pass
                return reply["return"]

            async def runs():
                return (await ask("query-status"))["running"]

            await ask("qmp_capabilities")
            yield _address(listener), runs
