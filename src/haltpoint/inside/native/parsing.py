"""Parses the expressions of C++ and Rust that only read: no assignments, casts, closures or macros."""

from __future__ import annotations

import functools
import re
from typing import Any

Node = tuple[Any, ...]
"""Its kind, then its parts: literal, name, member, index, method, call, unary or binary."""

_TOKEN = re.compile(
    r"""\s*("(?:\\.|[^"\\])*"|b?'(?:\\x\w\w|\\.|[^'\\])'|(?<=\.)\d+|\d+\.\d+(?:[eE][-+]?\d+)?\w*|\d\w*"""
    r"|[^\W\d]\w*(?:::\w+)*|->|&&|\|\||[=!<>]=|<<|>>|\+\+|--|\S)"
)
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_RUST_LEVELS = ("||", "&&", "== != < <= > >=", "|", "^", "&", "<< >>", "+ -", "* / %")
_INTEGER = re.compile(r"(0[xX][\da-fA-F]+|0[bo]\d+|\d+)(?:[iu](?:\d+|size)|([uU]?)([lL]*))")
_ESCAPE = re.compile(rb"\\(x[\da-fA-F]{2}|u\{\w+\}|[0-7]{1,3}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"\\": b"\\", b'"': b'"', b"'": b"'"}
_WORDS = {"true": True, "false": False, "nullptr": 0, "NULL": 0}


class Unsupported(Exception):
    """We cannot work this out, though the debugger might."""


class Char(int):
    pass


class Long(int):
    bits = 64


class Unsigned(int):
    bits = 64


class Unsigned32(Unsigned):
    bits = 32


def integer(number: int, size: int, is_signed: bool) -> int:
    """A number from the program, as C promotes it."""
    if size >= 4 and not is_signed and size <= 8:
        return (Unsigned if size == 8 else Unsigned32)(number)
    return Long(number) if size == 8 else number


@functools.lru_cache(maxsize=512)
def parse(text: str, is_rust: bool) -> Node | None:
    """None for what is beyond this grammar."""
    parser = _Parser(text, is_rust)
    try:
        tree = parser.binary()
    except (Unsupported, ValueError, RecursionError):
        return None
    return None if parser.tokens else tree


def needs_help(text: str, is_rust: bool, is_c: bool = False) -> bool:
    """Whether the expression might involve a string, a container, a smart pointer or Rust's division."""
    tree = None if is_c and '"' not in text else parse(text, is_rust)
    return tree is not None and not _is_plain(tree, is_rust)


def _is_plain(node: Node, is_rust: bool) -> bool:
    kind = node[0]
    if kind == "binary":
        if is_rust and node[1] in ("/", "%"):  # CodeLLDB would divide as Python does.
            return False
        compares_objects = node[1] in ("==", "!=") and all(each[0] in ("name", "member") for each in node[2:])
        return not compares_objects and all(_is_plain(each, is_rust) for each in node[2:])
    if kind == "unary":
        return node[1] != "*" and _is_plain(node[2], is_rust)
    if kind == "member":
        return not is_rust and node[3] == "." and _is_plain(node[1], is_rust)
    return kind == "name" or (kind == "literal" and not isinstance(node[1], bytes))


def _unescape(found: re.Match[bytes]) -> bytes:
    code = found[1]
    if code in _ESCAPED:
        return _ESCAPED[code]
    if code[:1] == b"u":
        return chr(int(code[2:-1], 16)).encode()
    return bytes([int(code[1:], 16) if code[:1] == b"x" else int(code, 8)])


class _Parser:
    def __init__(self, text: str, is_rust: bool) -> None:
        self.tokens: list[str] = _TOKEN.findall(text)[::-1]
        self._is_rust = is_rust
        self._levels = _RUST_LEVELS if is_rust else _LEVELS

    def _take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def _next(self, pattern: str = ".+") -> str:
        if not (self.tokens and re.fullmatch(pattern, self.tokens[-1])):
            raise Unsupported
        return self.tokens.pop()

    def binary(self, level: int = 0) -> Node:
        if level == len(self._levels):
            return self._unary()
        left = self.binary(level + 1)
        while sign := self._take(*self._levels[level].split()):
            left = ("binary", sign, left, self.binary(level + 1))
        return left

    def _unary(self) -> Node:
        if sign := self._take("!", "-", "*", "&"):
            return ("unary", sign, self._unary())
        node = self._atom()
        while sign := self._take(".", "->", "["):
            if sign == "[":
                node = ("index", node, self.binary())
                self._next(r"\]")
            else:
                name = self._next(r"\w+")
                is_call = self._take("(")
                node = (
                    ("method", node, name, sign, self._arguments())
                    if is_call
                    else ("member", node, name, sign)
                )
        return node

    def _arguments(self) -> tuple[Node, ...]:
        found: list[Node] = []
        while not self._take(")"):
            if found:
                self._next(",")
            found.append(self.binary())
        return tuple(found)

    def _atom(self) -> Node:
        token = self._next()
        if token == "(":
            inner = self.binary()
            self._next(r"\)")
            return inner
        if len(token) > 1 and token[-1] in "\"'":
            data = _ESCAPE.sub(_unescape, token.removeprefix("b")[1:-1].encode())
            return ("literal", data if token[-1] == '"' else Char(ord(data.decode())))
        if token[0].isdigit():
            return ("literal", self._number(token.replace("_", "")))
        if token in _WORDS:
            return ("literal", _WORDS[token])
        if not re.match(r"\w", token):
            raise Unsupported
        return ("call", token, self._arguments()) if self._take("(") else ("name", token)

    def _number(self, token: str) -> float:
        whole = _INTEGER.fullmatch(token)
        if not whole:
            return float(token.removesuffix("f64"))
        number = int(whole[1], (10 if self._is_rust else 8) if re.match(r"0\d", whole[1]) else 0)
        return (Unsigned if whole[3] else Unsigned32)(number) if whole[2] else number
