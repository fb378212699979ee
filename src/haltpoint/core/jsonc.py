"""JSON with comments and trailing commas, as editors write it. Every value knows its place in the text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.text import read_text

MAX_CHARS = 1_000_000
MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""(?P<space>[\s\ufeff\u200b]++)
    |(?P<comment>//[^\r\n]*+|/\*.*?\*/)
    |(?P<string>"(?:[^"\\\r\n]++|\\[^\r\n])*+")
    |(?P<mark>[{}\[\]:,])
    |(?P<literal>(?:true|false|null|-?(?:0|[1-9][0-9]{0,400}+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?)(?![\w.]))
    """,
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"{": "}", "[": "]"}


class Token(NamedTuple):
    kind: str
    """space, comment, string, literal, end, or the punctuation mark itself."""
    start: int
    end: int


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

    def member(self, name: str) -> "Node | None":
        """The value that counts for a key, which is its last."""
        return next((each for each in reversed(self.children) if each.key and each.key.value == name), None)


def tokens(text: str, source: str) -> Iterator[Token]:
    """Tokens that cover the whole text, then one of kind `end`. `source` names the text in errors."""
    at = 0
    while at < len(text):
        found = _TOKEN.match(text, at)
        if found is None:
            raise _error(text, source, at, _unreadable(text, at))
        yield Token(found[0] if found.lastgroup == "mark" else str(found.lastgroup), at, found.end())
        at = found.end()
    yield Token("end", at, at)


def parse(text: str, source: str, limit: int = MAX_CHARS) -> Node | None:
    """The text's value; None if it holds only comments and space."""
    if len(text) > limit:
        raise OverLimit(f"{source} is longer than {limit:,} characters. Check the path, or shorten the file.")
    parser = _Parser(text, source)
    if parser.token.kind == "end":
        return None
    root = parser.value(0)
    if parser.token.kind != "end":
        raise parser.expected("the end of the file (is there one closing bracket too many before this?)")
    return root


def load(path: Path, limit: int = MAX_CHARS) -> Any:
    """The value in a file, in any usual encoding. Raises `OSError` if it is unreadable."""
    root = parse(read_text(path, 4 * limit), str(path), limit)
    return root and root.value


def position(text: str, offset: int) -> tuple[int, int]:
    """The line and column of an offset, from 1."""
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


class _Parser:
    def __init__(self, text: str, source: str) -> None:
        self._text = text
        self._source = source
        self._tokens = (each for each in tokens(text, source) if each.kind not in ("space", "comment"))
        self.token = next(self._tokens)

    def value(self, depth: int) -> Node:
        token = self.token
        if token.kind in _CLOSERS:
            return self._container(depth + 1)
        if token.kind not in ("string", "literal"):
            raise self.expected("a value")
        self._advance()
        written = self._text[token.start : token.end]
        return Node(_string(written) if token.kind == "string" else json.loads(written), *token[1:])

    def expected(self, what: str) -> BadRequest:
        found = self._text[self.token.start : self.token.end]
        # A string is not quoted back, since it may be a secret.
        shown = {"end": "the end of the file", "string": "a string"}.get(self.token.kind, f"'{found[:20]}'")
        return _error(self._text, self._source, self.token.start, f"expected {what}, but found {shown}")

    def _advance(self) -> Token:
        token, self.token = self.token, next(self._tokens)
        return token

    def _container(self, depth: int) -> Node:
        opener = self._advance()
        if depth > MAX_DEPTH:
            line = position(self._text, opener.start)[0]
            raise OverLimit(f"{self._source}:{line}: values are nested over {MAX_DEPTH} deep. Flatten them.")
        closer, children = _CLOSERS[opener.kind], []
        while self.token.kind != closer:
            if self.token.kind == "end":
                raise _error(self._text, self._source, opener.start, f"this '{opener.kind}' is never closed")
            key = self._key() if closer == "}" else None
            children.append(self.value(depth))
            children[-1].key = key
            if self.token.kind == ",":
                self._advance()
            elif self.token.kind not in (closer, "end"):
                line = position(self._text, children[-1].end)[0]
                raise self.expected(f"a comma or '{closer}' after the value on line {line}")
        members = {each.key.value: each.value for each in children if each.key}
        value = members if closer == "}" else [each.value for each in children]
        return Node(value, opener.start, self._advance().end, children)

    def _key(self) -> Node:
        if self.token.kind != "string":
            raise self.expected("a name in double quotes")
        key = self.value(0)
        if self._text[self.token.start : self.token.end] != ":":
            raise self.expected("a colon")
        self._advance()
        return key


def _string(written: str) -> str:
    if "\\" not in written:
        return written[1:-1]
    try:
        return str(json.loads(written, strict=False))
    except ValueError:
        # One escape that JSON lacks shows that none was meant: "C:\Users\new" holds no line break.
        return re.sub(r'(?!^\\\\[^\\])\\([\\"])', r"\1", written[1:-1])


def _unreadable(text: str, at: int) -> str:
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


def _error(text: str, source: str, offset: int, cause: str) -> BadRequest:
    line, column = position(text, offset)
    return BadRequest(f"{source}:{line}:{column}: {cause}. Correct the file.")
