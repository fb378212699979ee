"""The resident helper: it loads our code once, and forks a copy for each command. It runs none itself."""

import atexit
import contextlib
import marshal
import os
import signal
import socket
import sys
import threading
from importlib import import_module

from haltpoint.cli.loading import begin_loading, compile_secret_patterns, finish_loading
from haltpoint.cli.resident import STARTED

assert sys.platform == "linux"


def _load() -> None:
    begin_loading()
    from haltpoint.tools.toolsets import tools_of

    for module in ("main", "calling"):
        import_module(f"{__package__}.{module}")
    compile_secret_patterns()
    for tool in tools_of(["debug"]).values():
        tool.schema()
    finish_loading()


def _serve(address: str, idle_seconds: int) -> socket.socket | None:
    """Returns a command's connection in each forked copy, and None in the helper when its time is up."""
    import fcntl

    with open(f"{address}.lock", "wb") as lock, socket.socket(socket.AF_UNIX) as listener:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return None
        _load()
        os.chdir("/")
        with contextlib.suppress(FileNotFoundError):
            os.unlink(address)
        listener.bind(address)
        listener.listen()
        listener.settimeout(idle_seconds)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the copies.
        with contextlib.suppress(TimeoutError):
            while True:
                connection, _ = listener.accept()
                if os.fork() == 0:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    return connection
                connection.close()
        os.unlink(address)
        return None


def _become_caller(connection: socket.socket) -> None:
    """Takes on the caller's streams, folder, arguments and environment."""
    *streams, folder = descriptors = socket.recv_fds(connection, 1, 4)[1]
    size = int.from_bytes(connection.recv(4, socket.MSG_WAITALL))
    sys.argv[1:], environment = marshal.loads(connection.recv(size, socket.MSG_WAITALL))
    os.environ.clear()
    os.environ.update(environment)
    os.fchdir(folder)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        old = getattr(sys, name)
        setattr(sys, name, os.fdopen(number, old.mode, 1, old.encoding, old.errors, closefd=False))
    for fd in descriptors:
        os.close(fd)


def _share_fate(connection: socket.socket) -> None:
    """Takes the signals that the caller gets, and dies if it is killed."""
    with contextlib.suppress(OSError):
        while number := connection.recv(1):
            os.kill(os.getpid(), number[0])
    os.kill(os.getpid(), signal.SIGKILL)


def _run(connection: socket.socket) -> None:
    from haltpoint.cli.main import main

    code = 1

    @atexit.register  # Before the command's own handlers, so it runs after them.
    def report() -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError):
                stream.flush()
        connection.send(bytes([code]))
        os._exit(code)

    _become_caller(connection)
    connection.send(STARTED)
    threading.Thread(target=_share_fate, args=(connection,), daemon=True).start()
    try:
        main()
    except SystemExit as end:
        code = int(end.code or 0)


if __name__ == "__main__" and (accepted := _serve(sys.argv[1], int(sys.argv[2]))):
    _run(accepted)
