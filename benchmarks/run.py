"""Runs benchmarks and compares their figures with the targets: `python benchmarks/run.py [NAME...]`.

A benchmark is a module in this folder, whose name has no leading underscore, with
`async def measure(rounds: int) -> Report`. The exit code is 1 if a target is missed, and 2 if a benchmark
cannot run.
"""

import argparse
import asyncio
import importlib
import importlib.util
import os
import platform
import sys
from pathlib import Path

from _report import Unavailable

FOLDER = Path(__file__).resolve().parent


def main() -> int:
    known = sorted(path.stem for path in FOLDER.glob("[!_]*.py") if path.stem != "run")
    parser = argparse.ArgumentParser(description="Run benchmarks, and compare them with their targets.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}; default: all")
    parser.add_argument("--rounds", type=int, default=7, help="default: %(default)s")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]}; use {', '.join(known)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if importlib.util.find_spec("haltpoint") is None:
        return _run_in_venv()

    print(f"Python {platform.python_version()}, {platform.platform()}, {os.cpu_count()} cores")
    code = 0
    for name in options.names or known:
        print(f"\n## {name}\n", flush=True)
        try:
            report = asyncio.run(importlib.import_module(name).measure(options.rounds))
        except Unavailable as error:
            print(f"Cannot run: {error}")
            code = 2
        else:
            print(report.text())
            code = max(code, int(report.missed))
    return code


def _run_in_venv() -> int:
    sys.path.insert(0, str(FOLDER.parent / "scripts"))
    from _environment import PYTHON, prepare, run

    prepare()
    return run(PYTHON, FOLDER / "run.py", *sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
