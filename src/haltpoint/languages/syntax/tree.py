"""Syntax trees. Nothing here recurses, since a file may nest to any depth."""

import bisect
import functools
import importlib
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import tree_sitter

PARSE_SECONDS = 2.0
_CHUNK_BYTES = 256  # The time is checked once for each.

Path = tuple[str, ...]
"""A name, then members and indexes as they are written: `("p", "->items", "[i]")`."""


class Node:
    """A node that knows its parent, and the `field` that it fills there. Offsets count bytes."""

    def __init__(self, raw: "tree_sitter.Node", source: bytes, parent: "Node | None", field: str) -> None:
        self._raw, self.source, self.field = raw, source, field
        self.parent: Node = parent or self
        """The root is its own parent."""
        self.type, self.is_named, self.start, self.end = raw.type, raw.is_named, raw.start_byte, raw.end_byte
        self.first, self.last = raw.start_point[0] + 1, raw.end_point[0] + 1

    @property
    def text(self) -> str:
        return self.source[self.start : self.end].decode(errors="replace")

    @property
    def has_error(self) -> bool:
        return self._raw.has_error

    @functools.cached_property
    def children(self) -> list["Node"]:
        """Without comments, and without the tokens that the parser made up to get past an error."""
        cursor, found = self._raw.walk(), []
        has_more = cursor.goto_first_child()
        while has_more and (raw := cursor.node):
            if raw.end_byte > raw.start_byte and not raw.type.endswith("comment"):
                found.append(Node(raw, self.source, self, cursor.field_name or ""))
            has_more = cursor.goto_next_sibling()
        return found

    @property
    def named(self) -> list["Node"]:
        """The children that are no keywords or punctuation."""
        return [each for each in self.children if each.is_named]

    def child(self, *kinds: str) -> "Node | None":
        """The first child that has one of these fields or types."""
        return next((each for each in self.children if each.field in kinds or each.type in kinds), None)

    def text_of(self, *kinds: str) -> str:
        return found.text if (found := self.child(*kinds)) else ""

    def holds(self, offset: int) -> bool:
        return self.start <= offset < self.end

    def lineage(self) -> Iterator["Node"]:
        """This node and those around it, from the inside out, without the root."""
        node = self
        while node.parent is not node:
            yield node
            node = node.parent

    def walk(self, enters: Callable[["Node"], bool] = lambda _: True) -> Iterator["Node"]:
        """The nodes below this one, in order, without the insides of those that `enters` refuses."""
        pending = self.children[::-1]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children) if enters(node) else ()

    def overlapping(self, start: int, end: int) -> Iterator["Node"]:
        """The nodes below this one that have a part between two offsets, in order."""
        pending = [self]
        while pending:
            if (node := pending.pop()) is not self:
                yield node
            low = bisect.bisect_right(node.children, start, key=lambda each: each.end)
            high = bisect.bisect_left(node.children, end, key=lambda each: each.start)
            pending += reversed(node.children[low:high])


class Mention(NamedTuple):
    """A place where code names a variable, perhaps with members."""

    path: Path
    token: Node
    """The variable's own."""
    following: list[str]
    """The types of the next two tokens."""
    is_called: bool


def parse(package: str, function: str, source: bytes) -> Node:
    """The tree of as much of `source` as can be parsed in time, by the grammar that `function` gives."""
    import tree_sitter

    language = tree_sitter.Language(getattr(importlib.import_module(package), function)())
    deadline = time.thread_time() + PARSE_SECONDS

    def read(offset: int, _: object) -> bytes:
        return source[offset : offset + _CHUNK_BYTES] if time.thread_time() < deadline else b""

    return Node(tree_sitter.Parser(language).parse(read).root_node, source, None, "")
