"""Hears of each test's result from pytest, unittest and doctest, and of a failure before its teardown."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Callable, Generator, Iterator
from types import CodeType, FunctionType
from typing import Any

from .importing import after_import, rewrite_with

__unittest = True  # keeps our frames out of its tracebacks

_IS_GENERATOR = 0x20
_surroundings: list[Callable[[str], contextlib.AbstractContextManager[Any]]] = []
_pytest_plugins: list[object] = []


def around_each_test(context: Callable[[str], contextlib.AbstractContextManager[Any]]) -> None:
    """Has each outermost test, with its own set-up and tear-down, run inside `context(its id)`.

    The id is the one that is reported. The context that was added first is the outermost.
    """
    _surroundings.append(context)


def add_pytest_plugin(plugin: object) -> None:
    """Gives the outermost pytest a plugin, whose generator methods are hook wrappers."""
    _pytest_plugins.append(plugin)


def unnumbered(test: str) -> str:
    """An id without the number that tells apart two runs of one unittest case."""
    name, _, number = test.rpartition(" #")
    return name if name and number.isdigit() else test


class Tests:
    """Only the outermost runner counts: a test may well run tests of its own, which are meant to fail."""

    def __init__(
        self,
        on_failure: Callable[[BaseException, str], None],
        on_result: Callable[[str, str], None] = lambda name, status: None,
        on_tracer_taken: Callable[[str], None] | None = None,
    ) -> None:
        """`on_result` gets a test's id and running, passed, failed or skipped.

        With `on_tracer_taken`, pytest's coverage is turned off, and that function is told.
        """
        self._on_failure, self._on_result, self._on_tracer_taken = on_failure, on_result, on_tracer_taken
        self._seen: BaseException | None = None
        self._depth = 0
        self._numbers = itertools.count()
        self._pytest_test: str | None = None
        self._has_failed = False

    def install(self) -> None:
        after_import("unittest.case", self._watch_unittest)
        after_import("doctest", self._watch_doctest)
        rewrite_with(_import_doctest_to_run_it)
        after_import("_pytest.config", self._watch_pytest)

    @contextlib.contextmanager
    def _running(self, test: str) -> Iterator[bool]:
        """Whether this test is the outermost."""
        self._depth += 1
        self._has_failed &= self._depth > 1
        try:
            with contextlib.ExitStack() as entered:
                for context in _surroundings if self._depth == 1 else ():
                    entered.enter_context(context(test))
                yield self._depth == 1
        finally:
            self._depth -= 1

    def _fail(self, error: BaseException, name: str) -> None:
        # pytest tells us again about a failure inside a unittest case.
        if error is not self._seen and self._depth <= 1 + bool(self._pytest_test):
            self._seen, self._has_failed = error, True
            self._on_failure(_from_doctest(error), self._pytest_test or name)

    def _watch_unittest(self, module: Any) -> None:
        # Every part of a case runs inside this context: set-up, the test, each subtest, tear-down.
        run_part, run = module._Outcome.testPartExecutor, module.TestCase.run

        @contextlib.contextmanager
        def watched_part(outcome: Any, case: Any, *args: Any, **options: Any) -> Iterator[None]:
            with run_part(outcome, case, *args, **options):
                try:
                    yield
                except Exception as error:
                    is_skip = isinstance(error, module.SkipTest) or type(error).__name__ == "_ShouldStop"
                    if not (is_skip or outcome.expecting_failure):
                        self._fail(error, case.id())
                    raise

        def watched_run(case: Any, result: Any = None) -> Any:
            def count(kind: str) -> int:
                return len(getattr(result, kind, ()))

            skips, surprises = count("skipped"), count("unexpectedSuccesses")
            key = f"{case.id()} #{next(self._numbers)}"  # One test may be loaded twice.
            with self._running(key) as is_outermost:
                if is_outermost:
                    self._on_result(key, "running")
                returned = run(case, result)
                if is_outermost and count("unexpectedSuccesses") > surprises:
                    self._fail(AssertionError("it passed, but is marked as an expected failure"), case.id())
            if is_outermost:
                self._on_result(
                    key, "failed" if self._has_failed else "skipped" if count("skipped") > skips else "passed"
                )
            return returned

        module._Outcome.testPartExecutor, module.TestCase.run = watched_part, watched_run
        after_import("unittest.suite", self._watch_fixtures)

    def _watch_fixtures(self, module: Any) -> None:
        """`setUpClass` and its kin run outside any case."""
        report = module.TestSuite._addClassOrModuleLevelException

        def watched(suite: Any, result: Any, error: BaseException, name: str, *rest: Any, **more: Any) -> Any:
            if not (self._depth or type(error).__name__ == "SkipTest"):
                self._fail(error, name)
                self._on_result(name, "failed")
            return report(suite, result, error, name, *rest, **more)

        module.TestSuite._addClassOrModuleLevelException = watched

    def _watch_doctest(self, module: Any) -> None:
        runner = module.DocTestRunner
        run, differs, raised = runner.run, runner.report_failure, runner.report_unexpected_exception

        def watched_run(own: Any, test: Any, *args: Any, **options: Any) -> Any:
            with self._running(test.name) as is_outermost:
                result = run(own, test, *args, **options)
            if is_outermost and result.attempted:
                self._on_result(str(next(self._numbers)), "failed" if result.failed else "passed")
            return result

        def on_difference(own: Any, out: Any, test: Any, example: Any, got: str) -> Any:
            self._fail(module.DocTestFailure(test, example, got), test.name)
            return differs(own, out, test, example, got)

        def on_exception(own: Any, out: Any, test: Any, example: Any, caught: Any) -> Any:
            self._fail(caught[1], test.name)
            return raised(own, out, test, example, caught)

        runner.run, runner.report_failure = watched_run, on_difference
        runner.report_unexpected_exception = on_exception

    def _watch_pytest(self, module: Any) -> None:
        get_config = module.get_config

        def with_plugin(*args: Any, **options: Any) -> Any:
            config = get_config(*args, **options)
            if not self._depth:
                for plugin in (self._plugin(), *_pytest_plugins):
                    for hook in vars(type(plugin)).values():
                        if type(hook) is FunctionType and hook.__code__.co_flags & _IS_GENERATOR:
                            module.hookimpl(hookwrapper=True)(hook)
                    config.pluginmanager.register(plugin)
            return config

        module.get_config = with_plugin

    def _plugin(self) -> object:
        tests = self

        class Haltpoint:
            def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
                known = early_config.known_args_namespace
                if tests._on_tracer_taken and getattr(known, "cov_source", None):
                    known.no_cov = True
                    tests._on_tracer_taken("Coverage was turned off, since it needs the same trace function.")
                yield

            def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
                tests._pytest_test = item.nodeid
                tests._on_result(item.nodeid, "running")
                with tests._running(item.nodeid):
                    yield
                tests._pytest_test = None

            def pytest_runtest_logreport(self, report: Any) -> None:
                is_subtest = hasattr(report, "context") and not report.failed
                if tests._pytest_test and not is_subtest and (report.when == "call" or not report.passed):
                    tests._on_result(report.nodeid, report.outcome)
                    if report.failed and isinstance(
                        report.longrepr, str
                    ):  # Such as a strict xfail that passes
                        tests._fail(AssertionError(report.longrepr), report.nodeid)

            def pytest_exception_interact(self, node: Any, call: Any) -> None:
                error = call.excinfo.value
                if type(error).__name__ == "CollectError":
                    error = error.__cause__ or error
                tests._fail(error, node.nodeid)

        return Haltpoint()


def _import_doctest_to_run_it(code: CodeType, module: str) -> CodeType:
    """Run by `-m`, it would not be seen to load."""
    if module != "doctest" or module in sys.modules:
        return code
    return compile("import doctest, sys; sys.exit(doctest._test())", __file__, "exec")


def _from_doctest(error: Any) -> BaseException:
    """An example that has printed the wrong text raises nothing. This gives it an error, at its line."""
    if type(error).__module__ not in ("doctest", "_pytest.doctest"):
        return error  # type: ignore[no-any-return]
    error = getattr(error, "failures", [error])[0]
    if hasattr(error, "exc_info"):
        return error.exc_info[1]  # type: ignore[no-any-return]
    test, example = error.test, error.example
    source, want, got = (each.strip() or "nothing" for each in (example.source, example.want, error.got))
    made = AssertionError(f"{source}\nexpected: {want}\nactual: {got}")
    file = os.path.abspath(test.filename or "<doctest>")
    code = compile("\n" * ((test.lineno or 0) + example.lineno) + "raise __error__", file, "exec")
    used = {name: value for name, value in test.globs.items() if name in source}
    with contextlib.suppress(AssertionError):
        exec(code.replace(co_name=test.name), {**used, "__error__": made})
    made.__context__ = None
    return made
