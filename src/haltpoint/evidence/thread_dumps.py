"""Examines a running process that no debugger can enter, by a few of its runtime's own thread dumps."""

import asyncio
import dataclasses
import time
from collections.abc import Sequence

import psutil

from haltpoint.core.errors import AdapterFailed, Unanswered
from haltpoint.core.frames import StackFrame
from haltpoint.core.target import local_process, relative
from haltpoint.evidence import hangs, printed
from haltpoint.evidence.debugged.frames import named
from haltpoint.evidence.findings import Evidence
from haltpoint.evidence.questions import Inquiry
from haltpoint.evidence.results import Frame, Stack
from haltpoint.inside.folding import fold
from haltpoint.languages.registry import outline
from haltpoint.languages.rules.dumps import DumpedThread, ThreadDumper
from haltpoint.languages.rules.waits import Wait
from haltpoint.process.running import reads_input
from haltpoint.process.scratch import Scratch

_SAMPLES, _GAP_SECONDS = 3, 0.15
_BUSY = 0.03
"""The share of a core that tells work from waiting. It is low, since the machine may be crowded."""
_MAX_ENTRIES, _WITH_SOURCE = 12, 3
_NO_VALUES = "This is from {} thread dump{}, so there are no values. The process runs on."


async def diagnose(inquiry: Inquiry, dumper: ThreadDumper) -> Evidence:
    evidence = Evidence(printed.as_output(""), lambda path: relative(path, inquiry.plan.root))
    samples, seconds = await _sample(inquiry, dumper)
    histories: dict[int, list[DumpedThread]] = {each.id: [] for each in samples[-1]}
    for thread in (each for sample in samples for each in sample if each.id in histories):
        histories[thread.id].append(thread)
    waiters = {number: _waiter(each, len(samples), seconds) for number, each in histories.items()}
    for number, waiter in waiters.items():
        if _is_steady(histories[number], len(samples)):
            waiter.awaits = waiters.get(histories[number][-1].state.awaits or -1)
    finding = await hangs.explain(hangs.involved(list(waiters.values())), evidence.notes.append)
    if finding.kind == "busy loop":
        evidence.notes.append("Without values, slow work looks the same as an endless loop.")
    evidence.findings = [finding]
    evidence.notes += [_NO_VALUES.format(len(samples), "s" * (len(samples) > 1)), *dumper.notes]
    return evidence


async def _sample(inquiry: Inquiry, dumper: ThreadDumper) -> tuple[list[list[DumpedThread]], float]:
    """The dumps, and the seconds from the first to the last."""
    samples: list[list[DumpedThread]] = []
    times: list[float] = []
    scratch = Scratch()
    try:
        async with asyncio.timeout(inquiry.latest - time.monotonic()):
            while len(samples) < _SAMPLES:
                await asyncio.sleep(_GAP_SECONDS if samples else 0)
                samples.append(await dumper.take(scratch.path))
                times.append(time.monotonic())
    except TimeoutError:
        if not samples:
            raise Unanswered("The process gave no thread dump in time. Raise timeout_ms.") from None
    except AdapterFailed as error:
        if samples and not psutil.pid_exists(local_process(inquiry.plan.target) or 0):
            raise AdapterFailed("The process ended while it was being examined.") from error
        raise
    finally:
        scratch.remove()
    return samples, times[-1] - times[0]


def _is_steady(history: Sequence[DumpedThread], samples: int) -> bool:
    """Whether a thread was in the same wait in every dump. One dump may not be of a single moment."""
    places = {(each.state[:3], *((e.name, e.line) for e in each.stack)) for each in history}
    return len(history) == samples and len(places) == 1


def _waiter(history: Sequence[DumpedThread], samples: int, seconds: float) -> hangs.Waiter:
    thread, is_steady = history[-1], _is_steady(history, samples)
    state, stack = thread.state, list(thread.stack)
    own = next((n for n, frame in enumerate(stack) if not frame.is_subtle), None)
    stack[0] = dataclasses.replace(stack[0], line=state.line or stack[0].line)
    is_input = state.wait is Wait.READ and thread.system_id and reads_input(thread.system_id, False)

    async def read_frames(in_full: bool) -> list[Frame]:
        return _shown(stack)[: None if in_full else 3]

    place = stack[own or 0]
    return hangs.Waiter(
        name=thread.name,
        wait=Wait.INPUT if is_input else state.wait,
        place=(place.name, place.line, state.wait),
        read_frames=read_frames,
        is_users=own is not None,
        call=stack[own - 1].name if own else None,
        needs_thread=state.needs_thread and is_steady,
        lock=state.lock,
        ended_holder="" if state.has_ended_holder and is_steady else None,
        loop=_loop(history) if _is_busy(history, seconds) else None,
    )


def _is_busy(history: Sequence[DumpedThread], seconds: float) -> bool:
    used = [each.cpu_seconds for each in history if each.cpu_seconds is not None]
    is_seen_running = any(each.state.wait in (None, Wait.WRITE) for each in history)
    return is_seen_running and len(used) > 1 and used[-1] - used[0] > _BUSY * seconds


def _loop(history: Sequence[DumpedThread]) -> Stack:
    """The innermost loop that lasted through the dumps. What it has called just now is chance."""
    thread = history[-1]
    stack = list(thread.stack)
    lasting = [
        n
        for n, frame in enumerate(stack)
        if not frame.is_subtle and all(_has_below(each, frame, len(stack) - n) for each in history)
    ]
    for n in lasting:
        lines = [each.stack[n - len(stack)].line for each in history]
        around = outline(stack[n].file).loops_around(min(lines)) if stack[n].file else []
        if loops := [each for each in around if each[1] >= max(lines)]:
            shown = _shown(stack[n:])
            first, last = shown[0].first_line, shown[0].last_line = loops[-1]
            extent = f", lines {first} to {last}" if first < last else ""
            return Stack(f"{thread.name} in {stack[n].name}{extent}", shown)
    start = next(iter(lasting), 0)
    return Stack(f"{thread.name} in {stack[start].name}", _shown(stack[start:]))


def _has_below(thread: DumpedThread, frame: StackFrame, height: int) -> bool:
    """Whether a stack has the same function at that height."""
    return len(thread.stack) >= height and thread.stack[-height].name == frame.name


def _shown(stack: Sequence[StackFrame]) -> list[Frame]:
    """From the user's innermost frame on, or from the library's function that it has called."""
    own = next((n for n, frame in enumerate(stack) if not frame.is_subtle), 0)
    stack = stack[max(own - 1, 0) :]
    shown = []
    for index, folded, what in fold(
        stack, lambda e: (e.name, e.line), lambda e: e.is_subtle, 1, _MAX_ENTRIES
    ):
        shown.append(frame := named(stack[index]))
        if what != "library" or index + folded < len(stack) - 1:
            frame.folded, frame.folded_kind = folded, what
        if stack[index].file and sum(each.locals is not None for each in shown) < _WITH_SOURCE:
            statement = outline(stack[index].file).statement(stack[index].line)
            frame.locals, frame.first_line, frame.last_line = [], statement.first, statement.last
    return shown
