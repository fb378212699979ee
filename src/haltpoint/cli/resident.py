"""Hands a tool's command to a helper that has our code loaded, if the user has asked for one. Linux only.

Like `forwarding`, it imports only the interpreter's C modules.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import binascii
import os
import sys

from haltpoint.cli.forwarding import connect, pack, server_address

assert sys.platform == "linux"

SECONDS_VARIABLE = "HALTPOINT_RESIDENT_SECONDS"
STARTED = b"+"
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ", "HOME", SECONDS_VARIABLE)
_INHERITED = ("Umask", "Uid", "Gid", "Groups", "Cap", "Seccomp", "Cpus_allowed", "Mems_allowed")


def _read(name: str) -> str:
    try:
        with open(f"/proc/self/{name}", "rb") as file:
            return file.read().decode("latin-1")
    except OSError:
        return ""


def _address(status: list[str]) -> str:
    """Callers share a helper only if they agree on what a forked copy of it cannot take from them."""
    identity = (
        (sys.executable, sys.path[1:], os.stat(__file__).st_ctime_ns),
        sorted(each for each in os.environ.items() if each[0].startswith(_READ_AT_START)),
        [line for line in status if line.startswith(_INHERITED)],
        [_read(name) for name in ("limits", "cgroup", "attr/current", "personality", "oom_score_adj")],
        [os.readlink(f"/proc/self/ns/{name}") for name in sorted(os.listdir("/proc/self/ns"))],
        (os.stat("/")[1:3], os.nice(0)),
    )
    return f"{server_address()}-{binascii.crc32(ascii(identity).encode()):08x}"


def _start_helper(address: str, seconds: str) -> None:
    import subprocess

    command = [sys.executable, "-P", "-m", "haltpoint.cli.forking", address, seconds]
    nowhere = subprocess.DEVNULL
    helper = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
    helper.returncode = 0  # It outlives us.


def _hand_over(connection: "_socket.socket", words: list[str]) -> bool:
    """Sends the command with our streams, folder and environment. True if it has started."""
    folder = os.open(".", os.O_PATH)
    try:
        packed = b"".join(fd.to_bytes(4, sys.byteorder) for fd in (0, 1, 2, folder))
        connection.sendmsg([STARTED], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    finally:
        os.close(folder)
    connection.sendall(pack(words, dict(os.environ)))
    return connection.recv(1) == STARTED


def _wait(connection: "_socket.socket") -> int:
    """Passes on the signals that end a command, and gives its exit code."""
    try:
        for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
            _signal.signal(number, lambda caught, _: connection.send(bytes([caught])))
        return connection.recv(1)[0]
    except (OSError, IndexError):
        print("haltpoint: the resident helper's copy ended before it answered.", file=sys.stderr)
        return 2
    finally:
        connection.close()


def run_in_helper(words: list[str]) -> int | None:
    """The exit code, or None if this process must run the command. Starts a helper for the next time."""
    seconds = os.environ[SECONDS_VARIABLE]
    if not (seconds.isdecimal() and len(seconds) < 8):
        print(f"haltpoint: {SECONDS_VARIABLE} should be a number of seconds, such as 600.", file=sys.stderr)
        return 2
    status = _read("status").splitlines()
    # A sandbox's rules cannot be compared, and the right to attach can depend on who our parents are.
    is_plain = "NoNewPrivs:\t0" in status and not any(word.startswith("--process-id") for word in words)
    if not (is_plain and int(seconds) and sys.stdin and sys.stdout and sys.stderr):
        return None
    try:
        address = _address(status)
        try:
            connection = connect(address)
        except OSError:
            _start_helper(address, seconds)
            return None
        has_started = _hand_over(connection, words)
    except OSError:
        return None
    return _wait(connection) if has_started else None
