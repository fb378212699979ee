"""The names that the C# compiler makes up, and how the source spells them."""

import re
from collections.abc import Iterable
from pathlib import Path

TOP_LEVEL = "<<Main>$>d__0.MoveNext"
"""The method that holds top-level statements, if they have an `await`."""

_STATE_MACHINE = re.compile(r"<(.*)>d(?:__\d+)?(?:[<`\[].*)?")
_LOCAL_FUNCTION = re.compile(r"<.*>g__(\w+)\|.*")
_LAMBDA = re.compile(r"<(.*)>b__.*")


def _parts(name: str) -> list[str]:
    """A name's parts, split at the dots outside brackets, and less its parameters."""
    parts, depth = [""], 0
    for char in name.partition("(")[0]:
        depth += (char in "<[") - (char in ">]")
        if char in ".+" and not depth and parts[-1]:
            parts.append("")
        else:
            parts[-1] += char
    return parts


def _spelled(part: str) -> str:
    if found := _STATE_MACHINE.fullmatch(part):
        return _spelled(found[1])
    if found := _LOCAL_FUNCTION.fullmatch(part):
        return found[1]
    if found := _LAMBDA.fullmatch(part):
        return f"{_spelled(found[1])}.lambda"
    return "Main" if part in ("<Main>", "<Main>$") else re.sub(r"`\d+", "", part)


def is_resumable(name: str) -> bool:
    """Whether a frame runs an async method or an iterator."""
    *_, owner, method = ["", *_parts(name)]
    return method == "MoveNext" and bool(_STATE_MACHINE.fullmatch(owner))


def source_name(name: str) -> str:
    """`Lib.<Fetch>d__0.MoveNext()` as `Lib.Fetch`, and likewise for local functions and lambdas."""
    parts = _parts(name)[: -1 if is_resumable(name) else None]
    return ".".join(_spelled(part) for part in parts if not part.startswith("<>c"))


def compiled_names(name: str, assemblies: Iterable[Path]) -> list[str]:
    """The methods that hold the code of a function, if it is async, an iterator or a local function."""
    owner, _, bare = name.rpartition(".")
    if not re.fullmatch(r"\w+", bare):
        return []
    word = re.escape(bare.encode())
    local = rb"<(?:<Main>\$|[\w.]+)>g__%b\|\d+(?:_\d+)?" % word
    pattern = rb"(?:<%b>d__\d+(?:`\d+)?|<%b>d(?:`\d+)?|%b)(?=\0)" % (word, local, local)
    # An assembly keeps each name as UTF-8, ended by a zero.
    found = {each.decode() for file in assemblies for each in re.findall(pattern, file.read_bytes())}
    methods = [f"{each}.MoveNext" if _STATE_MACHINE.fullmatch(each) else each for each in sorted(found)]
    return [f"{owner}.{each}" if owner else each for each in methods]
