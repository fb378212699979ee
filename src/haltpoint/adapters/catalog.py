"""The known adapters, and the choice of one for a target."""

import contextlib
import os
import re
from pathlib import Path

import psutil

from haltpoint.adapters import compilers
from haltpoint.adapters.base import Adapter, Host
from haltpoint.adapters.binaries import language_of
from haltpoint.adapters.codelldb import CodeLldb
from haltpoint.adapters.dbgeng import DbgEng
from haltpoint.adapters.debugpy import Debugpy
from haltpoint.adapters.dlv import Delve
from haltpoint.adapters.gdb import Gdb, reads_xml
from haltpoint.adapters.js_debug import JsDebug
from haltpoint.adapters.lldb_dap import LldbDap
from haltpoint.adapters.netcoredbg import Netcoredbg
from haltpoint.adapters.rdbg import Rdbg
from haltpoint.adapters.replay import Replay
from haltpoint.core.errors import BadRequest, NotSupported, did_you_mean
from haltpoint.core.settings import AdapterSettings, Settings
from haltpoint.core.target import Target
from haltpoint.process.system import WINDOWS
from haltpoint.recording.archive import is_recording

BUILT_IN: dict[str, type[Adapter]] = {
    kind.name: kind for kind in (Debugpy, Delve, LldbDap, Gdb, CodeLldb, JsDebug, Netcoredbg, Rdbg, DbgEng)
}

WINDOWS_ENGINE = ("dbgeng",) if WINDOWS else ()

LANGUAGES = {
    "python": ("debugpy",),
    "go": ("dlv",),
    "native": ("lldb-dap", "gdb", "codelldb", *WINDOWS_ENGINE),
    "rust": ("codelldb", "lldb-dap", "gdb", *WINDOWS_ENGINE),
    "javascript": ("js-debug",),
    "dotnet": ("netcoredbg",),
    "ruby": ("rdbg",),
}
"""Each language's adapters, the best first."""

ALIASES = {
    **LANGUAGES,
    **dict.fromkeys(("c", "cpp", "c++"), LANGUAGES["native"]),
    "cppvsdbg": (*WINDOWS_ENGINE, *LANGUAGES["native"]),
    **dict.fromkeys(("cdb", "kd", "windbg"), ("dbgeng",)),
    **dict.fromkeys(("node", "pwa-node", "typescript"), LANGUAGES["javascript"]),
    "cppdbg": ("gdb", "lldb-dap", "codelldb"),
    "lldb": ("lldb-dap", "codelldb", "gdb"),
    "delve": ("dlv",),
    "coreclr": ("netcoredbg",),
}
"""Other names that `adapter` takes. Each stands for the first of its adapters that is installed."""

