"""Reads what `go test` prints: the events of `-json`, or the text of `-v`."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from haltpoint.runners.base import Outcome, Results, one_line

_FRAMING = re.compile(r"=== (?:RUN|CONT|NAME|PAUSE) +(\S*)| *--- (PASS|FAIL|SKIP): (\S+)")
_LOGGED = re.compile(r"(?m)^ +(\S+\.go):(\d+): (.*(?:\n {8}.*)*)")
_FATAL = re.compile(r"(?m)^(?:panic|fatal error): .*")
_RACE = re.compile(
    r"(?m)^((?:Previous )?(?:[Ww]rite|[Rr]ead)) at .*\n(?:  runtime\..*\n.*\n)*  .*\n +(\S+):(\d+)"
)
_MESSAGES = 3


class _Event(NamedTuple):
    action: str
    package: str
    test: str
    output: str


def _events(output: str) -> list[_Event]:
    """`-count` and `-cpu` repeat a test. Of one that has ever failed, the runs that passed are left out."""
    begun = Counter[tuple[str, str]]()
    numbered = []
    for each in _all_events(output):
        begun[each.package, each.test] += each.action == "run"
        numbered.append((each, (each.package, each.test, begun[each.package, each.test])))
    failed = {run[:2] for each, run in numbered if each.test and each.action == "fail"}
    hidden = {run for each, run in numbered if each.action in ("pass", "skip") and run[:2] in failed}
    return [each for each, run in numbered if run not in hidden]


def _all_events(output: str) -> Iterator[_Event]:
    current, pending, executables = "", list[_Event](), 0
    for line in output.splitlines(keepends=True):
        if line.startswith('{"') and line.endswith("}\n") and '"Action":' in line:
            given = json.loads(line)
            given.setdefault("Package", given.get("ImportPath", "").partition(" ")[0])
            yield _Event(*(given.get(key, "") for key in ("Action", "Package", "Test", "Output")))
            continue
        if line.startswith("=== RUN") and pending and pending[-1].output in ("PASS\n", "FAIL\n"):
            executables += 1  # Under a debugger, nothing names the package.
            yield from (each._replace(package=str(executables)) for each in pending)
            pending = []
        if framing := _FRAMING.match(line):
            current = framing[3] or framing[1]
            if framing[2] or line.startswith("=== RUN"):
                pending.append(_Event((framing[2] or "run").lower(), "", current, ""))
        pending.append(_Event("output", "", current, line))
        if ending := re.match(r"(ok  |FAIL)\t(\S+)", line):  # The text names a package only at its end.
            yield from (each._replace(package=ending[2]) for each in pending)
            yield _Event("fail" if ending[1] == "FAIL" else "pass", ending[2], "", "")
            current, pending = "", []
    yield from pending


def readable(output: str) -> str:
    """Without the output of tests that have passed."""
    events = _events(output)
    quiet = {(each.package, each.test) for each in events if each.test and each.action in ("pass", "skip")}
    kept = (each.output for each in events if (each.package, each.test) not in quiet)
    return "".join(text for text in kept if not text.startswith(("=== ", "PASS\n")))


def statuses(output: str) -> dict[str, str]:
    """Of the outermost tests. Where packages share a name, a failure counts."""
    words = {"run": "running", "pass": "passed", "fail": "failed", "skip": "skipped"}
    found: dict[str, str] = {}
    for action, _, test, _ in _events(output):
        if test and "/" not in test and action in words and found.get(test) != "failed":
            found[test] = words[action]
    return found


def results(output: str) -> Results | None:
    printed: dict[tuple[str, str], str] = defaultdict(str)
    states: dict[tuple[str, str], str] = {}
    for action, package, test, text in _events(output):
        printed[package, test] += text
        if action in ("run", "pass", "fail", "skip"):
            states[package, test] = action
    found = Results()
    empty = {package for (package, _), text in printed.items() if "testing: warning: no tests to run" in text}
    for (package, test), state in states.items():
        if not test:
            if state == "fail" and not any(
                key[0] == package and key[1] and states[key] != "pass" for key in states
            ):
                found.problems.append(_package_problem(package, printed[package, ""]))
            continue
        if state == "pass" and package in empty:
            continue  # It ran only to look for a subtest, which it lacks.
        found.passed += state == "pass"
        found.skipped += state == "skip"
        if state in ("pass", "skip"):
            continue
        below = [key for key, other in states.items() if other == state and key[1].startswith(f"{test}/")]
        if any(key[0] == package for key in below):
            continue  # It only passes on the fate of its subtest.
        # A panic is printed after the outermost test has been marked as failed.
        around = printed[package, test] + printed[package, test.partition("/")[0]] + printed[package, ""]
        outcome = _outcome(test, package, printed[package, test], around)
        is_lost = state == "run" and states.get((package, "")) == "fail"
        (found.failed if state == "fail" or is_lost else found.running).append(outcome)
    return found if states else None


def _package_problem(package: str, printed: str) -> str:
    said = [line for line in printed.splitlines() if line and not line.startswith(("#", "FAIL", "PASS"))]
    is_unbuilt = re.search(r"\[(build|setup) failed\]", printed)
    what = f"the build of {package} failed" if is_unbuilt else f"{package} failed outside its tests"
    return ": ".join([what, *map(one_line, said[:1])])


def _outcome(test: str, package: str, own: str, around: str) -> Outcome:
    if races := _RACE.findall(own)[:2]:
        places = " and ".join(
            f"{kind.lower()} at {file.rpartition('/')[2]}:{line}" for kind, file, line in races
        )
        return Outcome(test, f"data race: {places}", races[0][1], int(races[0][2]), package)
    logged = _LOGGED.findall(own)
    if (fatal := _FATAL.search(own) or (not logged and _FATAL.search(around))) and fatal:
        return Outcome(test, fatal[0].partition(" [recovered")[0], suite=package)
    if not logged:  # An example's report is plain text.
        return Outcome(test, one_line(re.sub(r"(?m)^ *(===|---) .*", "", own))[:500], suite=package)
    said = list(
        dict.fromkeys(one_line(re.sub(r"(?m)^\s*(Error Trace|Test):.*", "", each[2])) for each in logged)
    )
    messages = said if len(said) <= _MESSAGES else [said[0], "…", said[-1]]
    return Outcome(test, "; ".join(messages), logged[-1][0], int(logged[-1][1]), package)
