"""Whether a process's resident memory kept growing while it ran."""

import contextlib
import time
from itertools import pairwise

import psutil

_LOOK_SECONDS = 0.15
_MAX_LOOKS = 400
_PARTS = 5
_LEAST_BYTES, _LEAST_SHARE = 8e6, 0.1


class Growth:
    def __init__(self) -> None:
        self._sizes: dict[int, list[int]] = {}
        self._looked, self._pause = 0.0, _LOOK_SECONDS

    def look(self, root_id: int | None) -> None:
        """Measures a process and its descendants, unless that was done just now."""
        if root_id is None or time.monotonic() - self._looked < self._pause:
            return
        self._looked, known, self._sizes = time.monotonic(), self._sizes, {}
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(root_id)
            for each in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    self._sizes[each.pid] = [*known.get(each.pid, ()), each.memory_info().rss]
        if any(len(sizes) > _MAX_LOOKS for sizes in self._sizes.values()):
            self._sizes, self._pause = {key: e[::2] for key, e in self._sizes.items()}, 2 * self._pause

    def described(self) -> str | None:
        """Words on the process that grew most, of those that were still running at the last look."""
        found = max(filter(None, map(_rise, self._sizes.values())), key=lambda e: e[1] - e[0], default=None)
        return (
            found and f"Resident memory kept growing, from {found[0] / 1e6:.0f} to {found[1] / 1e6:.0f} MB."
        )


def _rise(sizes: list[int]) -> tuple[int, int] | None:
    """The first and last size, if each part of the run had a higher floor. The first part is start-up."""
    if len(sizes) < _PARTS:
        return None
    ends = [len(sizes) * part // _PARTS for part in range(1, _PARTS + 1)]
    floors = [min(sizes[start:end]) for start, end in pairwise(ends)]
    rise = floors[-1] - floors[0]
    is_steady = all(later - earlier > rise / 20 for earlier, later in pairwise(floors))
    return (
        (floors[0], sizes[-1]) if is_steady and rise > max(_LEAST_BYTES, floors[0] * _LEAST_SHARE) else None
    )
