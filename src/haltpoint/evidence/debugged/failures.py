"""Crashes, panics and exceptions: what a stopped process died of, and which of them ended a run."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from haltpoint.adapters import aborts, go_panics
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames, gtest, waits
from haltpoint.evidence.shapes import Finding, Kind, Stack
from haltpoint.session import snapshot
from haltpoint.session.debuggee import Stop
from haltpoint.session.reading import Reader

_OUTPUT_CHARS = 8000
_RECURSION = 40
_FAULTS = ("SIGSEGV", "SIGBUS", "EXC_BAD_ACCESS")


@dataclass(eq=False)
class Incident:
    """A failure that the program may yet survive."""

    finding: Finding
    message: str
    place: tuple[object, ...]
    is_caught: bool = False
    is_fatal: bool = False
    """Nothing can handle it any more."""
    count: int = 1

    @property
    def ends_run(self) -> bool:
        return self.is_fatal and self.finding["kind"] != "failed test"

    @property
    def ended_thread(self) -> bool:
        return self.place[0] == "panic" and not self.is_caught

    def is_in(self, printed: str) -> bool:
        """Whether the program has printed it."""
        return next((line.strip()[:60] for line in self.message.splitlines()), str(self.place[0])) in printed

    def repeats(self, reader: Reader, stack: Sequence[Body]) -> bool:
        """Whether another failure at its place can have nothing to add."""
        return (
            self.finding["kind"] == "failed test"
            if self.is_fatal
            else self.is_caught and _is_caught(reader, stack)
        )

    def counted(self) -> Finding:
        times = (
            f" ({self.count} times here)" if self.count > 1 and self.finding["kind"] == "failed test" else ""
        )
        return {**self.finding, "title": self.finding["title"] + times}

    def logged(self) -> Finding:
        times = f" ×{self.count}" if self.count > 1 else ""
        return {**self.finding, "kind": "exception", "title": f"logged {self.finding['title']}{times}"}

    def as_note(self, show_path: Callable[[str], str]) -> str:
        top = next((each for each in self.finding["frames"] if "locals" in each), None)
        where = f" at {show_path(top['file'] or '')}:{top['line']}" if top else ""
        times = f", {self.count} times" if self.count > 1 else ""
        return f"It went on after {self.finding['title'].splitlines()[0][:200]}{where}{times}."


def place_of(reader: Reader, stack: Sequence[Body]) -> tuple[object, ...]:
    own = [frame for frame in stack if not reader.debuggee.adapter.is_library(frame)]
    return tuple((frames.file_of(frame), frame.get("line")) for frame in own[:3])


async def examine(reader: Reader, stop: Stop) -> Incident:
    """What a process that has stopped on a signal, a panic or an exception has to tell."""
    debuggee, output = reader.debuggee, reader.session.output
    described = await snapshot.exception(debuggee, stop, 2000)
    name, message = str(described["type"]), str(described["message"])
    if message == "fatal error":  # Delve gives the two the other way round.
        name, message = message, name.strip('"')
    if "all goroutines are asleep" in message:
        finding = await waits.explain(reader, await waits.survey(reader), is_deadlock=True)
        return Incident(finding, message, (name,), is_fatal=True)
    stack, _ = await debuggee.stack(stop.thread_id, frames.DEEPEST)
    if failed := gtest.failure(name, stack, output.tail(_OUTPUT_CHARS)[1]):
        title, start = failed
        shown = await frames.stack(reader, gtest.without_runner(stack[start:]))
        place = (name, frames.file_of(stack[start]), stack[start].get("line"))
        return Incident({"kind": "failed test", "title": title, "frames": shown}, title, place, is_fatal=True)
    test = _test(reader, name, stack)
    own = next((n for n, frame in enumerate(stack) if not debuggee.adapter.is_library(frame)), 0)
    if len(stack) >= frames.DEEPEST and any(
        each["name"] == stack[own]["name"] for each in stack[own + 1 : own + 9]
    ):
        # A stack overflows before the new frame has its arguments.
        is_overflow = "overflow" in message or (name in _FAULTS and frames.is_at_start(stack[own]))
        shown = await frames.stack(reader, stack, start=own + is_overflow)
    else:
        shown = await frames.stack(reader, stack, start=own if test and "ssert" in name else 0)
    kind: Kind = "exception"
    printed = output.tail(_OUTPUT_CHARS)[1]
    if any(each.trap for each in stop.breakpoints):  # Its output has had time to arrive.
        name, message = debuggee.adapter.explain_trap(printed)
    title = f"{name}: {message.strip()}" if message.strip() and message != name else name
    if name.startswith(("SIG", "EXC_", "EXCEPTION_", "STATUS_")) or name in (
        "signal",
        "fatal error",
        "runtime error",
    ):
        kind, title = _crash(reader, name, frames.short_addresses(message), stack, printed)
    if test:
        kind, title = "failed test", f"{test}: {title.removeprefix('test failed').lstrip(': ')}".rstrip(": ")
    causes: list[Stack] = [
        {"title": f"caused by {each}", "frames": []} for each in described.get("causes", ())
    ]
    return Incident(
        {"kind": kind, "title": title, "frames": shown, "related": causes},
        message.strip(),
        (name, *place_of(reader, stack)),
        is_caught=_is_caught(reader, stack),
        is_fatal=name in ("fatal error", "test failed")
        or any("fatalpanic" in each["name"] for each in stack[:3]),
    )


def _crash(reader: Reader, name: str, message: str, stack: Sequence[Body], printed: str) -> tuple[Kind, str]:
    is_abort = name == "SIGABRT"
    if is_abort and (thrown := aborts.uncaught_exception(printed)):
        return "exception", "uncaught " + ": ".join(filter(None, thrown))
    if is_abort:
        message = aborts.reason(printed) or message
    title = f"{name}: {message}" if message and message != name else name
    repeated = Counter(frame["name"] for frame in stack)
    if name in _FAULTS and len(stack) >= frames.DEEPEST:
        address = re.search(r"address[:=] ?(0x\w+)", message)
        is_null = address and int(address[1], 16) < 1 << 16
        if max(repeated.values()) > _RECURSION and not is_null:
            title = f"stack overflow ({title})"
    if own := frames.first_own(reader, stack):
        title += f", in {stack[own - 1]['name']}" * ("assert" not in title.lower() and name.startswith("SIG"))
    return "crash", title


def _test(reader: Reader, name: str, stack: Sequence[Body]) -> str | None:
    """The name of the test that has failed, if it is one."""
    asked = reader.session.target.test
    names = [str(frame["name"]) for frame in stack]
    if "testing.tRunner" in names:
        return names[names.index("testing.tRunner") - 1].rpartition("/")[2].partition(".")[2]
    if any(re.search(r"\btest::(run_test|__rust_begin_short)", each) for each in names):
        own = [each["name"] for each in stack if not reader.debuggee.adapter.is_library(each)]
        return next((each.partition("::")[2] for each in reversed(own) if "closure" not in each), asked)
    for frame in reversed(stack if asked else ()):
        function = None if reader.debuggee.adapter.is_library(frame) else frames.function_of(frame)
        if function and function.test_title:
            return function.test_title
        if function and function.name.startswith("test_"):
            return function.name
    return asked or (name if name == "test failed" else None)


def _is_caught(reader: Reader, stack: Sequence[Body]) -> bool:
    """Whether a Go panic has only begun, or a Rust one is on its way to the program's own `catch_unwind`."""
    return any(each["name"] == go_panics.BEGINS for each in stack[:1]) or any(
        "catch_unwind" in frame["name"] and not reader.debuggee.adapter.is_library(caller)
        for frame, caller in pairwise(stack)
    )


def judge(incidents: Sequence[Incident], exit_code: int | None, printed: str) -> list[Incident]:
    """Those that the program did not survive, the most telling first. `exit_code` is None if it runs on."""

    def ended_it(incident: Incident) -> bool:
        if incident.is_fatal:
            return True
        if not exit_code:
            return False
        if incident.finding["kind"] == "crash" or exit_code < 0:
            return incident is incidents[-1] or incident.ended_thread
        if incident.finding["kind"] == "failed test" and "\nfailures:\n" in printed:  # Some should panic.
            return f"\n    {incident.finding['title'].partition(': ')[0]}\n" in printed
        if incident.place[0] == "panic":
            return not incident.is_caught or (incident is incidents[-1] and exit_code == 101)
        return incident.is_in(printed)

    # Rust's handler turns the fault of an overflow into an abort.
    if exit_code and (overflow := [e for e in incidents if e.finding["title"].startswith("stack overflow")]):
        return overflow[-1:]
    fatal = [each for each in incidents if ended_it(each)]
    if all(each.place[:1] == ("panic",) or each.finding["kind"] == "failed test" for each in fatal):
        return fatal  # A thread's panic is the cause of the panic of whoever joins it.
    return fatal[::-1]