_EXTENSIONS = {
    "python": (".py", ".pyw", ".pyz"),
    "go": (".go",),
    "native": (*compilers.C, *compilers.CPP),
    "rust": compilers.RUST,
    "javascript": (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"),
    "dotnet": (".cs", ".csproj", ".fsproj", ".vbproj"),
    "ruby": (".rb", ".rake", ".ru"),
}
_PROJECTS = {
    "__main__.py": "python",
    "Cargo.toml": "rust",
    "go.mod": "go",
    "*.go": "go",
    "package.json": "javascript",
    "*.csproj": "dotnet",
}
_RUNTIMES = {"python": "python", "node": "javascript", "ruby": "ruby", "dotnet": "dotnet"}
_SERVERS = {"dlv": "go", **dict.fromkeys(("lldb-server", "gdbserver", "debugserver", "qemu"), "native")}
_USUAL_PORTS = {9229: "javascript", 2345: "go", 40000: "go", 38697: "go", 12345: "ruby"}


def create(target: Target, host: Host) -> Adapter:
    name = choose(target, host.settings)
    own = host.settings.adapters.get(name, AdapterSettings())
    return (Replay if name == Replay.name else kind_of(name, own))(name, target, own, host)


def kind_of(name: str, own: AdapterSettings) -> type[Adapter]:
    """A declared adapter has the quirks of the built-in one that it is named after, or that it starts."""
    words = " ".join([own.command or "", *own.args])
    started = (
        kind for kind in BUILT_IN.values() if kind.command_pattern and re.search(kind.command_pattern, words)
    )
    return BUILT_IN.get(name) or next(started, Adapter)


def choose(target: Target, settings: Settings) -> str:
    """The name of the adapter for a target."""
    if target.dump and is_recording(target.dump):
        return Replay.name
    name = _choose_live(target, settings)
    if not target.record or name == "gdb":
        return name
    if name == "debugpy":
        return Replay.name
    if target.adapter is None and name in LANGUAGES["native"]:
        return "gdb"
    raise NotSupported(
        f"{name} cannot record. Only Python and, with gdb, native programs can: leave out record."
    )


def _choose_live(target: Target, settings: Settings) -> str:
    if target.adapter in (*BUILT_IN, *settings.adapters):
        return str(target.adapter)
    if target.adapter:
        if target.adapter.lower() not in ALIASES:
            known = [*BUILT_IN, *settings.adapters]
            near = did_you_mean(target.adapter, known)
            raise BadRequest(
                f"There is no adapter {target.adapter[:50]}.{near} There are: {', '.join(known)}."
            )
        return first_installed(ALIASES[target.adapter.lower()], settings)
    if target.dump or target.stub or target.transport:
        return first_installed(engines_for(target), settings)
    suffix = target.program.suffix.lower() if target.program else ""
    if declared := next((name for name, own in settings.adapters.items() if suffix in own.extensions), None):
        return declared
    language = language_for(target)
    if language is None:
        raise BadRequest(
            f"Cannot tell which debugger {target.label} needs. "
            f"Pass adapter: one of {', '.join([*BUILT_IN, *settings.adapters])}."
        )
    # A native debugger can do a fair job on a Go binary.
    is_built = language == "go" and not target.test and (target.process_id or _by_content(target.program))
    return first_installed((*LANGUAGES[language], *(LANGUAGES["native"] if is_built else ())), settings)


def engines_for(target: Target) -> tuple[str, ...]:
    """The machine-level engines, the best first. Without XML, gdb cannot read a kernel's or Wine's stub."""
    if target.transport:
        return ("dbgeng",)
    if not (target.stub or target.dump):
        return (*WINDOWS_ENGINE, "lldb-dap", "gdb")
    found = Gdb.find() if target.stub else None
    is_plain = target.stub == "user" and not (target.program and target.program.suffix.lower() == ".exe")
    return ("gdb", "lldb-dap") if found and (is_plain or reads_xml(found[0])) else ("lldb-dap", "gdb")


def first_installed(names: tuple[str, ...], settings: Settings) -> str:
    """The first that is declared or found; else the very first, which will say how to get it."""
    if len(names) == 1:
        return names[0]
    usable = (
        name
        for name in names
        if _is_declared(settings.adapters.get(name)) or BUILT_IN[name].is_installed(settings)
    )
    return next(usable, names[0])


def _is_declared(own: AdapterSettings | None) -> bool:
    return bool(own and (own.command or own.connect_port))


def language_for(target: Target) -> str | None:
    if target.module:
        return "python"
    if target.test:
        return _of_test(target.test, target.cwd)
    if target.program and (language := _of_path(target.program)):
        return language
    if target.process_id:
        with contextlib.suppress(psutil.Error):
            executable = Path(psutil.Process(target.process_id).exe())
            return _of_runtime(executable.name) or language_of(executable)
    if target.connect:
        return (
            _of_listener(*target.connect)
            or _USUAL_PORTS.get(target.connect[1])
            or _of_folder(target.cwd)
            or "python"
        )
    return _of_runtime(os.path.basename(target.runtime or ""))


def _of_path(path: Path) -> str | None:
    if os.path.isdir(path):
        return _of_folder(path)
    named = next((language for language, known in _EXTENSIONS.items() if path.suffix.lower() in known), None)
    return named or _PROJECTS.get(path.name) or _by_content(path)


def _by_content(path: Path | None) -> str | None:
    return language_of(path) if path and os.path.isfile(path) else None


def _of_folder(folder: Path) -> str | None:
    return next((language for pattern, language in _PROJECTS.items() if any(folder.glob(pattern))), None)


def _of_runtime(name: str) -> str | None:
    return next((language for start, language in _RUNTIMES.items() if name.lower().startswith(start)), None)


def _of_listener(host: str, port: int) -> str | None:
    """The language of the process on this machine that listens on the port."""
    if host in ("127.0.0.1", "localhost", "::1"):
        with contextlib.suppress(psutil.Error, OSError):
            for each in psutil.net_connections("tcp"):
                if each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port == port and each.pid:
                    name = os.path.basename(psutil.Process(each.pid).exe())
                    served = (language for start, language in _SERVERS.items() if name.startswith(start))
                    return next(served, None) or _of_runtime(name)
    return None


def _of_test(test: str, cwd: Path) -> str:
    head = test.partition("::")[0]
    if os.path.isfile(cwd / head) and (language := _of_path(cwd / head)):
        return language
    if re.match(r"(Test|Example|Fuzz|Benchmark)\w*(/|$)", test.rpartition("::")[2]) or head.startswith("./"):
        folder = cwd / head if os.path.isdir(cwd / head) else cwd
        if any(folder.glob("*.go")) or os.path.isfile(cwd / "go.mod"):
            return "go"
    is_python = "." in head or os.path.isfile(cwd / f"{head}.py") or any((cwd / head).glob("*.py"))
    return (
        "rust"
        if not is_python and any(os.path.isfile(each / "Cargo.toml") for each in (cwd, *cwd.parents))
        else "python"
    )
