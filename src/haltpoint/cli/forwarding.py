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

HAS_UNIX_SOCKETS = os.name == "posix"
TOKEN_BYTES = 32
NO_SERVER, INTERRUPTED = 6, 130
_DETACHED = 0x208  # DETACHED_PROCESS and CREATE_NEW_PROCESS_GROUP


def meeting_place() -> str:
    """A path, in a folder private to the user, for the server of this installation and HALTPOINT_HOME."""
    home = os.environ.get("HALTPOINT_HOME")
    identity = f"{home and os.path.abspath(os.path.expanduser(home))} {sys.prefix} {__version__}"
    name = f"{binascii.crc32(os.fsencode(identity)):08x}"
    if sys.platform == "win32":
        folder = os.path.join(os.environ.get("LOCALAPPDATA") or os.path.expanduser("~"), "haltpoint", "run")
        os.makedirs(folder, exist_ok=True)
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
    data = marshal.dumps(message)  # type: ignore[arg-type]
    return len(data).to_bytes(4, "big") + data


def _connect(place: str) -> "_socket.socket":
    """Where there are no Unix sockets, the file at `place` holds a token and a loopback port."""
    connection = _socket.socket(_socket.AF_UNIX if HAS_UNIX_SOCKETS else _socket.AF_INET)
    try:
        if HAS_UNIX_SOCKETS:
            connection.connect(place)
        else:
            with open(place, "rb") as file:
                token, port = file.read(TOKEN_BYTES), int(file.read() or 0)
            connection.connect(("127.0.0.1", port))
            connection.sendall(token)
    except OSError:
        connection.close()
        raise
    return connection


def _start_server(place: str) -> None:
    import subprocess

    command = [sys.executable, "-P", "-m", "haltpoint.cli.background"]
    with open(f"{place}.log", "ab") as log:
        server = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
            creationflags=0 if os.name == "posix" else _DETACHED,
        )
    assert server.stdout
    with server.stdout:
        said = server.stdout.readline().decode(errors="replace").strip()
    server.returncode = 0  # It outlives us.
    if said != "ready":
        raise OSError(said or f"it ended at once; see {place}.log")


def _receive(connection: "_socket.socket", count: int) -> bytes:
    data = b""
    while len(data) < count:
        part = connection.recv(count - len(data))
        if not part:
            raise ConnectionError("it ended before it answered")
        data += part
    return data


def forward(words: list[str]) -> int:
    """The command's exit code."""
    try:
        place = meeting_place()
        try:
            connection = _connect(place)
        except OSError:
            if words == ["quit"]:
                return 0
            _start_server(place)
            connection = _connect(place)
        connection.sendall(pack(words, os.getcwd(), dict(os.environ)))
        while (
            message := marshal.loads(_receive(connection, int.from_bytes(_receive(connection, 4), "big")))
        )[0] is None:
            if sys.stderr.isatty():
                print(f"\r\x1b[K\x1b[2m{message[1][:70]}\x1b[0m", end="\r", file=sys.stderr, flush=True)
        connection.close()
    except OSError as error:
        print(f"haltpoint: cannot use the background server: {str(error).rstrip('.')}.", file=sys.stderr)
        return NO_SERVER
    except KeyboardInterrupt:
        return INTERRUPTED
    code, text, is_json = message
    if sys.stderr.isatty():
        print("\x1b[K", end="", file=sys.stderr, flush=True)
    stream = sys.stderr if code and not is_json else sys.stdout
    if stream.isatty():
        from haltpoint.cli.painting import show

        show(text, bool(code), is_json)
    else:
        stream.buffer.write(text.encode("utf-8") + b"\n")
    return int(code)
