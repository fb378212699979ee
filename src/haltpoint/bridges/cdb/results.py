"""What the parsers read from the debugger's output."""

from typing import Any, Literal, NamedTuple


class Place(NamedTuple):
    """What is known of an address."""

    module: str | None = None
    name: str | None = None
    offset: int | None = None
    file: str | None = None
    line: int | None = None


class Frame(NamedTuple):
    level: int
    pc: int
    sp: int | None
    """None for an inlined frame."""
    place: Place
    is_doubtful: bool
    """The debugger had to guess it."""


class Instruction(NamedTuple):
    address: int
    size: int
    text: str


class Module(NamedTuple):
    id: str
    """The name that commands take."""
    name: str
    path: str
    base: int
    size: int


class Symbol(NamedTuple):
    name: str
    address: int
    module: str
    is_data: bool


class Thread(NamedTuple):
    id: int
    name: str | None
    is_current: bool
    number: int = 0
    """The debugger's own, which commands take."""
    pid: int = 0
    teb: int = 0


class Value(NamedTuple):
    name: str
    text: str
    type: str


class Event(NamedTuple):
    kind: Literal["none", "exit", "breakpoint", "exception", "load", "other"]
    code: int
    """The exit code, the breakpoint's number or the exception's code."""
    text: str
    time: str


def to_json(result: Any) -> Any:
    """A result in the form of `machine/engine.py`: what is unknown is left out, and a place is merged in."""
    if isinstance(result, list):
        return list(map(to_json, result))
    if not hasattr(result, "_asdict"):
        return result
    fields = {key: value for key, value in result._asdict().items() if value is not None}
    return to_json(fields.pop("place", {})) | fields
