"""Runs pytest or unittest, and reports each failure before the test is torn down."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any

OnFailure = Callable[[BaseException, str], None]

__unittest = True  # keeps our frames out of its tracebacks


def run_tests(runner: str, args: list[str], on_failure: OnFailure, options: list[str]) -> None:
    """Does what `python -m RUNNER ARGS` does, and exits with its code. `options` are for pytest."""
    seen: list[BaseException] = []

    def report(error: BaseException, name: str) -> None:
        # pytest tells us again about a failure inside a unittest case.
        if not any(error is other for other in seen):
            seen.append(error)
            on_failure(error, name)

    watch_unittest(importlib.import_module("unittest.case"), report)
    if runner == "pytest":
        _run_pytest([*options, *args], report)
    else:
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
