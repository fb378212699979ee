"""Reads a path such as `cfg["headers"]["accept"]` back through time: by its name, or else by its objects."""

import ast
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from haltpoint.bridges.replay.expressions import Evaluator, ExpressionFailed, Scopes, Undefined
from haltpoint.recording.errors import NotRecorded
from haltpoint.recording.index import Recording
from haltpoint.recording.records import Described, Reference
from haltpoint.recording.state import State, render

_COMPARED_CHARS = 4000
_HELD = "<object>"
_UNKNOWN_PART = re.compile(r"<[^<>]*not recorded>")
_CONTENTS, _DROPPED, _KNOWN_AGAIN = b"\n#%d [", b"\n#%d null", b"\n~%d\n"


class Reading(NamedTuple):
    text: str | None
    """None if it is not recorded at that moment, or does not exist."""
    exists: bool = True


def read(state: State, node: ast.expr, scopes: Scopes, bound: dict[str, Any]) -> Reading:
    try:
        value = Evaluator(state, scopes, bound).value(node)
    except (Undefined, ExpressionFailed):
        return Reading(None, False)
    except NotRecorded:
        return Reading(None)
    is_unknown = isinstance(value, Described) and value.text is None
    is_unknown |= isinstance(value, Reference) and state.find_contents(value) is None
    return Reading(None if is_unknown else render(state, value, _COMPARED_CHARS))


def may_be_same(one: str | None, other: str | None) -> bool:
    """Whether two texts differ only where one of them was not recorded."""
    if one is None or other is None or one == other:
        return one == other
    return _fits(one, other) or _fits(other, one)


def _fits(partial: str, whole: str) -> bool:
    first, *parts = _UNKNOWN_PART.split(partial)
    if not parts or not whole.startswith(first):
        return False
    at = len(first)
    for part in parts[:-1]:
        if (at := whole.find(part, at)) < 0:
            return False
        at += len(part)
    return whole.endswith(parts[-1], at)


def _splits(node: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """Each start of a path, the shortest first, with the path from its object on."""
    held = ast.Name(_HELD)
    if isinstance(node, ast.Attribute):
        return [
            *((start, ast.Attribute(rest, node.attr)) for start, rest in _splits(node.value)),
            (node, held),
        ]
    if isinstance(node, ast.Subscript):
        return [
            *((start, ast.Subscript(rest, node.slice)) for start, rest in _splits(node.value)),
            (node, held),
        ]
    return [(node, held)]


def _is_recorded_at(recording: Recording, prefix: bytes, number: int) -> bool:
    chunk = recording.chunk(number)
    start = chunk.ends[number - chunk.first - 1] if number > chunk.first else 0
    return chunk.text.find(prefix, start, chunk.ends[number - chunk.first]) >= 0


@dataclass
class Trail:
    """The objects along a path. They are followed back to where each was made, whatever names they had."""

    recording: Recording
    node: ast.expr
    scopes: Scopes
    _objects: dict[int, Reference] = field(default_factory=dict)
    """By their places in the path."""

    def __post_init__(self) -> None:
        self._splits = _splits(self.node)

    def __bool__(self) -> bool:
        return bool(self._objects)

    def pick_up(self, state: State, scopes: Scopes, bound: dict[str, Any]) -> None:
        """Follows the objects that the name leads to at this moment."""
        self._objects = {}
        self._take(state, [start for start, _ in self._splits], 0, Evaluator(state, scopes, bound))

    def _take(self, state: State, paths: list[ast.expr], first: int, evaluator: Evaluator) -> None:
        for place, path in enumerate(paths, first):
            self._objects.pop(place, None)
            try:
                value = evaluator.value(path)
            except (NotRecorded, ExpressionFailed):
                continue
            if isinstance(value, Reference) and state.find_contents(value):
                self._objects[place] = value

    def read(self, state: State) -> Reading:
        """The path's value through the outermost object that leads to it."""
        exists = False
        for place, held in sorted(self._objects.items()):
            rest = self._splits[place][1]
            found = read(state, rest, self.scopes, {_HELD: held})
            if found.text is not None:
                inner = [start for start, _ in _splits(rest)[1:]]
                self._take(state, inner, place + 1, Evaluator(state, self.scopes, {_HELD: held}))
                return found
            exists |= found.exists
        return Reading(None, exists)

    def prefixes(self) -> set[bytes]:
        """Of the records at which an object may have been made."""
        return {b"\n#%d " % each.number for each in self._objects.values()}

    def pass_back(self, number: int) -> None:
        """Forgets the objects that were first seen at a moment. Before it, their ids were others'."""
        for place, held in list(self._objects.items()):
            if self._begins_at(held, number):
                del self._objects[place]

    def _begins_at(self, held: Reference, number: int) -> bool:
        def has(prefix: bytes) -> bool:
            return _is_recorded_at(self.recording, prefix % held.number, number)

        if number <= self.recording.start or not has(_CONTENTS) or has(_KNOWN_AGAIN):
            return False
        return has(_DROPPED) or State(self.recording, number - 1).find_contents(held) is None

    def lasts_until(self, number: int, limit: int) -> int:
        """The last moment, from `number` to `limit`, up to which every object is known to be the same."""
        for held in self._objects.values():
            at = number
            while (
                dropped := self.recording.nearest({_DROPPED % held.number}, at, True)
            ) and dropped <= limit:
                back = self.recording.nearest({_CONTENTS % held.number}, dropped - 1, True)
                if back is None or self._begins_at(held, back):
                    limit = limit if back is None else min(limit, back - 1)
                    break
                at = back
        return limit
