"""Sets up `.venv`, then runs the tests in parallel. Arguments go to pytest; `-n0` runs in one process."""

import os
import sys

from _environment import PYTHON, prepare, run

if __name__ == "__main__":
    prepare("test")
    workers = min(max(os.cpu_count() or 0, 2) + 1, 8)  # Tests often wait for a debugger.
    sys.exit(run(PYTHON, "-m", "pytest", f"-n{workers}", "--dist=worksteal", *sys.argv[1:]))
