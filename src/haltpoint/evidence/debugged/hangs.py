"""Why a program has not ended, from a few samples of it."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from haltpoint.adapters.js_debug import JsDebug
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import event_loop, frames, live, waits
from haltpoint.evidence.debugged.source import outline
from haltpoint.evidence.shapes import Finding, Frame
from haltpoint.session import control
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session

_SAMPLES, _USUAL_SECONDS, _MOST_SECONDS = 7, 1.5, 2.5
_GAP_SECONDS = 0.03
_LOOP_FRAMES, _LOOP_LINES = 3, 16


@dataclass
class _Loop:
    """A frame that was in a loop, and its values in each sample."""

    lines: list[int] = field(default_factory=list)
    values: list[dict[str, str]] = field(default_factory=list)


async def examine(session: Session, wants_input: bool) -> Finding | None:
    """None if the program ends meanwhile. It is left stopped."""
    debuggee = session.focus
    if debuggee is None:
        return None
    is_working = False if wants_input else await live.is_working(session)
    if debuggee.finished or (debuggee.stop and debuggee.stop.reason == "exception"):
        return None
    is_node = isinstance(debuggee.adapter, JsDebug)
    is_reading = wants_input and session.waits_for_input()
    if is_node and is_working is False and not is_reading and (idle := await event_loop.idle(debuggee)):
        return idle
    if wants_input and is_node and (stdin := session.run.stdin):
        # Node pauses only between statements, so the read must end first.
        asyncio.get_running_loop().call_later(live.CPU_SECONDS, stdin.close)
    reader = await live.pause(session, debuggee)
    if reader is None:
        return None if debuggee.finished else _unreachable(session, bool(is_working), wants_input)
    threads = await waits.survey(reader)
    if wants_input:
        readers = [each for each in threads if each.waits_for == waits.READ] or threads
        shown = await frames.stack(reader, readers[0].stack) if readers else []
        return {"kind": "waiting for input", "title": live.input_title(session), "frames": shown}
    if is_working is None:
        is_working = any(each.waits_for == waits.RUNNING for each in threads)
    if is_working:
        return await _sample(reader, threads)
    for thread in threads:
        if thread.waits_for == waits.RUNNING and thread.own:
            thread.waits_for = "a call to return"
    finding = await waits.explain(reader, threads)
    if finding["kind"] == "blocked":
        finding["title"] += live.children(session)
        if any(each.waits_for == waits.SLEEP for each in threads):
            await _show_polling(reader, threads, finding)
    return finding


def _unreachable(session: Session, is_working: bool, wants_input: bool) -> Finding:
    if wants_input:
        return {"kind": "waiting for input", "title": live.input_title(session), "frames": []}
    title = f"in a call that {session.run.adapter.name} cannot interrupt, so it has no stack to show"
    return {
        "kind": "busy loop" if is_working else "blocked",
        "title": title + live.children(session),
        "frames": [],
    }


def _loop_around(frame: Body, lines: list[int]) -> tuple[int, int] | None:
    """The outermost loop that holds the lines and is short enough to show; else the innermost."""
    around = outline(frames.file_of(frame)).loops_around(min(lines))
    loops = [(first, last) for first, last in around if last >= max(lines)]
    return next((each for each in loops if each[1] - each[0] <= _LOOP_LINES), loops[-1] if loops else None)


async def _read_loops(reader: Reader, stack: list[Body], seen: dict[tuple[int, str], _Loop]) -> None:
    own = [
        (len(stack) - n, frame)
        for n, frame in enumerate(stack)
        if not reader.debuggee.adapter.is_library(frame)
    ]
    around = [
        (depth, frame, loop) for depth, frame in own[:20] if (loop := _loop_around(frame, [frame["line"]]))
    ]
    for depth, frame, loop in around[:_LOOP_FRAMES]:
        code = outline(frames.file_of(frame)).lines(*loop)
        values = await (await frames.Scope.of(reader, frame)).values(code, with_others=True)
        known = seen.setdefault((depth, frame["name"]), _Loop())
        known.lines.append(frame["line"])
        known.values.append({each["name"]: each["value"] for each in values})


async def _sample(reader: Reader, threads: list[waits.Thread]) -> Finding | None:
    session, debuggee = reader.session, reader.debuggee
    seen: dict[int, dict[tuple[int, str], _Loop]] = {}
    running: Counter[int] = Counter()
    lineless: list[list[tuple[int, tuple[int, str]]]] = []
    began = time.monotonic()
    while True:
        lineless.append([])
        active = [each for each in threads if each.waits_for not in waits.FOR_A_THREAD]
        for thread in sorted(active, key=lambda each: each.waits_for != waits.RUNNING)[:3]:
            running[thread.id] += 1 + 2 * (thread.waits_for == waits.RUNNING)
            stack, _ = await debuggee.stack(thread.id, frames.DEEPEST)
            await _read_loops(reader, stack, seen.setdefault(thread.id, {}))
            if stack and not stack[0].get("source"):
                lineless[-1].append((thread.id, (len(stack), stack[0]["name"])))
        # A compiler gives some instructions no line. A sample on one of a loop's shows nothing of that loop.
        is_useful = [not any(key in seen[thread_id] for thread_id, key in each) for each in lineless]
        taken, spent = sum(is_useful), time.monotonic() - began
        has_enough = taken >= (2 if spent > _USUAL_SECONDS else _SAMPLES)
        if (has_enough and is_useful[-1]) or spent > _MOST_SECONDS:
            break
        await control.resume(session, time.monotonic() + _GAP_SECONDS * (1 + taken / 7))
        paused = None if debuggee.finished else await live.pause(session, debuggee)
        if paused is None:
            return None if debuggee.finished else _unreachable(session, True, False)
        reader, threads = paused, await waits.survey(paused)
    if not threads:
        return _unreachable(session, True, False)
    busy = max(threads, key=lambda each: running[each.id])
    stack, _ = await debuggee.stack(busy.id, frames.DEEPEST)
    lasting = {key: loop for key, loop in seen.get(busy.id, {}).items() if 2 * len(loop.lines) > taken}
    # What a loop has called at this instant is chance.
    start = next((n for n, each in enumerate(stack) if (len(stack) - n, each["name"]) in lasting), 0)
    shown = await frames.stack(reader, stack[start:])
    title = f"in {shown[0]['name']}"
    for index, frame in enumerate(stack[start:], start):
        if loop := lasting.get((len(stack) - index, frame["name"])):
            extent = _show_loop(shown, frame, loop)
            title += extent if index == start else ""
    inside = next((each["name"] for each in stack[:start] if not debuggee.adapter.is_library(each)), None)
    title += f", now in {inside}" if inside else ""
    finding: Finding = {"kind": "busy loop", "title": title, "frames": shown}
    if others := [each for each in threads if each is not busy and each.own is not None]:
        finding["title"] = f"{busy.name} {title}"
        finding["related"] = await waits.describe(reader, others)
    return finding


def _show_loop(shown: list[Frame], frame: Body, loop: _Loop) -> str:
    """Puts the loop's source and values into its frame, and gives words for the title."""
    target = next((e for e in shown if (e["name"], e["line"]) == (frame["name"], frame["line"])), None)
    extent = _loop_around(frame, [*loop.lines, frame["line"]])
    if target is None or extent is None:
        return ""
    target["first_line"], target["last_line"] = extent
    if len(loop.values) < 2:
        return ""
    texts: dict[str, list[str]] = {}
    for sample in loop.values:
        for name, text in sample.items():
            texts.setdefault(name, []).append(text)
    fixed = {name: seen[0] for name, seen in texts.items() if len(set(seen)) == 1 and len(seen) > 1}
    target["locals"] = [{"name": name, "value": text} for name, text in fixed.items()]
    target["changing"] = [
        {"name": name, "value": f"{seen[0][:60]} → {next(e for e in reversed(seen) if e != seen[0])[:60]}"}
        for name, seen in texts.items()
        if len(set(seen)) > 1
    ]
    still = "" if target["changing"] else f"; nothing changed in {len(loop.values)} samples"
    return f", lines {extent[0]} to {extent[1]}{still}" if extent[0] < extent[1] else still


async def _show_polling(reader: Reader, threads: list[waits.Thread], finding: Finding) -> None:
    """A sleep within a loop waits for whatever the loop tests."""
    for thread in threads:
        frame = thread.stack[thread.own or 0]
        loop = _loop_around(frame, [frame.get("line") or 0]) if thread.waits_for == waits.SLEEP else None
        for top in finding["frames"][:1]:
            if loop and (top["name"], top["line"]) == (frame["name"], frame["line"]):
                code = outline(frames.file_of(frame)).lines(*loop)
                top["locals"] = await (await frames.Scope.of(reader, frame)).values(code, with_others=True)
                top["first_line"], top["last_line"] = loop
                finding["title"] += f", in the loop at line {loop[0]}"
                return
