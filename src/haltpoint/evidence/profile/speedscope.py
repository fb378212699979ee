"""Writes whole profiles in speedscope's file format."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from haltpoint import __version__
from haltpoint.core.profiles import Calls, Measure, Profile, Site
from haltpoint.core.results import Json

_WAITING = Site("(waiting)")


def write(file: Path, name: str, what: Measure, profiles: Sequence[Profile]) -> None:
    """One profile for each thread's time, or for each process's memory. Raises OSError."""
    frames: dict[Site, int] = {}
    written: list[Json] = []
    for profile in profiles:
        threads: dict[str, list[tuple[Calls, float]]] = defaultdict(list)
        for spent in profile.time:
            threads[spent.thread].append(((*spent.calls, *[_WAITING] * spent.is_waiting), spent.seconds))
        if what == "memory":
            threads = {"": [(each.calls, each.bytes) for each in profile.kept]}
        for thread, stacks in threads.items():
            title = (profile.label or name, profile.process_id and f"(pid {profile.process_id})", thread)
            written.append(
                {
                    "type": "sampled",
                    "name": " ".join(each for each in title if each),
                    "unit": "seconds" if what == "time" else "bytes",
                    "startValue": 0,
                    "endValue": sum(weight for _, weight in stacks),
                    "samples": [[frames.setdefault(e, len(frames)) for e in calls] for calls, _ in stacks],
                    "weights": [weight for _, weight in stacks],
                }
            )
    whole = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": name,
        "exporter": f"haltpoint@{__version__}",
        "shared": {"frames": [_frame(each) for each in frames]},
        "profiles": written,
    }
    file.write_text(json.dumps(whole, separators=(",", ":")), encoding="utf-8")


def _frame(site: Site) -> Json:
    place = {"file": site.file, "line": site.line}
    return {"name": site.function, **{key: value for key, value in place.items() if value}}
