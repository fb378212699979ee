"""Hands a `haltpoint debug` command to the user's background server, and prints the reply.

Its start-up is most of a step's time, so it imports only the interpreter's C modules.
"""

import _socket
import binascii
import marshal
import os
import stat
import sys

from haltpoint import __version__

TOKEN_BYTES = 32
BAD_REQUEST, NO_SERVER, INTERRUPTED = 2, 6, 130
HANDSHAKE_SECONDS = 10.0
# With no console at all, the interpreter behind a virtual environment's launcher would open a window.
_DETACHED = 0x08000200  # CREATE_NO_WINDOW and CREATE_NEW_PROCESS_GROUP
_OUT_OF_JOB = 0x01000000  # CREATE_BREAKAWAY_FROM_JOB


def server_address() -> str:
    """The path of the server's socket, in a private folder. Each installation and HALTPOINT_HOME has one."""
    home = os.environ.get("HALTPOINT_HOME")
    identity = f"{home and os.path.abspath(os.path.expanduser(home))} {sys.prefix} {__version__}"
    name = f"{binascii.crc32(os.fsencode(identity)):08x}"
    if sys.platform == "win32":
        folder = os.path.join(os.environ.get("LOCALAPPDATA") or os.path.expanduser("~"), "haltpoint", "run")
        os.makedirs(folder, 0o700, exist_ok=True)
        return os.path.join(folder, name)
    # Not TMPDIR, which agents' shells change between commands, and which can be too long for a socket.
    folder = f"/tmp/haltpoint-{os.getuid()}"
    if not os.path.lexists(folder):
        os.makedirs(folder, 0o700, exist_ok=True)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not a folder that is yours alone. Remove it")
    return os.path.join(folder, name)


def pack(*message: object) -> bytes:
    """One message between a command and the server, with its length in front."""
    data = marshal.dumps(message)  # type: ignore[arg-type]
    return len(data).to_bytes(4, "big") + data


def connect(address: str) -> "_socket.socket":
    if sys.platform == "win32":
        connection, establish = _socket.socket(), connect_with_tokens
    else:
        connection, establish = _socket.socket(_socket.AF_UNIX), _socket.socket.connect
    try:
        establish(connection, address)
    except OSError:
        connection.close()
        raise
    return connection


def connect_with_tokens(connection: "_socket.socket", address: str) -> None:
    """Connects over TCP, for Windows. The file at `address` holds our token, the server's, and a port.

    A killed server's port can be taken by anyone, who must not be sent the caller's environment.
    """
    with open(address, "rb") as file:
        ours, theirs, port = file.read(TOKEN_BYTES), file.read(TOKEN_BYTES), file.read(5)
    if not (port.isdigit() and int(port) < 65536):
        raise ConnectionError(f"{address} names no port")
    connection.settimeout(HANDSHAKE_SECONDS)
    connection.connect(("127.0.0.1", int(port)))
    connection.sendall(ours)
    if _receive(connection, TOKEN_BYTES) != theirs:
        raise ConnectionError("another program has its port")
    connection.settimeout(None)


def _start_server(address: str) -> None:
    import subprocess

    command = [sys.executable, "-P", "-m", "haltpoint.cli.background"]
    with open(f"{address}.log", "ab") as log:

        def start(flags: int) -> "subprocess.Popen[bytes]":
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
                creationflags=flags if sys.platform == "win32" else 0,
            )

        try:
            server = start(_DETACHED | _OUT_OF_JOB)
        except PermissionError:  # The caller's job lets nothing leave it.
            server = start(_DETACHED)
    assert server.stdout
    with server.stdout:
        report = server.stdout.readline().decode(errors="replace").strip()
    server.returncode = 0  # It outlives us.
    if report != "ready":
        raise OSError(report or f"it ended at once; see {address}.log")


def _receive(connection: "_socket.socket", count: int) -> bytes:
    data = b""
    while len(data) < count:
        part = connection.recv(count - len(data))
        if not part:
            raise ConnectionError("it ended before it answered")
        data += part
    return data


def _show_progress(text: str) -> None:
    """Replaces the progress line, on a terminal only."""
    if sys.stderr.isatty():
        shown = "".join(filter(str.isprintable, text[:70]))
        print(f"\r\x1b[K{shown}", end="\r", file=sys.stderr, flush=True)


def _call_server(words: list[str], folder: str) -> tuple[int, str, bool]:
    """The exit code, the reply, and whether that is JSON. Starts the server if there is none."""
    address = server_address()
    try:
        connection = connect(address)
    except OSError:
        if words == ["quit"]:
            return 0, "No background server is running.", False
        _start_server(address)
        connection = connect(address)
    try:
        connection.sendall(pack(words, folder, dict(os.environ)))
        while True:
            size = int.from_bytes(_receive(connection, 4), "big")
            message = marshal.loads(_receive(connection, size))
            if message[0] is not None:
                code, text, is_json = message
                return code, text, is_json
            _show_progress(message[1])
    finally:
        connection.close()
        _show_progress("")


def _print(text: str, is_error: bool, is_json: bool) -> None:
    stream = sys.stderr if is_error and not is_json else sys.stdout
    if stream.isatty():
        from haltpoint.cli.painting import show

        show(text, is_error, is_json)
        return
    try:
        stream.buffer.write(text.encode("utf-8") + b"\n")
        stream.flush()
    except BrokenPipeError:  # As after `| head`. The interpreter would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def forward(words: list[str]) -> int:
    """Runs the command on the server, prints its reply, and gives the exit code."""
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        print("haltpoint: the current folder has been removed. Change to another.", file=sys.stderr)
        return BAD_REQUEST
    try:
        code, text, is_json = _call_server(words, folder)
    except OSError as error:
        print(f"haltpoint: cannot use the background server: {str(error).rstrip('.')}.", file=sys.stderr)
        return NO_SERVER
    except KeyboardInterrupt:
        print("haltpoint: stopped waiting. The session goes on: see pause and wait.", file=sys.stderr)
        return INTERRUPTED
    _print(text, bool(code), is_json)
    return code
