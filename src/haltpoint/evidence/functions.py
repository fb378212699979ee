"""The functions that a name could mean, and breakpoints at their starts."""

import asyncio
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from haltpoint.core.data import dataclass
from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.locations import Location, parse_location
from haltpoint.core.sources import project_files, source_lines
from haltpoint.core.target import Launch, is_page
from haltpoint.languages.base import Language
from haltpoint.languages.registry import ON_DEMAND, of_file, of_path, outline, served_by
from haltpoint.languages.syntax.outline import Function
from haltpoint.plan import Plan
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.placing import Sources

_MAX_FUNCTIONS, _MAX_FILES = 40, 5000
_BUILD_FOLDERS = frozenset({"dist", "build", "out"})
_IMPLIED = frozenset({"crate", "prototype", "self", "exports", "module"})
"""Qualifiers that no definition is written with."""


@dataclass(frozen=True)
class Definition:
    file: Path
    function: Function

    def name(self, among: Sequence["Definition"]) -> str | None:
        """Its name, with as much as tells it from the others. None if only its place does."""
        function, file = self.function, self.file
        alike = [each.file for each in among if each.function.owners == function.owners]
        if alike.count(file) > 1 or not function.name:
            return None
        code = outline(file)
        module = file.parent.name if code.package() or file.stem in ("index", "mod") else file.stem
        return code.grammar.separator.join(
            (*([module] if len(alike) > 1 else []), *function.owners, function.name)
        )

    @property
    def place(self) -> str:
        return f"{self.file.name}:{self.function.first}"


@dataclass
class Entries:
    breakpoints: list[Breakpoint]
    definitions: list[Definition]
    """Those that were found in the source. The debugger may know of more."""


async def definitions(sources: Sources, name: str, must_exist: bool = True) -> list[Definition]:
    """`name` may also be the location of a line within the function."""
    if re.search(r"\.\w+:(\d+$|/)", name):
        return [await _holding(sources, name)]
    found = await asyncio.to_thread(_search, sources.plan, name)
    if len(found) > _MAX_FUNCTIONS:
        listed = ", ".join(each.name(found) or each.place for each in found[:8])
        raise OverLimit(f"{len(found)} functions are named {name}. Qualify it, as in: {listed}.")
    if must_exist and not found:
        raise BadRequest(
            f"No source file under {_root(sources.plan)} defines a function {name[:100]}. "
            "Check the name, or give a line within it as file:line."
        )
    return found


def is_mentioned(plan: Plan, name: str) -> bool:
    """Whether one of the project's files in the plan's language has the last part of a name."""
    word = re.compile(rf"\b{re.escape(re.split(r'[:.]', name)[-1])}\(")
    files = islice((each for each in project_files(plan.root) if of_file(each) is plan.language), _MAX_FILES)
    return any(word.search(line) for file in files for line in source_lines(file))


def plan_for(plan: Plan, name: str) -> Plan:
    """Under a command, the plan that sees a function of the project's language, if that has no collector."""
    own = of_path(plan.root) if plan.follows_command and plan.language.collector else None
    is_own = own and own in ON_DEMAND and is_mentioned(plan.for_language(own), name)
    return plan.for_language(own) if own and is_own and not is_mentioned(plan, name) else plan


async def entries(sources: Sources, name: str) -> Entries:
    rules = sources.plan.language.calls()
    spelling = rules.breakpoint_name(name)
    if found := await definitions(sources, name, must_exist=not spelling):
        places = dict.fromkeys(rules.entry(each.file, each.function, outline(each.file)) for each in found)
        return Entries([_breakpoint(*each) for each in places], found)
    return Entries([Breakpoint(location=Location(function=spelling))], [])


def _breakpoint(location: Location, column: int | None) -> Breakpoint:
    file = Path(location.file) if location.file else None
    return Breakpoint(
        location=location, file=file, line=location.line, asked_line=location.line, column=column
    )


async def _holding(sources: Sources, written: str) -> Definition:
    place = await sources.breakpoint_at(parse_location(written))
    function = outline(place.file).function_at(place.asked_line or 0)
    if place.file is None or function is None:
        raise BadRequest(f"{written} is in no function. Pass a function's name, or a line within one.")
    return Definition(place.file, function)


def _root(plan: Plan) -> Path:
    """The project's folder, or the program's if it lies elsewhere."""
    target = plan.target
    test = target.test if isinstance(target, Launch) else None
    program = target.program or (target.cwd / test.partition("::")[0] if test else plan.root)
    folder = program if program.is_dir() else program.parent
    return plan.root if folder.is_relative_to(plan.root) else folder


def _search(plan: Plan, name: str) -> list[Definition]:
    languages = [each for each in served_by(plan.adapter) if each.grammars]
    if (own := of_file(plan.target.program or "")) and own in languages:
        languages = [own]
    *owners, bare = re.split(r"::|[./]|(?<=\w)#", re.sub(r"[(*)]", "", name).replace(".#", ".\0"))
    bare, wanted, root = bare.replace("\0", "#"), set(owners) - _IMPLIED - {""}, _root(plan)
    libraries = chain.from_iterable(map(project_files, plan.language.calls().library_folders(root, wanted)))
    found = list(_defined(project_files(root), languages, bare, wanted))
    if is_page(plan.target):  # A bundle has a copy of each function.
        found = [each for each in found if not _is_built(each.file, root)] or found
    return found or list(_defined(libraries, languages, bare, wanted))


def _is_built(file: Path, root: Path) -> bool:
    has_map = any("sourceMappingURL=" in line for line in source_lines(file)[-3:])
    return has_map or bool(_BUILD_FOLDERS & {*file.parts} - {*root.parts})


def _defined(
    files: Iterable[Path], languages: Sequence[type[Language]], bare: str, wanted: set[str]
) -> Iterator[Definition]:
    for file in islice((each for each in files if of_file(each) in languages), _MAX_FILES):
        is_generated = len(file.suffixes) > 1 and file.suffixes[-2] in (".d", ".min")
        if is_generated or not any(bare in line for line in source_lines(file)):
            continue
        code = outline(file)
        around = {file.stem, *file.parent.parts, *(each.replace("-", "_") for each in file.parts)}
        for function in code.functions(bare):
            if wanted <= {*function.owners, *around, code.package()}:
                yield Definition(file, function)
