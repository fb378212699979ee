"""Other people's test suites."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import environments
from .suites import Suite, node_suite, pytest_suite, unittest_suite

VERSIONS = ("3.11", "3.13")
SLEEPING = ("signal", "weakref", "threadsignals", "fork1")
"""These mostly wait, so they overlap the others."""
SPAWNING = ("subprocess", "threading")
"""These mostly wait too when run plainly, but each of their many children costs a watcher's start-up."""
MODULES = (
    *SLEEPING,
    *SPAWNING,
    *("asyncio.test_context", "asyncio.test_runners", "asyncio.test_waitfor"),
    *("asyncio.test_threads", "asyncio.test_timeouts"),
    *("gc", "finalization", "atexit", "thread", "popen"),
    *("import", "module", "pkg", "pkgutil"),
    *("generators", "genexps", "generator_stop", "yield_from", "coroutines", "asyncgen"),
    *("contextlib", "contextlib_async", "with", "raise", "except_star", "exception_variations"),
    *("frame", "scope", "class", "super", "funcattrs", "decorators", "property", "dynamic"),
    *("named_expressions", "sys_setprofile"),
)
LEFT_OUT: dict[str, Sequence[str]] = {
    "gc": ("test_get_objects", "test_get_objects_generations", "test_trashcan", "test_trashcan_threads"),
    "weakref": (
        "test_threaded_weak_key_dict_copy",
        "test_threaded_weak_key_dict_deepcopy",
        "test_threaded_weak_value_dict_copy",
        "test_threaded_weak_value_dict_deepcopy",
        "test_threaded_weak_valued_consistency",
        "test_threaded_weak_valued_pop",
        "test_threaded_weak_valued_setdefault",
    ),
}
"""Stress tests that would take most of the run's processor time. They run neither plainly nor watched."""
ONE_IN = {"subprocess": 4}
"""Only every nth test runs, as each starts a Python that `debug` must enter."""

PYTHON_PACKAGES = {
    # Name: version, tests, sources.
    "blinker": ("1.9.0", "tests", "src/blinker/*.py"),
    "cachetools": ("8.0.5", "tests", "src/cachetools/*.py"),
    "itsdangerous": ("2.2.0", "tests", "src/itsdangerous/*.py"),
    "six": ("1.17.0", "test_six.py", "six.py"),
    "toolz": ("1.2.0", "toolz/tests", "toolz/*toolz.py"),
}
TAPE = "tape@5.11.0"
NODE_PACKAGES = {
    # Name: version, runner, tests, sources, what the tests need.
    # js-debug takes about 0.1 s for each of tape's assertions, so the largest suites are run in part.
    "avvio": ("10.0.0", "node:test", "test/a*.test.js test/basic.test.js", "lib/*.js", ()),
    "fast-uri": ("4.2.4", "tape", "test/equal.test.js test/resolve.test.js", "lib/*.js", (TAPE,)),
    "minimist": ("1.2.8", "tape", "test/*.js", "index.js", (TAPE,)),
    "process-warning": ("6.0.0", "node:test", "test/*.test.js", "index.js", ()),
    "secure-json-parse": ("4.1.1", "tape", "test/*.test.js", "index.js", (TAPE,)),
}


@dataclass(frozen=True)
class Subject:
    name: str
    """`GROUP/NAME`, as in `3.13/test_gc` or `node/minimist`."""
    prepare: Callable[[], Suite]
    """Fetches what is not in the cache. It may raise `Unusable`."""
    mostly_sleeps: bool = False

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]


def every_subject() -> list[Subject]:
    return [
        *(
            Subject(f"{version}/test_{module}", partial(_cpython, version, module), module in SLEEPING)
            for module in MODULES
            for version in VERSIONS
        ),
        *(Subject(f"python/{name}", partial(_python_package, name)) for name in PYTHON_PACKAGES),
        *(Subject(f"node/{name}", partial(_node_package, name)) for name in NODE_PACKAGES),
    ]


def _cpython(version: str, module: str) -> Suite:
    """Its sources are the tests, and the module that they test if that is one Python file."""
    library = Path(environments.interpreter(version)).resolve().parent.parent / "lib" / f"python{version}"
    tests = library / "test" / f"test_{module}".replace(".", "/")
    tested = library / module.replace(".test_", "/")
    candidates = (tests.with_suffix(".py"), tests / "__init__.py", tested.with_suffix(".py"))
    sources = [path for path in candidates if path.exists()]
    return unittest_suite(
        environments.python(version),
        f"test.test_{module}",
        sources,
        LEFT_OUT.get(module, ()),
        ONE_IN.get(module, 1),
    )


def _python_package(name: str) -> Suite:
    version, tests, sources = PYTHON_PACKAGES[name]
    project = environments.sdist(name, version, VERSIONS[0])
    # pytest-asyncio warns if this is unset, and some suites make errors of warnings.
    options = ["-o", "asyncio_default_fixture_loop_scope=function"]
    return pytest_suite(
        environments.python(VERSIONS[0]), project, tests, sorted(project.glob(sources)), options
    )


def _node_package(name: str) -> Suite:
    version, runner, tests, sources, dependencies = NODE_PACKAGES[name]
    project = environments.npm_package(name, version, dependencies)
    return node_suite(project, runner, tests, sorted(project.glob(sources)))
