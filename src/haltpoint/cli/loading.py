"""Makes the command's own imports cheaper, in time and in memory."""

import gc
import sys

TOOL_COMMANDS = ("diagnose", "compare", "trace-values", "trace-call", "profile")
"""The commands that are one call of a tool, and load only that one."""


_NEEDED_LATER = (
    "psutil",
    "haltpoint.evidence.probed.messages",
    "haltpoint.evidence.probed.reports",
    "haltpoint.evidence.probed.merging",
    "haltpoint.evidence.answers",
    "haltpoint.evidence.functions",
    "haltpoint.evidence.outlined",
    "haltpoint.evidence.sanitized",
    "haltpoint.evidence.tested",
    "haltpoint.evidence.thread_dumps",
    "haltpoint.session.placing",
)
"""What reads a run's evidence. Only `import module` puts one off, and `from module import name` does not."""


def put_off_reading_code() -> None:
    """Lets a tool's command start its program first, and load the rest of our code while that runs."""
    from haltpoint.core.lazy import defer

    defer(*_NEEDED_LATER)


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
