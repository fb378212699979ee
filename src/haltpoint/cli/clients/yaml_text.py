"""YAML edited in place, since loading and dumping would lay the whole file out again. No tag is run."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from haltpoint.cli.clients import brackets
from haltpoint.cli.clients.entry import unparsable
from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.jsonc import MAX_DEPTH, Node

MAX_CHARS = 500_000
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(slots=True)
class Block(Node):
    """A list or mapping without brackets, whose dashes or keys stand at `column`."""

    column: int = 0


class Written(str):
    """A tagged value or an alias, as it stands in the file."""


def parse(text: str, source: str) -> Node | None:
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
        raise unparsable(text, f"{source}:{mark.line + 1}:{mark.column + 1}: {error.problem}") from None
    except (YAMLError, AssertionError, ValueError) as error:
        raise unparsable(text, f"{source} is not valid YAML: {str(error).splitlines()[0]}") from None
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
            return Node(Written(self._text[start:end]), start, end)
        self._anchors.add(event.anchor)
        if isinstance(event, events.ScalarEvent):
            written = self._text[start:end].rstrip()
            value = None if written in _NULLS else Written(written) if event.tag else event.value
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


def block(value: Any, column: int = 0) -> str:
    """Lines in block style, with no final line end."""
    pad = " " * column
    if isinstance(value, list):
        return "\n".join(f"{pad}- {block(each, column + 2).lstrip()}" for each in value)
    return "\n".join(
        f"{pad}{key}:\n{block(each, column + 2)}" if _is_nested(each) else f"{pad}{key}: {_inline(each)}"
        for key, each in value.items()
    )


def put(text: str, parent: Node, key: str, value: Any) -> str:
    """The text with a mapping's key set."""
    if old := parent.member(key):
        gap = " " if old.start == old.end else ""
        if isinstance(old, Block) and isinstance(value, list):
            lines = f"\n{' ' * old.column}".join(f"- {_inline(each)}" for each in value)
            return text[: old.start] + lines + text[old.end :]
        return text[: old.start] + gap + _inline(value) + text[old.end :]
    if isinstance(parent, Block):
        return _after_line(text, parent.end, block({key: value}, parent.column))
    return brackets.insert(text, parent, key, value, brackets.YAML_COMMENT)


def append(text: str, items: Node, value: Any, parent: Node | None) -> str:
    """The text with one more item in a list, which may be empty or null. The root has no `parent`."""
    if isinstance(items, Block):
        return _after_line(text, items.end, block([value], items.column))
    plain_empty = text[items.start : items.end].replace(" ", "") in ("[]", *_NULLS)
    if plain_empty and (parent is None or isinstance(parent, Block)):
        before = text[: items.start].rstrip(" ")
        text = before + text[items.end :]
        lines = block([value], parent.column + 2 if isinstance(parent, Block) else 0)
        if not before or before.endswith("\n"):
            rest = text[len(before) :]
            return before + lines + (rest if rest[:1].isspace() else "\n" + rest)
        return _after_line(text, len(before), lines)
    if items.value is None:
        return f"{text[: items.start]} {brackets.inline([value])}{text[items.end :]}"
    return brackets.insert(text, items, None, value, brackets.YAML_COMMENT)


def delete(text: str, items: Node, item: Node) -> str:
    """The text without a list's item. The comments above and below it stay."""
    if not isinstance(items, Block):
        return brackets.delete(text, items, item, brackets.YAML_COMMENT)
    start = brackets.line_start(text, item.start)
    while start and text[start + items.column : start + items.column + 1] != "-":
        start = brackets.line_start(text, start - 1)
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
    if isinstance(value, Written) or (
        isinstance(value, str) and re.fullmatch(r"[a-z][\w-]{4,}", value) and value != "false"
    ):
        return value
    return brackets.inline(value)


def _line_end(text: str, at: int) -> int:
    found = re.compile(r"\r?\n").search(text, at)
    return found.start() if found else len(text)


def _after_line(text: str, at: int, lines: str) -> str:
    end = _line_end(text, at)
    return f"{text[:end]}\n{lines}{text[end:]}"
