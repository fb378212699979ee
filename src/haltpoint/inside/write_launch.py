"""Stands in for a program that a build tool is about to run, and writes down how it would be run.

python write_launch.py FOLDER PROGRAM [ARGS...]
"""

import json
import os
import shutil
import sys
import tempfile
import time


def main(folder: str, program: str, *args: str) -> None:
    own = tempfile.mkdtemp(prefix=f"{time.time_ns()}-", dir=folder)
    program = os.path.abspath(program)
    if "go-build" in program:  # go removes it on its way out.
        program = shutil.copy(program, own)
    with open(os.path.join(own, "launch.json"), "w", encoding="utf-8") as file:
        json.dump({"program": program, "args": args, "cwd": os.getcwd(), "env": dict(os.environ)}, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
