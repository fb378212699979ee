"""The timer that gets our thread its turns."""

import subprocess
import sys
from pathlib import Path

import pytest

FORKS = """\
import os
def firing():
    with open("/proc/self/timers") as file:
        print(file.read().count("notify: signal"), flush=True)
os.register_at_fork(before=firing)  # The first one runs last.
from haltpoint.inside.turns import Turns
turns = Turns()
firing()
if not os.fork():
    os._exit(0)
os.wait()
firing()
turns.close()
firing()
"""


@pytest.mark.skipif(not Path("/proc/self/timers").exists(), reason="this system does not list timers")
def test_no_timer_can_fire_during_a_fork():
    """A child would inherit the lock that glibc holds as it fires one."""
    printed = subprocess.check_output([sys.executable, "-c", FORKS], encoding="utf-8", timeout=60)
    assert printed.split() == ["1", "0", "1", "0"]
