"""Why an executable has no code for a breakpoint."""

import os
import re
from pathlib import Path

from haltpoint.core import binaries
from haltpoint.core.debug_strings import debug_strings
from haltpoint.core.sources import same_file
from haltpoint.languages.base import Unbound
from haltpoint.languages.c.build import SOURCES

_OPTIMISED = re.compile(rb"GNU [^\0]* (-O(?:[123sz]|fast)?)[ \0]")
_MAX_FOLDERS = 500


def explain(asked: Unbound, program: Path, is_mapped: bool) -> str | None:
    file, strings = asked.file, debug_strings(program)
    if binaries.lacks_debug_information(program):
        return f"{program.name} has no debug information. Build it with -g, and do not strip it"
    if file is None or strings is None:
        return None
    named = [os.fsdecode(each) for each in _spellings(strings, os.fsencode(file.name))]
    if not named:
        return (
            f"{program.name} has no debug information on {file.name}. Add it to the build, with -g; "
            "if it is a library's, it binds when that is loaded"
        )
    if not is_mapped and file.suffix.lower() in SOURCES and (copy := _built_from(file, named, strings)):
        return f"{program.name} was built from {copy}. Break there, pass path_map, or rebuild it here"
    if file.is_file() and file.stat().st_mtime > program.stat().st_mtime:
        return f"{file.name} has changed since {program.name} was built. Rebuild it"
    if flag := _OPTIMISED.search(strings):
        return f"{program.name} has code built with {flag[1].decode()}, and none for this line. Use -O0"
    return (
        f"{program.name} has no code for this line, which was optimised away, unused or compiled out. "
        "Build without optimisation, or choose another line"
    )


def _spellings(strings: bytes, name: bytes) -> set[bytes]:
    """The paths that end with that name."""
    ends = (each.end() - 1 for each in re.finditer(re.escape(name) + b"\0", strings))
    paths = (strings[strings.rfind(b"\0", 0, end) + 1 : end] for end in ends)
    return {each for each in paths if os.path.basename(each) == name}


def _built_from(file: Path, named: list[str], strings: bytes) -> str | None:
    """The other file of that name. A compiled file's path is relative to the compiler's folder."""
    folders = [os.fsdecode(each) for each in dict.fromkeys(re.findall(rb"(?<=\0)/[^\0]*", strings))]
    paths = [os.path.normpath(os.path.join(folder, each)) for folder in folders for each in named]
    if len(folders) > _MAX_FOLDERS or any(same_file(each, file) for each in paths):
        return None
    return next(filter(os.path.isfile, paths), f"a {file.name} in another folder")
