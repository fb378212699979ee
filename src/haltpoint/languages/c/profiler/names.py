"""Turns addresses into functions and lines, inlined ones too, with short names."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Iterable

from haltpoint.core.profiles import Calls, Site
from haltpoint.languages.c.profiler.stacks import Address, Stack
from haltpoint.process.run import run
from haltpoint.process.system import find_program

_SECONDS = 4.0
_ESCAPES = {"LT": "<", "GT": ">", "RF": "&", "BP": "*", "LP": "(", "RP": ")", "C": ",", "SP": "@"}
_OPERATOR = re.compile(r"\boperator ?(\(\)|\[\]|[-+*/%^&|~!=<>,]+| [\w ]+(\[\])?)")
_STANDARD = re.compile(r"(std|core|alloc|test|hashbrown)::|[_\[]|operator (new|delete)")
_NOISE = re.compile(r"\[abi:\w+\]| \[clone .*|\(anonymous namespace\)::|__cxx11::|(?<=std::)__1::|@.*")


def short_name(name: str) -> str:
    """Without parameters, type arguments, return type or hash."""
    name = re.sub(r"(::h[0-9a-f]{16})?( ?\(?\.llvm\.\d+\)?)?$", "", name)
    if "$" in name or ".." in name.replace("...", ""):  # LLVM leaves Rust's older mangling half undone.
        name = re.sub(r"(^|(?<=::))_\$", "$", name).replace("..", "::")
        name = re.sub(r"\$u([0-9a-f]{2})\$", lambda found: chr(int(found[1], 16)), name)
        name = re.sub(r"\$([A-Z]{1,2})\$", lambda found: _ESCAPES.get(found[1], found[0]), name)
    name = re.sub(r"^<(?:&(?:mut )?|dyn )*(?:\w+::)*(\w+)", r"\1<", _NOISE.sub("", name))
    name = re.sub(r"\{\{closure\}\}|\{closure#\d+\}", "{closure}", name)
    operators = [found[0] for found in _OPERATOR.finditer(name)]
    name = _OPERATOR.sub("\0", name).replace("->", "")
    kept, depth, seen = "", 0, 0
    for letter in name:
        depth += letter in "<("
        if not depth:
            kept += operators[seen].replace(" ", "\0") if letter == "\0" else letter
        seen += letter == "\0"
        depth -= depth > 0 and letter in ">)"
    words = re.sub(r" (const|volatile|&&?)(?!\w)", "", kept).split()
    return re.sub(r":{4,}", "::", words[-1]).strip(":").replace("\0", " ") if words else name


class Names:
    def __init__(self) -> None:
        self._sites: dict[Address, list[Site]] = {}
        self.notes: list[str] = []

    async def look_up(self, stacks: Iterable[Stack]) -> None:
        wanted = defaultdict(set)
        for stack in stacks:
            for module, offset in stack:
                wanted[module].add(offset)
        tool = find_program("llvm-addr2line", "addr2line")
        if tool is None:
            self.notes += ["Naming functions and lines needs addr2line. Install binutils."] * bool(wanted)
            return
        files = [module for module in wanted if os.path.isfile(module)]
        await asyncio.gather(*(self._ask(str(tool), each, sorted(wanted[each])) for each in files))
        self.notes += [
            f"{os.path.basename(each)} was replaced after it was loaded, so its code has no names."
            for each in {each.removesuffix(" (deleted)") for each in wanted if each.endswith(" (deleted)")}
        ]

    def calls(self, stack: Stack, program: str) -> Calls:
        """Where its source is unknown, the program's functions have the executable as their file."""
        found = [
            (each.module == program, site)
            for each in stack
            for site in self._sites.get(each) or [Site(_unnamed(each.module))]
        ]
        has_source = any(is_own and site.file and not site.file.startswith("/rust") for is_own, site in found)
        return tuple(
            site._replace(file=program)
            if is_own and not (has_source or site.file or _STANDARD.match(site.function))
            else site
            for is_own, site in reversed(found)
        )

    async def _ask(self, tool: str, module: str, offsets: list[int]) -> None:
        lines: list[str] = []
        try:
            async with asyncio.timeout(_SECONDS):
                await run(
                    [tool, "-a", "-f", "-i", "-C", "-e", module],
                    env={**os.environ, "DEBUGINFOD_URLS": ""},
                    stdin="".join(f"{each:#x}\n" for each in offsets),
                    on_line=lines.append,
                )
        except TimeoutError:
            self.notes.append(f"Some of {os.path.basename(module)} has no names: reading them took too long.")
        sites: list[Site] = []
        name = None
        for line in lines:
            if re.fullmatch(r"0x[0-9a-f]+", line):
                sites, name = self._sites.setdefault(Address(module, int(line, 16)), []), None
            elif name is None:
                name = None if line.startswith((tool, "warning:")) else line
            else:
                place = re.fullmatch(r"(/.*):(\d+|\?)(?: \(discriminator \d+\))?", line)
                shorten = _short_go_name if re.search(r"\.go:\d+$", line) else short_name
                function, name = _unnamed(module) if name == "??" else shorten(name), None
                where = (os.path.normpath(place[1]), int(place[2].replace("?", "0"))) if place else ("", 0)
                sites.append(Site(function, *where))


def _short_go_name(name: str) -> str:
    return re.sub(r"\[.*\]", "", name).rpartition("/")[2].replace("%2e", ".")


def _unnamed(module: str) -> str:
    return f"[{os.path.basename(module).strip('[]') or 'generated code'}]"
