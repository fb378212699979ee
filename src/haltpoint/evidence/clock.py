"""How long a run may go on, and whether one that is cut short was still getting somewhere."""

import time
from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from haltpoint.evidence.findings import SLOW, Finding
from haltpoint.evidence.growth import Growth
from haltpoint.evidence.questions import Inquiry

_LEAST_GAP_SECONDS = 1.0
_RECENT_LINES, _BURST_SECONDS = 4, 0.2


class Clock:
    """Time spent building is never counted. Unless the caller has set a timeout, progress renews the time."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._began = self._counted_from = time.monotonic()
        self._is_building = False
        self._tests = 0
        self._last_test: float | None = None
        self._longest_gap = 0.0
        self._printed_at: deque[float] = deque(maxlen=_RECENT_LINES)
        self.growth = Growth()

    @property
    def deadline(self) -> float:
        return min(self._inquiry.latest, self._counted_from + self._inquiry.seconds)

    @property
    def seconds(self) -> float:
        """How long the run was given."""
        return (
            self._inquiry.seconds if self._counted_from == self._began else round(self.deadline - self._began)
        )

    def note_activity(self) -> None:
        """Something has happened that a hang might do as well, such as printing."""
        if self._inquiry.waits_for_progress:
            self._counted_from = time.monotonic()

    def note_output(self) -> None:
        """A burst counts once."""
        now = time.monotonic()
        if not self._printed_at or now - self._printed_at[-1] > _BURST_SECONDS:
            self._printed_at.append(now)

    def weigh_output(self, finding: Finding, output: str) -> None:
        """Takes back "busy loop" or "blocked" if new lines kept coming until time ran out.

        A loop that was seen going round has been judged by its values, since an endless one can print too.
        """
        times, lines = self._printed_at, output.splitlines()[-_RECENT_LINES:]
        is_judged = finding.kind == "busy loop" and any(each.changing is not None for each in finding.frames)
        if finding.kind not in ("busy loop", "blocked") or is_judged or self._inquiry.client:
            return
        if len(times) == len(set(lines)) == _RECENT_LINES:
            usual = max(later - earlier for earlier, later in pairwise(times))
            if self.deadline - times[-1] < 2 * usual:
                finding.kind, finding.title = "unfinished", f"{SLOW} (it prints new lines): {finding.title}"

    def note_building(self, is_building: bool) -> None:
        self._is_building = is_building
        if is_building:
            self._counted_from = time.monotonic()
            self._inquiry.progress("building")

    def note_tests(self, finished: int) -> None:
        """`finished` is how many have ended so far."""
        if finished > self._tests:
            now = time.monotonic()
            self._longest_gap = max(self._longest_gap, now - (self._last_test or now))
            self._tests, self._last_test = finished, now
            self._inquiry.progress(f"{finished} tests have finished")
            self.note_activity()

    def unfinished(self) -> Finding | None:
        """Once time is up: a finding if that is no sign of a hang."""
        usual = max(2 * self._longest_gap, _LEAST_GAP_SECONDS)
        has_tests = self._last_test and time.monotonic() - self._last_test < min(usual, self._inquiry.seconds)
        doing = (
            "tests were still finishing"
            if has_tests
            else "it was still building"
            if self._is_building
            else None
        )
        return (
            Finding("unfinished", f"time ran out after {self.seconds:g} s, while {doing}") if doing else None
        )

    def advice(self, findings: Sequence[Finding]) -> list[str]:
        """How to allow more time, unless it would go to a loop in which nothing changes."""
        loops = [each.frames[0] for each in findings if each.kind == "busy loop" and each.frames]
        if any(each.locals and each.changing is not None and not each.changing for each in loops):
            return []
        return [f"To allow more time, pass timeout_ms={max(int(self.seconds) * 4, 60) * 1000}."]
