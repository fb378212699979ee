"""What a host is told of the program that is about to run, and how it hears of that program's failure."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable
from types import CodeType, TracebackType
from typing import Any

from . import boot
from .children import Children
from .commandline import CommandLine
from .frames import is_ours
from .importing import after_import

# Called with an exception that nothing caught, or that failed a test (then with the test's name).
OnFailure = Callable[[BaseException, str], None]

_unloaded: list[object] = []  # Python empties the globals of a module that nothing holds.


class Program:
    def __init__(self, line: CommandLine, config: dict[str, Any]) -> None:
        self.line = line
        self.children = Children(config)
        self.rewrite: Callable[[CodeType, str], CodeType] = lambda code, module: code
        """Gets a script's code and its module's name, and returns the code to run."""
        self.shared_modules: tuple[str, ...] = ()
        """How the names begin of the modules that the host has imported and that must stay loaded."""
        self._reported: BaseException | None = None

    def is_main(self, module: str) -> bool:
        """Whether a module that is being loaded is the program itself."""
        if self.line.kind == "module" and module not in sys.modules:
            return module in (self.line.target, f"{self.line.target}.__main__")
        return module == "__main__" and self.line.kind == "script"

    def unload(self, names: set[str]) -> None:
        """Takes our imports out of `sys.modules`. A native one stays, unless the project has its own."""
        is_script = self.line.kind == "script"
        folder = os.path.dirname(os.path.realpath(self.line.target)) if is_script else os.getcwd()
        names = {name for name in names if not name.startswith(boot.PACKAGE)}
        in_project = _modules_in(folder, {name.partition(".")[0] for name in names})
        for name in names:
            is_source = str(getattr(sys.modules[name], "__file__", "")).endswith((".py", ".pyc"))
            is_alias = "." in name  # such as collections.abc, which its parent sets
            is_private = (is_source or is_alias) and not name.startswith(self.shared_modules)
            if is_private or name.partition(".")[0] in in_project:
                _unloaded.append(sys.modules.pop(name))
                parent, _, child = name.rpartition(".")
                if parent and parent.partition(".")[0] not in names:
                    vars(sys.modules[parent]).pop(child, None)

    def on_uncaught(self, on_failure: OnFailure) -> None:
        """Has `on_failure` get the exception that ends the program, before it is printed if that can be."""
        print_error = sys.excepthook

        def report() -> None:
            error = getattr(sys, "last_value", None)
            if isinstance(error, BaseException) and error is not self._reported and _has_left_main(error):
                self._reported = error.with_traceback(_after_our_frames(error.__traceback__))
                if not isinstance(error, KeyboardInterrupt):
                    on_failure(error, "")

        def excepthook(kind: type[BaseException], error: BaseException, traceback: Any, /) -> None:
            report()
            print_error(kind, error, error.__traceback__ if error is self._reported else traceback)

        if sys.__excepthook__ is print_error:  # Libraries compare the two.
            sys.__excepthook__ = excepthook
        sys.excepthook = excepthook
        # The program may put its own hook in place of ours.
        atexit.register(report)
        after_import("threading", lambda threading: threading._register_atexit(report))


def _modules_in(folder: str, names: set[str]) -> set[str]:
    """Those of the names that a module or a package in the folder has."""
    try:
        entries = set(os.listdir(folder))
    except OSError:  # Nor can the interpreter import from it.
        return set()
    packages = {name for name in names & entries if os.path.isfile(os.path.join(folder, name, "__init__.py"))}
    return packages | {name for name in names if f"{name}.py" in entries}


def _has_left_main(error: BaseException) -> bool:
    """Test runners and consoles also set `sys.last_value`, to an exception that they have caught."""
    if error.__traceback__ is None:
        return isinstance(error, SyntaxError)
    frame = error.__traceback__.tb_frame
    return frame.f_back is None and frame.f_code.co_name in ("<module>", "_run_module_as_main")


def _after_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    while traceback and is_ours(traceback.tb_frame.f_code.co_filename):
        traceback = traceback.tb_next
    return traceback
