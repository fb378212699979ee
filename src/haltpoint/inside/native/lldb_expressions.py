"""Our expressions in lldb."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import lldb

from . import in_lldb, line_parts, lldb_values, objects
from .calls import offer
from .expressions import Evaluator, attempt
from .objects import Items, Value
from .parsing import Char, Unsupported, integer, needs_help

_KINDS = {
    lldb.eTypeClassBuiltin: "number",
    lldb.eTypeClassEnumeration: "enum",
    lldb.eTypeClassPointer: "pointer",
    lldb.eTypeClassReference: "reference",
    lldb.eTypeClassArray: "array",
}
_MAX_FIELDS = 500
_HOLDERS = r"^(std::(unique_ptr|shared_ptr|optional)|alloc::(rc::Rc|sync::Arc)|core::cell::RefCell)<.+>$"
_depth = 0
_without_calls = lldb.SBExpressionOptions()
_without_calls.SetAllowJIT(False)  # An overloaded operator is a call.
_without_calls.SetSuppressPersistentResult(True)
_conditions: dict[int, str] = {}
_failures: list[str] = []
_in_parts: set[int] = set()
"""The breakpoints with several locations, of which we let only the first of each pass count."""


def install(debugger: Any) -> None:
    in_lldb.install(debugger)
    in_lldb.import_as("haltpoint_expressions", __name__)
    summary = lldb.SBTypeSummary.CreateWithFunctionName("haltpoint_expressions.held", lldb.eTypeOptionCascade)
    debugger.GetCategory("haltpoint").AddTypeSummary(lldb.SBTypeNameSpecifier(_HOLDERS, True), summary)


def held(native: Any, names: Any) -> str:
    """The summary of a smart pointer, cell or optional. lldb's own has a type or a count, and no contents."""
    global _depth
    if _depth > 1:  # Pointers may form a cycle.
        return "{…}"
    _depth += 1
    try:
        value: Value = LldbValue(native)
        while value.kind in ("pointer", "reference"):
            value = objects.target_of(value)
        return in_lldb.describe_value(LldbValue(objects.target_of(value).native).shown())[1]
    except ValueError:
        return "nullopt" if objects.shape_of(value) == "optional" else "nullptr"
    except (Unsupported, RuntimeError):
        return "{…}"
    finally:
        _depth -= 1


class LldbValue(Value):
    def __init__(self, native: Any) -> None:
        self.native = native.GetNonSyntheticValue()
        self._type = self.native.GetType().GetCanonicalType().GetUnqualifiedType()
        self.kind = _KINDS.get(self._type.GetTypeClass(), "struct")
        self.type_name = (self.native.GetTypeName() if self.kind == "number" else self._type.GetName()) or ""
        if self.kind == "number" and self._type.GetBasicType() == lldb.eBasicTypeFloat:
            self.type_name = "f32"

    def number(self) -> Any:
        in_lldb.check(self.native.GetError())
        flags, basic = self._type.GetTypeFlags(), self._type.GetBasicType()
        if flags & lldb.eTypeIsFloat:
            data = self.native.GetData()
            read = {4: data.GetFloat, 8: data.GetDouble}.get(self._type.GetByteSize())
            return in_lldb.checked(lambda error: read(error, 0)) if read else float(self.native.GetValue())
        is_signed = bool(flags & lldb.eTypeIsSigned) or self.kind == "enum"
        number = self.native.GetValueAsSigned() if is_signed else self.native.GetValueAsUnsigned()
        if basic == lldb.eBasicTypeBool:
            return bool(number)
        if basic in (lldb.eBasicTypeChar, lldb.eBasicTypeChar32):
            return Char(number)
        if self._type.GetByteSize() > 8:
            return int(self.native.GetValue(), 0)
        return integer(number, self._type.GetByteSize(), is_signed)

    def label(self) -> str:
        return in_lldb.brief(self.shown())

    def shown(self) -> Any:
        """The value with its formatters."""
        return self.native.GetSyntheticValue() or self.native

    def fields(self) -> list[tuple[str, Value]]:
        if self.kind != "struct":
            return []
        bases = {each.GetName() for each in self._type.get_bases_array()}
        named = ((each.GetName() or "", each) for each in in_lldb.children(self.native, _MAX_FIELDS))
        return [("" if name in bases else name, LldbValue(each)) for name, each in named]

    def at(self, index: int) -> Value:
        if self.kind == "array":
            return LldbValue(self.native.GetChildAtIndex(index, lldb.eNoDynamicValues, True))
        if not index:
            return LldbValue(self.native.Dereference())
        kind = self._type.GetPointeeType()
        return LldbValue(
            self.native.CreateValueFromAddress("item", self.number() + index * kind.GetByteSize(), kind)
        )

    def items(self) -> Sequence[Value]:
        if self.kind == "array":
            return Items(self.native.GetNumChildren(), self.at)
        if objects.template_of(self) == "array":
            return objects.find(self, "_M_elems", "__elems_").items()
        shown = self.shown()
        if not shown.IsSynthetic() or objects.template_of(self).startswith("BTree"):
            raise Unsupported(f"lldb cannot list a {objects.short_type(self)}; use the adapter gdb")
        return Items(shown.GetNumChildren(), lambda index: LldbValue(shown.GetChildAtIndex(index)))

    def entries(self) -> Iterator[tuple[Value, Value]]:
        for pair in self.items():
            key, value = (objects.find(pair, *names) for names in (("first", "__0"), ("second", "__1")))
            yield key, value

    def variant(self) -> tuple[str, Value] | None:
        case = lldb_values.present_case(self.native)
        return case and (case[0], LldbValue(case[1]))

    def read(self, address: int, count: int) -> bytes:
        return bytes(in_lldb.checked(self.native.GetProcess().ReadMemory, address, count))

    def c_string(self) -> bytes | None:
        if self.kind not in ("pointer", "array") or self.at(0).native.GetByteSize() != 1:
            return None
        start = self.number() if self.kind == "pointer" else self.native.GetLoadAddress()
        most, data = self.native.GetByteSize() if self.kind == "array" else objects.MAX_BYTES, b""
        while b"\0" not in data and len(data) < most:
            data += self.read(start + len(data), 256 - (start + len(data)) % 256)  # within one page
        return data[:most].partition(b"\0")[0]


