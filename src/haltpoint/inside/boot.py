"""The script that a watched interpreter starts with.

    python boot.py [--module] CONFIG --file TARGET [ARGS...]

CONFIG is a JSON object. Its `host` names the subpackage that watches the program, and its `kind` says what
TARGET is: a `script`, `module` or `code`. pydevd gives `--module` and `--file` to children.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Whatever is imported here could hide a module of the program's.
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
SCRIPT = os.path.join(FOLDER, "boot.py")
# multiprocessing starts this child with `-c`. It runs none of the user's code.
RESOURCE_TRACKER = "from multiprocessing.resource_tracker"
# A private name, so that the program can import a haltpoint of its own and sees none of our dependencies.
PACKAGE = "_haltpoint"


def load(name: str) -> Any:
    """A module of this folder, imported without touching `sys.path`."""
    if PACKAGE not in sys.modules:
        package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
        package.__path__ = [FOLDER]
    return __import__(f"{PACKAGE}.{name}", fromlist=["*"])


def main(words: list[str]) -> None:
    # Python put this folder, or the working folder, first. Neither may shadow what we import.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        del sys.path[0]
    modules_at_start = set(sys.modules)
    import json

    is_module = words[0] == "--module"
    settings, _, target, *args = words[is_module:]
    config = json.loads(settings)
    kind = "module" if is_module else config.pop("kind", "script")
    if sys.version_info < (3, 9):  # noqa: UP036
        if not config.get("child"):
            sys.exit("haltpoint needs Python 3.9 or newer. Pass another interpreter as runtime.")
        flag = {"module": ["-m"], "code": ["-c"]}.get(kind, [])
        os.execv(sys.executable, [sys.executable, *flag, target, *args])
    sys.argv[:] = [target, *args]
    program = load("program").Program(kind, target, args, modules_at_start)
    if config.get("child"):  # Its command line is someone else's.
        program.pytest_options.clear()
    load(config["host"]).main(config, program)


if __name__ == "__main__":
    main(globals().get("WORDS", []) + sys.argv[1:])  # a `python -c` child gets its first words as a global
