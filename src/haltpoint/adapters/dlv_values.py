"""Delve's text for a value, less the types that it spells out before the contents."""

import codecs
import json
import re

_STRING = r'"(?:\\.|[^"\\])*"'
_NAME = r"[\w./-]+(?:\[[\w./,*\[\] -]*\])?"
_EMPTY = r"(?:interface|struct) \{\}"
_TYPE = rf"(?:\*|\[\d*\]|map\[[\w./*-]+\])*(?:{_EMPTY}|(?!{_EMPTY}){_NAME})"
_POINTER = re.compile(r'\*?\(\*"[\w./-]+"\)\((0x\w+)\)|' + _STRING)
# An unnamed struct's type lists every field, with its package.
_FIELDS = re.compile(rf"{_STRING}|(struct \{{ (?:{_STRING}|interface \{{\}}|struct \{{\}}|[^{{}}\"])* \}})")
_MEMBER = re.compile(
    rf"{_STRING}|(?<=: )(?:{_TYPE} (?:len: \d+, cap: \d+, )?(?=[\[{{]|nil\b|b\")"
    r"|(?:interface \{\}|any)\(\w+\) )()"
)
_SPARE = re.compile(rf"{_STRING}|(, (?=\]))")
# Delve names a number after any constant of its type that has that value.
_CONSTANT = re.compile(r"^internal/[\w/.]+ \((-?\d+)\)$")
_BYTES = re.compile(rf"{_STRING}|(\[\]uint8 len: \d+, cap: \d+, )\[(\d+(?:,\d+)*)(?:,(\.\.\.\+\d+ more))?\]")
# Of an interface that lies too deep, Delve gives the type that it holds and its own address.
_UNREAD = re.compile(
    rf"{_STRING}|(?:interface \{{\}}|\b[\w./]+)\(([^()\s]+)\) "
    r'\*\(\*(?:interface \{\}|"?[\w./]+"?)\)\(0x\w+\)'
)
_SYNC = r"sync\.(?:(?:RW)?Mutex|WaitGroup|Once|Cond|Pool)"
_CONTEXT = r"context\.Context\(\*?context\.((?:cancel|timer|background|todo)Ctx)\)"
_MACHINERY = re.compile(
    rf"{_STRING}|(?:^|(?<=: ))(?P<whole>\*?{_SYNC} \{{|\(\*{_SYNC}\)\(0x\w+\)|{_CONTEXT} (?:\*?\{{|\.\.\.))"
)
_BRACE = re.compile(rf"{_STRING}|[{{}}]")
_MAX_DEPTH = 4


def _as_text(found: re.Match[str]) -> str:
    """A slice of bytes as `b"text"`, if it is printable UTF-8. One that is cut may end within a character."""
    if not found[1]:
        return found[0]
    try:
        data = bytes(map(int, found[2].split(",")))
        text = codecs.getincrementaldecoder("utf-8")().decode(data, final=not found[3])
    except ValueError:
        return found[0]
    is_text = text.strip() and re.sub(r"[\t\r\n]", "", text).isprintable()
    return f"{found[1]}b{json.dumps(text, ensure_ascii=False)}{found[3] or ''}" if is_text else found[0]


def without_machinery(text: str, start: int = 0) -> str:
    """The text less the insides of the locks and contexts from `start` on. A state that was read stays."""
    position = 0
    while found := _MACHINERY.search(text, position):
        position = found.end()
        if found["whole"] and found.start() >= start:
            end = _closed(text, position) if found[0].endswith("{") else position
            state = re.search(r"\bstate: \d+\b", text[position:end])
            short = f"context.{found[2]}(…)" if found[2] else f"{{{state[0]}, …}}" if state else "{…}"
            text, position = text[: found.start()] + short + text[end:], found.start() + len(short)
    return text


def _closed(text: str, position: int) -> int:
    """Where the brace that is open at `position` has closed. If Delve has cut it, where the dots begin."""
    depth = 1
    for found in _BRACE.finditer(text, position):
        depth += {"{": 1, "}": -1}.get(found[0], 0)
        if not depth:
            return found.end()
    return len(text.removesuffix("..."))


def contents_first(text: str) -> str:
    """Only the outermost value keeps its type, if that has a name."""
    if text.startswith('"'):
        return text
    text = re.sub(r"^(\*testing\.[TBF]) \{.*", r"\1 {…}", text, flags=re.DOTALL)
    text = _BYTES.sub(_as_text, text)
    text = _UNREAD.sub(lambda found: f"{found[1]}(…)" if found[1] else found[0], text)
    text = without_machinery(text, start=1)
    text = _POINTER.sub(lambda found: found[1] or found[0], text)
    for _ in range(_MAX_DEPTH):
        text = _FIELDS.sub(lambda found: "struct" if found[1] else found[0], text)
    for wordy in (_MEMBER, _SPARE):
        text = wordy.sub(lambda found: found[0] if found[1] is None else "", text)
    return _CONSTANT.sub(r"\1", re.sub(r"^\*?struct (?=\{\w+: )", "", text))
