"""Makes the command's own imports cheaper, in time and in memory."""

import atexit
import gc
import os
import sys

TYPE_CHECKING = False  # A command that the resident helper runs imports this too.
if TYPE_CHECKING:
    from collections.abc import Callable

TOOL_COMMANDS = ("diagnose", "compare", "trace-values", "trace-call", "profile")
"""The commands that are one call of a tool, and load only that one."""


_NEEDED_LATER = (
    "psutil",
    "haltpoint.evidence.probed.messages",
    "haltpoint.evidence.probed.reports",
    "haltpoint.evidence.answers",
    "haltpoint.evidence.sanitized",
    "haltpoint.evidence.tested",
    "haltpoint.session.placing",
)
"""What reads a run's evidence."""
_SELDOM_NEEDED = (
    "ssl",
    "asyncio.sslproto",
    "difflib",
    "haltpoint.adapters.install",
    "haltpoint.evidence.functions",
    "haltpoint.evidence.outlined",
    "haltpoint.evidence.probed.merging",
    "haltpoint.evidence.thread_dumps",
)


def prepare_one_call(runs_program: bool) -> None:
    """Lets a tool's command start its program early, and load the rest of our code while that runs."""
    from haltpoint.core import lazy

    lazy.defer(*_NEEDED_LATER, *_SELDOM_NEEDED)
    lazy.put_off(lambda: [lazy.load(name) for name in _NEEDED_LATER])
    lazy.put_off(compile_secret_patterns)
    if runs_program:
        from haltpoint.process.spawn import start_guard_early

        start_guard_early()


def compile_secret_patterns() -> None:
    """Those that nearly every report of an error needs."""
    from haltpoint.inside.secret_search import recognised

    recognised("KeyError: password=example")


def run_and_leave(command: "Callable[[], None]") -> None:
    """Exits as the command asks, after the other exit handlers, but without taking every module apart."""
    codes: list[int] = []

    @atexit.register  # Before the command's own handlers, so it runs after them.
    def leave() -> None:
        if codes:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(codes[0])

    try:
        command()
    except SystemExit as end:
        codes += [end.code] if isinstance(end.code, int) else []
        raise


def begin_loading() -> None:
    """Imports make little garbage, so nothing looks for it until `finish_loading`."""
    gc.disable()
    sys.dont_write_bytecode = False  # Or each start would compile us anew. Programs have their own flag.


def finish_loading() -> None:
    """What is loaded stays, so later collections skip it, as does the one at exit."""
    gc.freeze()
    gc.enable()


def defer_packages(*names: str) -> None:
    """Lets these packages' modules be imported alone. An `__init__` runs when one of its names is used."""
    for name in names:
        if name not in sys.modules:
            _defer_package(name)


def _defer_package(name: str) -> None:
    from importlib.util import find_spec, module_from_spec

    spec = find_spec(name)
    if spec is None or spec.loader is None:
        return
    package, loader = module_from_spec(spec), spec.loader

    def complete(attribute: str) -> object:
        if attribute.startswith("__") and attribute != "__all__":
            raise AttributeError(attribute)
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = complete
    sys.modules[name] = package
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)
