"""Runs a script, a module or a piece of code exactly as the interpreter itself would."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Callable
from importlib.machinery import BuiltinImporter, SourceFileLoader
from types import CodeType, ModuleType, TracebackType

from .frames import is_ours

# Called with an exception that nothing caught, or that failed a test (then with the test's name).
OnFailure = Callable[[BaseException, str], None]


class Program:
    """What to run. `kind` says what `target` is: a `script`, `module` or `code`."""

    def __init__(self, kind: str, target: str, args: list[str], modules_at_start: set[str]) -> None:
        self.kind, self.target, self.args = kind, target, args
        self._modules_at_start = modules_at_start
        self.rewrite: Callable[[CodeType, str], CodeType] = lambda code, module: code
        """Gets a script's code and its module's name, and returns the code to run."""
        self.pytest_options = ["-q", "-s", "--tb=short"]
        """They go before the arguments of `python -m pytest`."""
        self._launcher = sys.modules["__main__"]  # its globals must outlive its replacement

    def unload_shadowing_modules(self) -> None:
        """Unloads the modules that only we have imported, where the program has its own of that name."""
        folder = os.path.dirname(os.path.realpath(self.target)) if self.kind == "script" else os.getcwd()
        for name in set(sys.modules) - self._modules_at_start:
            top = os.path.join(folder, name.partition(".")[0])
            if os.path.isfile(top + ".py") or os.path.isfile(os.path.join(top, "__init__.py")):
                sys.modules.pop(name, None)

    def run(self, on_failure: OnFailure) -> None:
        """Runs the program, and returns or raises as it does. No printed traceback shows our frames."""
        try:
            self._run()
        except SystemExit:
            raise
        except BaseException as error:
            error.__traceback__ = _after_our_frames(error.__traceback__)
            if not isinstance(error, KeyboardInterrupt):
                on_failure(error, "")
            _hide_our_frames_from_excepthook()
            raise

    def _run(self) -> None:
        main = sys.modules["__main__"] = ModuleType("__main__")
        vars(main).update(__loader__=BuiltinImporter, __builtins__=builtins)
        if "__annotations__" in vars(self._launcher):
            main.__annotations__ = {}
        if self.kind == "script":
            _run_script(self.target, main, self.rewrite)
        elif self.kind == "code":
            _set_argv_and_path("-c", "")
            exec(compile(self.target, "<string>", "exec", dont_inherit=True), vars(main))
        elif self.target == "doctest":  # As `__main__`, it would not be seen to load.
            _set_argv_and_path("doctest.py", os.getcwd())
            sys.exit(__import__("doctest")._test())
        else:
            sys.argv[1:1] = self.pytest_options if self.target == "pytest" else []
            _set_argv_and_path("-m", os.getcwd())
            _run_module(self.target, alter_argv=True)


def _set_argv_and_path(argv0: str, first_path: str) -> None:
    sys.argv[0] = argv0
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path.insert(0, first_path)


def _run_module(name: str, alter_argv: bool) -> None:
    import runpy

    runpy._run_module_as_main(name, alter_argv)  # type: ignore[attr-defined]


def _run_script(given: str, main: ModuleType, rewrite: Callable[[CodeType, str], CodeType]) -> None:
    path = os.path.abspath(given)
    if os.path.isdir(path) or _is_archive(path):
        sys.path.insert(0, path)
        _run_module("__main__", alter_argv=False)
        return
    _set_argv_and_path(given, os.path.dirname(os.path.realpath(path)))
    loader = SourceFileLoader("__main__", path)
    try:
        source = loader.get_data(path)
    except OSError as error:
        reason = f"[Errno {error.errno}] {error.strerror}"
        print(f"{sys.executable}: can't open file {path!r}: {reason}", file=sys.stderr)
        sys.exit(2)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    exec(rewrite(compile(source, path, "exec", dont_inherit=True), "__main__"), vars(main))


def _is_archive(path: str) -> bool:
    if path.endswith(".py"):
        return False
    import zipfile

    return zipfile.is_zipfile(path)


def _after_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    while traceback and is_ours(traceback.tb_frame.f_code.co_filename):
        traceback = traceback.tb_next
    return traceback


def _hide_our_frames_from_excepthook() -> None:
    hook = sys.excepthook

    def print_error(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        sys.excepthook = hook
        traceback = _after_our_frames(traceback)
        hook(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = print_error
