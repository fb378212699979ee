"""The values that have been masked, so that they are masked wherever else they appear.

The server keeps one `Secrets` for each session or call. A debugged process keeps none, and tells the server.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from json import dumps, loads

MAX_SECRETS, MAX_CHARS = 2000, 4096
_MIN_CHARS, _HEAD = 3, 4
_CUT_MARKS = ("…", "...")
_WORD_LIKE = r"(?s).{,5}|\d{,7}|(?=.{,15}$)(?:[A-Z]?[a-z]{2,}|[A-Z]{3,}|[_. -]|[^\W\d\x00-\x7f])+"
_WORD_LIKE_CHARS = 15
_REST = r"[\w+/=.~%-]*"
_QUOTED = r"""(['"`])(?=([^'"`\\\n]{3,15})\\?\1(?!:))"""
_compiled = cache(re.compile)  # A debugged process needs none of them.

Span = tuple[int, int]


class _Index:
    """Texts by their first characters."""

    def __init__(self) -> None:
        self._by_head: dict[str, tuple[str, ...]] = {}

    def add(self, value: str) -> None:
        self._by_head[value[:_HEAD]] = (*self._by_head.get(value[:_HEAD], ()), value)

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Each place that holds a value, or its start followed by a cut; and that value."""
        for start in self._starts(text):
            for value in self._by_head[text[start : start + _HEAD]]:
                end = start + (len(value) if text.startswith(value, start) else _HEAD)
                while end < min(len(text), start + len(value)) and text[end] == value[end - start]:
                    end += 1
                is_cut = text.startswith(_CUT_MARKS, end) or (end == len(text) and end - start >= 2 * _HEAD)
                if is_cut or end - start == len(value):
                    yield start, end, value

    def _starts(self, text: str) -> Iterator[int]:
        if len(self._by_head) > 50:
            yield from (n for n in range(len(text)) if text[n : n + _HEAD] in self._by_head)
            return
        for head in list(self._by_head):
            start = -1
            while (start := text.find(head, start + 1)) >= 0:
                yield start


class Secrets:
    """The first `MAX_SECRETS` values that were masked. One that could be a word counts only in quotes."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._words: set[str] = set()
        self._cut_short: set[str] = set()
        self._forwards, self._backwards = _Index(), _Index()
        self.expected: dict[str, str] = {}
        """Patterns whose first group is a value, with the name that holds it, as in a log message."""
        self.on_new: list[Callable[[Secrets], None]] = []

    def __len__(self) -> int:
        return len(self._values)

    def add(self, value: str) -> None:
        value = value[:MAX_CHARS]
        if value in self._values or len(value) < _MIN_CHARS or len(self._values) >= MAX_SECRETS:
            return
        self._values.add(value)
        whole = value.removesuffix("…").removesuffix("...")
        for spelling in _spellings(whole):
            if len(spelling) <= _WORD_LIKE_CHARS and _compiled(_WORD_LIKE).fullmatch(spelling):
                self._words.add(spelling)
                continue
            self._forwards.add(spelling)
            self._backwards.add(spelling[::-1])
            if whole != value or len(value) == MAX_CHARS:
                self._cut_short.add(spelling)
        for listener in self.on_new:
            listener(self)

    def is_word(self, text: str) -> bool:
        """Whether the text as a whole is one of the secrets that could be words."""
        return text in self._words

    def spans(self, text: str) -> Iterator[Span]:
        if not self._values:
            return
        for start, end, value in self._forwards.find(text):
            rest = _compiled(_REST).match(text, end) if value in self._cut_short else None
            yield start, rest.end() if rest else end
        if any(mark in text for mark in _CUT_MARKS):
            for start, end, _ in self._backwards.find(text[::-1]):
                yield len(text) - end, len(text) - start
        if self._words:
            quoted = _compiled(_QUOTED).finditer(text)
            yield from (found.span(2) for found in quoted if found[2] in self._words)


def _spellings(value: str) -> set[str]:
    """The value as it is, as debuggers escape it, and unescaped. The long lines of a key count singly."""
    plain = {value, value.strip()}
    if "\\" in value:
        with suppress(ValueError):
            plain.add(loads('"' + value.replace("\\'", "'") + '"'))
    if not value.isascii():  # Bytes come as Latin-1.
        with suppress(UnicodeError):
            plain.add(value.encode("latin-1").decode())
    found = set(plain)
    for each in plain:
        found |= {
            repr(each)[1:-1],
            repr(each + '"')[1:-2],
            dumps(each)[1:-1],
            dumps(each, ensure_ascii=False)[1:-1],
        }
        found.add(repr(each.encode("utf-8", "replace"))[2:-1])
        found.update(line for line in each.splitlines() if len(line) >= 16 and " " not in line)
    return {each for each in found if len(each) >= _MIN_CHARS}


_current: ContextVar[Secrets | None] = ContextVar("secrets", default=None)
_listeners: dict[str, Callable[[str], None]] = {}
_told: set[str] = set()


def current() -> Secrets | None:
    """Those of the call or session that this task works for. Tasks and `to_thread` inherit them."""
    return _current.get()


def switch_to(secrets: Secrets) -> None:
    """Makes them the current ones, for the rest of the enclosing `using` or of the task."""
    _current.set(secrets)


@contextmanager
def using(secrets: Secrets) -> Iterator[None]:
    token = _current.set(secrets)
    try:
        yield
    finally:
        _current.reset(token)


def tell_server(host: str, send: Callable[[str], None]) -> None:
    """Has a debugged process pass on each value that it masks. `host` is the part of ours that can send."""
    _listeners[host] = send
    _told.clear()


def remember(value: str) -> None:
    secrets = current()
    if secrets is not None:
        secrets.add(value)
    elif _listeners and (value := value[:MAX_CHARS]) not in _told and len(_told) < MAX_SECRETS:
        _told.add(value)
        for send in list(_listeners.values()):
            send(value)
