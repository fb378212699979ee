"""Runs chosen tests in a chosen order, and under chosen conditions.

The config's keys: `order` (ids, as `Tests` reports them), `seed` and `switch_interval`.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Generator, Iterator
from typing import Any

from .. import testing
from ..importing import after_import

# Each would skip tests, end the run early, or spread it over processes.
_PYTEST_OPTIONS = {
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "maxfail": 0,
    "lf": False,
    "stepwise": False,
    "stepwise_skip": False,
    "continue_on_collection_errors": True,
}


def install(config: dict[str, Any]) -> None:
    seed, interval = config.get("seed"), config.get("switch_interval")

    @contextlib.contextmanager
    def conditions(test: str) -> Iterator[None]:
        if seed is not None and "random" in sys.modules:
            sys.modules["random"].seed(seed)
        if interval is not None:
            sys.setswitchinterval(interval)
        yield

    class Seeded:
        def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
            _set_options(config, {"randomly_seed": seed})  # pytest-randomly seeds after we do.
            yield

    testing.around_each_test(conditions)
    if seed is not None:
        after_import("random", lambda module: module.seed(seed))
        testing.add_pytest_plugin(Seeded())
    if interval is not None:
        sys.setswitchinterval(interval)
    if config.get("order") is not None:
        _Order(config["order"], config["folder"]).install()


def _set_options(config: Any, options: dict[str, Any]) -> None:
    vars(config.option).update({name: each for name, each in options.items() if hasattr(config.option, name)})


class _Order:
    def __init__(self, ids: list[str], folder: str) -> None:
        self._ids, self._folder = ids, folder
        self._names = [testing.unnumbered(each) for each in ids]

    def install(self) -> None:
        testing.add_pytest_plugin(self._plugin())
        after_import("unittest.main", self._order_unittest)
        after_import("django.test.runner", self._order_django)

    def _claim(self) -> bool:
        """Whether this runner is the run's first. A test may start another, in any process."""
        try:
            os.mkdir(os.path.join(self._folder, "ordered"))
        except OSError:
            return False
        return True

    def _plugin(self) -> object:
        order, items = self, {}

        class Ordered:
            is_first = False

            def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
                self.is_first = order._claim()
                if self.is_first:
                    _set_options(config, _PYTEST_OPTIONS)
                yield

            def pytest_collection(self, session: Any) -> Generator[None, Any, None]:
                root = str(getattr(session.config, "rootpath", None) or session.config.rootdir)
                files = dict.fromkeys(os.path.join(root, each.partition("::")[0]) for each in order._ids)
                if self.is_first and files and all(map(os.path.isfile, files)):
                    session.config.args = list(files)
                yield

            def pytest_itemcollected(self, item: Any) -> None:
                items[item.nodeid] = item

            def pytest_collection_finish(self, session: Any) -> Generator[None, Any, None]:
                if self.is_first:
                    session.items[:] = [items[each] for each in order._ids if each in items]
                yield

        return Ordered()

    def _order_unittest(self, module: Any) -> None:
        run_tests = module.TestProgram.runTests

        def in_order(program: Any) -> Any:
            if self._claim():
                program.test, program.failfast = self._suite(program.test, program.testLoader), False
            return run_tests(program)

        module.TestProgram.runTests = in_order

    def _order_django(self, module: Any) -> None:
        build_suite = module.DiscoverRunner.build_suite

        def in_order(runner: Any, *args: Any, **options: Any) -> Any:
            if not self._claim():
                return build_suite(runner, *args, **options)
            runner.parallel, runner.failfast = 1, False
            return self._suite(build_suite(runner, *args, **options), runner.test_loader)

        module.DiscoverRunner.build_suite = in_order

    def _suite(self, loaded: Any, loader: Any) -> Any:
        """The ordered cases: from those that are loaded, or else from their modules."""
        cases = {case.id(): case for case in _cases(loaded)}
        for name in self._names:
            module = name
            while name not in cases and (module := module.rpartition(".")[0]):
                with contextlib.suppress(Exception):
                    for case in _cases(loader.loadTestsFromName(module)):
                        cases.setdefault(case.id(), case)
        return loader.suiteClass(cases[name] for name in self._names if name in cases)


def _cases(suite: Any) -> Iterator[Any]:
    if isinstance(suite, sys.modules["unittest"].TestSuite):
        for each in suite:
            yield from _cases(each)
    else:
        yield suite
