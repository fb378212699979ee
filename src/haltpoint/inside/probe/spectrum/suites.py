"""Takes over from pytest or unittest once it has loaded the tests, so that any of them can be run at will."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

from ...importing import after_import


class Suite:
    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        """Each test's file, by its id."""

    def run(self, name: str, following: str | None = None) -> bool | None:
        """Whether a test passes, or None if it is skipped. What `following` shares with it stays set up."""
        raise NotImplementedError

    def named(self, wanted: str) -> list[str]:
        """The tests that an id stands for."""
        if wanted in self.files:
            return [wanted]
        path, mark, rest = wanted.partition("::")
        if os.path.exists(path):
            path = os.path.relpath(path).replace(os.sep, "/")
        dotted = ".".join(filter(None, [path.removesuffix(".py").replace("/", "."), *rest.split("::")]))
        spellings = (path + mark + rest, dotted)
        starts = tuple(each + end for each in spellings for end in ("::", "[", "/", "."))
        return [each for each in self.files if path == "." or each in spellings or each.startswith(starts)]


def take_over(files: list[str], seconds: float, folder: str, use: Callable[[Suite], None]) -> None:
    """Has `use` run in place of the tests. `files` are loaded too, in order, as far as `seconds` allow."""
    is_taken = False

    def use_once(suite: Suite) -> None:
        nonlocal is_taken
        is_taken = True
        use(suite)

    def watch_pytest(module: Any) -> None:
        get_config = module.get_config

        def with_plugin(*args: Any, **options: Any) -> Any:
            module.get_config = get_config
            config = get_config(*args, **options)
            config.pluginmanager.register(_Pytest(module.hookimpl, files, seconds, folder, use_once))
            return config

        module.get_config = with_plugin

    def watch_unittest(module: Any) -> None:
        run = module.TextTestRunner.run

        def instead(runner: Any, tests: Any) -> Any:
            if not is_taken:
                use_once(_Unittest(tests, files, seconds))
                tests = sys.modules["unittest"].TestSuite()
            return run(runner, tests)

        module.TextTestRunner.run = instead

    after_import("_pytest.config", watch_pytest)
    after_import("unittest.runner", watch_unittest)


class _Pytest(Suite):
    def __init__(
        self, hookimpl: Any, files: list[str], seconds: float, folder: str, use: Callable[[Suite], None]
    ) -> None:
        super().__init__()
        self._more, self._seconds, self._folder, self._use = files, seconds, folder, use
        self._deadline: float | None = None
        self._items: dict[str, Any] = {}
        self._reports: list[Any] = []
        own = type(self)
        hookimpl(hookwrapper=True)(own.pytest_load_initial_conftests)
        hookimpl(hookwrapper=True)(own.pytest_cmdline_main)
        for hook in (own.pytest_collection, own.pytest_make_collect_report, own.pytest_runtestloop):
            hookimpl(tryfirst=True)(hook)

    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        early_config.known_args_namespace.no_cov = True
        yield

    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        """Keeps the tests in this process, and the runner's reports out of the project."""
        plain = {"numprocesses": 0, "dist": "no", "maxfail": 0, "xmlpath": None, "reruns": 0, "no_cov": True}
        vars(config.option).update({key: value for key, value in plain.items() if key in config.option})
        config._inicache["cache_dir"] = os.path.join(self._folder, "pytest-cache")
        yield

    def pytest_collection(self, session: Any) -> None:
        session.config.args[:] = self._more or session.config.args

    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not isinstance(collector, sys.modules["_pytest.nodes"].File) or collector.name == "__init__.py":
            return None
        if self._deadline is None or time.monotonic() < self._deadline:
            return None
        return sys.modules["_pytest.reports"].CollectReport(collector.nodeid, "passed", None, [])

    def pytest_itemcollected(self) -> None:
        self._deadline = self._deadline or time.monotonic() + self._seconds

    def pytest_runtestloop(self, session: Any) -> bool:
        for item in session.items:
            file = str(getattr(item, "path", None) or item.fspath)
            name = os.path.relpath(file).replace(os.sep, "/") + "".join(item.nodeid.partition("::")[1:])
            self._items[name], self.files[name] = item, file
        self._use(self)
        return True

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    def run(self, name: str, following: str | None = None) -> bool | None:
        item, self._reports = self._items[name], []
        # Wording a failure takes longer than most tests.
        item.repr_failure = item._repr_failure_py = lambda *args, **options: "failed"
        item.ihook.pytest_runtest_protocol(item=item, nextitem=self._items.get(following or ""))
        if any(each.failed for each in self._reports):
            return False
        return True if self._reports and all(each.passed for each in self._reports) else None


class _Unittest(Suite):
    def __init__(self, tests: Any, files: list[str], seconds: float) -> None:
        super().__init__()
        self._unittest: Any = sys.modules["unittest"]
        self._cases: dict[str, Any] = {}
        self._add(tests)
        deadline = time.monotonic() + seconds
        for file in files:
            if time.monotonic() < deadline:
                with contextlib.suppress(Exception, SystemExit):
                    self._add(self._load(file))
        self._result = self._unittest.TestResult()

    def _load(self, file: str) -> Any:
        loaded = (each for each in list(sys.modules.values()) if vars(each).get("__file__") == file)
        loader, module = self._unittest.TestLoader(), next(loaded, None)
        name = os.path.splitext(os.path.relpath(file))[0].replace(os.sep, ".")
        return loader.loadTestsFromModule(module) if module else loader.loadTestsFromName(name)

    def _add(self, tests: Any) -> None:
        for case in self._flattened(tests):
            self._cases.setdefault(case.id(), case)
            self.files[case.id()] = getattr(sys.modules.get(type(case).__module__), "__file__", "")

    def _flattened(self, tests: Any) -> Iterator[Any]:
        if isinstance(tests, self._unittest.TestSuite):
            for each in tests:
                yield from self._flattened(each)
        else:
            yield tests

    def run(self, name: str, following: str | None = None) -> bool | None:
        # The result remembers which class is set up. A suite that is not the outermost leaves it so.
        earlier, result = self._result, self._unittest.TestResult()
        result._previousTestClass, result._testRunEntered = earlier._previousTestClass, following is not None
        self._unittest.TestSuite([self._cases[name]]).run(result)
        self._result = result if following else self._unittest.TestResult()
        if not result.wasSuccessful():
            return False
        return None if result.skipped or result.expectedFailures or not result.testsRun else True
