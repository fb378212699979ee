"""Turning off Nagle's algorithm on the sockets of a program that we debug."""

import contextlib
import ctypes
import os
import socket
import sys

import psutil

_PIDFD_GETFD = 438  # the same on every Linux architecture


def send_without_delay(process_id: int, port: int | None = None) -> None:
    """Turns off Nagle's algorithm on the process's loopback connections, or those on one port.

    Only Linux can, and only with a debugger's rights over the process. Elsewhere nothing happens.
    """
    if sys.platform != "linux":
        return
    with contextlib.suppress(OSError, AttributeError, psutil.Error), contextlib.ExitStack() as opened:
        handle = os.pidfd_open(process_id)
        opened.callback(os.close, handle)
        for each in psutil.Process(process_id).net_connections("tcp"):
            if (
                each.raddr
                and each.laddr
                and each.raddr.ip in ("127.0.0.1", "::1")
                and port in (None, each.laddr.port)
            ):
                borrowed = ctypes.CDLL(None).syscall(_PIDFD_GETFD, handle, each.fd, 0)
                if borrowed >= 0:
                    opened.callback(os.close, borrowed)
                    # A socket object would change the blocking mode, which the owner shares.
                    on = ctypes.c_int(1)
                    ctypes.CDLL(None).setsockopt(
                        borrowed, socket.IPPROTO_TCP, socket.TCP_NODELAY, ctypes.byref(on), 4
                    )
