"""Moving a program: continuing, stepping, pausing and jumping. Each waits for the outcome."""

import time

from haltpoint.core.errors import BadRequest, WrongState
from haltpoint.core.locations import Location
from haltpoint.dap.types import Body
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.session import Session
from haltpoint.session.stops import Position, Step, Stop
from haltpoint.session.triage import ALL_FRAMES

# A thread that runs any code at all answers a pause well within this time.
_BLOCKED_AFTER_SECONDS = 0.7


async def resume(
    session: Session,
    deadline: float,
    command: str = "continue",
    thread_id: int | None = None,
    single_thread: bool = False,
    until: Location | None = None,
) -> None:
    session.require_process("continue")
    debuggee = session.live("continue")
    stop = debuggee.stop
    goal = await session.sources.breakpoint_at(until) if until else None
    if _has_unseen_stop(session):
        return await session.wait(deadline)
    if stop is None and (thread_id is not None or single_thread):
        session.note(f"thread_id and single_thread had no effect, as {debuggee.id} was not stopped.")
    if stop is None and (held := next((other for other in session.run.debuggees if other.stop), None)):
        debuggee, stop, thread_id, single_thread = held, held.stop, None, False
    arguments = await _thread_arguments(debuggee, thread_id, single_thread) if stop else {}
    if stop or goal:
        await session.drop_temporary_breakpoints()
    if goal:
        goal.temporary = True
        await session.change_breakpoints([goal])
    if stop:
        await session.pending.settle()
    # If another call has moved it meanwhile, where that ends is the answer to this one too.
    if stop and debuggee.stop is stop:
        if debuggee.also_stopped and command == "continue" and not single_thread:
            debuggee.show_next_stop()
        else:
            await debuggee.resume(command, arguments)
    return await session.wait(deadline, moved=debuggee)


async def step(
    session: Session,
    deadline: float,
    command: str,
    *,
    count: int = 1,
    thread_id: int | None = None,
    single_thread: bool = False,
    by_instruction: bool = False,
    into_libraries: bool = False,
) -> None:
    session.require_process("step")
    debuggee = session.halted("step")
    stop = debuggee.stop
    if by_instruction:
        debuggee.require("supportsSteppingGranularity", "step by instruction. Leave out granularity.")
    arguments = await _thread_arguments(debuggee, thread_id, single_thread)
    if debuggee.capabilities.get("supportsSteppingGranularity"):  # Left out, it would mean a statement.
        arguments["granularity"] = "instruction" if by_instruction else "line"
    if _has_unseen_stop(session):
        return await session.wait(deadline)
    await session.drop_temporary_breakpoints()
    for other in debuggee.also_stopped:
        session.note(f"Thread {other.thread_id} had also stopped ({other.reason}), and has moved on.")
    for done in range(1, count + 1):
        planned = await plan_step(debuggee, command, arguments, into_libraries or by_instruction)
        await _take_turn(session, debuggee, stop, "step")
        await debuggee.resume(command, arguments, planned)
        await session.wait(deadline, stepping=debuggee)
        stop = debuggee.stop
        on_course = session.focus is debuggee and stop and stop.reason == "step"
        if done < count and (not on_course or time.monotonic() >= deadline):
            session.note(f"Took {done} of {count} steps.")
            break
    return None


async def plan_step(debuggee: Debuggee, command: str, arguments: Body, into_libraries: bool) -> Step:
    """A step from where the thread in `arguments` stands."""
    frames, _ = await debuggee.stack(arguments["threadId"], ALL_FRAMES if debuggee.binding.emulates else 2)
    anywhere = into_libraries or not frames or debuggee.language.is_library(frames[0])
    depth = len(frames) if debuggee.binding.emulates else None
    return Step(command, arguments, anywhere, Position.of(frames), depth)


async def pause(session: Session, deadline: float, debuggee: Debuggee) -> None:
    if debuggee.stop:
        return
    session.focus_on(debuggee)
    await debuggee.pause()
    if debuggee.connection.inspects_running:
        deadline = min(deadline, time.monotonic() + _BLOCKED_AFTER_SECONDS)
    session.shown.input_wait = True
    await session.wait(deadline, stepping=debuggee)


async def jump(session: Session, deadline: float, command: str, arguments: Body) -> None:
    """Sends `goto` or `restartFrame`, which end in a new stop."""
    session.require_process("jump")
    debuggee = session.halted("jump")
    if _has_unseen_stop(session):
        return
    await _take_turn(session, debuggee, debuggee.stop, "jump")
    await debuggee.resume(command, arguments)
    await session.wait(deadline, stepping=debuggee)


def send_input(session: Session, text: str, eof: bool) -> None:
    session.require_process("send input")
    if session.run.ended or session.run.resources.stdin is None:
        session.live("send input")
    stdin = session.run.resources.stdin
    if stdin is None and session.run.resources.input is None:
        raise WrongState("haltpoint does not hold this program's input: it was started by someone else.")
    if stdin is None or stdin.is_closing():
        raise WrongState("The program's input is closed. Launch it without stdin to send more later.")
    stdin.write(text.encode("utf-8", "replace"))
    if eof:
        stdin.close()
    session.shown.input_wait = False


async def select_thread(debuggee: Debuggee, thread_id: int) -> None:
    view = debuggee.view
    view.thread_id, view.shown = await check_thread(debuggee, thread_id), None


async def check_thread(debuggee: Debuggee, thread_id: int) -> int:
    if thread_id != debuggee.view.thread_id:
        known = [thread.id for thread in await debuggee.threads()]
        if thread_id not in known:
            raise BadRequest(
                f"There is no thread {thread_id}. The threads are: {', '.join(map(str, known[:30]))}."
            )
    return thread_id


async def _take_turn(session: Session, debuggee: Debuggee, stop: Stop | None, doing: str) -> None:
    """Returns when the process may be moved from that stop, which must follow with no await between."""
    await session.pending.settle()
    if debuggee.stop is not stop:
        session.live(doing)
        raise WrongState(
            f"Cannot {doing}: another call has moved session {debuggee.id} meanwhile. Call wait."
        )


def _has_unseen_stop(session: Session) -> bool:
    """Whether the process in focus has stopped unseen, which a resume must not skip."""
    debuggee = session.focus
    if debuggee is None or debuggee.stop is None or debuggee.stop.seen:
        return False
    what = "The editor may have changed values" if debuggee.stop.is_edited else "It stopped here"
    session.note(f"{what} after the last reply, so it was not moved. Call again to go on.")
    return True


async def _thread_arguments(debuggee: Debuggee, thread_id: int | None, single_thread: bool) -> Body:
    if single_thread:
        debuggee.require(
            "supportsSingleThreadExecutionRequests", "run one thread alone. Leave out single_thread."
        )
    chosen = debuggee.view.thread_id if thread_id is None else await check_thread(debuggee, thread_id)
    return {"threadId": chosen, **({"singleThread": True} if single_thread else {})}
