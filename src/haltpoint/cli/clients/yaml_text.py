"""YAML that is read with ruamel.yaml and edited in place. No tag is run.

ruamel.yaml cannot write the file back: it changes spacing, indentation, `{a: b}` in lists and unused anchors,
and fails on a comment above `[]`, which is how dsh's file starts. So new text is spliced in at its offsets.
"""

import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from haltpoint.cli.clients.entry import parse_error, unsafe_edit, wrong_shape
from haltpoint.core import jsonc
from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.jsonc import MAX_DEPTH, Node

MAX_CHARS = 500_000
_NULLS = ("", "~", "null", "Null", "NULL")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*)*+,")


@dataclass(slots=True)
class Block(Node):
    """A list or mapping without brackets, whose dashes or keys stand at `column`."""

    column: int = 0


class Verbatim(str):
    """A tagged value or an alias, kept as the text that it has in the file."""


class Document:
    """A parsed file. Each method gives the edited text, once it has read that back and found it right."""

    def __init__(self, text: str, source: str, kind: type, shape: str) -> None:
        """The top level must be empty or of that `kind`, which `shape` puts in words."""
        self.text, self.source = text, source
        self.root = _parse(text, source)
        if self.root and not isinstance(self.root.value, kind | None):
            raise wrong_shape(source, "the top level", shape)

    def start(self, value: Any) -> str:
        """Gives a file that holds only comments its first value."""
        gap = "\n" if self.text and not self.text.endswith("\n") else ""
        self.root = Node(value, 0, 0)
        return self._checked(f"{self.text}{gap}{_block(value)}\n")

    def update(self, mapping: Node, changes: Mapping[str, Any]) -> str:
        """Sets keys of a mapping."""
        text = self.text
        # From the end backwards, so that the offsets still to be used stay true. New keys go at the end.
        offsets = {each.key.value: each.start for each in mapping.children if each.key}
        in_order = sorted(changes, key=lambda key: offsets.get(key, len(self.text)))
        for key in reversed(in_order):
            text = _put(text, mapping, key, changes[key])
        mapping.value.update(changes)
        return self._checked(text)

    def append(self, items: Node, value: Any) -> str:
        """Adds to a list, which may be empty or null. It is the top level, or a value there."""
        assert self.root
        text = _append(self.text, items, value, self.root if items.key else None)
        items.value = [*(items.value or []), value]
        if items.key:
            self.root.value[items.key.value] = items.value
        return self._checked(text)

    def delete(self, items: Node, item: Node) -> str:
        """Takes an item out of a list. The comments above and below it stay."""
        items.value.remove(item.value)
        if isinstance(items, Block):
            return self._checked(_delete_lines(self.text, items, item))
        return self._checked(jsonc.delete(self.text, items, item))

    def _checked(self, text: str) -> str:
        with contextlib.suppress(BadRequest):
            if (read_back := _parse(text, self.source)) and self.root and read_back.value == self.root.value:
                return text
        raise unsafe_edit(self.source)


