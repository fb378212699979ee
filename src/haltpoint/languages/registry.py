"""The languages, and telling which one a target is in."""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from haltpoint.adapters import registry as adapters
from haltpoint.adapters.base import Adapter
from haltpoint.core.lazy import Catalog
from haltpoint.core.target import Attach, Launch, Target, is_page
from haltpoint.languages.base import Language
from haltpoint.languages.syntax.outline import Outline
from haltpoint.process.listeners import listener_on

_KNOWN: Catalog[type[Language]] = Catalog(
    "haltpoint.languages",
    {
        "python": "python:Python",
        "go": "go:Go",
        "c": "c:C",
        "rust": "rust:Rust",
        "javascript": "javascript:JavaScript",
        "dotnet": "dotnet:Dotnet",
        "ruby": "ruby:Ruby",
        "java": "java:Java",
        "page": "javascript.page:Page",
    },
)
_LAUNCHERS = {"java": ("mvn", "mvnw", "gradle", "gradlew", "ant")}

LANGUAGES = _KNOWN.some(name for name in _KNOWN if name != "page")
FOLLOWED = _KNOWN.some(("python", "javascript"))
"""Those that have a collector, so that their processes can be entered wherever they start under a command."""
ON_DEMAND = _KNOWN.some(_LAUNCHERS)
"""Those that only a debugger can follow, and only on a sign of them, such as a tool that starts them."""
JOINED = _KNOWN.some((*FOLLOWED.names, *ON_DEMAND.names))
PAGE_ADAPTERS = ("browser",)
SAMPLED = _KNOWN.some(("c",))
"""Those whose profiler watches a command's processes from outside, and so needs no sign of them."""
LIBRARY_FOLDERS = frozenset({"node_modules", "site-packages", "dist-packages", "vendor", "gems"})
"""Where the languages' package managers put other people's code."""

_SHEBANG_BYTES = 200


def adapters_named(name: str) -> tuple[str, ...]:
    """The adapters that a debugger's or a language's name stands for, the best first."""
    name = name.strip().lower()
    if name in adapters.ADAPTERS:
        return (name,)
    language = _first(lambda each: name in (each.name, *each.aliases))
    return language.adapters if language else adapters.ALIASES.get(name, ())


def adapters_of(language: type[Language]) -> list[type[Adapter]]:
    return [adapters.ADAPTERS[name] for name in language.adapters]


def served_by(adapter: type[Adapter]) -> list[type[Language]]:
    """The languages that a debugger can be used for."""
    return [each for each in (_KNOWN["page"], *LANGUAGES) if serves(adapter, each)]


def serves(adapter: type[Adapter], language: type[Language]) -> bool:
    return bool({adapter.stands_in_for, adapter.name} & set(language.adapters))


def of_file(path: Path | str) -> type[Language] | None:
    """The language of a source file, by its name."""
    suffix = os.path.splitext(path)[1].lower()
    return _first(lambda each: suffix in each.suffixes)


def outline(path: Path | str | None) -> Outline:
    """C++'s own headers have no suffix, and its grammar finds the names in most other languages."""
    language = of_file(path or "")
    return (language if language and language.grammars else _KNOWN["c"]).outline(path or "")


def of_target(target: Target) -> type[Language] | None:
    if is_page(target):
        return _KNOWN["page"]
    if isinstance(target, Launch) and target.module:
        return _first(lambda each: each.has_module(target)) or _KNOWN["python"]
    if target.program and (language := of_path(target.program)):
        return language
    if isinstance(target, Attach) and target.process_id and not target.server:
        with contextlib.suppress(psutil.Error):
            executable = Path(psutil.Process(target.process_id).exe())
            return of_runtime(executable.name) or of_contents(executable)
    if isinstance(target, Attach) and target.address:
        host, port = target.address
        page = _KNOWN["page"]
        by_port = page if port in page.ports else _first(lambda each: port in each.ports)
        return _of_listener(host, port) or by_port or of_path(target.cwd) or _KNOWN["python"]
    return of_runtime(os.path.basename(target.runtime or ""))


def of_command(target: Launch) -> type[Language]:
    """The language whose toolchain the command is, or else the likeliest of those that are followed."""
    if interpreted := interpreter_of(target.command):
        return interpreted
    if builder := _first(lambda each: each.builds(target.command)):
        return builder
    first = Path(target.command[0])
    if launched := next((name for name, tools in _LAUNCHERS.items() if first.stem.lower() in tools), None):
        return _KNOWN[launched]
    guesses = (of_contents(first), of_path(target.cwd))
    return next((each for each in guesses if each and each in FOLLOWED), FOLLOWED[0])


def interpreter_of(command: Sequence[str]) -> type[Language] | None:
    """The followed language whose interpreter the command starts. That is no toolchain's or runner's."""
    name = os.path.basename(command[0]).lower()
    return next((each for each in FOLLOWED if name.startswith(each.runtimes)), None)


def of_path(path: Path) -> type[Language] | None:
    """The language of a project's folder, a source file, a project file or an executable."""
    if os.path.isdir(path):
        return _first(lambda each: any(any(path.glob(pattern)) for pattern in each.project_files))
    return of_file(path) or _first(lambda each: path.name in each.project_files) or of_contents(path)


def of_contents(path: Path) -> type[Language] | None:
    """The language of a script that names its interpreter, or of a compiled program."""
    if not os.path.isfile(path):
        return None
    with contextlib.suppress(OSError), open(path, "rb") as file:
        line = file.readline(_SHEBANG_BYTES).decode("latin-1")
        if line.startswith("#!"):
            return next(filter(None, map(of_runtime, re.findall(r"\w+", line))), None)
    c = _KNOWN["c"]  # Any native executable passes for it.
    return _first(lambda each: each is not c and each.is_executable(path)) or (
        c if c.is_executable(path) else None
    )


def of_runtime(name: str) -> type[Language] | None:
    return _first(lambda each: name.lower().startswith(each.runtimes))


def _of_listener(host: str, port: int) -> type[Language] | None:
    """The language of the process on this machine that listens on the port."""
    if host in ("127.0.0.1", "localhost", "::1"):
        with contextlib.suppress(psutil.Error, OSError):
            if process_id := listener_on(port):
                name = os.path.basename(psutil.Process(process_id).exe())
                page = _KNOWN["page"]
                return page if name.lower().startswith(page.runtimes) else of_runtime(name)
    return None


def _first(fits: Callable[[type[Language]], bool]) -> type[Language] | None:
    return next(filter(fits, LANGUAGES), None)
