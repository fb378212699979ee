"""Sets up `.venv`, then checks style, formatting, types and the layers. Every check runs."""

import sys

from _environment import PROGRAMS, prepare, run

POSIX_ONLY = r"--exclude=process/(blocked|guard|guard_connection|pipes|posix)\.py"
CHECKS = [
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["mypy", "--platform", "win32", "--cache-dir=.mypy_cache/win32", "--follow-imports=silent", POSIX_ONLY],
    ["mypy", "scripts", "examples", "benchmarks"],
    ["lint-imports"],
]

if __name__ == "__main__":
    prepare("lint")
    codes = [run(PROGRAMS / program, *arguments) for program, *arguments in CHECKS]
    sys.exit(1 if any(codes) else 0)
