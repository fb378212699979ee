"""The built-in adapters, and which of several to use."""

import re
from collections.abc import Sequence

from haltpoint.adapters.base import Adapter
from haltpoint.core.lazy import Catalog
from haltpoint.core.settings import Settings
from haltpoint.core.target import Attach, Dump, Launch, Target
from haltpoint.process.system import WINDOWS

ADAPTERS: Catalog[type[Adapter]] = Catalog(
    "haltpoint.adapters",
    {
        "debugpy": "debugpy:Debugpy",
        "dlv": "dlv:Delve",
        "lldb-dap": "lldb_dap:LldbDap",
        "gdb": "gdb:Gdb",
        "codelldb": "codelldb:CodeLldb",
        "js-debug": "js_debug:JsDebug",
        "netcoredbg": "netcoredbg:Netcoredbg",
        "rdbg": "rdbg:Rdbg",
        "jdi": "jdi:Jdi",
        "dbgeng": "dbgeng:DbgEng",
        "browser": "browser:Browser",
    },
)
"""Those that a caller may name. `Replay` is chosen by `record` alone."""

WINDOWS_ENGINE = ("dbgeng",) if WINDOWS else ()

ALIASES: dict[str, tuple[str, ...]] = {
    "delve": ("dlv",),
    "pwa-node": ("js-debug",),
    "coreclr": ("netcoredbg",),
    **dict.fromkeys(("cdb", "kd", "windbg"), ("dbgeng",)),
    **dict.fromkeys(("chrome", "msedge", "pwa-chrome", "pwa-msedge"), ("browser",)),
    "cppdbg": ("gdb", "lldb-dap", "codelldb"),
    "cppvsdbg": (*WINDOWS_ENGINE, "lldb-dap", "gdb", "codelldb"),
    "lldb": ("lldb-dap", "codelldb", "gdb"),
}
"""Other names of debuggers. Each stands for the first of its adapters that is installed."""


def adapter_type(name: str, settings: Settings) -> type[Adapter]:
    """A declared adapter has the quirks of the built-in one that it is named after, or that it starts."""
    own = settings.adapters.get(name)
    if name in ADAPTERS:
        return ADAPTERS[name]
    if own is None:
        from haltpoint.adapters.replay import Replay

        return Replay
    words = " ".join([own.command or "", *own.args])
    patterned = (each for each in ADAPTERS.values() if each.command_pattern)
    return next((each for each in patterned if re.search(each.command_pattern, words)), Adapter)


def is_remote(name: str, settings: Settings) -> bool:
    return name in settings.adapters and settings.adapters[name].is_remote


def is_declared(name: str, settings: Settings) -> bool:
    own = settings.adapters.get(name)
    return bool(own and (own.command or own.connect_port))


def first_installed(names: Sequence[str], settings: Settings) -> str:
    """The first that is declared or found; else the very first, which will say how to get it."""
    if len(names) == 1:
        return names[0]
    usable = (name for name in names if is_declared(name, settings) or ADAPTERS[name].is_installed(settings))
    return next(usable, names[0])


def needs_engine(target: Target) -> bool:
    """Whether only a machine-level engine can reach the target, whatever its language."""
    if isinstance(target, Attach):
        return bool(target.stub or target.server)
    return isinstance(target, Dump) or (isinstance(target, Launch) and target.server is not None)


def engines_for(target: Target) -> tuple[str, ...]:
    """The machine-level engines, the best first. Without XML, gdb cannot read a kernel's or Wine's stub."""
    if isinstance(target, Launch | Attach) and target.server:
        return ("dbgeng",)
    if not needs_engine(target):
        return (*WINDOWS_ENGINE, "lldb-dap", "gdb")
    if isinstance(target, Attach) and (found := ADAPTERS["gdb"].find()):
        from haltpoint.adapters.gdb import reads_xml

        is_windows = target.program and target.program.suffix.lower() == ".exe"
        if (target.stub == "user" and not is_windows) or reads_xml(found[0]):
            return ("gdb", "lldb-dap")
    return ("lldb-dap", "gdb")
