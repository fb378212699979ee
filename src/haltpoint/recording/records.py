"""The JSON in a recording, checked as it is read. docs/time-travel.md has the format."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from haltpoint.core import bounded
from haltpoint.core.errors import OverLimit
from haltpoint.recording.errors import Damaged

MAX_RECORD_BYTES = 4 * 1024 * 1024
MAX_ITEMS = 10_000

_KEYED, _UNKEYED = ("dict", "object", "namedtuple"), ("list", "tuple", "set", "frozenset")


@dataclass(frozen=True)
class Reference:
    number: int
    type: str = field(compare=False)


@dataclass(frozen=True, eq=False)
class Described:
    """A value known only by its type and its text; with no text, one that is not recorded at all."""

    type: str
    text: str | None
    why: str = ""


class Contents(NamedTuple):
    kind: str
    keys: list[Any] | None
    """Empty for a sequence or a set; None if there were too many items to record."""
    size: int
    values: list[Any]
    """As they were when the whole object was last recorded."""
    type: str
    """Its class now. A reference has the one from when it was written, and `__class__` can be assigned."""

    @property
    def has_attributes(self) -> bool:
        return self.kind in ("object", "namedtuple")


class Thread(NamedTuple):
    frame: int
    """The innermost; 0 outside recorded code."""
    line: int
    name: str


def type_name(value: object) -> str:
    return value.type if isinstance(value, Reference | Described) else type(value).__name__


def load_json(text: bytes, what: str) -> Any:
    try:
        return bounded.loads(text.decode("utf-8", "replace"))
    except ValueError:
        raise Damaged(f"{what} is not JSON") from None
    except OverLimit as excess:
        raise OverLimit(f"The recording has {what} {excess}. Record it again.") from None


def value(text: bytes) -> Any:
    """A plain value, a `Reference` or a `Described`."""
    return _decode(_record(text))


def contents(text: bytes) -> Contents | None:
    """An object's contents; None once it is no longer watched."""
    match _record(text):
        case None:
            return None
        case [str(kind), str(name), None, int(size)] if kind in (*_KEYED, *_UNKEYED) and size >= 0:
            return Contents(kind, None, size, [], name)
        case [str(kind), str(name), list(keys), list(values)] if kind in (
            _KEYED if keys else (*_KEYED, *_UNKEYED)
        ):
            if len(values) > MAX_ITEMS:
                raise OverLimit(f"The recording has an object of over {MAX_ITEMS:,} items. Record it again.")
            if len(keys) == len(values) * (kind in _KEYED):
                return Contents(kind, list(map(_decode, keys)), len(values), list(map(_decode, values)), name)
    raise Damaged("an object has an unknown form")


def thread(text: bytes) -> Thread:
    match _record(text):
        case [int(frame), int(line), name]:
            # A name that is masked, or too long, is recorded as any such text is.
            return Thread(frame, line, name if isinstance(name, str) else "thread")
    raise Damaged("a thread has an unknown form")


def numbers(text: bytes, count: int) -> list[int]:
    words = text.split(b" ", count)
    if len(words) != count or not all(each.isdigit() and len(each) < 20 for each in words):
        raise Damaged(f"{text[:40]!r} stands where numbers belong")
    return list(map(int, words))


def _record(text: bytes) -> Any:
    if len(text) > MAX_RECORD_BYTES:
        raise OverLimit(f"The recording has a record of over {MAX_RECORD_BYTES >> 20} MB. Record it again.")
    return load_json(text, "a record")


def _decode(data: Any) -> Any:
    if not isinstance(data, list | dict):
        return data
    match data:
        case ["#", int(number), str(kind)]:
            return Reference(number, kind)
        case ["b", str(text)] if max(text, default="") <= "\xff":
            return text.encode("latin-1")
        case ["t", str(kind), str(text)]:
            return Described(kind, text)
        case ["?", str(kind), str(why)]:
            return Described(kind, None, why)
    raise Damaged("a value has an unknown form")
