"""Which process listens on a port."""

import contextlib

import psutil


def listener_on(port: int) -> int | None:
    """Its id, if it is ours to see."""
    try:
        sockets = [(each.pid, each.status, each.laddr) for each in psutil.net_connections("tcp")]
    except psutil.AccessDenied:  # macOS lists them all only for root, but a user's own process by process.
        sockets = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                sockets += [(process.pid, each.status, each.laddr) for each in process.net_connections("tcp")]
    found = (pid for pid, status, at in sockets if status == psutil.CONN_LISTEN and at and at.port == port)
    return next(filter(None, found), None)
