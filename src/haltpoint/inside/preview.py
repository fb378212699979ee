"""One-line renderings of the debugged program's values, in bounded time and without changing them.

A value is described by the class that supplies its `__repr__`, and read through that class's own
methods, so that no override in a subclass runs.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from . import bulk, forms, interruptions, masking, mocks, native_text, standins
from .forms import Group, Text
from .guarded import full_name, lookup, namespace, titled, type_name

redact = True
run_reprs = True
"""Whether to try a `__repr__` written in Python, on stand-ins. Attributes are quicker, and show more."""

_MAX_DEPTH, _SEARCHED_FIELDS = 50, 200
_LOOKAHEAD = 1024  # How far past a cut to look for the rest of a secret.


def preview(value: object, limit: int = 100, name: str = "", first: Sequence[str] = ()) -> str:
    """The value on one line of about `limit` characters at most, with `…` wherever some is left out.

    `name` is the variable or expression that holds it, and decides whether it is masked.
    If some of its fields must be left out, those in `first` are the last to go.
    It raises only what a signal handler of the program's does meanwhile.
    """
    cls = type(value)
    try:
        if cls is bool or cls is float or value is None:
            return repr(value)
        if type(value) is int and -(10**18) < value < 10**18:
            return repr(value)
        if type(value) is str and len(value) <= limit:
            text = repr(masking.mask_data(value, name) if redact else value)
            if len(text) <= limit:
                return text
        return _Writer(limit, first).fit(value, limit, name)
    except Exception:
        interruptions.pass_on()
        return f"<{type_name(cls)} …>"


def passing_exception_text(error: BaseException) -> str:
    """As `guarded.exception_text`, for an exception that may yet be handled. It changes nothing."""
    message = standins.text_of(error, str)
    if message is None:
        arguments = namespace(BaseException)["args"].__get__(error)
        message = " ".join([*(preview(each) for each in arguments[:5]), "<str not run>"])
    return titled(error, message)


class _Writer:
    """The state of one preview."""

    def __init__(self, limit: int, first: Sequence[str]) -> None:
        self._limit, self._first = limit, first
        self._max_items = limit // 3 + 2  # An item and its comma take three characters at least.
        self._max_fields = max(self._max_items, _SEARCHED_FIELDS if first else 0)
        self._enclosing_ids: list[int] = []
        self._forms: dict[tuple[int, str], tuple[object, Text | Group]] = {}

    def fit(self, value: object, room: int, name: str) -> str:
        """The whole rendering if it fits the room, else a shortened one."""
        whole = self._whole(value, room, name)
        if whole is not None:
            return whole
        form = self._form(value, name)
        if isinstance(form, Text):
            whole, cut = form.whole(), form.cut(room)
            return whole if whole is not None and len(whole) <= len(cut) else cut
        if self._first and form.joiner == "=" and not self._enclosing_ids:
            form = forms.reordered(form, self._first)
        opening, closing = form.cut_ends
        room -= len(opening) + len(closing)
        parts: list[str] = []
        if id(value) not in self._enclosing_ids and len(self._enclosing_ids) < _MAX_DEPTH:
            self._enclosing_ids.append(id(value))
            for index in range(len(form.items)):
                left = form.size - index
                free = room - (3 if left > 1 else 0)
                part = self._fit_item(form, index, name, free, left) if free > 0 else None
                if part is None:
                    break
                parts.append(part)
                room -= len(part) + 2
            self._enclosing_ids.pop()
        return opening + ", ".join(parts if len(parts) == form.size else [*parts, "…"]) + closing

    def _fit_item(self, group: Group, index: int, name: str, room: int, left: int) -> str | None:
        key, item = group.items[index]
        label = key + "=" if group.joiner == "=" else ""
        if group.joiner == ": ":
            label = self.fit(key, max(room // 2, min(room, 24)), "") + ": "
        name = _item_name(group, index, name)
        room -= len(label)
        is_repeat = index > 0 and group.joiner != "=" and type(item) is type(group.items[index - 1][1])
        if is_repeat or (group.joiner == "=" and self._whole(item, room // min(left, 2), name) is None):
            item = self._without_type(item, name)
        text = self._whole(item, room, name)
        if text is None and room > 0 and (group.joiner or index == 0 or left < 3):
            # One long field must leave room for those after it.
            share = max(room // min(left, 3), min(room, 26)) if group.joiner or left < 4 else room
            text = self.fit(item, share, name)
        return label + text if text is not None and len(text) <= room else None

    def _without_type(self, value: object, name: str) -> object:
        """An object as `(name=value, …)`. Where room is short, a field or a neighbour tells its class."""
        form = self._form(value, name)
        if isinstance(form, Text) or form.joiner != "=" or form.closing != ")" or not form.items:
            return value
        return value if id(value) in self._enclosing_ids else Group("(", form.items, ")", "=", form.size)

    def _whole(self, value: object, room: int, name: str) -> str | None:
        """The rendering with nothing left out, or None if that does not fit."""
        if room <= 0:
            return None
        if type(value) is int and -(10**18) < value < 10**18:
            text: str | None = repr(value)
        elif isinstance(form := self._form(value, name), Text):
            text = form.whole()
        elif id(value) in self._enclosing_ids:
            text = f"{form.opening}…{form.closing.lstrip(',')}"
        elif form.size > len(form.items) or len(self._enclosing_ids) >= _MAX_DEPTH:
            text = None
        else:
            self._enclosing_ids.append(id(value))
            text = self._whole_group(form, room, name)
            self._enclosing_ids.pop()
        return text if text is not None and len(text) <= room else None

    def _whole_group(self, group: Group, room: int, name: str) -> str | None:
        room -= len(group.opening) + len(group.closing)
        parts = []
        for index, (key, item) in enumerate(group.items):
            label = self._whole(key, room, "") if group.joiner == ": " else key
            if label is None:
                return None
            label += group.joiner
            text = self._whole(item, room - len(label), _item_name(group, index, name))
            if text is None:
                return None
            parts.append(label + text)
            room -= len(parts[-1]) + 2
        return group.opening + ", ".join(parts) + group.closing

    def _form(self, value: object, name: str) -> Text | Group:
        # Each value is read once, so a container that another thread changes is shown consistently.
        key = (id(value), name)
        if key not in self._forms:
            try:
                self._forms[key] = (value, self._describe(value, name))
            except Exception:
                interruptions.pass_on()
                self._forms[key] = (value, forms.label(f"<{type_name(type(value))} …>"))
        return self._forms[key][1]

    def _describe(self, value: Any, name: str) -> Text | Group:
        cls = type(value)
        if cls is Text or cls is Group:
            return value  # type: ignore[no-any-return]
        owner, method = lookup(cls, "__repr__")
        kind = full_name(owner)
        if owner is str or owner is bytes or owner is bytearray:
            return self._string(value, owner, name)
        if owner is int:
            return forms.integer(value)
        if owner is float:
            return forms.label(float.__repr__(value))
        if kind in forms.BRACKETS:
            return forms.container(value, owner, self._max_items)
        if owner is object or kind == "types.SimpleNamespace":
            return forms.by_attributes(value, self._max_fields)
        if full_name(cls) in forms.SAFE_TO_REPR or forms.is_plain_time(value):
            return self._repr_text(repr(value), name)
        known = bulk.form(value, self._max_items) or forms.standard_form(
            value, owner, method, self._max_items
        )
        if known := known or mocks.form(value, self._max_items):
            return known
        if native_text.is_safe(value):
            return self._repr_text(str.__str__(repr(value)), name)
        text = standins.text_of(value) if run_reprs and type(method) is FunctionType else None
        return (
            forms.by_contents(value, owner, self._max_fields) if text is None else self._repr_text(text, name)
        )

    def _string(self, value: Any, base: Any, name: str) -> Text:
        size = base.__len__(value)
        start = base.__getitem__(value, slice(self._limit + _LOOKAHEAD))
        text = start if base is str else start.decode("latin-1")
        if redact and masking.is_secret(name, text):
            masking.remember(text if size == len(text) else f"{text}…")
            text, size = masking.MASK, len(masking.MASK)
        else:
            text = self._masked(text, size)
        quote = repr if base is str else lambda part: repr(base(part, "latin-1"))
        return self._sized(text, size, "chars" if base is str else "bytes", quote)

    def _masked(self, start: str, size: int) -> str:
        if size == len(start):
            return masking.mask(start) if redact else start
        return masking.cover(start[: self._limit], masking.spans(start) if redact else [])

    def _sized(self, text: str, size: int, unit: str, quote: Callable[[Any], str]) -> Text:
        complete = size <= self._limit + _LOOKAHEAD and len(text) <= self._limit
        return Text(text, len(text) if complete else size, unit, quote)

    def _repr_text(self, text: str, name: str) -> Text:
        """The text of a `repr`: masked, on one line, and without addresses."""
        size = len(text)
        text = self._masked(text[: self._limit + _LOOKAHEAD], size)
        if redact and name and text.endswith(("'", '"', ")")):
            text = masking.mask_value(name, text)
        if " at 0x" in text:
            text = re.sub(r" at 0x[0-9a-fA-F]+(?=[>;,])", "", text)
        if not text.isprintable():
            text = " ".join(line.strip() for line in text.splitlines())
            text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
        return self._sized(text, size, "chars", str)


def _item_name(group: Group, index: int, name: str) -> str:
    """The name that decides whether an item is masked: its key, the flag before it, or the group's."""
    if group.joiner:
        return _as_name(group.items[index][0]) or ""
    before = _as_name(group.items[index - 1][1]) if index else None
    if before is not None and group.size == 2 and group.opening == "(" and " " not in before[-60:]:
        return name if masking.is_secret(name, before) else before[-60:]
    return masking.flag_name(before) or name


def _as_name(key: Any) -> str | None:
    """The end of a text key. Headers and environments often have keys that are bytes or `str` subclasses."""
    if issubclass(type(key), str):
        return str.__getitem__(key, slice(-200, None))
    return key[-200:].decode("latin-1") if type(key) is bytes else None
