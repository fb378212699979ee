"""Looks at a program that has not ended a few times, to find its busy loop or its waits."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from haltpoint.core.frames import StackFrame
from haltpoint.evidence import hangs, progress
from haltpoint.evidence.debugged import frames, live, tasks, threads
from haltpoint.evidence.debugged.scope import Scope
from haltpoint.evidence.debugged.threads import Thread
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Frame, Local, Stack
from haltpoint.languages.registry import outline
from haltpoint.languages.rules.waits import FOR_A_THREAD, Wait
from haltpoint.session import control
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session

_SAMPLES, _USUAL_SECONDS, _MOST_SECONDS = 7, 1.5, 2.5
_GAP_SECONDS = 0.03
_LOOP_FRAMES, _LOOP_LINES = 3, 16


@dataclass
class _Loop:
    """A frame that was in a loop, and its values in each sample."""

    file: str
    lines: list[int] = field(default_factory=list)
    values: list[dict[str, str]] = field(default_factory=list)

    def texts(self) -> dict[str, list[str]]:
        texts: dict[str, list[str]] = {}
        for sample in self.values:
            for name, text in sample.items():
                texts.setdefault(name, []).append(text)
        return texts

    def sampled(self) -> progress.SampledFrame:
        series = [progress.Series(name, texts) for name, texts in self.texts().items()]
        return progress.SampledFrame(self.file, self.lines, series)


_Loops = dict[tuple[int, str], _Loop]
"""One thread's, by the depth and name of the frame."""


async def examine(session: Session, wants_input: bool) -> Finding | None:
    """None if the program ends meanwhile. It is left stopped."""
    debuggee = session.focus
    if debuggee is None:
        return None
    is_working = False if wants_input else await live.is_working(session)
    if debuggee.finished or (debuggee.stop and debuggee.stop.reason == "exception"):
        return None
    is_idle = is_working is False and not (wants_input and session.waits_for_input())
    if is_idle and (idle := await live.idle_loop(debuggee, live.PAUSE_SECONDS / 2)):
        return (
            _input_wait(session, []) if idle.only_reads else await live.describe_idle(session, debuggee, idle)
        )
    if wants_input and debuggee.language.waits.event_loop and (stdin := session.run.resources.stdin):
        # Such a runtime pauses only between statements, so the read must end first.
        asyncio.get_running_loop().call_later(live.CPU_SECONDS, stdin.close)
    reader = await live.pause(session, debuggee)
    if reader is None and debuggee.finished:
        return None
    if reader is None and is_working is None and not wants_input:
        return hangs.unexamined(f"{session.plan.adapter_name} could not pause it")
    if reader is None:
        return _input_wait(session, []) if wants_input else _unreachable(session, bool(is_working))
    found = await threads.survey(reader)
    if wants_input:
        readers = [each for each in found if each.wait is Wait.READ] or found
        return _input_wait(session, await frames.stack(reader, readers[0].stack) if readers else [])
    if is_working or (is_working is None and any(each.wait is None for each in found)):
        return await sample(reader, found)
    for thread in found:
        thread.wait = thread.wait or (Wait.CALL if thread.own else None)
    finding = await threads.explain(reader, found)
    await tasks.add_to(finding, reader, found)
    if finding.kind == "blocked":
        finding.title += live.children(session)
        await _show_polling(reader, found, finding)
    return finding


def _input_wait(session: Session, shown: list[Frame]) -> Finding:
    return Finding(
        "waiting for input", f"it reads its standard input{hangs.input_advice(session.target)}", shown
    )


def _unreachable(session: Session, is_working: bool) -> Finding:
    unread = f"{session.plan.adapter_name} could not pause it within {live.PAUSE_SECONDS:g} s"
    if is_working:
        return hangs.unexamined(f"it uses the CPU, but {unread}{live.children(session)}")
    return Finding(
        "blocked", f"it uses next to no CPU, and {unread}, so it has no stack to show{live.children(session)}"
    )


def _loop_around(frame: StackFrame, lines: list[int]) -> tuple[int, int] | None:
    """The outermost loop that holds the lines and is short enough to show; else the innermost."""
    loops = [
        (first, last) for first, last in outline(frame.file).loops_around(min(lines)) if last >= max(lines)
    ]
    return next((each for each in loops if each[1] - each[0] <= _LOOP_LINES), loops[-1] if loops else None)


async def _loop_values(reader: Reader, frame: StackFrame, loop: tuple[int, int]) -> list[Local]:
    return await (await Scope.of(reader, frame)).values(outline(frame.file).lines(*loop), with_others=True)


