"""The recorded program at one moment: its threads, frames and values."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from haltpoint.bridges.replay.recording import Code, Moment, Recording


class NotRecorded(Exception):
    """Its message says what."""


@dataclass(frozen=True)
class Reference:
    number: int
    type: str


@dataclass(frozen=True, eq=False)
class Described:
    """A value known only by its type and its text; with no text, one that is not recorded at all."""

    type: str
    text: str | None
    why: str = ""


class Contents(NamedTuple):
    kind: str
    keys: list[Any] | None
    """None if there were too many items to record."""
    size: int


class Frame(NamedTuple):
    number: int
    code: Code
    line: int


def decode(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    if data[0] == "#":
        return Reference(int(data[1]), str(data[2]))
    if data[0] == "b":
        return str(data[1]).encode("latin-1")
    return (
        Described(str(data[1]), str(data[2]))
        if data[0] == "t"
        else Described(str(data[1]), None, str(data[2]))
    )


class State:
    def __init__(self, recording: Recording, number: int) -> None:
        self.recording = recording
        self.number = number
        chunk = recording.chunk(number)
        self._text, self._end = chunk.text, chunk.ends[number - chunk.first]
        self._objects: dict[int, tuple[int, Any]] = {}
        self.consulted: set[bytes] = set()
        """The prefixes of the records that have been looked for. Only such a record can change an answer."""

    @property
    def moment(self) -> Moment:
        return self.recording.moment(self.number)

    def _last(self, prefix: str, since: int = 0) -> tuple[int, bytes]:
        """The offset and the rest of the latest record with a prefix; -1 if there is none."""
        wanted = f"\n{prefix}".encode("utf-8", "backslashreplace")
        self.consulted.add(wanted)
        at = self._text.rfind(wanted, since, self._end + 1)
        return (
            (at, self._text[at + len(wanted) : self._text.find(b"\n", at + len(wanted))])
            if at >= 0
            else (-1, b"")
        )

    @property
    def printed(self) -> int:
        return int(self._last(">")[1] or 0)

    def threads(self) -> dict[int, tuple[int, int, str]]:
        """Each thread in recorded code, with its frame, line and name."""
        found = re.findall(rb"\nT(\d+) (.*)", self._text[: self._end])
        known = {int(number): tuple(json.loads(rest)) for number, rest in dict(found).items()}
        moment = self.moment
        known[moment.thread] = (moment.frame, moment.line, known.get(moment.thread, (0, 0, "thread"))[2])
        return {number: place for number, place in sorted(known.items()) if place[0]}

    def stack(self, thread: int | None = None) -> list[Frame]:
        moment = self.moment
        number, line = (
            (moment.frame, moment.line)
            if thread in (None, moment.thread)
            else self.threads().get(thread or 0, (0, 0))[:2]
        )
        frames: list[Frame] = []
        while number and len(frames) < 100_000 and (heading := self._last(f"F{number} ")[1]):
            code, caller, caller_line = map(int, heading.split())
            frames.append(Frame(number, self.recording.codes[code], line))
            number, line = caller, caller_line
        return frames

    def _begun(self, frame: int) -> int:
        """Where the frame's records begin; -1 unless it is live."""
        at = self._last(f"F{frame} ")[0]
        return at if at >= 0 and self._last(f"X{frame}\n", at)[0] < 0 else -1

    def is_live(self, frame: int) -> bool:
        return self._begun(frame) >= 0

    def variables(self, frame: int) -> dict[str, Any]:
        """Its locals, and under `g:` the globals that its code uses."""
        begun = self._begun(frame)
        found = (
            re.compile(rb"\n=%d (\S+) (.*)" % frame).findall(self._text, begun, self._end)
            if begun >= 0
            else []
        )
        return {name.decode(): decode(json.loads(text)) for name, text in dict(found).items() if text != b"-"}

    def variable(self, frame: int, name: str) -> Any:
        """Raises KeyError if the frame has none of that name now."""
        begun = self._begun(frame)
        text = self._last(f"={frame} {name} ", max(begun, 0))[1]
        if begun < 0 or text in (b"", b"-"):
            raise KeyError(name)
        return decode(json.loads(text))

    def _object(self, reference: Reference) -> tuple[int, Any]:
        if reference.number not in self._objects:
            at, text = self._last(f"#{reference.number} ")
            self._objects[reference.number] = at, json.loads(text or "null")
        if self._objects[reference.number][1] is None:
            raise NotRecorded(
                f"this {reference.type} is not recorded here: it lies too deep, or in a distant caller"
            )
        return self._objects[reference.number]

    def contents(self, reference: Reference) -> Contents:
        kind, _, keys, values = self._object(reference)[1]
        return (
            Contents(kind, None, values)
            if keys is None
            else Contents(kind, [decode(key) for key in keys], len(values))
        )

    def member(self, reference: Reference, index: int) -> Any:
        at, (_, _, keys, values) = self._object(reference)
        if keys is None:
            raise NotRecorded(f"the items of this {reference.type} are not recorded: it has {values}")
        changed = self._last(f".{reference.number} {index} ", at)[1]
        return decode(json.loads(changed) if changed else values[index])


def render(state: State, value: Any, room: int, within: tuple[int, ...] = ()) -> str:
    """A value as Python would print it, in about `room` characters."""
    if isinstance(value, Described):
        said = f"{value.type}{', ' * bool(value.why)}{value.why}"
        return value.text if value.text is not None else f"<{said}{': ' * bool(said)}not recorded>"
    if not isinstance(value, Reference):
        text = repr(value)
        return text if len(text) <= max(room, 24) else f"{text[: max(room, 24)]}…"
    try:
        kind, keys, size = state.contents(value)
    except NotRecorded:
        return f"<{value.type}: not recorded>"
    if keys is None:
        return f"<{value.type}[{size}]: items not recorded>"
    parts: list[str] = []
    for index in range(0 if value.number in within else size):
        if room <= 0:
            break
        inner = (*within, value.number)
        label = (
            ""
            if not keys
            else f"{render(state, keys[index], room, inner)}: "
            if kind == "dict"
            else f"{keys[index]}="
        )
        parts.append(label + render(state, state.member(value, index), room - len(label), inner))
        room -= len(parts[-1]) + 2
    text = ", ".join(parts + ["…"] * (len(parts) < size))
    if kind in ("object", "namedtuple") or (not size and "set" in kind):
        return f"{value.type}({text})"
    text = {"list": f"[{text}]", "tuple": f"({text}{',' * (size == 1)})"}.get(kind, f"{{{text}}}")
    text = text if value.type == kind != "frozenset" else f"{value.type}({text})"
    return text if len(parts) == size else f"{value.type}[{size}] {text}"
