"""The languages, and telling which one a target is in."""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path

import psutil

from haltpoint.adapters import registry as adapters
from haltpoint.adapters.base import Adapter
from haltpoint.core.target import Attach, Launch, Target, is_page
from haltpoint.languages.base import Language
from haltpoint.languages.c import C
from haltpoint.languages.dotnet import Dotnet
from haltpoint.languages.go import Go
from haltpoint.languages.java import Java
from haltpoint.languages.javascript import JavaScript
from haltpoint.languages.javascript.page import Page
from haltpoint.languages.python import Python
from haltpoint.languages.ruby import Ruby
from haltpoint.languages.rust import Rust
from haltpoint.languages.syntax.outline import Outline
from haltpoint.process.listeners import listener_on

LANGUAGES: tuple[type[Language], ...] = (Python, Go, C, Rust, JavaScript, Dotnet, Ruby, Java)
FOLLOWED = tuple(each for each in LANGUAGES if each.collector)
"""Those whose processes can be entered wherever they start under a command."""
ON_DEMAND: dict[type[Language], tuple[str, ...]] = {Java: ("mvn", "mvnw", "gradle", "gradlew", "ant")}
"""Those that only a debugger can follow, and only on a sign of them, with the tools that start them."""
JOINED = (*FOLLOWED, *ON_DEMAND)
PAGE_ADAPTERS = Page.adapters
SAMPLED = (C,)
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
    name = adapter.stands_in_for or adapter.name
    known: tuple[type[Language], ...] = (Page, *LANGUAGES)
    return [each for each in known if {name, adapter.name} & set(each.adapters)]


def of_file(path: Path | str) -> type[Language] | None:
    """The language of a source file, by its name."""
    suffix = os.path.splitext(path)[1].lower()
    return _first(lambda each: suffix in each.suffixes)


def outline(path: Path | str | None) -> Outline:
    """C++'s own headers have no suffix, and its grammar finds the names in most other languages."""
    language = of_file(path or "")
    return (language if language and language.grammars else C).outline(path or "")


def of_target(target: Target) -> type[Language] | None:
    if is_page(target):
        return Page
    if isinstance(target, Launch) and target.module:
        return _first(lambda each: each.has_module(target)) or Python
    if target.program and (language := of_path(target.program)):
        return language
    if isinstance(target, Attach) and target.process_id and not target.server:
        with contextlib.suppress(psutil.Error):
            executable = Path(psutil.Process(target.process_id).exe())
            return of_runtime(executable.name) or of_contents(executable)
    if isinstance(target, Attach) and target.address:
        host, port = target.address
        by_port = Page if port in Page.ports else _first(lambda each: port in each.ports)
        return _of_listener(host, port) or by_port or of_path(target.cwd) or Python
    return of_runtime(os.path.basename(target.runtime or ""))


def of_command(target: Launch) -> type[Language]:
    """The language whose toolchain the command is, or else the likeliest of those that are followed."""
    if builder := _first(lambda each: each.builds(target.command)):
        return builder
    first = Path(target.command[0])
    if launched := _first(lambda each: first.stem.lower() in ON_DEMAND.get(each, ())):
        return launched
    guesses = (of_runtime(first.name), of_contents(first), of_path(target.cwd))
    return next((each for each in guesses if each and each in FOLLOWED), FOLLOWED[0])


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
    # Any native executable passes for C.
    return _first(lambda each: each is not C and each.is_executable(path)) or (
        C if C.is_executable(path) else None
    )


def of_runtime(name: str) -> type[Language] | None:
    return _first(lambda each: name.lower().startswith(each.runtimes))


def _of_listener(host: str, port: int) -> type[Language] | None:
    """The language of the process on this machine that listens on the port."""
    if host in ("127.0.0.1", "localhost", "::1"):
        with contextlib.suppress(psutil.Error, OSError):
            if process_id := listener_on(port):
                name = os.path.basename(psutil.Process(process_id).exe())
                return Page if name.lower().startswith(Page.runtimes) else of_runtime(name)
    return None


def _first(fits: Callable[[type[Language]], bool]) -> type[Language] | None:
    return next(filter(fits, LANGUAGES), None)
