"""The recorded program at one moment: its threads, frames and values."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from haltpoint.inside.forms import TEST_CASE_INTERNALS
from haltpoint.recording import records
from haltpoint.recording.errors import Damaged, NotRecorded
from haltpoint.recording.index import Code, Moment, Recording
from haltpoint.recording.records import Contents, Described, Reference, Thread

MAX_SHOWN_DEPTH = 20
GLOBAL = "g:"
"""Comes before the name of a global, among a frame's variables."""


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
        """The prefixes of the records looked for so far. No other record can change what was read."""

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

    def threads(self) -> dict[int, Thread]:
        """The threads that are in recorded code, by number."""
        return self._threads

    @functools.cached_property
    def _threads(self) -> dict[int, Thread]:
        found = re.compile(rb"\nT(\d{1,9}) (.*)").finditer(self._text, 0, self._end)
        known = {number: records.thread(rest) for number, rest in {int(e[1]): e[2] for e in found}.items()}
        moment = self.moment
        name = known[moment.thread].name if moment.thread in known else "thread"
        known[moment.thread] = Thread(moment.frame, moment.line, name)
        return {number: thread for number, thread in sorted(known.items()) if thread.frame}

    def stack(self, thread: int | None = None, limit: int | None = None) -> list[Frame]:
        """A thread's frames, the innermost first; none if it is not in recorded code."""
        moment = self.moment
        is_current = thread in (None, moment.thread)
        top = moment if is_current else self.threads().get(thread or 0)
        number, line = (top.frame, top.line) if top else (0, 0)
        frames: list[Frame] = []
        at = self._end
        while (number or (is_current and not frames)) and len(frames) != limit:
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
        """The frames that may have a variable of this name now."""
        pattern = re.compile(rb"\n=(\d{1,12}) %b " % re.escape(name.encode()))
        return {int(found[1]) for found in pattern.finditer(self._text, 0, self._end)}

    def _records_of(self, name: str) -> Iterator[tuple[int, int, bytes]]:
        """The offset, frame and value of each record of a variable in the chunk so far, the latest first."""
        wanted, at, text = f" {name} ".encode(), self._end, self._text
        while (at := text.rfind(wanted, 0, at)) >= 0:
            head = text[text.rfind(b"\n", 0, at) + 1 : at]
            if head[:1] == b"=" and head[1:].isdigit() and len(head) < 14:
                yield at, int(head[1:]), text[at + len(wanted) : text.find(b"\n", at)]

    def latest_frames_with(self, name: str) -> Iterator[int]:
        """The live ones among the last few frames to record a variable."""
        frames = dict.fromkeys(frame for _, frame, _ in itertools.islice(self._records_of(name), 40))
        return filter(self.is_live, frames)

    def same_since(self, name: str) -> int:
        """The moment from which every frame in the chunk has recorded one value for a variable; else 0."""
        runs = itertools.groupby(self._records_of(name), key=lambda record: record[2])
        offsets = next(([at for at, _, _ in run] for _, run in runs), None)
        return self.recording.chunk(self.number).number_after(offsets[-1]) if offsets else 0

    def code_of(self, frame: int) -> Code:
        """The function of a live frame."""
        code = records.numbers(self._last(f"F{frame} ")[1], 3)[0]
        if code not in self.recording.codes:
            raise Damaged(f"it has no function {code}")
        return self.recording.codes[code]

    def _start_of(self, frame: int) -> int:
        """The offset at which a frame's records begin; -1 unless it is live."""
        at = self._last(f"F{frame} ")[0]
        return at if at >= 0 and self._last(f"X{frame}\n", at)[0] < 0 else -1

    def is_live(self, frame: int) -> bool:
        return self._start_of(frame) >= 0

    def variables(self, frame: int) -> dict[str, Any]:
        """A frame's locals, and with the prefix `GLOBAL` the globals that its code uses."""
        start = self._start_of(frame)
        if start < 0:
            return {}
        found = re.compile(rb"\n=%d (\S++) (.*)" % frame).finditer(self._text, start, self._end)
        latest = {each[1].decode("utf-8", "replace"): each[2] for each in found}
        return {name: records.value(text) for name, text in latest.items() if text != b"-"}

    def variable(self, frame: int, name: str) -> Any:
        """One of a frame's `variables`. Raises KeyError if it has none of that name now."""
        start = self._start_of(frame)
        text = self._last(f"={frame} {name} ", max(start, 0))[1]
        if start < 0 or text in (b"", b"-"):
            raise KeyError(name)
        return records.value(text)

    def find_contents(self, reference: Reference) -> Contents | None:
        """An object's contents; None if they are not recorded here."""
        if reference.number not in self._objects:
            at, text = self._last(f"#{reference.number} ")
            self._objects[reference.number] = at + len(text), records.contents(text or b"null")
        return self._objects[reference.number][1]

    def type_name(self, value: object) -> str:
        contents = self.find_contents(value) if isinstance(value, Reference) else None
        return contents.type if contents else records.type_name(value)

    def contents(self, reference: Reference) -> Contents:
        if (contents := self.find_contents(reference)) is None:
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
        if value.text is not None:
            return value.text
        what = f"{value.type}, {value.why}" if value.why else value.type
        return f"<{what}: not recorded>" if what else "<not recorded>"
    if not isinstance(value, Reference):
        text = repr(value)
        return text if len(text) <= max(room, 24) else f"{text[: max(room, 24)]}…"
    if (contents := state.find_contents(value)) is None:
        return f"<{value.type}: not recorded>"
    kind, keys, size, _, name = contents
    if keys is None:
        return f"<{name}[{size}]: items not recorded>"
    if kind == "object" and keys[:1] == ["(summary)"] and isinstance(text := state.member(value, 0), str):
        return text if len(text) <= 2 * max(room, 24) else f"{text[: 2 * max(room, 24)]}…"
    parts: list[str] = []
    shown: Sequence[int] = range(size)
    if kind == "object" and "_testMethodName" in keys:  # The runner's own state would fill the room.
        method = state.member(value, keys.index("_testMethodName"))
        shown = [at for at in shown if keys[at] not in (*TEST_CASE_INTERNALS, method)]
        size = len(shown)
    for index in () if value.number in within or len(within) >= MAX_SHOWN_DEPTH else shown:
        if room <= 0:
            break
        inner = (*within, value.number)
        label = ""
        if keys:
            label = f"{render(state, keys[index], room, inner)}: " if kind == "dict" else f"{keys[index]}="
        parts.append(label + render(state, state.member(value, index), room - len(label), inner))
        room -= len(parts[-1]) + 2
    text = ", ".join(parts if len(parts) == size else [*parts, "…"])
    if contents.has_attributes or (not size and "set" in kind):
        return f"{name}({text})"
    text = {"list": f"[{text}]", "tuple": f"({text},)" if size == 1 else f"({text})"}.get(kind, f"{{{text}}}")
    text = text if name == kind != "frozenset" else f"{name}({text})"
    return text if len(parts) == size else f"{name}[{size}] {text}"
