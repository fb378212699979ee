"""Reading and editing JSON with comments and trailing commas. An edit leaves all other text as it was."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.text import read_text

MAX_CHARS = 1_000_000
MAX_DEPTH = 100

_SPACE_AND_COMMENTS = r"(?:[\s\ufeff\u200b]++|//[^\r\n]*+|/\*.*?\*/)*+"
_TOKEN = re.compile(
    _SPACE_AND_COMMENTS
    + r"""(?:(?P<string>"(?:[^"\\\r\n]++|\\[^\r\n])*+")
    |(?P<mark>[{}\[\]:,])
    |(?P<literal>(?:true|false|null|-?(?:0|[1-9][0-9]{0,400}+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?)(?![\w.]))
    |(?P<end>\Z)
    |(?P<unreadable>.))""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"{": "}", "[": "]"}


@dataclass(slots=True)
class Node:
    """A value, which was written as `text[start:end]`."""

    value: Any
    start: int
    end: int
    children: list["Node"] = field(default_factory=list)
    """An array's items or an object's values, in the order written, repeated keys included."""
    key: "Node | None" = None
    """The name before it, in an object."""
    comma: int | None = None
    """The offset of the comma after it, if there is one."""

    def member(self, name: str) -> "Node | None":
        """An object's value for a key; the last, if the key is repeated."""
        return next((each for each in reversed(self.children) if each.key and each.key.value == name), None)


def parse(text: str, source: str, limit: int = MAX_CHARS) -> Node | None:
    """The text's value; None if it holds only comments and space."""
    if len(text) > limit:
        raise OverLimit(f"{source} is longer than {limit:,} characters. Check the path, or shorten the file.")
    scanner = _Scanner(text, source)
    root = None if scanner.kind == "end" else scanner.value(0)
    if scanner.kind != "end":
        raise scanner.expected("the end of the file (is there one closing bracket too many before this?)")
    return root


def load(path: Path, limit: int = MAX_CHARS) -> Any:
    """The value in a file, in any usual encoding. Raises `OSError` if it is unreadable."""
    root = parse(read_text(path, 4 * limit), str(path), limit)
    return root and root.value


def put(text: str, parent: Node, key: str, value: Any) -> str:
    """The text with an object's key set. A new member is laid out like its neighbours."""
    if old := parent.member(key):
        return text[: old.start] + inline(value) + text[old.end :]
    close = parent.end - 1
    last = parent.children[-1] if parent.children else None
    if last and "\n" not in text[parent.start : close]:
        return append_inline(text, parent, f"{inline(key)}: {inline(value)}")
    first_indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    unit = first_indent[1] if first_indent else "  "
    outer = _indent(text, parent.start)
    indent = outer + unit
    if last and last.key and "\n" in text[parent.start : last.key.start]:
        indent = _indent(text, last.key.start)
    body = inline(value) if isinstance(value, list) else json.dumps(value, indent=unit, ensure_ascii=False)
    new = f"\n{inline(key)}: {body}".replace("\n", "\n" + indent) + ("," if last and last.comma else "")
    at = len(text[:close].rstrip())
    if line_end := re.search(r"\r?\n", text[at:close]):
        at += line_end.start()
        text = text[:at] + new + text[at:]
    else:
        text = f"{text[:at]}{new}\n{outer}{text[close:]}"
    return f"{text[: last.end]},{text[last.end :]}" if last and not last.comma else text


def append_inline(text: str, parent: Node, written: str) -> str:
    """The text with one more member or item between the parent's brackets, on the line of its last."""
    at, separator = (parent.children[-1].end, ", ") if parent.children else (parent.end - 1, "")
    return text[:at] + separator + written + text[at:]


def delete(text: str, parent: Node, child: Node) -> str:
    """The text without a member or item, and its comma. The comments around it stay."""
    start = (child.key or child).start
    if child.comma:
        text = text[: child.comma] + text[child.comma + 1 :]
    before, after = text[:start].rstrip(" \t"), text[child.end :]
    if before.endswith("\n"):
        blank = re.match(r"[ \t]*\r?\n", after)
        before, after = (before, after[blank.end() :]) if blank else (text[:start], after.lstrip(" \t"))
    if before[parent.start :].strip() in ("{", "[") and after.lstrip()[0] in "}]":
        return before.rstrip() + after.lstrip()
    if not child.comma and len(parent.children) > 1 and (comma := parent.children[-2].comma):
        before = before[:comma] + before[comma + 1 :]
    return before + after


