"""What a process on this machine has open."""

import contextlib
import os
import stat
from typing import Any

import psutil

from haltpoint.core.errors import Denied

_KINDS = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "directory",
    stat.S_IFIFO: "pipe",
    stat.S_IFSOCK: "socket",
    stat.S_IFCHR: "device",
    stat.S_IFBLK: "device",
}


def descriptors_of(process_id: int) -> list[dict[str, Any]]:
    """Each open descriptor, as `get_handles` lists it. Without /proc, only files and sockets."""
    found: dict[int, tuple[str, str]] = {}
    folder = f"/proc/{process_id}/fd"
    try:
        process = psutil.Process(process_id)
        if os.path.isdir(folder):
            for name in os.listdir(folder):
                with contextlib.suppress(FileNotFoundError):
                    kind = stat.S_IFMT(os.stat(f"{folder}/{name}").st_mode)
                    found[int(name)] = _KINDS.get(kind, "other"), os.readlink(f"{folder}/{name}")
        else:
            found = {each.fd: ("file", each.path) for each in process.open_files()}
        for each in process.net_connections("inet"):
            ends = [f"{end[0]}:{end[1]}" for end in (each.laddr, each.raddr) if end]
            found[each.fd] = "socket", " -> ".join(ends)
    except (OSError, psutil.Error) as error:
        raise Denied(f"Cannot list what process {process_id} has open: {error}.") from None
    return [
        {"handle": hex(number), "type": kind, "name": name} for number, (kind, name) in sorted(found.items())
    ]
