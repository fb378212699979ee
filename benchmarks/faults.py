"""Kills, freezes and garbles adapters, programs, clients and servers, and fills their disk.

`python benchmarks/faults.py NAME...` runs single cases again; see `--help`.
"""

import argparse
import asyncio
import fnmatch
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from _report import Report, Row, Unavailable
from faults_harness.cases import Case, chosen, every_case
from faults_harness.disks import DiskCase, every_disk_case, run_on_disk
from faults_harness.editors import EditorCase, every_editor_case, run_with_editor
from faults_harness.over_http import HttpCase, HttpServer, every_http_case
from faults_harness.pages import PageCase, every_page_case, run_on_page
from faults_harness.processes import Skipped
from faults_harness.trial import CHECKS, Bench, Limits, Outcome

SEED, COUNT, AT_ONCE = 1, 520, 4
AT_LEAST = 500

AnyCase = Case | DiskCase | PageCase | EditorCase


async def measure(rounds: int) -> Report:
    began = time.monotonic()
    cases = chosen(SEED, COUNT)
    others: list[AnyCase] = [*every_page_case(), *every_editor_case(), *every_http_case()]
    outcomes = await run([*every_disk_case(), *others, *cases], SEED, AT_ONCE)
    faults, disks = [outcomes[case.name] for case in cases], [outcomes[c.name] for c in every_disk_case()]
    faults += [outcomes[case.name] for case in others]
    injected = sum(each.landed for each in faults)
    beyond = {case.name for case in cases if case.is_beyond_reach}

    def failing(check: str, among: Sequence[Outcome]) -> int:
        return sum(check in each.failures for each in among)

    rows = [
        Row("Faults injected", "faults", injected),
        Row(f"Short of {AT_LEAST}", "faults", max(0, AT_LEAST - injected), at_most=0),
        *(
            Row(
                text,
                "cases",
                failing(check, [o for o in faults if check != "attached" or o.name not in beyond]),
                at_most=0,
            )
            for check, text in CHECKS.items()
        ),
        Row(
            f"An attached program was harmed, of {len(beyond)} whose native debugger was killed",
            "cases",
            failing("attached", [outcomes[name] for name in beyond]),
            at_most=0,
        ),
        Row(
            "Latest reply, after timeout_ms",
            "s",
            max(each.overrun for each in faults),
            at_most=Limits.overrun,
        ),
        Row(
            "Longest until no process was left",
            "s",
            max(each.cleared for each in faults),
            at_most=Limits.left,
        ),
        Row("Full or read-only folders", "cases", sum(each.landed for each in disks)),
        Row("Of those, failed", "cases", sum(bool(each.failures) for each in disks), at_most=0),
    ]
    skipped = sorted({each.skipped for each in outcomes.values() if each.skipped})
    notes = [
        f"Seed {SEED}, {time.monotonic() - began:.0f} s, load average {os.getloadavg()[1]:.1f}.",
        *(f"Skipped: {why}." for why in skipped),
        "\n".join(f"- {_verdict(each)[:200]}" for _, each in sorted(outcomes.items()) if each.failures),
    ]
    return Report("", rows, notes)


async def run(cases: Sequence[AnyCase], seed: int, at_once: int, stories: bool = False) -> dict[str, Outcome]:
    if sys.platform != "linux":
        raise Unavailable("The faults are injected through Linux's /proc.")
    # Those that end their server come last, since they need no other session beside them.
    waiting = deque(sorted(cases, key=lambda case: isinstance(case, Case) and case.ends_server))
    outcomes = {}

    async def work(folder: Path) -> None:
        async with Bench(folder) as bench, Bench(folder, kind=HttpServer) as over_http:
            while waiting:
                case = waiting.popleft()
                try:
                    if isinstance(case, Case):
                        outcome = await (over_http if isinstance(case, HttpCase) else bench).run(
                            case, seed, Limits()
                        )
                    elif isinstance(case, PageCase):
                        outcome = await run_on_page(case, folder, seed, Limits())
                    elif isinstance(case, EditorCase):
                        outcome = await run_with_editor(case, folder, seed, Limits())
                    else:
                        outcome = await run_on_disk(case, folder)
                except Skipped as why:
                    outcome = Outcome(case.name, skipped=str(why))
                except Exception as error:
                    outcome = Outcome(case.name, failures={"setup": repr(error)})
                outcomes[case.name] = outcome
                if stories or outcome.failures:
                    story = outcome.story if stories and (outcome.failures or len(cases) == 1) else ()
                    print(
                        f"{len(outcomes)}/{len(cases)} {_verdict(outcome)}",
                        *story,
                        sep="\n    ",
                        file=sys.stderr,
                    )

    with tempfile.TemporaryDirectory(prefix="faults-") as folder:
        await asyncio.gather(*(work(Path(folder)) for _ in range(at_once)))
    return outcomes


def _verdict(outcome: Outcome) -> str:
    failures = "; ".join(f"{check}: {' '.join(how.split())}" for check, how in outcome.failures.items())
    otherwise = outcome.skipped or ("passed" if outcome.landed else "the victim had gone")
    return f"{outcome.name}: {failures or otherwise}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description="Run fault cases by name, and show the calls of those that fail."
    )
    example = "such as gdb/attached/stopped/freeze/adapter or dlv/full-home; * matches anything"
    parser.add_argument("names", nargs="+", metavar="NAME", help=example)
    parser.add_argument("--seed", type=int, default=SEED, help="default: %(default)s")
    parser.add_argument("--at-once", type=int, default=AT_ONCE, help="default: %(default)s")
    options = parser.parse_args()
    every: list[AnyCase] = [*every_case(), *every_disk_case(), *every_page_case(), *every_editor_case()]
    known = {case.name: case for case in [*every, *every_http_case()]}
    if unknown := [name for name in options.names if not fnmatch.filter(known, name)]:
        parser.error(f"there is no case {unknown[0]}; a name is ADAPTER/MODE/STATE/HARM/VICTIM")
    cases = [
        case for name, case in known.items() if any(fnmatch.fnmatch(name, each) for each in options.names)
    ]
    outcomes = asyncio.run(run(cases, options.seed, max(1, options.at_once), stories=True))
    return int(any(each.failures for each in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
