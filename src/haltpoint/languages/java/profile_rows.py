"""Makes a profile of the rows that `bridges/java_profile/Reader.java` sums a recording up as."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.profiles import Kept, Profile, TimeSpent
from haltpoint.languages.java.profile_sites import Sites, is_jdk

SAMPLE_BYTES = 64 << 10
_Rows = dict[str, list[list[str]]]
_OURS = re.compile(r"haltpoint\.profile\.|jdk\.jfr\.internal\.(dcmd|Shutdown)|sun\.instrument\.")
_IDLE = re.compile(
    r"ThreadPoolExecutor\.getTask:|ForkJoinPool\.awaitWork:|TimerThread\.mainLoop:\d+;[^;]*;$"
    r"|ReferenceQueue\.remove|\.surefire\.booter\.CommandReader|org\.gradle\.internal\.remote\.[^;]*Dispatch\.run"
)
_ARRAYS = dict(
    zip("BZCSIJFD", ("byte", "boolean", "char", "short", "int", "long", "float", "double"), strict=True)
)
_MAX_LINKS = 6


def read(file: Path, sites: Sites, ran_out_of_memory: bool) -> Profile:
    rows: _Rows = defaultdict(list)
    with open(file, encoding="utf-8", errors="replace") as opened:
        for line in opened:
            kind, *cells, _ = line.split("\t")
            rows[kind].append(cells)
    began, ended = map(float, rows["span"][0])
    profile = Profile(None, ended - began)
    for thread, waits, seconds, count, stack in rows["time"]:
        is_waiting = waits == "1"
        is_idle = is_waiting and (_IDLE.search(stack) or all(map(is_jdk, stack.split(";")[:-1])))
        if not (is_idle or _OURS.search(stack)):
            profile.time.append(TimeSpent(sites.calls(stack), float(seconds), is_waiting, thread))
            profile.samples += int(count)
    if rows["heap"]:
        _add_memory(profile, rows, sites, began, ran_out_of_memory)
    if rows["virtual"]:
        profile.blind_spots.append(BlindSpot("code", "the waits of virtual threads are not seen"))
    if rows["cut"]:
        text = f"only the first {profile.seconds:.0f} s of the recording could be read in time"
        profile.blind_spots.append(BlindSpot("end", text))
    profile.notes += sites.notes()
    return profile


def _add_memory(profile: Profile, rows: _Rows, sites: Sites, began: float, ran_out: bool) -> None:
    heap = [(float(at), int(size)) for at, size in rows["heap"]]
    profile.peak_bytes = max(size for _, size in heap)
    counts: dict[str, tuple[float, dict[str, int]]] = {}
    for collection, at, name, size in rows["class"]:
        counts.setdefault(collection, (float(at), {}))[1][name] = int(size)
    censuses = sorted(counts.values(), key=lambda each: each[0])
    times = sorted({float(each[0]) for each in rows["alive"]})
    # Each list of samples follows a census. A list that is empty leaves no trace.
    lists = {max((n for n, (at, _) in enumerate(censuses) if at <= t), default=0): t for t in times}
    chosen = len(censuses) - 1
    if ran_out and lists and heap[-1][1] < profile.peak_bytes / 2:
        fullest = max(lists, key=lambda n: sum(censuses[n][1].values()))
        if fullest != chosen:
            chosen, heap = fullest, heap[: 1 + max(range(len(heap)), key=lambda n: heap[n][1])]
            profile.notes.append("This is what was alive as the heap filled, before the OutOfMemoryError.")
    profile.in_use = [(at - began, size) for at, size in heap]
    if chosen < 1:
        profile.blind_spots.append(BlindSpot("end", "the JVM's objects were not counted at the end"))
        return
    before, after = censuses[0][1], censuses[chosen][1]
    grown = {name: max(0, size - before.get(name, 0)) for name, size in after.items()}
    alive = [row[1:] for row in rows["alive"] if float(row[0]) == lists.get(chosen)]
    profile.samples = len(alive)
    profile.kept = _kept(alive, grown, sites)
    if sum(grown.values()) > 4 << 20:
        if alive:
            profile.notes.append(
                f"Bytes and counts are estimates: each class's growth, shared among {len(alive):,} samples."
            )
        else:
            text = "no live object was sampled, as under ZGC and Shenandoah in some JDKs (try -XX:+UseG1GC)"
            profile.blind_spots.append(BlindSpot("code", text))


def _kept(alive: list[list[str]], grown: dict[str, int], sites: Sites) -> list[Kept]:
    """The census says how much each class grew, and the samples say where."""
    weights: Counter[str] = Counter()
    for name, text, _, _ in alive:
        weights[name] += max(int(text), SAMPLE_BYTES)
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    chains: dict[str, Counter[str]] = defaultdict(Counter)
    for name, text, chain, stack in alive:
        size = int(text)
        share = grown[name] * max(size, SAMPLE_BYTES) / weights[name] if name in grown else size
        sums[stack][0] += share
        sums[stack][1] += share / size if size else 0
        chains[stack][_chain(chain)] += int(share)
    unsampled = sum(size for name, size in grown.items() if name not in weights)
    return [Kept((), unsampled)] * bool(unsampled) + [
        Kept(sites.calls(stack), int(size), round(objects) or None, chains[stack].most_common(1)[0][0])
        for stack, (size, objects) in sorted(sums.items(), key=lambda each: -each[1][0])
        if size >= 1 and not _OURS.search(stack)
    ]


def _chain(text: str) -> str:
    """Such as `Cache.seen -> HashMap -> Order.items -> byte[]`, without the insides of collections."""
    links: list[str] = []
    steps = [each.partition(" ") for each in text.split(";")] if text else []
    is_inside = False
    for n, (name, _, field) in enumerate(steps):
        is_static, name = name.startswith("static:"), name.removeprefix("static:")
        is_foreign = not is_static and (is_jdk(name) or name.startswith("["))
        if not (is_foreign and is_inside and n < len(steps) - 1):
            link = _short(name) + (f".{field}" if field and not is_foreign else "")
            links += [] if link in links else [link]
        is_inside = is_foreign
    return " -> ".join(links if len(links) <= _MAX_LINKS else [*links[:3], "…", *links[-2:]])


def _short(name: str) -> str:
    element = name.lstrip("[")
    if depth := len(name) - len(element):
        element = _ARRAYS.get(element) or element[1:]
    return element.rpartition(".")[2] + "[]" * depth
