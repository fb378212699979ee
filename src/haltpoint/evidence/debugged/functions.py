"""Breakpoints at the start of the functions that a name could mean."""

import asyncio
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from haltpoint.adapters.base import Adapter
from haltpoint.adapters.dlv import Delve
from haltpoint.adapters.js_debug import JsDebug
from haltpoint.adapters.native import Native
from haltpoint.adapters.rdbg import Rdbg
from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.locations import Location, parse_location
from haltpoint.core.sources import project_files, source_lines
from haltpoint.core.target import Target
from haltpoint.evidence.debugged.source import language_of, outline
from haltpoint.languages.syntax.outline import Function
from haltpoint.session import breakpoints
from haltpoint.session.breakpoints import Breakpoint

_MAX_FUNCTIONS, _MAX_FILES = 40, 5000
_LANGUAGES = {Delve: ("go",), JsDebug: ("js",), Rdbg: ("ruby",), Native: ("c", "rust")}
_UNSAID = frozenset({"crate", "prototype", "self", "exports", "module"})


@dataclass(frozen=True)
class Definition:
    file: Path
    function: Function

    def name(self, among: Sequence["Definition"]) -> str:
        """With as much as tells it from the others."""
        function, file = self.function, self.file
        joint = outline(str(file)).grammar.separator
        alike = [each.file for each in among if each.function.owners == function.owners]
        if alike.count(file) > 1 or not function.name:
            return f"{file.name}:{function.first}"
        module = file.parent.name if file.suffix == ".go" or file.stem in ("index", "mod") else file.stem
        return joint.join((*[module] * (len(alike) > 1), *function.owners, function.name))


@dataclass
class Entries:
    breakpoints: list[Breakpoint]
    definitions: list[Definition]
    """Those that were found in the source. The debugger may know of more."""


async def entries(adapter: Adapter, name: str, condition: str | None = None) -> Entries:
    """`name` may also be the location of a line within the function."""
    if re.search(r"\.\w+:(\d+$|/)", name):
        found = [await _holding(adapter, name)]
    else:
        found = await asyncio.to_thread(_search, adapter, name)
    if len(found) > _MAX_FUNCTIONS:
        listed = ", ".join(each.name(found) for each in found[:8])
        raise OverLimit(f"{len(found)} functions are named {name}. Qualify it, as in: {listed}.")
    # rdbg stops on a line in every round of a loop, and on a method only as it is entered.
    if isinstance(adapter, Rdbg) and found:
        spelt = (".".join((*each.function.owners[-1:], each.function.name)) for each in found)
        return Entries([_named(each, condition) for each in dict.fromkeys(spelt)], found)
    if found:
        return Entries([_at_start(each, condition) for each in found], found)
    if isinstance(adapter, JsDebug):
        raise BadRequest(
            f"No source file under {_root(adapter.target)} defines a function {name[:100]}. "
            "Check the name, or give a line within it as file:line."
        )
    spelling = name.replace(".", "::") if isinstance(adapter, Native) else name
    return Entries([_named(spelling, condition)], [])


def _named(name: str, condition: str | None) -> Breakpoint:
    return Breakpoint(location=Location(function=name, condition=condition))


def _at_start(definition: Definition, condition: str | None) -> Breakpoint:
    file, function = definition.file, definition.function
    line, column = _js_entry(definition) if language_of(str(file)) == "js" else (function.first, None)
    location = Location(file=str(file), line=line, condition=condition)
    return Breakpoint(location=location, file=file, line=line, asked_line=line, column=column)


def _js_entry(definition: Definition) -> tuple[int, int]:
    """The line and the column for a breakpoint at a function's start.

    js-debug reads a script's source map while it pauses at the first code, which may be within a function.
    It then stays there only for a breakpoint that has the very same column.
    """
    code, function = outline(str(definition.file)), definition.function
    may_be_first = not code.is_module() and function.first <= (code.first_statement() or code.length)
    return function.first_stop if may_be_first and function.first_stop else function.body


async def _holding(adapter: Adapter, written: str) -> Definition:
    place = await breakpoints.resolve(adapter, parse_location(written))
    function = outline(str(place.file)).function_at(place.asked_line or 0)
    if place.file is None or function is None:
        raise BadRequest(f"{written} is in no function. Pass a function's name, or a line within one.")
    return Definition(place.file, function)


def _root(target: Target) -> Path:
    """The project's folder, or the program's if it lies elsewhere."""
    root = target.project or target.cwd
    program = target.program or (target.test and target.cwd / target.test.partition("::")[0]) or root
    folder = program if program.is_dir() else program.parent
    return root if folder.is_relative_to(root) else folder


def _search(adapter: Adapter, name: str) -> list[Definition]:
    target = adapter.target
    languages = next((known for kind, known in _LANGUAGES.items() if isinstance(adapter, kind)), ())
    if target.program and language_of(str(target.program)) in languages:
        languages = (language_of(str(target.program)),)
    *owners, bare = re.split(r"::|[./]|(?<=\w)#", re.sub(r"[(*)]", "", name).replace(".#", ".\0"))
    bare, wanted = bare.replace("\0", "#"), set(owners) - _UNSAID - {""}
    root = _root(target)
    found = list(_defined(project_files(root), languages, bare, wanted))
    if not found and isinstance(adapter, JsDebug):
        found = list(_defined(_packages(root, wanted), languages, bare, wanted))
    return found


def _packages(root: Path, qualifiers: set[str]) -> Iterator[Path]:
    for modules in (folder / "node_modules" for folder in (root, *root.parents)):
        named = [modules / each for each in qualifiers if os.path.isdir(modules / each)]
        for folder in named or [modules]:
            yield from project_files(folder)


def _defined(
    files: Iterable[Path], languages: Iterable[str], bare: str, wanted: set[str]
) -> Iterator[Definition]:
    sources = (each for each in files if language_of(each.name) in languages)
    for file in islice(sources, _MAX_FILES):
        if file.name.endswith((".d.ts", ".min.js")) or not any(bare in line for line in source_lines(file)):
            continue
        code = outline(str(file))
        around = {file.stem, *file.parent.parts, *(each.replace("-", "_") for each in file.parts)}
        for function in code.functions(bare):
            if wanted <= {*function.owners, *around, code.package()}:
                yield Definition(file, function)
