"""Reads HotSpot's thread dumps in one pass: `Thread.print -l`, and `Thread.dump_to_file`'s JSON."""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from haltpoint.core.results import Json

MAX_THREADS, MAX_FRAMES = 20_000, 1024
_LINE_CHARS = 2000
_HEAD = re.compile(r'" #(\d{1,18}) (?:\[\d{1,10}\] )?(?:daemon )?prio=')
_CPU = re.compile(r" cpu=(\d{1,15})[.,](\d{1,6})ms")
_SYSTEM_ID = re.compile(r" nid=(0x[0-9a-f]{1,16}|[1-9]\d{0,10})")
_LOCK = re.compile(r"- ([a-z -]{0,40})<(0x[0-9a-f]{1,16})> \(a (.*)\)")
_CARRYING = re.compile(r"Carrying virtual thread #(\d{1,18})")
_INITIALISING = "- waiting on the Class initialization monitor for "


class Call(NamedTuple):
    owner: str
    """The class, with its package."""
    method: str
    module: str
    file: str | None
    line: int


class Monitor(NamedTuple):
    """An object that is held or waited for. Keys from two dumps cannot be compared."""

    key: str
    type: str


@dataclass(eq=False)
class Entry:
    id: int
    name: str
    state: str = ""
    """As in `Thread.State`."""
    calls: list[Call] = field(default_factory=list)
    wants: Monitor | None = None
    holds: set[str] = field(default_factory=set)
    entered: int = 0
    """How many monitors its top frame holds."""
    cpu_seconds: float | None = None
    system_id: int | None = None
    is_virtual: bool = False
    carries: int | None = None
    """The virtual thread that runs on it."""


def read_text(text: str) -> list[Entry]:
    """The Java threads. The collector's and the JVM's own summary of deadlocks are left out."""
    found: list[Entry] = []
    thread: Entry | None = None
    begun = ""  # A name may hold line breaks.
    for whole in text.splitlines():
        line = whole[:_LINE_CHARS].strip()
        if line.startswith(("JNI global ref", "Found one Java-level")) or len(found) > MAX_THREADS:
            break
        if head := _HEAD.search(line):
            name = (
                line[1 : head.start()]
                if line[0] == '"' and head.start()
                else f"{begun} {line[: head.start()]}"
            )
            found.append(thread := _begin(int(head[1]), name.strip(), line[head.end() :]))
            begun = ""
        elif line.startswith('"'):
            thread, begun = None, line[1:]
        elif line.startswith("Mounted virtual thread"):
            thread = None
        elif thread:
            _add(thread, line)
    return found


def _begin(number: int, name: str, details: str) -> Entry:
    cpu, system_id = _CPU.search(details), _SYSTEM_ID.search(details)
    return Entry(
        number,
        name,
        cpu_seconds=float(f"{cpu[1]}.{cpu[2]}") / 1000 if cpu else None,
        system_id=int(system_id[1], 0) if system_id else None,
    )


def _add(thread: Entry, line: str) -> None:
    if line.startswith("at "):
        if len(thread.calls) < MAX_FRAMES:
            thread.calls.append(read_call(line[3:]))
    elif line.startswith("java.lang.Thread.State: "):
        thread.state = line.split()[1]
    elif line.startswith(_INITIALISING):
        name = line.removeprefix(_INITIALISING)
        thread.state, thread.wants = "BLOCKED", Monitor(f"{name}.<clinit>", name)
    elif carrying := _CARRYING.match(line):
        thread.carries = int(carrying[1])
    elif lock := _LOCK.fullmatch(line):
        if lock[1].startswith(("waiting", "parking")):
            thread.wants = Monitor(lock[2], lock[3])
        elif lock[1].strip() in ("locked", ""):
            thread.holds.add(lock[2])
            thread.entered += bool(lock[1]) and len(thread.calls) == 1


def read_call(text: str) -> Call:
    """From `a.B.run(m@1/B.java:3)` as in `Thread.print`, or `loader/m@1/a.B.run(B.java:3)` as in a trace."""
    name, _, place = text.removesuffix(")").rpartition("(")
    *before, name = re.sub(r"/0x[0-9a-f]+", "", name or place).split("/")
    *within, place = place.split("/")
    owner, _, method = name.rpartition(".")
    file, _, line = place.partition(":")
    module = next(reversed(within or before), "").partition("@")[0]
    number = int(line) if line.isdecimal() and len(line) < 10 else 0
    return Call(owner, method, module, file if "." in file else None, number)


def read_json(text: str) -> list[Entry]:
    """All threads, virtual ones too. Before Java 25 they have no state and no locks. Raises ValueError."""
    try:
        containers = json.loads(text)["threadDump"]["threadContainers"]
        return [_from_json(each) for one in containers for each in one["threads"]][:MAX_THREADS]
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("It is no thread dump.") from error


def _from_json(listed: Json) -> Entry:
    calls = [read_call(each[:_LINE_CHARS]) for each in listed["stack"][:MAX_FRAMES]]
    wanted = listed.get("blockedOn") or listed.get("waitingOn") or listed.get("parkBlocker", {}).get("object")
    owned = listed.get("monitorsOwned", ())
    return Entry(
        int(listed["tid"]),
        str(listed["name"]),
        str(listed.get("state", "")),
        calls,
        Monitor(wanted, wanted.partition("@")[0]) if wanted else None,
        {lock for each in owned for lock in each["locks"]},
        sum(len(each["locks"]) for each in owned if not each["depth"]),
        is_virtual=bool(listed.get("virtual"))
        or any(e.owner == "java.lang.VirtualThread" for e in calls[-2:]),
    )
