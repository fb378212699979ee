"""Leaving an rdbg that has yet to be amended, as when its program is frozen.

rdbg 1.4 ends the program if it cannot answer the greeting, or if its client goes during a stop.
"""

import contextlib
import socket
import threading
import time

from haltpoint.dap.client import Client

_RESUME_SECONDS, _CLOSE_SECONDS = 0.5, 2.0


def close_when_answered(spare: socket.socket, client: Client) -> None:
    """Keeps a second handle on a closed client's socket open until rdbg has let the program go."""
    if spare.fileno() >= 0:
        leaving = client.encoded("disconnect", {"terminateDebuggee": False})
        threading.Thread(target=_leave, args=(spare, leaving), name="rdbg", daemon=True).start()


def _leave(spare: socket.socket, leaving: bytes) -> None:
    with spare, contextlib.suppress(OSError):
        spare.settimeout(None)
        spare.sendall(leaving)
        latest = b""
        while b'"disconnect"' not in latest and (data := spare.recv(1 << 16)):
            latest = latest[-20:] + data
        time.sleep(_RESUME_SECONDS)  # It answers before it resumes the program, and announces nothing then.
        spare.shutdown(socket.SHUT_WR)
        spare.settimeout(_CLOSE_SECONDS)
        while spare.recv(
            1 << 16
        ):  # With an answer unread, rdbg would print an error in the program's output.
            pass
