"""Loads the code of this folder into an interpreter. `sitecustomize.py` and `inject.py` run it.

It is also the script for an interpreter whose flags (-I, -E, -S) keep `sitecustomize.py` out:

    python -I boot.py CONFIG [-m | -c] TARGET [ARGS...]
"""

from __future__ import annotations

import builtins
import os
import sys

TYPE_CHECKING = False  # Whatever is imported here could hide a module of the program's.
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
SCRIPT = os.path.join(FOLDER, "boot.py")
# A private name, so that the program can import a haltpoint of its own and sees none of our dependencies.
PACKAGE = "_haltpoint"
_SHARED = ("threading", "runpy")
"""The standard modules that a host may leave loaded for the program."""

_builtins = dict(vars(builtins))
_importer: Any = sys.modules["_frozen_importlib"]


class OwnBuiltins:
    """Gives the modules that are first imported within a copy of the builtins, which no mock reaches.

    They are ours, and with `standard`, those of Python's own that the program will not share.
    """

    def __init__(self, standard: bool = False) -> None:
        self._standard = standard

    def __enter__(self) -> None:
        self._create, _importer.module_from_spec = _importer.module_from_spec, self._module_from_spec

    def __exit__(self, *error: object) -> None:
        _importer.module_from_spec = self._create

    def _module_from_spec(self, spec: Any) -> Any:
        module = self._create(spec)
        is_private = self._standard and spec.name not in _SHARED and str(spec.origin).endswith(".py")
        if is_private or spec.name.startswith(f"{PACKAGE}."):
            vars(module)["__builtins__"] = _builtins
        return module


def load(name: str) -> Any:
    """A module of this folder, imported without touching `sys.path`."""
    if PACKAGE not in sys.modules:
        package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
        package.__path__ = [FOLDER]
    no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, False  # Or each start would compile it.
    try:
        with OwnBuiltins():
            return __import__(f"{PACKAGE}.{name}", fromlist=["*"])
    finally:
        sys.dont_write_bytecode = no_bytecode


if __name__ == "__main__":
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        del sys.path[0]  # This folder may not shadow what we import.
    _modules_at_start = set(sys.modules)
    load("isolated").run(sys.argv[1], sys.argv[2:], _modules_at_start)