async def _read_loops(reader: Reader, stack: list[StackFrame], seen: _Loops) -> None:
    own = [(len(stack) - n, frame) for n, frame in enumerate(stack) if not reader.language.is_library(frame)]
    around = [
        (depth, frame, loop) for depth, frame in own[:20] if (loop := _loop_around(frame, [frame.line]))
    ]
    for depth, frame, loop in around[:_LOOP_FRAMES]:
        values = await _loop_values(reader, frame, loop)
        known = seen.setdefault((depth, frame.name), _Loop(str(frame.file)))
        known.lines.append(frame.line)
        known.values.append({each.name: each.value for each in values})


async def sample(reader: Reader, found: list[Thread]) -> Finding | None:
    """The busy loop of a process that has been paused at work."""
    session, debuggee = reader.session, reader.debuggee
    seen: dict[int, _Loops] = {}
    running: Counter[int] = Counter()
    lineless: list[list[tuple[int, tuple[int, str]]]] = []
    began = time.monotonic()
    while True:
        lineless.append([])
        active = [each for each in found if each.wait not in FOR_A_THREAD]
        for thread in sorted(active, key=lambda each: each.wait is not None)[:3]:
            running[thread.id] += 1 if thread.wait else 3
            stack, _ = await debuggee.stack(thread.id, frames.DEEPEST)
            await _read_loops(reader, stack, seen.setdefault(thread.id, {}))
            if stack and not stack[0].has_source:
                lineless[-1].append((thread.id, (len(stack), stack[0].name)))
        # A compiler gives some instructions no line. A sample on one of a loop's shows nothing of that loop.
        is_useful = [not any(key in seen[thread_id] for thread_id, key in each) for each in lineless]
        taken, spent = sum(is_useful), time.monotonic() - began
        has_enough = taken >= (2 if spent > _USUAL_SECONDS else _SAMPLES)
        if (has_enough and is_useful[-1]) or spent > _MOST_SECONDS:
            break
        await control.resume(session, time.monotonic() + _GAP_SECONDS * (1 + taken / 7))
        paused = None if debuggee.finished else await live.pause(session, debuggee)
        if paused is None:
            return None if debuggee.finished else _unreachable(session, True)
        reader, found = paused, await threads.survey(paused)
    if not found:
        return await hangs.explain(found, session.note)
    busy = max(found, key=lambda each: running[each.id])
    lasting = {key: loop for key, loop in seen.get(busy.id, {}).items() if 2 * len(loop.lines) > taken}
    busy.sampled = [lasting[key].sampled() for key in sorted(lasting)]
    busy.loop = await _describe_busy(reader, busy, lasting)
    if any(each is not busy and each.is_users for each in found):
        busy.loop.title = f"{busy.name} {busy.loop.title}"
    return await hangs.explain(found, session.note)


async def _describe_busy(reader: Reader, busy: Thread, lasting: _Loops) -> Stack:
    stack, _ = await reader.debuggee.stack(busy.id, frames.DEEPEST)
    # What a loop has called at this instant is chance.
    start = next((n for n, each in enumerate(stack) if (len(stack) - n, each.name) in lasting), 0)
    shown = await frames.stack(reader, stack[start:])
    title = f"in {shown[0].name}"
    for index, frame in enumerate(stack[start:], start):
        if loop := lasting.get((len(stack) - index, frame.name)):
            extent = _show_loop(shown, frame, loop)
            title += extent if index == start else ""
    inside = next((each.name for each in stack[:start] if not reader.language.is_library(each)), None)
    return Stack(f"{title}, now in {inside}" if inside else title, shown)


def _show_loop(shown: list[Frame], frame: StackFrame, loop: _Loop) -> str:
    """Puts the loop's source and values into its frame, and gives words for the title."""
    target = next((each for each in shown if (each.name, each.line) == (frame.name, frame.line)), None)
    extent = _loop_around(frame, [*loop.lines, frame.line])
    if target is None or extent is None:
        return ""
    target.first_line, target.last_line = extent
    if len(loop.values) < 2:
        return ""
    texts = loop.texts()
    target.locals = [
        Local(name, seen[0]) for name, seen in texts.items() if len(set(seen)) == 1 and len(seen) > 1
    ]
    target.changing = [
        Local(name, f"{seen[0][:60]} → {next(each for each in reversed(seen) if each != seen[0])[:60]}")
        for name, seen in texts.items()
        if len(set(seen)) > 1
    ]
    still = "" if target.changing else f"; nothing changed in {len(loop.values)} samples"
    return f", lines {extent[0]} to {extent[1]}{still}" if extent[0] < extent[1] else still


async def _show_polling(reader: Reader, found: list[Thread], finding: Finding) -> None:
    """A sleep within a loop waits for whatever the loop tests."""
    for top in finding.frames[:1]:
        for frame in (each.frame for each in found if each.wait is Wait.SLEEP):
            if (top.name, top.line) == (frame.name, frame.line) and (
                loop := _loop_around(frame, [frame.line])
            ):
                top.locals = await _loop_values(reader, frame, loop)
                top.first_line, top.last_line = loop
                finding.title += f", in the loop at line {loop[0]}"
                return
