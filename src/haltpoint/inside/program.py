"""Runs a script, module, piece of code or test exactly as the interpreter itself would."""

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
    def __init__(self, kind: str, target: str, args: list[str]) -> None:
        self.kind = kind
        self.target = target
        self.args = args
        self.rewrite: Callable[[CodeType, str], CodeType] = lambda code, module: code
        """Amends a script's code before it runs."""
        self.runner_options: list[str] = []
        self._launcher = sys.modules["__main__"]  # its globals must outlive its replacement

    def run(self, on_failure: OnFailure) -> None:
        """Returns or raises as the program does, with none of our frames in a printed traceback."""
        try:
            self._run(on_failure)
        except SystemExit:
            raise
        except BaseException as error:
            error.__traceback__ = _after_our_frames(error.__traceback__)
            if not isinstance(error, KeyboardInterrupt):
                on_failure(error, "")
            _hide_our_frames_from_excepthook()
            raise

    def _run(self, on_failure: OnFailure) -> None:
        main = sys.modules["__main__"] = ModuleType("__main__")
        vars(main).update(__loader__=BuiltinImporter, __builtins__=builtins)
        if "__annotations__" in vars(self._launcher):
            main.__annotations__ = {}
        if self.kind == "script":
            _run_script(self.target, main, self.rewrite)
        elif self.kind == "code":
            _start("-c", "")
            exec(compile(self.target, "<string>", "exec", dont_inherit=True), vars(main))
        elif self.kind == "module" and self.target not in ("pytest", "unittest"):
            _start("-m", os.getcwd())
            _run_module(self.target, alter_argv=True)
        else:
            from .testing import run_test

            _start(self.target, os.getcwd())
            run_test(self.target, self.args, on_failure, self.runner_options, is_runner=self.kind == "module")


def _start(argv0: str, first_path: str) -> None:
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
    _start(given, os.path.dirname(os.path.realpath(path)))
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
