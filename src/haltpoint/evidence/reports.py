"""The failures and hangs that the probed processes reported, as findings."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from haltpoint.adapters.python_source import import_path
from haltpoint.core.target import relative
from haltpoint.dap.types import Body
from haltpoint.evidence.probe_run import ProbedProcess, ProbeRun
from haltpoint.evidence.shapes import HANGS, Evidence, Finding, Frame
from haltpoint.process.run import run as run_command
from haltpoint.process.system import describe_exit, find_program

_ENDS = ("main", "future")  # where a pool worker's exception may end up
_PRINTED_CHARS = 200_000
_DUMPED_FRAME = re.compile(r'^  File "(.+)", line (\d+) in (.+)$', re.MULTILINE)


async def evidence_of(run: ProbeRun) -> Evidence:
    def show_path(path: str) -> str:
        return relative(import_path(path), run.target.project or run.target.cwd)

    crashes = [await _crash(process) for process in run.processes if "crash" in process.latest]
    root = next(
        (
            process.latest["crash"]
            for process in run.processes
            if not process.is_child and "crash" in process.latest
        ),
        None,
    )
    exit_code = -root["signal"] if root else run.exit_code
    if exit_code is not None and not 0 <= exit_code < 1 << 30 and not (root and root["frames"]):
        title = root["title"] if root else describe_exit(exit_code)
        crashes = [{"kind": "crash", "title": title, "frames": _dumped_frames(run)}]
    failures = list(_failures(run.processes, run.output.tail(_PRINTED_CHARS)[1]))
    serious = [each for each in failures if each["kind"] != "exit" and not each["title"].startswith("logged")]
    findings = [*crashes, *_hangs(run), *serious] + [each for each in failures if each not in serious]
    if findings and findings[0]["title"].startswith("logged") and not run.timed_out:
        findings.insert(
            0, {"kind": "exit", "title": f"{describe_exit(exit_code or 0)}, with errors logged", "frames": []}
        )
    findings = [each for each in findings if each["kind"] != "exit" or each is findings[0]]
    problems = [
        each for process in run.processes for each in process.latest.get("trace", {}).get("problems", ())
    ]
    notes = [*run.notes, *problems]
    evidence = Evidence(run.output, show_path, exit_code, run.timed_out, findings, notes=notes)
    run.visit.settle(evidence)
    return evidence


def _where(process: ProbedProcess) -> str:
    return f" (in child process {process.process_id})" if process.is_child else ""


def _hangs(run: ProbeRun) -> list[Finding]:
    found = [
        {**v.latest["hang"], "title": v.latest["hang"]["title"] + _where(v)}
        for v in run.processes
        if "hang" in v.latest
    ]
    if run.timed_out and not found:
        title = "one call into native code does not return, and holds the interpreter"
        found = [{"kind": "blocked", "title": title, "frames": _dumped_frames(run)}]
    for each in found[:1] if run.awaits_input and all(each["kind"] == "blocked" for each in found) else ():
        each["kind"] = "waiting for input"
    for each in found:
        if each["kind"] == "waiting for input" and not run.target.attaching:
            each["title"] += "; pass stdin"
    distinct: dict[str, Any] = {}
    for each in found:  # A pool's workers all wait alike.
        distinct.setdefault(str([(frame["file"], frame["line"]) for frame in each["frames"]]), each)
    return sorted(distinct.values(), key=lambda each: HANGS.index(each["kind"]))


def _dumped_frames(run: ProbeRun) -> list[Frame]:
    found = _DUMPED_FRAME.findall(run.dumped or run.output.tail(20_000)[1].partition("Current thread")[2])
    own = [(file, line, name) for file, line, name in found if f"haltpoint{os.sep}inside" not in file]
    return [{"name": name, "file": file, "line": int(line), "locals": []} for file, line, name in own[:6]]


async def _crash(process: ProbedProcess) -> Finding:
    crash, resolver = process.latest["crash"], find_program("addr2line", "llvm-addr2line")
    for frame in crash["frames"]:
        library = frame.pop("library", None)
        if library and resolver:
            with contextlib.suppress(OSError):
                said = await run_command([str(resolver), "-f", "-C", "-e", library, frame["address"]])
                if found := re.match(r"(.+)\n([^?].*):(\d+)", said.stdout):
                    frame |= {"name": found[1], "file": found[2], "line": int(found[3]), "locals": []}
        if library:
            frame["address"] = f"{os.path.basename(library)}+{frame['address']}"
    return {"kind": "crash", "title": crash["title"] + _where(process), "frames": crash["frames"]}


def _failures(processes: Sequence[ProbedProcess], printed: str) -> Iterator[Finding]:
    """Grouped by cause. An exception in a child or a thread comes before what it led to in the parent."""
    groups: dict[str, list[Body]] = {}
    told = {
        each["title"] for process in processes for each in process.failures if each["origin"] != "traceback"
    }
    for process in processes:
        for failure in process.failures:
            if failure["origin"] == "traceback":  # Formatting one is not yet reporting it.
                if failure["title"] in told or failure["title"].splitlines()[0][:100] not in printed:
                    continue
                failure = {**failure, "origin": "log"}
            if not (process.is_child and failure["origin"] == "exit"):
                groups.setdefault(failure["cause"], []).append({**failure, "child": _where(process)})
    firsts = [group[0] for group in groups.values()]
    if tests := [group for group in groups.values() if group[0]["origin"] == "test"]:
        yield _failed_tests(tests)
    for group in groups.values():
        first = group[0]
        louder = {"main": ("worker",), "future": ("worker", "main")}.get(first["origin"], ())
        is_echo = any(each["origin"] in louder and each["title"] == first["title"] for each in firsts)
        arrived = any(each["origin"] in _ENDS and each["title"] == first["title"] for each in firsts)
        if first["origin"] == "exit":
            yield _exit(first)
        elif first["origin"] != "test" and not is_echo and (first["origin"] != "worker" or arrived):
            yield {
                "kind": "exception",
                "title": _title(group),
                "frames": first["frames"],
                "related": first.get("related", []),
            }


def _title(group: Sequence[Body]) -> str:
    first = group[0]
    inside = first["origin"] in ("thread", "task", "process")
    where = f" (in {first['origin']} {first['name']})".replace(" )", ")") if inside else first["child"]
    where += " (in a future whose result was never asked for)" * (first["origin"] == "future")
    times = f" ×{len(group)}" if len(group) > 1 else ""
    return f"{'logged ' * (first['origin'] == 'log')}{first['title']}{where}{times}"


def _exit(failure: Body) -> Finding:
    asked = failure["title"].removeprefix("SystemExit: ")
    title = f"exit code {asked}" if asked.lstrip("-").isdigit() else f"exit code 1: {asked}"
    return {
        "kind": "exit",
        "title": title,
        "frames": failure["frames"],
        "related": failure.get("related", []),
    }


def _failed_tests(groups: Sequence[Sequence[Body]]) -> Finding:
    def title(group: Sequence[Body]) -> str:
        names = list(dict.fromkeys(each["name"] for each in group))
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        return f"{', '.join(names[:3])}{more}\n{group[0]['title']}"

    first, *others = sorted(groups, key=len, reverse=True)
    count = len({each["name"] for group in groups for each in group})
    tally = f"{count} failures, {len(groups)} cause{'s' * (len(groups) > 1)}: " if count > 1 else ""
    related: list[Any] = [
        *first[0].get("related", ()),
        *({"title": title(each), "frames": each[0]["frames"][:2]} for each in others),
    ]
    return {
        "kind": "failed test",
        "title": tally + title(first),
        "frames": first[0]["frames"],
        "related": related,
    }
