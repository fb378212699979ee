"""Reading the exit code of a process without waiting for it."""

import os
import subprocess
import sys

import pytest

from haltpoint.process.exits import exit_reader
from tests.support import needs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can tell")

ENDS = pytest.mark.parametrize(
    ("end", "code"), [("os._exit(0)", 0), ("os._exit(42)", 42), ("os.kill(os.getpid(), 9)", -9)]
)


def started(end):
    return subprocess.Popen([sys.executable, "-c", f"import os; os.read(0, 1); {end}"], stdin=subprocess.PIPE)


@ENDS
def test_exit_code_is_read_before_the_parent_has_waited(end, code):
    with started(end) as child, exit_reader(child.pid) as read:
        assert read() is None
        child.stdin.close()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert read() == code


@ENDS
def test_exit_code_is_read_after_the_parent_has_waited(end, code):
    needs.linux(6, 15)
    with started(end) as child, exit_reader(child.pid) as read:
        child.communicate()
        assert read() == code


def test_process_that_was_already_gone_has_no_exit_code():
    with started("pass") as child:
        child.communicate()
    with exit_reader(child.pid) as read:
        assert read() is None
