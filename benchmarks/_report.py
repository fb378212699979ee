"""What a benchmark returns, and how it is printed."""

from collections.abc import Sequence
from dataclasses import dataclass


class Unavailable(Exception):
    """The benchmark needs something that is not installed. The message says how to get it."""


@dataclass(frozen=True)
class Row:
    """One cost, so less is better. With neither `times` nor `at_most`, it has no target."""

    name: str
    unit: str
    ours: float
    baseline: float | None = None
    times: float | None = None
    """The baseline must cost at least this many times ours."""
    at_most: float | None = None

    @property
    def ratio(self) -> float | None:
        return None if self.baseline is None else self.baseline / self.ours

    @property
    def missed(self) -> bool:
        too_close = self.times is not None and (self.ratio or 0) < self.times
        return too_close or (self.at_most is not None and self.ours > self.at_most)

    def cells(self) -> list[str]:
        targets = [f"{self.times:g}x"] if self.times is not None else []
        targets += [f"at most {self.at_most:,g} {self.unit}"] if self.at_most is not None else []
        return [
            self.name,
            self._amount(self.ours),
            self._amount(self.baseline),
            "" if self.ratio is None else f"{self.ratio:.1f}x",
            ", ".join(targets),
            "MISSED" if self.missed else "met" if targets else "",
        ]

    def _amount(self, value: float | None) -> str:
        if value is None:
            return ""
        return f"{value:,.{0 if isinstance(value, int) or value >= 100 else 1}f} {self.unit}"


@dataclass(frozen=True)
class Report:
    baseline: str
    """What haltpoint is compared with."""
    rows: Sequence[Row]
    notes: Sequence[str] = ()

    @property
    def missed(self) -> bool:
        return any(row.missed for row in self.rows)

    def text(self) -> str:
        """A Markdown table, followed by the notes."""
        heading = ["Measure", "haltpoint", self.baseline, "Ratio", "Target", "Result"]
        columns = zip(heading, *(row.cells() for row in self.rows), strict=True)
        lines = [list(line) for line in zip(*(each for each in columns if any(each[1:])), strict=True)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        table = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
        return "\n\n".join([table, *self.notes])
