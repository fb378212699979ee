"""The ways in which a program may have run code that nothing watched."""

from collections.abc import Iterator, Mapping
from typing import Literal, cast, get_args

from haltpoint.core.data import dataclass
from haltpoint.core.results import Record

Kind = Literal["process", "tracer", "code", "end"]
_TEXT_CHARS, _KEPT_OF_A_KIND = 300, 20


@dataclass(frozen=True)
class BlindSpot:
    kind: Kind
    """process: one was not entered. tracer: our hook was displaced or switched off. code: some code of a
    watched process cannot be watched. end: the watching ended before the program, or lost its last report."""
    text: str
    """A clause, such as "`sh -c ./job` was started, and not entered"."""

    @classmethod
    def read(cls, sent: Mapping[str, object]) -> "BlindSpot":
        """From the body of a collector's message or a DAP event, both named `unseen`."""
        kind = sent.get("kind")
        text = str(sent.get("text") or "some code was not watched").strip().rstrip(".")
        return cls(cast(Kind, kind) if kind in get_args(Kind) else "code", text[:_TEXT_CHARS])


class Unseen(Record):
    """A blind spot in a reply."""

    kind: str
    text: str


class BlindSpots:
    """Those of one run, in order and without repeats."""

    def __init__(self) -> None:
        self._spots: list[BlindSpot] = []

    def __iter__(self) -> Iterator[BlindSpot]:
        return iter(self._spots)

    def __len__(self) -> int:
        return len(self._spots)

    def add(self, *spots: BlindSpot) -> None:
        for spot in spots:
            alike = [each for each in self._spots if each.kind == spot.kind]
            if len(alike) >= _KEPT_OF_A_KIND:
                spot = BlindSpot(spot.kind, "there were more of this kind")
            if spot not in alike:
                self._spots.append(spot)