def _own(text: str, frame: Any, may_call: bool = False) -> Any:
    value = frame.GetValueForVariablePath(text, lldb.eDynamicDontRunTarget)
    if not value.IsValid() or value.GetError().Fail():
        value = frame.EvaluateExpression(text) if may_call else frame.EvaluateExpression(text, _without_calls)
    in_lldb.check(value.GetError())
    return value


def evaluator_for(frame: Any, is_rust: bool | None = None) -> Evaluator:
    def variable(name: str) -> Value:
        try:
            found = frame.FindVariable(name)
            return LldbValue(found if found.IsValid() else _own(name, frame))
        except RuntimeError:
            raise Unsupported(f"there is no variable {name} here") from None

    return Evaluator(variable, _is_rust(frame) if is_rust is None else is_rust)


def _is_rust(frame: Any) -> bool:
    return bool(frame.GetCompileUnit().GetLanguage() == lldb.eLanguageTypeRust)


def is_for_us(text: str, frame: Any) -> bool:
    unit = frame.GetCompileUnit().GetFileSpec().GetFilename() or ""
    return needs_help(text, _is_rust(frame), unit.endswith(".c"))


def value_of(text: str, frame: Any) -> Any:
    """An SBValue, or the type and text of a result of our own."""
    evaluator = evaluator_for(frame)
    if is_for_us(text, frame):
        found = attempt(evaluator, text, lambda: _own(text, frame))
        if isinstance(found, lldb.SBValue):
            return found
        return found.shown() if isinstance(found, LldbValue) else evaluator.describe(found)
    return _own(text, frame)


def is_true(text: str, frame: Any, may_call: bool = False) -> bool:
    evaluator = evaluator_for(frame)
    if not is_for_us(text, frame):
        return bool(_own(text, frame, may_call).GetValueAsUnsigned())
    return evaluator.truth(attempt(evaluator, text, lambda: LldbValue(_own(text, frame, may_call))))


@offer
def work_out(text: str, is_rust: bool, has_failed: bool) -> dict[str, Any]:
    def as_result(value: Any) -> dict[str, Any]:
        in_lldb.check(value.native.GetError())
        kind, shown = in_lldb.describe_value(value.shown())
        has_members = value.kind in ("struct", "array", "pointer") and objects.shape_of(value) != "string"
        return {"type": kind, "result": shown, "expression": has_members and value.native.Persist().GetName()}

    return evaluator_for(in_lldb.context.GetFrame(), is_rust).answer(text, has_failed, as_result)


@offer
def set_conditions(conditions: list[tuple[int, str | None]]) -> None:
    """Has us evaluate the conditions of some breakpoints, and no longer those of the ones with None."""
    for number, text in conditions:
        _conditions.pop(number, None)
        if text:
            _conditions[number] = text
            point = in_lldb.debugger.GetSelectedTarget().FindBreakpointByID(number)
            point.SetScriptCallbackFunction("haltpoint_expressions.on_hit")
            point.SetCondition("")


@offer
def join_parts(free: list[int], taken: list[int]) -> list[int]:
    """Which of the `free` breakpoints now stop once a pass. The adapter needs the others' callbacks."""
    _in_parts.difference_update(free, taken)
    for number in free:
        point = in_lldb.debugger.GetSelectedTarget().FindBreakpointByID(number)
        if point.GetNumLocations() > 1:
            _in_parts.add(number)
            point.SetScriptCallbackFunction("haltpoint_expressions.on_hit")
    return [number for number in free if number in _in_parts]


def is_later_part(number: int, frame: Any) -> bool:
    """Whether this hit of a breakpoint belongs to a pass that has been counted."""
    if number not in _in_parts:
        return False
    inlined = frame.GetFrameBlock().GetRangeStartAddress(0).GetFileAddress()
    key = (number, frame.GetThread().GetThreadID(), frame.GetCFA(), inlined)
    return line_parts.is_later_part(key, frame.GetPC())


def on_hit(frame: Any, location: Any, names: Any) -> bool:
    number = location.GetBreakpoint().GetID()
    text = _conditions.get(number)
    try:
        if is_later_part(number, frame):
            return False
        return not text or is_true(text, frame, may_call=True)
    except Exception as error:
        _failures.append(str(error))
        return True


@offer
def take_failure() -> str | None:
    """Why a condition has failed since this was last asked."""
    last, _failures[:] = _failures[-1:], []
    return last[0] if last else None
