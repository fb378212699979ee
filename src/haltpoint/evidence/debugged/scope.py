"""The values that can be seen from one frame. Nothing here runs any of the program's code."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable
from typing import NamedTuple

from haltpoint.core.frames import StackFrame, Variable
from haltpoint.dap.client import Refused
from haltpoint.evidence.results import Local
from haltpoint.languages.registry import of_file, outline
from haltpoint.languages.rules.values import MAX_MEMBERS, RESULT
from haltpoint.languages.syntax.code import Code
from haltpoint.languages.syntax.outline import Function, Outline
from haltpoint.languages.syntax.tree import Path
from haltpoint.session.reading import Reader

RECEIVERS = frozenset({"this", "self"})
_MAX_USED, _OTHER_LOCALS = 10, 10


class Found(NamedTuple):
    """A variable or one of its members, named as the source writes it."""

    variable: Variable
    path: Path
    is_listed: bool = False
    """It was found by listing members, since evaluating it might call something."""


def statement_of(frame: StackFrame) -> Code:
    return outline(frame.file).statement(frame.line)


def function_of(frame: StackFrame) -> Function | None:
    language, code = of_file(frame.file or ""), outline(frame.file)
    return language.values.function_of(frame, code) if language else code.function_at(frame.line)


class Scope:
    def __init__(self, reader: Reader, frame: StackFrame) -> None:
        self.reader, self.frame = reader, frame
        self.rules = (of_file(frame.file or "") or reader.language).values
        self.locals: dict[str, Variable] = {}
        self._code = outline(frame.file)
        self._found: dict[Path, Found | None] = {}

    @classmethod
    async def of(cls, reader: Reader, frame: StackFrame) -> "Scope":
        """A frame's scope, with its arguments and locals read."""
        scope = cls(reader, frame)
        with contextlib.suppress(Refused):
            for each in (await reader.read_locals(frame, 0, MAX_MEMBERS))[0]:
                # A debugger may tell variables of one name apart by their lines. The last is the innermost.
                name = each.name.partition(" @ ")[0]
                if name and not name.startswith("__"):
                    scope.locals[name] = await scope.rules.completed(
                        reader, dataclasses.replace(each, name=name)
                    )
        scope._found = {(name,): Found(each, (name,)) for name, each in scope.locals.items()}
        return scope

    async def evaluate(self, expression: str) -> Variable | None:
        try:
            found = await self.reader.read_expression(expression, self.frame)
        except Refused:
            return None
        return None if re.match(self.rules.not_a_value, found.value) else found

    async def find(self, path: Path) -> Found | None:
        if path not in self._found:
            variable, is_listed = (
                await self._member(path) if len(path) > 1 else (await self._outer(path[0]), False)
            )
            self._found[path] = (
                Found(dataclasses.replace(variable, name="".join(path)), path, is_listed)
                if variable
                else None
            )
        return self._found[path]

    async def expanded(self, name: str) -> str | None:
        """A fuller text for what `find` has given under that name."""
        found = next((each for each in self._found.values() if each and each.variable.name == name), None)
        return await self.rules.expanded(self.reader, found.variable) if found else None

    async def _outer(self, name: str) -> Variable | None:
        is_wanted = name not in self._code.grammar.builtins and self.rules.is_variable(name)
        return await self.evaluate(name) if is_wanted else None

    async def _member(self, path: Path) -> tuple[Variable | None, bool]:
        """The member or item at the end of a path, and whether it was found by listing."""
        holder, is_index = await self.find(path[:-1]), path[-1][0] == "["
        key = path[-1][1:-1].strip() if is_index else path[-1].lstrip("?.->")
        if holder and self._is_nil(holder):
            return None, False
        inner = Outline(self._code.grammar, [f"{key};"]).lines(1).used if holder and is_index else []
        if not all([(found := await self.find(each)) and not found.is_listed for each in inner]):
            return None, False
        is_exact = not (holder and holder.is_listed)
        if expression := self.rules.member_expression(
            path, key, holder.variable if holder else None, is_exact
        ):
            return await self.evaluate(expression), False
        if inner:
            key = index.value if (index := await self.evaluate(key)) else ""
        return await self._listed(holder.variable, key, is_index) if holder else None, True

    async def _listed(self, holder: Variable, key: str, is_index: bool) -> Variable | None:
        is_by_position = key.isdecimal() and not re.search(r"(?i)map|set<", holder.type)
        if not (is_by_position if is_index else self.rules.lists_members):
            return None
        try:
            members, _ = await self.reader.read_members(
                holder, *((int(key), 1) if is_index else (0, MAX_MEMBERS))
            )
        except Refused:
            return None
        found = next((each for each in members if each.name.strip("[]") in (key, f"__{key}")), None)
        if found is None and (pointer := self.rules.pointer_in(holder, members)):
            return await self._listed(dataclasses.replace(pointer, type=""), key, is_index)
        return found

    def _is_nil(self, found: Found) -> bool:
        return self.rules.is_nil(self.rules.text_of(self.reader, found.variable))

    async def used(self, code: Code) -> list[Found]:
        """The values that some code uses: of each path as much as exists, and what holds a nil."""
        shown: dict[Path, Found] = {}
        for path in code.used[: 2 * _MAX_USED]:
            chain = [each for size in range(len(path)) if (each := await self.find(path[: size + 1]))]
            ends_in_nil = len(chain) > 1 and self._is_nil(chain[-1])
            shown |= {each.path: each for each in chain[-2 if ends_in_nil else -1 :]}
        return [each for each in shown.values() if self.rules.is_worth_showing(each.variable)][:_MAX_USED]

    def is_set(self, name: str) -> bool:
        """False for a local whose declaration has yet to run, and for a local that is no variable."""
        local = self.locals.get(name)
        if local is None:
            return True
        if RESULT.fullmatch(name) or not self.rules.is_worth_showing(local):
            return False
        return self.rules.is_set(local, self._code, self.frame.line) and self.reader.language.is_assigned(
            name, self.frame
        )

    def arguments(self) -> list[Local]:
        """The locals that the function's header names, in a frame that has just been entered."""
        function = function_of(self.frame)
        if function is None or (function.name and self.frame.name == "<anonymous>"):
            return self.show(each for name, each in self.locals.items() if self.is_set(name))
        receivers = [
            name for name in RECEIVERS & self.locals.keys() if self.rules.is_worth_showing(self.locals[name])
        ]
        return self.show(
            each for name, each in self.locals.items() if name in function.parameters or name in receivers
        )

    async def values(self, code: Code | None, with_others: bool) -> list[Local]:
        """The values that the code uses, and with `with_others` some of the other locals."""
        used = [each.variable for each in await self.used(code)] if code else []
        found = {each.name: each for each in used if self.is_set(each.name)}
        others = [
            e for name, e in self.locals.items() if with_others and name not in found and self.is_set(name)
        ]
        shown = self.show([*found.values(), *others[:_OTHER_LOCALS]])
        if len(others) > _OTHER_LOCALS:
            shown.append(Local("…", f"{len(others) - _OTHER_LOCALS} more"))
        return shown

    def show(self, variables: Iterable[Variable]) -> list[Local]:
        return [Local(each.name, self.rules.text_of(self.reader, each)) for each in variables]
