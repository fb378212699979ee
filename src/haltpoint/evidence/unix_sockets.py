"""A program's Unix sockets. Only those that its client names count: runtimes have their own."""

import contextlib
import os
import re
import socket
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

import psutil

_OPTION = re.compile(r"--(abstract-)?unix-socket\b")
_FILE = re.compile(r"(?:^|[ /:])[\w-]+\.sock(?![\w.(])")
_LISTENING, _CONNECTED = "00010000", "03"


def is_wanted(client: Sequence[str], names_port: bool) -> bool:
    """Whether the client plainly calls a Unix socket, so that a TCP port is no reason to start it."""
    text = unquote(" ".join(client[1:]))
    return bool(_OPTION.search(text) or (not names_port and _FILE.search(text)))


def named_by(client: Sequence[str], processes: Iterable["psutil.Process"]) -> dict[str, bool]:
    """Each path on which the processes listen and that the client names, and whether a connection is open."""
    text = unquote(" ".join(client[1:]))
    found: dict[str, bool] = {}
    for process in processes if text and hasattr(socket, "AF_UNIX") else ():
        with contextlib.suppress(psutil.Error):
            held = Counter(
                str(each.laddr)
                for each in process.net_connections("unix")
                if each.laddr and each.type != socket.SOCK_DGRAM
            )
            for path, count in held.items():
                name = re.escape(os.path.basename(path).removeprefix("@"))
                if name and re.search(rf"(?<![\w.-]){name}(?![\w.-])", text):
                    listens, is_in_use = _state(process.pid, path) or (True, count > 1)
                    if listens:
                        found[path] = found.get(path, False) or is_in_use
    return found


def _state(process_id: int, path: str) -> tuple[bool, bool] | None:
    """Whether the path has a listener, and an open connection; None where the system does not tell."""
    try:
        table = os.fsdecode(Path(f"/proc/{process_id}/net/unix").read_bytes())
    except OSError:
        return None
    rows = [row for line in table.split("\n") if (row := line.split(None, 7))[7:] == [path]]
    return any(row[3] == _LISTENING for row in rows), any(row[5] == _CONNECTED for row in rows)
