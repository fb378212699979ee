"""A mock of `unittest.mock` by what was done with it, in place of its bookkeeping."""

from __future__ import annotations

from typing import Any

from .forms import Group
from .guarded import attributes, bases, full_name, type_name

_BASES = ("unittest.mock.NonCallableMock", "mock.mock.NonCallableMock")
_BOOKKEEPING = ("_mock_", "_spec_", "_is_coroutine", "__", "method_calls")


def form(value: object, count: int) -> Group | None:
    """Its calls and its members', and what it was set up with. None for any other value."""
    if not any(full_name(each) in _BASES for each in bases(type(value))):
        return None
    stored = dict(attributes(value))
    state = {name[len("_mock_") :]: each for name, each in stored.items() if name.startswith("_mock_")}
    if state.get("delegate") is not None:  # The function that `autospec` makes keeps the record.
        state.update(attributes(state["delegate"]))
    calls: Any = state.get("mock_calls")
    if not issubclass(type(calls), list):
        return None
    shown = [("", _call(each, count)) for each in list.__getitem__(calls, slice(count))]
    listed = Group("[", shown, "]", "", list.__len__(calls))
    listed.cut_ends = (f"list[{listed.size}] [", "]")
    items: list[tuple[str, object]] = [("calls", listed)]
    items += [(key, state[key]) for key in ("return_value", "side_effect", "name") if _is_set(state.get(key))]
    items += [pair for pair in stored.items() if not pair[0].startswith(_BOOKKEEPING)]
    return Group(f"{type_name(type(value))}(", items, ")", "=")


def _is_set(setting: object) -> bool:
    """A mock makes up a return value when it is first called."""
    is_default = setting is None or type_name(type(setting)) == "_SentinelObject"
    return not is_default and dict(attributes(setting)).get("_mock_new_name") != "()"


def _call(call: Any, count: int) -> Group:
    parts: list[Any] = list(tuple.__iter__(call))
    name, arguments, keywords = parts
    items = [("", each) for each in arguments[:count]]
    items += [("", Group("", [pair], "", "=")) for pair in list(keywords.items())[:count]]
    opening = f"call{'.' if name[:1].isidentifier() else ''}{name}("
    return Group(opening, items, ")", "", len(arguments) + len(keywords))
