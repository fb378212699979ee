"""A step and a diagnosis from the shell, beside the start of a bare interpreter."""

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
DIAGNOSES = 3
HELPER_SECONDS = 5
FAILING = 'prices = {"a": 1}\nname = "b"\nprint(prices[name])\n'
PROGRAM = "total = 0\nfor number in range(10**9):\n    total += number\n"


async def measure(rounds: int) -> Report:
    haltpoint = shutil.which("haltpoint", path=sysconfig.get_path("scripts"))
    if haltpoint is None:
        raise Unavailable("the haltpoint command is not beside this Python. Install the package.")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loop.py").write_text(PROGRAM, encoding="utf-8")
        env = os.environ | {"HALTPOINT_HOME": folder}

        def timed(*command: str, expect: str = "", code: int = 0) -> float:
            began = time.perf_counter()
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8")
            took = (time.perf_counter() - began) * 1000
            if done.returncode != code or expect not in done.stdout:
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

        def diagnosis() -> float:
            """What one diagnosis takes above a plain run of the same command."""
            command = (sys.executable, "failing.py")
            plain = timed(*command, code=1)
            return timed(haltpoint, "diagnose", "--", *command, expect="KeyError: 'b'", code=1) - plain

        def diagnoses(helper_seconds: int) -> float:
            env["HALTPOINT_RESIDENT_SECONDS"] = str(helper_seconds)
            for _ in range(2):  # These write bytecode, and give a helper the time to load.
                diagnosis()
            return statistics.median(diagnosis() for _ in range(rounds * DIAGNOSES))

        Path(folder, "failing.py").write_text(FAILING, encoding="utf-8")
        added = {"cold": diagnoses(0)}
        if sys.platform == "linux":
            added["with the resident helper"] = diagnoses(HELPER_SECONDS)
    start = statistics.median(bare)
    return Report(
        "python -c pass",
        [
            Row(
                "Step from the shell", "ms", statistics.median(steps), start, at_most=round(3 * start + 60, 1)
            ),
            Row("First launch, which starts the server", "ms", first),
            *(
                Row(
                    f"diagnose above a plain run, {way}", "ms", took, start, at_most=round(5 * start + 150, 1)
                )
                for way, took in added.items()
            ),
        ],
    )