def inline(value: Any) -> str:
    """The value as JSON on one line."""
    return json.dumps(value, ensure_ascii=False)


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def _indent(text: str, offset: int) -> str:
    line = text[line_start(text, offset) : offset]
    return line.removesuffix(line.lstrip(" \t"))


class _Scanner:
    """Reads values. The token at `start` to `end` is a string, a literal, the end, or a punctuation mark."""

    def __init__(self, text: str, source: str) -> None:
        self._text = text
        self._source = source
        self.kind, self.start, self.end = "", 0, 0
        self._advance()

    def value(self, depth: int) -> Node:
        if self.kind in _CLOSERS:
            return self._container(depth + 1)
        if self.kind not in ("string", "literal"):
            raise self.expected("a value")
        written = self._text[self.start : self.end]
        node = Node(_string(written) if self.kind == "string" else json.loads(written), self.start, self.end)
        self._advance()
        return node

    def expected(self, what: str) -> BadRequest:
        # A string is not quoted back, since it may be a secret.
        unquoted = {"end": "the end of the file", "string": "a string"}
        found = unquoted.get(self.kind, f"'{self._text[self.start : self.end][:20]}'")
        return self._error(self.start, f"expected {what}, but found {found}")

    def _advance(self) -> None:
        token = _TOKEN.match(self._text, self.end)
        assert token and token.lastgroup
        self.kind = token["mark"] or token.lastgroup
        self.start, self.end = token.span(token.lastgroup)
        if self.kind == "unreadable":
            raise self._error(self.start, _why_unreadable(self._text, self.start))

    def _container(self, depth: int) -> Node:
        opener, start = self.kind, self.start
        self._advance()
        if depth > MAX_DEPTH:
            where = f"{self._source}:{self._line(start)}"
            raise OverLimit(f"{where}: values are nested over {MAX_DEPTH} deep. Flatten them.")
        closer, children = _CLOSERS[opener], []
        while self.kind != closer:
            if self.kind == "end":
                raise self._error(start, f"this '{opener}' is never closed")
            key = self._key() if closer == "}" else None
            children.append(child := self.value(depth))
            child.key = key
            if self.kind == ",":
                child.comma = self.start
                self._advance()
            elif self.kind not in (closer, "end"):
                raise self.expected(f"a comma or '{closer}' after the value on line {self._line(child.end)}")
        members = {each.key.value: each.value for each in children if each.key}
        value = members if closer == "}" else [each.value for each in children]
        node = Node(value, start, self.end, children)
        self._advance()
        return node

    def _key(self) -> Node:
        if self.kind != "string":
            raise self.expected("a name in double quotes")
        key = self.value(0)
        if self._text[self.start : self.end] != ":":
            raise self.expected("a colon")
        self._advance()
        return key

    def _line(self, offset: int) -> int:
        return self._text.count("\n", 0, offset) + 1

    def _error(self, offset: int, cause: str) -> BadRequest:
        column = offset - line_start(self._text, offset) + 1
        return BadRequest(f"{self._source}:{self._line(offset)}:{column}: {cause}. Correct the file.")


def _string(written: str) -> str:
    if "\\" not in written:
        return written[1:-1]
    try:
        return str(json.loads(written, strict=False))
    except ValueError:
        # An invalid escape shows that the backslashes are literal: "C:\Users\new" holds no line break.
        return re.sub(r'(?!^\\\\[^\\])\\([\\"])', r"\1", written[1:-1])


def _why_unreadable(text: str, at: int) -> str:
    if text.startswith("/*", at):
        return "this comment is never closed with */"
    if text[at] == '"':
        return "this string is not closed on its line (a backslash before its last quote must be doubled)"
    if text.startswith("```", at):
        return "this line is a Markdown code fence, not JSON"
    if text[at] in "'`“”„‘’":
        return f'strings take straight double quotes ("), not {text[at]}'
    if text[at] == "#":
        return "comments start with //, not #"
    if text.startswith(("<<<<<<<", "=======", ">>>>>>>"), at):
        return "a merge conflict is unresolved"
    if text[at] == "\0":
        return "there is a NUL character: save the file as UTF-8"
    word = re.match(r"[\w.+-]+|.", text[at : at + 20], re.DOTALL)
    return f"{word and word[0]!r} is no JSON value: names and text go in double quotes"
