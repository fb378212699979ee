"""Where `compare` ranks the faulty line of real wrong-value bugs. docs/benchmarks.md gives the method.

`python benchmarks/suspects.py [SET or CASE...] [--replies]`. The held-out half runs only when it is named,
so that nothing gets tuned on it.
"""

import argparse
import asyncio
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from statistics import median

from _report import Report, Row, Unavailable
from _servers import Reply, Server, haltpoint
from suspects_corpus.cases import HELD_OUT, SETS, SHARED, TUNING, Case, load, shared_folder
from suspects_corpus.projects import prepare
from unchanged_harness.environments import Unusable

MOST_CHARACTERS = 3_999
MOST_MISSED = {10: 4, 30: 2}
"""Of the twelve in the set `wrong-values`."""
BASELINE = (
    "Baseline, from prototypes on 24 bugs that include the twelve of wrong-values, with 3 or 4 passing tests"
    " written for each: the statements run, last first, put 7 of 24 in the first ten and 18 within 4,000"
    " characters; Ochiai put 13 and 22."
)


@dataclass(frozen=True)
class Result:
    case: Case
    rank: int | None
    """Of the first suspect that holds a faulty line."""
    reply: Reply | None
    verdict: str

    def within(self, places: int) -> bool:
        return self.rank is not None and self.rank <= places

    def line(self) -> str:
        cost = f"{len(self.reply.text):,} characters, {self.reply.ms / 1000:.1f} s" if self.reply else "error"
        return f"{self.case.slug:<32} rank {self.rank or '-':>2}  {cost}  {self.verdict[:200]}"


async def _compare(server: Server, case: Case, arguments: dict[str, str]) -> Result:
    """One call gives the ranks, in JSON. Another gives the size and the time, in text."""
    try:
        answer = json.loads((await server.call("compare", **arguments, format="json")).text)
        reply = await server.call("compare", **arguments)
    except RuntimeError as error:
        return Result(case, None, None, str(error))
    ranks = (
        rank
        for rank, suspect in enumerate(answer.get("suspects") or (), 1)
        if PurePath(suspect["file"]).match(case.file)
        and any(suspect["line"] <= line <= suspect.get("end_line", suspect["line"]) for line in case.lines)
    )
    return Result(case, next(ranks, None), reply, answer["verdict"])


def _report(results: Sequence[Result], notes: Sequence[str]) -> Report:
    rows, counts = [], []
    for name in SETS:
        if not (ours := [result for result in results if result.case.set == name]):
            continue
        found = {places: sum(result.within(places) for result in ours) for places in MOST_MISSED}
        counts.append(f"{name}: of {len(ours)}, {found[10]} in the first ten and {found[30]} in the thirty.")
        for places, most in MOST_MISSED.items():
            missed, target = len(ours) - found[places], most if name == SHARED else None
            rows.append(Row(f"{name}: not in the first {places}", "bugs", missed, at_most=target))
        if replies := [result.reply for result in ours if result.reply]:
            longest = max(len(reply.text) for reply in replies)
            rows.append(Row(f"{name}: longest reply", "characters", longest, at_most=MOST_CHARACTERS))
            rows.append(Row(f"{name}: median time", "s", median(reply.ms for reply in replies) / 1000))
    return Report("baseline", rows, ["\n".join(counts), BASELINE, *notes])


def _chosen(names: Sequence[str]) -> list[Case]:
    """A held-out case counts only if its set is named too, and then narrows that set."""
    cases = load()
    if unknown := set(names) - {*SETS, *(case.slug for case in cases)}:
        raise Unavailable(f"there is no set or case {min(unknown)}; --list gives them")
    named = [case for case in cases if case.slug in names]
    if HELD_OUT not in names and (held := [case.slug for case in named if case.set == HELD_OUT]):
        raise Unavailable(f"{held[0]} is held out; name {HELD_OUT} as well to run it")
    whole = set(names) - {case.set for case in named}
    return [case for case in cases if case in named or case.set in whole]


async def _run(names: Sequence[str], *, replies: bool = False) -> Report:
    results, notes = [], []
    if SHARED in names and not shared_folder().is_dir():
        notes.append(f"Skipped {SHARED}: {shared_folder()} is absent. HALTPOINT_WRONG_VALUES names another.")
    cases = _chosen(names)
    async with haltpoint() as server:
        for case in cases:
            try:
                arguments = prepare(case)
            except Unusable as error:
                notes.append(f"Skipped {case.slug}: {error}")
                continue
            results.append(result := await _compare(server, case, arguments))
            print(result.line(), file=sys.stderr, flush=True)
            if replies and result.reply:
                print(f"Faulty: {case.file} {case.lines}. {case.cause}\n{result.reply.text}\n", flush=True)
    if not results:
        raise Unavailable(" ".join(notes) or "no case was chosen")
    return _report(results, notes)


async def measure(rounds: int) -> Report:
    """Each case is measured once, whatever the rounds: the figures that matter are ranks."""
    return await _run([SHARED, TUNING])


def main() -> int:
    parser = argparse.ArgumentParser(description="Rank the faulty lines of real bugs with compare.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"a case, or a set: {', '.join(SETS)}")
    parser.add_argument("--replies", action="store_true", help="print each text reply")
    parser.add_argument("--list", action="store_true", help="only list the cases")
    parser.add_argument("--prepare", action="store_true", help="only build the cases, and print their calls")
    options = parser.parse_args()
    names = options.names or [SHARED, TUNING]
    try:
        if options.list or options.prepare:
            for case in _chosen(names):
                print(case.slug, json.dumps(prepare(case)) if options.prepare else case.language, flush=True)
            return 0
        report = asyncio.run(_run(names, replies=options.replies))
    except (Unavailable, Unusable) as error:
        print(f"Cannot run: {error}")
        return 2
    print(report.text())
    return int(report.missed)


if __name__ == "__main__":
    sys.exit(main())
