"""Finds the value of a name or member path among a frame's variables, without evaluating anything.

Even a bare name can run code when a debugger evaluates it: a property, a method, or one of its own commands.
"""

import re

from haltpoint.core.frames import StackFrame, Variable
from haltpoint.session.reading import Reader

_NAME = r"(?:[^\W\d]|[$@])[\w$@]*"
_PART = r"""(?:\.|->)(#?[\w$@]+)|\[(\d{1,9}|'[^'\\]*'|"[^"\\]*")\]"""
_PATH = re.compile(rf"({_NAME})((?:{_PART}){{0,20}})")
_SEARCHED = 2000


def parse(expression: str) -> list[str] | None:
    """The names along a path such as `order.items[0]`. None if it is any other expression."""
    found = _PATH.fullmatch(expression.strip())
    return [found[1], *(name or key for name, key in re.findall(_PART, found[2]))] if found else None


async def find(reader: Reader, frame: StackFrame, names: list[str]) -> Variable | None:
    local, _ = await reader.read_locals(frame, 0, _SEARCHED)
    found = _named(local, names[0])
    if found is None:
        local_scopes = await reader.read_local_scopes(frame)
        wider: list[Variable] = [
            each
            for each in await reader.read_scopes(frame)
            if each not in local_scopes and each.hint != "registers"
        ]
        for parent in wider:
            found = found or await _member(reader, parent, names[0])
    for name in names[1:]:
        found = found and await _member(reader, found, name)
    return found


async def _member(reader: Reader, parent: Variable, name: str) -> Variable | None:
    if name.isdecimal() and int(name) < parent.indexed:
        page, _ = await reader.read_members(parent, int(name), 1, "indexed")
        if found := _named(page, name):
            return found
    members, _ = await reader.read_members(parent, 0, _SEARCHED)
    if len(members) == 1 and members[0].name[:1] in ("", "*"):  # A pointer's only member is its target.
        members, _ = await reader.read_members(members[0], 0, _SEARCHED)
    return _named(members, name)


def _named(variables: list[Variable], name: str) -> Variable | None:
    spellings = [name]
    if name[0] in "'\"":
        spellings += [f"'{name[1:-1]}'", f'"{name[1:-1]}"']
    spellings += [f"[{each}]" for each in spellings]
    return next((each for each in variables if each.name in spellings), None)
