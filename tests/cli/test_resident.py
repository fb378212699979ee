"""Commands that run in a copy of the resident helper."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

STATUS = Path("/proc/self/status")
pytestmark = pytest.mark.skipif(
    not STATUS.exists() or "NoNewPrivs:\t0" not in STATUS.read_text(encoding="utf-8"),
    reason="needs Linux, outside a sandbox",
)
PROGRAM = """import os, time
with open("pid.new", "w") as file:
    file.write(str(os.getpid()))
os.rename("pid.new", "pid")
time.sleep(int(os.environ["NAP"]))
raise KeyError(os.environ["WORD"])
"""


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_a_command_keeps_its_callers_environment_folder_and_signals(tmp_path):
    def start(word, nap):
        (folder := tmp_path / word).mkdir()
        (folder / "app.py").write_text(PROGRAM, encoding="utf-8")
        env = os.environ | {"HALTPOINT_RESIDENT_SECONDS": "60", "WORD": word, "NAP": str(nap)}
        argv = [sys.executable, "-m", "haltpoint", "diagnose", "app.py"]
        return subprocess.Popen(argv, cwd=folder, env=env, stdout=subprocess.PIPE, encoding="utf-8")

    def helpers():
        return [each for each in psutil.Process(first.pid).children() if "-P" in each.cmdline()]

    first = start("cold", 1)
    (helper,) = until(helpers)
    try:
        assert "KeyError: 'cold'" in first.communicate()[0]
        until(Path(helper.cmdline()[-2]).exists)

        warm = start("warm", 0)
        assert "KeyError: 'warm'" in warm.communicate()[0]
        assert warm.returncode == 1

        for number, code in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
            stopped, file = start(number.name, 100), tmp_path / number.name / "pid"
            until(file.exists)
            program = psutil.Process(int(file.read_text(encoding="utf-8")))
            assert helper in program.parents()
            stopped.send_signal(number)
            stopped.communicate()
            assert stopped.returncode == code
            program.wait(60)
    finally:
        helper.kill()
