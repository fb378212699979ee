"""A step from the shell, with `haltpoint debug`, beside the start of a bare interpreter."""

import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from _report import Report, Row, Unavailable

STEPS = 8
PROGRAM = "total = 0\nfor number in range(10**9):\n    total += number\n"


async def measure(rounds: int) -> Report:
    haltpoint = shutil.which("haltpoint", path=sysconfig.get_path("scripts"))
    if haltpoint is None:
        raise Unavailable("the haltpoint command is not beside this Python. Install the package.")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loop.py").write_text(PROGRAM, encoding="utf-8")
        env = os.environ | {"HALTPOINT_HOME": folder}

        def timed(*command: str, expect: str = "") -> float:
            began = time.perf_counter()
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8")
            took = (time.perf_counter() - began) * 1000
            if done.returncode or expect not in done.stdout:
                raise RuntimeError(f"{command} said: {done.stdout}{done.stderr}")
            return took

        bare, steps = [], []
        try:
            first = timed(
                haltpoint, "debug", "launch", "loop.py", "--breakpoints", "loop.py:1", expect="stopped"
            )
            for _ in range(rounds * STEPS):
                bare.append(timed(sys.executable, "-c", "pass"))
                steps.append(timed(haltpoint, "debug", "step_over", expect="stopped (step)"))
        finally:
            timed(haltpoint, "debug", "quit")
    start = statistics.median(bare)
    return Report(
        "python -c pass",
        [
            Row(
                "Step from the shell", "ms", statistics.median(steps), start, at_most=round(3 * start + 60, 1)
            ),
            Row("First launch, which starts the server", "ms", first),
        ],
    )
