"""Skipping a test for want of a program, which in CI is a failure instead."""

import contextlib
import os
import platform
import re
import shutil
import socket
import sys

import psutil
import pytest

from haltpoint.adapters.catalog import BUILT_IN
from haltpoint.core.settings import load_settings
from haltpoint.tools.windbg.tool import ADAPTERS


def missing(what):
    if os.environ.get("HALTPOINT_REQUIRE_DEBUGGERS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def program(*names):
    """The path of the first of these programs that is on PATH."""
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0])


def engine(name):
    return name if BUILT_IN[ADAPTERS[name]].is_installed(load_settings()) else missing(name)


def link(path, target):
    """Makes a symbolic link. Windows needs a privilege for that, and Wine only claims to have made one."""
    with contextlib.suppress(OSError):
        path.symlink_to(target)
    if not path.is_symlink():
        pytest.skip("symbolic links cannot be made here")


def socket_owners():
    """Wine does not say which process listens on a port."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        if server.getsockname() not in [each.laddr for each in psutil.Process().net_connections("tcp")]:
            pytest.skip("the owner of a socket cannot be found here")


def linux(*version):
    if sys.platform != "linux" or tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < version:
        pytest.skip(f"needs Linux {'.'.join(map(str, version))} or newer")


def variable(name, what):
    return os.environ.get(name) or missing(f"{what} ({name})")
