"""What a dump has to tell: why the process died, or else what its threads were waiting for."""

import time
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core.errors import AdapterFailed, BadRequest, HaltpointError, NotSupported, Unanswered
from haltpoint.core.frames import StackFrame
from haltpoint.core.results import Json, from_json
from haltpoint.evidence import answers
from haltpoint.evidence.debugged import failures, frames, threads
from haltpoint.evidence.debugged.scope import Scope
from haltpoint.evidence.findings import Evidence
from haltpoint.evidence.questions import Inquiry
from haltpoint.evidence.results import Diagnosis, DumpFacts, Frame, Stack
from haltpoint.machine import dumps, views
from haltpoint.machine.dumps.opening import Opening
from haltpoint.machine.engine import engine_of
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session

_FRAMES, _OTHER_FRAMES, _OTHER_STACKS, _MAX_THREADS = 16, 5, 4, 200
_SCANNED_BYTES, _GUESSES = 4096, 10
_SPARE_SECONDS = 4.0


async def diagnosis(inquiry: Inquiry) -> Diagnosis:
    """The plan must come from `dumps.plan_for`."""
    session = Session("", inquiry.plan, inquiry.settings, ledger=None)
    opening = dumps.opening_of(session)
    assert opening
    try:
        session.start()
        while True:
            await _await_stop(session, inquiry)
            run = session.run
            try:
                return await _triage(session, opening, inquiry)
            except AdapterFailed:
                if run.debuggees:
                    raise
                await run.end()  # The debugger has died, and may be given another try.
    finally:
        await session.end("its evidence is gathered")


async def _await_stop(session: Session, inquiry: Inquiry) -> None:
    while session.state != "stopped":
        if session.run.ended:
            raise session.run.failure or AdapterFailed(f"{session.run.adapter.name} closed the dump.")
        if time.monotonic() >= inquiry.latest:
            raise Unanswered(f"The dump did not open in time: {session.run.activity}. Raise timeout_ms.")
        inquiry.progress(session.run.activity)
        await session.next_change(inquiry.latest - time.monotonic())


async def _triage(session: Session, opening: Opening, inquiry: Inquiry) -> Diagnosis:
    debuggee, dump = session.halted("read the dump"), opening.dump
    assert debuggee.stop
    reader = Reader(session, debuggee)
    stack, _ = await debuggee.stack(debuggee.stop.thread_id, frames.DEEPEST)
    if dump.fault:
        finding, any_waits = (await failures.examine(reader, debuggee.stop)).finding, False
        if dump.system == "windows":
            place = f", in {stack[frames.first_own(reader, stack)].name}" if stack else ""
            finding.kind, finding.title = "crash", dump.fault.description + place
    else:
        found = await threads.survey(reader)
        finding, any_waits = await threads.explain(reader, found), any(each.wait for each in found)
    has_source = finding.top is not None
    if not has_source:
        finding.frames = await _unfolded(reader, stack)
    if dump.fault or not has_source:
        finding.related = await _other_threads(reader, debuggee.stop.thread_id)
    doubt = opening.doubt([int(each.address or "0", 16) for each in stack])
    if doubt and len(stack) < 3 and (guessed := await _scan(session, opening)):
        finding.related.insert(
            0, Stack("possible callers: code addresses on the stack, of which some are stale", guessed)
        )
    notes = [*opening.warnings(), *filter(None, [doubt or debuggee.connection.stack_warning])]
    answer = answers.diagnosis(
        inquiry, Evidence(session.output, session.show_path, findings=[finding], notes=notes)
    )
    if not dump.fault and ((has_source and any_waits) or finding.kind == "deadlock"):
        answer.verdict = f"no exception in the dump; {answer.verdict}"
    elif not dump.fault:
        answer.verdict, answer.kind = (
            "no exception in the dump: it was taken from a running process",
            "snapshot",
        )
    facts = {
        "kind": dump.kind,
        "system": dump.system,
        "bitness": dump.bits,
        "program": dump.command or (dump.modules[0].name if dump.modules else Path(dump.path).name),
        "process_id": dump.process_id,
        "threads": len(dump.threads),
        "modules": len(dump.modules),
        "exception": dump.fault and dump.fault.describe(),
        **await dumps.engine_findings(session, inquiry.latest - time.monotonic() - _SPARE_SECONDS),
    }
    answer.dump = from_json(DumpFacts, facts | await _machine_state(session))
    return answer


async def _unfolded(reader: Reader, stack: Sequence[StackFrame]) -> list[Frame]:
    """With no source here to tell the user's frames from others, none is folded away."""
    shown = [frames.named(each) for each in stack[:_FRAMES]]
    for frame, described in [pair for pair in zip(stack, shown, strict=False) if pair[1].line][:2]:
        described.locals = await (await Scope.of(reader, frame)).values(None, with_others=True) or None
    if len(stack) > _FRAMES:
        shown[-1].folded, shown[-1].folded_kind = len(stack) - _FRAMES, "callers"
    return shown


async def _scan(session: Session, opening: Opening) -> list[Frame]:
    """What can be had of a stack that cannot be unwound."""
    engine, dump = engine_of(session), opening.dump
    try:
        data = await views.read(engine, await engine.call("register", name="sp"), _SCANNED_BYTES, whole=False)
    except BadRequest:
        return []
    regions = [each for each in await dumps.regions_of(session) or () if each["protection"] != "unknown"]
    code = [(each["base"], each["size"]) for each in regions if "x" in each["protection"]]
    found: list[Frame] = []
    for at in range(0, len(data), width := dump.bits // 8):
        word = int.from_bytes(data[at : at + width], "little")
        module = dump.module_at(word)
        is_code = module and word != module.base and (not code or any(0 <= word - a < n for a, n in code))
        if is_code and len(found) < _GUESSES:
            name = await views.symbol_at(engine, word)
            found.append(Frame(name, None, None, address=hex(word)))
    return found


async def _other_threads(reader: Reader, shown: int) -> list[Stack]:
    """Those with the same stack are shown once."""
    groups: dict[tuple[str, ...], tuple[list[int], list[StackFrame]]] = {}
    others = [each.id for each in await reader.debuggee.threads() if each.id != shown]
    for thread in others[:_MAX_THREADS]:
        try:
            stack, _ = await reader.debuggee.stack(thread, 4 * _OTHER_FRAMES)
        except HaltpointError:
            if reader.debuggee.finished:
                raise
            continue
        stack = stack[max(frames.first_own(reader, stack) - 1, 0) :][:_OTHER_FRAMES]
        groups.setdefault(tuple(each.name for each in stack), ([], stack))[0].append(thread)
    kept = list(groups.values())[:_OTHER_STACKS]
    listed = [
        Stack(
            f"thread {ids[0]}" + (f" and {len(ids) - 1} like it" if len(ids) > 1 else ""),
            [*map(frames.named, stack)],
        )
        for ids, stack in kept
    ]
    if left := len(others) - sum(len(ids) for ids, _ in kept):
        listed.append(Stack(f"{left} more threads: attach with dump, then call threads", []))
    return listed


async def _machine_state(session: Session) -> Json:
    engine = engine_of(session)
    try:
        return {**await views.step(engine), "registers": views.registers(await engine.call("registers"))}
    except (BadRequest, NotSupported):
        return {}
