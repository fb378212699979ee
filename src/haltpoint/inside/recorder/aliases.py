"""The text of a type such as `Optional[List[int]]`. Its own `repr` could run the program's code."""

from __future__ import annotations

from typing import Any

from .. import preview
from ..guarded import full_name, type_name

_ALIASES = frozenset(f"typing._{name}GenericAlias" for name in ("", "Union", "Callable", "Literal"))
_MAX_CHARS, _MAX_DEPTH = 200, 5


def is_alias(value: Any) -> bool:
    return type_name(type(value)).endswith("Alias") and full_name(type(value)) in _ALIASES


def alias_text(value: Any) -> str:
    text = _text(value, 0)
    return text if len(text) <= _MAX_CHARS else f"{text[:_MAX_CHARS]}…"


def _text(value: Any, depth: int) -> str:
    cls = type(value)
    if issubclass(cls, type):
        return "None" if value is type(None) else type_name(value)
    if value is ...:
        return "..."
    name = full_name(cls)
    if name in ("typing.ForwardRef", "annotationlib.ForwardRef"):
        return preview.preview(value.__forward_arg__)
    if name == "typing.TypeVar":
        return str(value.__name__)
    if name in ("typing._SpecialForm", "typing._LiteralSpecialForm", "typing._SpecialGenericAlias"):
        return str(value._name)
    if name not in _ALIASES:
        return preview.preview(value)
    parts = [_text(each, depth + 1) for each in value.__args__[:_MAX_CHARS]] if depth < _MAX_DEPTH else ["…"]
    head = value._name or _text(value.__origin__, depth + 1)
    if head == "Optional":
        parts = [each for each in parts if each != "None"]
    elif head == "Callable" and len(parts) == len(value.__args__) and parts[0] != "...":
        parts = [f"[{', '.join(parts[:-1])}]", parts[-1]]
    return f"{head}[{', '.join(parts)}]"