def _parse(text: str, source: str) -> Node | None:
    """The one document, whose scalars are text or None; None if there are only comments."""
    if len(text) > MAX_CHARS:
        raise OverLimit(
            f"{source} is longer than {MAX_CHARS:,} characters. Use --print, and edit it by hand."
        )
    # Bytes that are not UTF-8 are kept as surrogates, which the parser refuses.
    readable = re.sub("[\udc80-\udcff]", "x", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            reader = _Reader(readable, source, YAML(typ="safe", pure=True).parse(readable))
            documents = [
                reader.node(next(reader.events), 0)
                for event in reader.events
                if isinstance(event, events.DocumentStartEvent)
            ]
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise parse_error(text, f"{source}:{mark.line + 1}:{mark.column + 1}: {error.problem}") from None
    except (YAMLError, AssertionError, ValueError) as error:
        raise parse_error(text, f"{source} is not valid YAML: {str(error).splitlines()[0]}") from None
    if len(documents) > 1:
        raise BadRequest(f"{source} holds several YAML documents. Join them, without the --- between.")
    return documents[0] if documents else None


class _Reader:
    def __init__(self, text: str, source: str, stream: Iterator[Any]) -> None:
        self.events = stream
        self._text = text
        self._source = source
        self._anchors: set[str] = set()

    def node(self, event: Any, depth: int) -> Node:
        start, end = event.start_mark.index, event.end_mark.index
        where = f"{self._source}:{event.start_mark.line + 1}"
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise BadRequest(f"{where}: *{event.anchor} names no anchor. Correct the file.")
            return Node(Verbatim(self._text[start:end]), start, end)
        self._anchors.add(event.anchor)
        if isinstance(event, events.ScalarEvent):
            written = self._text[start:end].rstrip()
            value = None if written in _NULLS else Verbatim(written) if event.tag else event.value
            return Node(value, start, start + len(written))
        if depth > MAX_DEPTH:
            raise OverLimit(f"{where}: values are nested over {MAX_DEPTH} deep. Flatten them.")
        children: list[Node] = []
        while not isinstance(inner := next(self.events), events.CollectionEndEvent):
            children.append(self.node(inner, depth + 1))
        value = [each.value for each in children]
        if isinstance(event, events.MappingStartEvent):
            children, value = self._members(children)
        if event.flow_style:
            for child in children:
                if comma := _COMMA.match(self._text, child.end):
                    child.comma = comma.end() - 1
            return Node(value, start, inner.end_mark.index, children)
        # The event ends at the first key or dash, or just after the dash of a list that is not indented.
        column = event.end_mark.column
        if isinstance(value, list) and self._text[end : end + 1] != "-":
            column -= 1
        return Block(value, start, children[-1].end, children, column=column)

    def _members(self, nodes: list[Node]) -> tuple[list[Node], dict[str, Any]]:
        members: dict[str, Any] = {}
        for key, child in zip(nodes[::2], nodes[1::2], strict=True):
            if key.value != "<<" and str(key.value) in members:
                line = self._text.count("\n", 0, key.start) + 1
                raise BadRequest(f"{self._source}:{line}: the key {key.value} is repeated. Correct the file.")
            child.key, members[str(key.value)] = key, child.value
            if child.start == child.end:
                # The parser places a missing value at whatever comes next.
                colon = re.compile(r"[ \t]*:|").match(self._text, key.end)
                child.start = child.end = colon.end() if colon else key.end
        return nodes[1::2], members


def _block(value: Any, column: int = 0) -> str:
    """Lines in block style, with no final line end."""
    pad = " " * column
    if isinstance(value, list):
        return "\n".join(f"{pad}- {_block(each, column + 2).lstrip()}" for each in value)
    return "\n".join(
        f"{pad}{key}:\n{_block(each, column + 2)}" if _is_nested(each) else f"{pad}{key}: {_inline(each)}"
        for key, each in value.items()
    )


def _put(text: str, parent: Node, key: str, value: Any) -> str:
    if old := parent.member(key):
        gap = " " if old.start == old.end else ""
        if isinstance(old, Block) and isinstance(value, list):
            lines = f"\n{' ' * old.column}".join(f"- {_inline(each)}" for each in value)
            return text[: old.start] + lines + text[old.end :]
        return text[: old.start] + gap + _inline(value) + text[old.end :]
    if isinstance(parent, Block):
        return _after_line(text, parent.end, _block({key: value}, parent.column))
    return jsonc.append_inline(text, parent, f"{jsonc.inline(key)}: {jsonc.inline(value)}")


def _append(text: str, items: Node, value: Any, parent: Node | None) -> str:
    if isinstance(items, Block):
        return _after_line(text, items.end, _block([value], items.column))
    plain_empty = text[items.start : items.end].replace(" ", "") in ("[]", *_NULLS)
    if plain_empty and (parent is None or isinstance(parent, Block)):
        before = text[: items.start].rstrip(" ")
        text = before + text[items.end :]
        lines = _block([value], parent.column + 2 if isinstance(parent, Block) else 0)
        if not before or before.endswith("\n"):
            rest = text[len(before) :]
            return before + lines + (rest if rest[:1].isspace() else "\n" + rest)
        return _after_line(text, len(before), lines)
    if items.value is None:
        return f"{text[: items.start]} {jsonc.inline([value])}{text[items.end :]}"
    return jsonc.append_inline(text, items, jsonc.inline(value))


def _delete_lines(text: str, items: Block, item: Node) -> str:
    start = jsonc.line_start(text, item.start)
    while start and text[start + items.column : start + items.column + 1] != "-":
        start = jsonc.line_start(text, start - 1)
    before, after = text[:start], text[_line_end(text, item.end) :]
    if len(items.children) == 1 and items.key is None:
        return f"{before}[]{after}"
    text = before + after.removeprefix("\r").removeprefix("\n")
    if len(items.children) == 1 and items.key:
        colon = text.index(":", items.key.end) + 1
        return f"{text[:colon]} []{text[colon:]}"
    return text


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and isinstance(value[0], dict))


def _inline(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, Verbatim) or (
        isinstance(value, str) and re.fullmatch(r"[a-z][\w-]{4,}", value) and value != "false"
    ):
        return value
    return jsonc.inline(value)


def _line_end(text: str, at: int) -> int:
    found = re.compile(r"\r?\n").search(text, at)
    return found.start() if found else len(text)


def _after_line(text: str, at: int, lines: str) -> str:
    end = _line_end(text, at)
    return f"{text[:end]}\n{lines}{text[end:]}"
