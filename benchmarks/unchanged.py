"""Runs other people's test suites plainly and under each tool, and compares the results.

`python benchmarks/unchanged.py [SUBJECT...] [--tool NAME] [--why]` runs some of them; see `--help`.
"""

import argparse
import asyncio
import fnmatch
import os
import signal
import sys
import time
from collections.abc import Sequence

from _report import Report, Row, Unavailable
from unchanged_harness import summary
from unchanged_harness.bench import judge_all
from unchanged_harness.judging import Verdict
from unchanged_harness.subjects import Subject, every_subject
from unchanged_harness.tools import TOOLS, Tool

SEED = 1


async def measure(rounds: int) -> Report:
    return await run(every_subject(), TOOLS, SEED)


async def run(
    subjects: Sequence[Subject], tools: Sequence[Tool], seed: int, fresh: bool = False, why: bool = False
) -> Report:
    began = time.monotonic()
    # A shell's background job ignores it, and the plain runs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def tell(verdict: Verdict) -> None:
        state = verdict.skipped or f"{verdict.tests} tests, {len(verdict.faults)} faults"
        print(f"{time.monotonic() - began:.0f} s {verdict.subject} {verdict.tool}: {state}", file=sys.stderr)
        if why and (verdict.faults or len(subjects) == 1):
            print(summary.explanation(verdict), file=sys.stderr)

    before = sum(os.times()[:4])
    verdicts = await judge_all(subjects, tools, seed, fresh, tell)
    if all(each.skipped for each in verdicts):
        raise Unavailable(verdicts[0].skipped if verdicts else "No such tool runs on those subjects.")
    rows = []
    for tool in tools:
        runs = [each for each in verdicts if each.tool == tool.name]
        tests, changed = sum(each.tests for each in runs), sum(len(each.changed) for each in runs)
        allowed = int(tests * tool.may_change)
        rows.append(Row(f"Changed under `{tool.name}`, of {tests:,}", "tests", changed, at_most=allowed))
    rows += [
        Row(
            "Changed exit codes or output, failed calls",
            "runs",
            sum(bool(v.whole_run) for v in verdicts),
            at_most=0,
        ),
        Row("False claims", "claims", sum(len(each.false_claims) for each in verdicts), at_most=0),
        Row(
            "Subjects that could not run", "subjects", sum(bool(each.skipped) for each in verdicts), at_most=0
        ),
    ]
    cost = f"Seed {seed}, {time.monotonic() - began:.0f} s, {sum(os.times()[:4]) - before:.0f} s of CPU."
    return Report("", rows, [summary.table(verdicts), *summary.differences(verdicts), cost])


def main() -> int:
    parser = argparse.ArgumentParser(description="Run test suites plainly and watched, and compare them.")
    example = "such as 3.13/test_gc, python/toolz or node/minimist; * matches anything; default: all"
    parser.add_argument("names", nargs="*", default=["*"], metavar="SUBJECT", help=example)
    parser.add_argument("--tool", action="append", choices=[tool.name for tool in TOOLS], help="repeats")
    parser.add_argument("--seed", type=int, default=SEED, help="picks the locations; default: %(default)s")
    parser.add_argument("--why", action="store_true", help="show each difference in full, and the calls")
    parser.add_argument("--fresh", action="store_true", help="do not use the plain runs that were kept")
    options = parser.parse_args()
    known = {subject.name: subject for subject in every_subject()}
    if unknown := [name for name in options.names if not fnmatch.filter(known, name)]:
        parser.error(f"there is no subject {unknown[0]}; use {', '.join(known)}")
    subjects = [known[name] for name in known if any(fnmatch.fnmatch(name, each) for each in options.names)]
    tools = [tool for tool in TOOLS if not options.tool or tool.name in options.tool]
    try:
        report = asyncio.run(run(subjects, tools, options.seed, options.fresh, options.why))
    except Unavailable as error:
        print(f"Cannot run: {error}")
        return 2
    print(report.text())
    return int(report.missed)


if __name__ == "__main__":
    sys.exit(main())
