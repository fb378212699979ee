"""Loads the code of this folder into an interpreter. `sitecustomize.py` and `inject.py` run it.

It is also the script for an interpreter whose flags (-I, -E, -S) keep `sitecustomize.py` out:

    python -I boot.py CONFIG [-m | -c] TARGET [ARGS...]
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Whatever is imported here could hide a module of the program's.
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
SCRIPT = os.path.join(FOLDER, "boot.py")
# A private name, so that the program can import a haltpoint of its own and sees none of our dependencies.
PACKAGE = "_haltpoint"


def load(name: str) -> Any:
    """A module of this folder, imported without touching `sys.path`."""
    if PACKAGE not in sys.modules:
        package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
        package.__path__ = [FOLDER]
    no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, False  # Or each start would compile it.
    try:
        return __import__(f"{PACKAGE}.{name}", fromlist=["*"])
    finally:
        sys.dont_write_bytecode = no_bytecode


if __name__ == "__main__":
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        del sys.path[0]  # This folder may not shadow what we import.
    _modules_at_start = set(sys.modules)
    load("isolated").run(sys.argv[1], sys.argv[2:], _modules_at_start)
