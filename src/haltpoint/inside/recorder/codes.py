"""What a function's bytecode says of the variables that it uses."""

from __future__ import annotations

import dis
import sys
from collections.abc import Iterator
from functools import cached_property
from types import CodeType
from typing import Any

MAX_VARIABLES = 100
_GLOBAL_USES = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME", "STORE_NAME", "DELETE_NAME")
_FLAGGED = {"LOAD_GLOBAL": (3, 11), "LOAD_ATTR": (3, 12)}
"""From these versions on, the lowest bit of the argument is a flag."""
_SHIFTS = {
    dis.opmap[name]: int(name in _FLAGGED and sys.version_info >= _FLAGGED[name])
    for name in (*_GLOBAL_USES, "LOAD_ATTR")
}
_LOAD_ATTR, _CACHE = dis.opmap["LOAD_ATTR"], dis.opmap.get("CACHE")


class Code:
    def __init__(self, number: int, code: CodeType, is_module: bool) -> None:
        self.number, self.code, self.is_module, self.bytecode = number, code, is_module, code.co_code
        self.cells = (*code.co_cellvars, *code.co_freevars)
        uses = list(dict.fromkeys(_global_uses(code)))
        used = (name for name, attribute in uses if not (attribute or name.startswith("__")))
        self.globals = list(used)[:MAX_VARIABLES]
        self.attributes = [each for each in uses if each[1]][:MAX_VARIABLES]
        """Each `name.attribute` of a global, which may be a module or a class."""

    @cached_property
    def rebinding_lines(self) -> dict[str, set[int]]:
        """The lines that can make each plain variable drop its value. One that is left out can anywhere."""
        code = self.code
        if not hasattr(code, "co_lines"):  # Python 3.9 can jump into a line without an event.
            return {}
        line_at = {at: line for start, end, line in code.co_lines() for at in range(start, end, 2)}
        lines: dict[str, set[Any]] = {name: set() for name in code.co_varnames if name not in self.cells}
        for step in dis.get_instructions(code):
            if step.opname.startswith(("STORE_FAST", "DELETE_FAST", "LOAD_FAST_AND_CLEAR")):
                for name in step.argval if type(step.argval) is tuple else (step.argval,):
                    lines.get(name, set()).add(line_at.get(step.offset))
        return {name: found for name, found in lines.items() if None not in found}


def _global_uses(code: CodeType) -> Iterator[tuple[str, str]]:
    """Each global's name with "", and with an attribute that is read from it. `dis` is ten times slower."""
    names, steps, owner, high = code.co_names, code.co_code, "", 0
    for operation, argument in zip(steps[::2], steps[1::2]):
        if operation == _CACHE:
            continue
        if operation == dis.EXTENDED_ARG:
            high = (high | argument) << 8
            continue
        if operation not in _SHIFTS:
            owner = ""
        elif operation != _LOAD_ATTR:
            owner = names[(high | argument) >> _SHIFTS[operation]]
            yield owner, ""
        elif owner:
            yield owner, names[(high | argument) >> _SHIFTS[operation]]
            owner = ""
        high = 0
