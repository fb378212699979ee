"""Our expressions in gdb."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import gdb

from . import gdb_values, objects
from .calls import offer
from .expressions import Evaluator, attempt
from .objects import Items, Value
from .parsing import Char, Unsupported, integer, needs_help

_KINDS = {
    **dict.fromkeys((gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_FLT), "number"),
    **dict.fromkeys((gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF), "reference"),
    **dict.fromkeys((gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION), "struct"),
    gdb.TYPE_CODE_ENUM: "enum",
    gdb.TYPE_CODE_PTR: "pointer",
    gdb.TYPE_CODE_ARRAY: "array",
}
_conditions: list[str] = []


class GdbValue(Value):
    def __init__(self, native: Any) -> None:
        self.native = native if isinstance(native, gdb.Value) else gdb.Value(native)
        self._type = self.native.type.strip_typedefs().unqualified()
        self.type_name, self.kind = self._type.name or str(self._type), _KINDS.get(self._type.code, "")

    def number(self) -> Any:
        code = self._type.code
        if code in (gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_BOOL):
            return float(self.native) if code == gdb.TYPE_CODE_FLT else bool(self.native)
        if self.type_name == "char":
            return Char(self.native)
        return integer(int(self.native), self._type.sizeof, code != gdb.TYPE_CODE_INT or self._type.is_signed)

    def label(self) -> str:
        return gdb_values.summary(self.native)

    def fields(self) -> list[tuple[str, Value]]:
        listed = self._type.fields() if self.kind == "struct" else ()
        return [
            ("" if each.is_base_class else each.name or "", GdbValue(self.native[each]))
            for each in listed
            if hasattr(each, "bitpos") and not each.artificial
        ]

    def at(self, index: int) -> Value:
        return GdbValue(
            self.native[index] if index or self.kind == "array" else self.native.referenced_value()
        )

    def _printed(self) -> Iterator[Value]:
        printer = gdb.default_visualizer(self.native)
        if not hasattr(printer, "children"):
            raise Unsupported(f"gdb has no printer for {objects.short_type(self)}; use lldb-dap")
        return (GdbValue(each) for _, each in printer.children())

    def items(self) -> Sequence[Value]:
        if self.kind == "array":
            return Items(self._type.range()[1] + 1, self.at)
        if objects.template_of(self) == "array":
            return objects.find(self, "_M_elems", "__elems_").items()
        if found := gdb_values.contiguous(self.native, gdb.default_visualizer(self.native)):
            return Items(found[1], GdbValue(found[0]).at)
        step = 2 if objects.shape_of(self) == "map" else 1
        return list(objects.walked(itertools.islice(self._printed(), 0, None, step)))

    def entries(self) -> Iterator[tuple[Value, Value]]:
        printed = self._printed()
        return zip(printed, printed)

    def variant(self) -> tuple[str, Value] | None:
        """gdb gives an enum only the field of its present case, after an artificial one for the tag."""
        fields = self.fields()
        if len(fields) != 1 or not fields[0][1].type_name.startswith(f"{self.type_name}::"):
            return None
        return fields[0][1].type_name.rpartition("::")[2], fields[0][1]

    def read(self, address: int, count: int) -> bytes:
        return bytes(gdb.selected_inferior().read_memory(address, count))

    def c_string(self) -> bytes | None:
        if self.kind not in ("pointer", "array") or self._type.target().strip_typedefs().sizeof != 1:
            return None
        return bytes(self.native.string("latin-1"), "latin-1").partition(b"\0")[0]


def _variable(name: str) -> Value:
    try:
        return GdbValue(gdb.parse_and_eval(name))
    except gdb.error as error:
        raise Unsupported(str(error)) from None


def _evaluator() -> Evaluator:
    return Evaluator(_variable, gdb.selected_frame().language() == "rust")


def _needs_help(text: str) -> bool:
    language = gdb.selected_frame().language()
    return needs_help(text, language == "rust", language == "c")


def value_of(text: str) -> Any:
    """A gdb.Value, or the type and text of a result of our own."""
    evaluator = _evaluator()
    if not _needs_help(text):
        return gdb.parse_and_eval(text)
    found = attempt(evaluator, text, lambda: GdbValue(gdb.parse_and_eval(text)))
    return found.native if isinstance(found, Value) else evaluator.describe(found)


def is_true(text: str) -> bool:
    evaluator = _evaluator()
    if not _needs_help(text):
        return bool(gdb.parse_and_eval(text))
    return evaluator.truth(attempt(evaluator, text, lambda: GdbValue(gdb.parse_and_eval(text))))


@offer
def work_out(text: str, is_rust: bool, has_failed: bool) -> dict[str, Any]:
    def as_result(value: Value) -> dict[str, Any]:
        gdb.set_convenience_variable("_haltpoint_result", value.native)
        return {"expression": "$_haltpoint_result"}

    return Evaluator(_variable, is_rust).answer(text, has_failed, as_result)


@offer
def condition_for(text: str) -> str:
    """A condition that has us evaluate the text."""
    if text not in _conditions:
        _conditions.append(text)
    return f"$_haltpoint_holds({_conditions.index(text)})"


class _Holds(gdb.Function):  # type: ignore[misc]
    def invoke(self, index: Any) -> bool:
        try:
            return is_true(_conditions[int(index)])
        except Exception as error:  # gdb would print any other kind with a traceback.
            raise gdb.GdbError(str(error)) from None


_Holds("_haltpoint_holds")
