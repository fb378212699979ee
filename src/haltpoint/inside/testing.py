"""Runs one pytest or unittest id, and reports each failure before the test is torn down."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any

OnFailure = Callable[[BaseException, str], None]

__unittest = True  # keeps our frames out of its tracebacks


def run_test(test: str, args: list[str], on_failure: OnFailure, options: list[str], is_runner: bool) -> None:
    """Exits with the runner's code. A path means pytest, where it is installed; a dotted name, unittest.

    With `is_runner`, `test` names the runner instead. `options` are for pytest.
    """
    seen: list[BaseException] = []

    def report(error: BaseException, name: str) -> None:
        # pytest tells us again about a failure inside a unittest case.
        if not any(error is other for other in seen):
            seen.append(error)
            on_failure(error, name)

    watch_unittest(importlib.import_module("unittest.case"), report)
    path, *names = test.split("::")
    is_path = bool(names) or path.endswith(".py") or os.path.exists(path)
    if is_runner:
        _run_pytest([*options, *args], report) if test == "pytest" else _run_unittest(args)
    elif is_path and importlib.util.find_spec("pytest"):
        _run_pytest([*options, test, *args], report)
    elif os.path.isdir(path):
        _run_unittest(["discover", "-s", path, *args])
    elif is_path:
        module = os.path.splitext(os.path.relpath(path))[0].replace(os.sep, ".")
        print(f"pytest is not installed for {sys.executable}, so unittest runs this.", file=sys.stderr)
        _run_unittest([".".join([module, *names]), *args])
    else:
        _run_unittest([test, *args])


def _run_unittest(args: list[str]) -> None:
    sys.argv[:] = ["python -m unittest", *args]
    importlib.import_module("unittest").main(module=None)


def watch_unittest(case_module: Any, report: OnFailure) -> None:
    """Has `unittest.case` call `report` with each failure and its test's id."""
    # Every part of a case runs inside this context: set-up, the test, each subtest, tear-down.
    outcome = case_module._Outcome
    run_part = outcome.testPartExecutor

    @contextlib.contextmanager
    def watched_part(self: Any, case: Any, *args: Any, **options: Any) -> Iterator[None]:
        with run_part(self, case, *args, **options):
            try:
                yield
            except Exception as error:
                is_skip = isinstance(error, case_module.SkipTest) or type(error).__name__ == "_ShouldStop"
                if not (is_skip or self.expecting_failure):
                    report(error, case.id())
                raise

    outcome.testPartExecutor = watched_part


def _run_pytest(args: list[str], report: OnFailure) -> None:
    pytest = importlib.import_module("pytest")

    class Plugin:
        def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
            early_config.known_args_namespace.no_cov = True  # coverage would take the trace function
            yield

        def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
            if getattr(config.option, "numprocesses", None):  # xdist would move the test out of sight
                config.option.numprocesses = 0
            yield

        def pytest_exception_interact(self, node: Any, call: Any) -> None:
            error = call.excinfo.value
            if type(error).__name__ == "CollectError":
                error = error.__cause__ or error
            report(error, node.nodeid)

    for hook in (Plugin.pytest_load_initial_conftests, Plugin.pytest_cmdline_main):
        pytest.hookimpl(hookwrapper=True)(hook)
    sys.argv[:] = ["pytest", *args]
    sys.exit(pytest.main(["-q", "-s", "--tb=short", *args], plugins=[Plugin()]))
