"""The recorded program at one moment: its threads, frames and values."""

import re
from typing import Any, NamedTuple

from haltpoint.recording import records
from haltpoint.recording.errors import Damaged, NotRecorded
from haltpoint.recording.index import Code, Moment, Recording
from haltpoint.recording.records import Contents, Described, Reference

MAX_SHOWN_DEPTH = 20


class Frame(NamedTuple):
    number: int
    code: Code
    line: int


class State:
    def __init__(self, recording: Recording, number: int) -> None:
        self.recording = recording
        self.number = number
        chunk = recording.chunk(number)
        self._text, self._end = chunk.text, chunk.ends[number - chunk.first]
        self._objects: dict[int, tuple[int, Contents | None]] = {}
        self.consulted: set[bytes] = set()
        """The prefixes of the records that have been looked for. Only such a record can change an answer."""

    @property
    def moment(self) -> Moment:
        return self.recording.moment(self.number)

    def _last(self, prefix: str, since: int = 0, until: int | None = None) -> tuple[int, bytes]:
        """The offset and the rest of the latest record with a prefix; -1 if there is none."""
        wanted = f"\n{prefix}".encode("utf-8", "backslashreplace")
        self.consulted.add(wanted)
        at = self._text.rfind(wanted, since, self._end + 1 if until is None else until)
        rest = at + len(wanted)
        return (at, self._text[rest : self._text.find(b"\n", rest)]) if at >= 0 else (-1, b"")

    @property
    def printed(self) -> int:
        return records.numbers(self._last(">")[1] or b"0", 1)[0]

    def threads(self) -> dict[int, tuple[int, int, str]]:
        """Each thread in recorded code, with its frame, line and name."""
        found = re.compile(rb"\nT(\d{1,9}) (.*)").finditer(self._text, 0, self._end)
        known = {number: records.thread(rest) for number, rest in {int(e[1]): e[2] for e in found}.items()}
        moment = self.moment
        known[moment.thread] = (moment.frame, moment.line, known.get(moment.thread, (0, 0, "thread"))[2])
        return {number: place for number, place in sorted(known.items()) if place[0]}

    def stack(self, thread: int | None = None) -> list[Frame]:
        """Empty for a thread that is not in recorded code."""
        moment = self.moment
        is_current = thread in (None, moment.thread)
        number, line = (
            (moment.frame, moment.line) if is_current else self.threads().get(thread or 0, (0, 0))[:2]
        )
        frames: list[Frame] = []
        at = self._end
        while number or (is_current and not frames):
            # A caller begins before its callee, so the search only moves backwards, and no cycle can hold it.
            at, heading = self._last(f"F{number} ", until=at)
            if at < 0:
                raise Damaged(f"frame {number} has no beginning, or is its own caller")
            code, caller, caller_line = records.numbers(heading, 3)
            if code not in self.recording.codes:
                raise Damaged(f"it has no function {code}")
            frames.append(Frame(number, self.recording.codes[code], line))
            number, line = caller, caller_line
        return frames

    def frames_that_had(self, name: str) -> set[int]:
        """Those that may have a variable of this name now."""
        pattern = re.compile(rb"\n=(\d{1,12}) %b " % re.escape(name.encode()))
        return {int(found[1]) for found in pattern.finditer(self._text, 0, self._end)}

    def _begun(self, frame: int) -> int:
        """Where the frame's records begin; -1 unless it is live."""
        at = self._last(f"F{frame} ")[0]
        return at if at >= 0 and self._last(f"X{frame}\n", at)[0] < 0 else -1

    def is_live(self, frame: int) -> bool:
        return self._begun(frame) >= 0

    def variables(self, frame: int) -> dict[str, Any]:
        """Its locals, and under `g:` the globals that its code uses."""
        begun = self._begun(frame)
        if begun < 0:
            return {}
        found = re.compile(rb"\n=%d (\S++) (.*)" % frame).finditer(self._text, begun, self._end)
        latest = {each[1].decode("utf-8", "replace"): each[2] for each in found}
        return {name: records.value(text) for name, text in latest.items() if text != b"-"}

    def variable(self, frame: int, name: str) -> Any:
        """Raises KeyError if the frame has none of that name now."""
        begun = self._begun(frame)
        text = self._last(f"={frame} {name} ", max(begun, 0))[1]
        if begun < 0 or text in (b"", b"-"):
            raise KeyError(name)
        return records.value(text)

    def contents(self, reference: Reference) -> Contents:
        if reference.number not in self._objects:
            at, text = self._last(f"#{reference.number} ")
            self._objects[reference.number] = at + len(text), records.contents(text or b"null")
        if (contents := self._objects[reference.number][1]) is None:
            raise NotRecorded(
                f"this {reference.type} is not recorded here: it lies too deep, or in a distant caller"
            )
        return contents

    def member(self, reference: Reference, index: int) -> Any:
        contents = self.contents(reference)
        if contents.keys is None:
            raise NotRecorded(f"the items of this {reference.type} are not recorded: it has {contents.size}")
        changed = self._last(f".{reference.number} {index} ", self._objects[reference.number][0])[1]
        return records.value(changed) if changed else contents.values[index]


def render(state: State, value: Any, room: int, within: tuple[int, ...] = ()) -> str:
    """A value as Python would print it, in about `room` characters."""
    if isinstance(value, Described):
        said = f"{value.type}{', ' * bool(value.why)}{value.why}"
        return value.text if value.text is not None else f"<{said}{': ' * bool(said)}not recorded>"
    if not isinstance(value, Reference):
        text = repr(value)
        return text if len(text) <= max(room, 24) else f"{text[: max(room, 24)]}…"
    try:
        kind, keys, size, _ = state.contents(value)
    except NotRecorded:
        return f"<{value.type}: not recorded>"
    if keys is None:
        return f"<{value.type}[{size}]: items not recorded>"
    parts: list[str] = []
    for index in range(0 if value.number in within or len(within) >= MAX_SHOWN_DEPTH else size):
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
