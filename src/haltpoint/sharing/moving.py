"""An editor's steps, resumes and pauses. None waits for the stop, or marks it as seen by the agent."""

from haltpoint.core.errors import WrongState
from haltpoint.dap.types import Body
from haltpoint.session import control
from haltpoint.session.reading import Reader
from haltpoint.sharing.seat import Seat, number

MOVES = {
    "continue": "continued",
    "next": "stepped over",
    "stepIn": "stepped in",
    "stepOut": "stepped out",
    "stepBack": "stepped back",
    "reverseContinue": "ran backwards",
}


async def move(seat: Seat, command: str, given: Body) -> Body:
    seat.require_control()
    session = seat.session
    session.require_process("move it")
    debuggee = seat.halted()
    stop = debuggee.stop
    assert stop
    is_backwards = command in ("stepBack", "reverseContinue")
    if is_backwards:
        debuggee.require("supportsStepBack", "run backwards here. Ask the agent to launch with record=true.")
    is_step = command not in ("continue", "reverseContinue")
    thread_id = number(given, "threadId", stop.thread_id) if is_step else stop.thread_id
    arguments: Body = {"threadId": await control.check_thread(debuggee, thread_id)}
    if is_step and debuggee.capabilities.get("supportsSteppingGranularity"):
        arguments["granularity"] = "line"
    step = await control.plan_step(debuggee, command, arguments, is_backwards) if is_step else None
    top = debuggee.view.top(thread_id)
    place = Reader(session, debuggee).place_of(top) if top else None
    await session.drop_temporary_breakpoints()
    await session.pending.settle()
    seat.require_control()
    if debuggee.stop is not stop:
        raise WrongState("The agent has moved the program meanwhile.")
    # Noted first: the stop may reach a waiting agent before the debugger has answered.
    seat.deeds.add(MOVES[command], f"{place.file}:{place.line}" if place and place.line else "")
    session.shown.frame = None
    if debuggee.also_stopped and command == "continue":
        debuggee.show_next_stop()
    else:
        for other in debuggee.also_stopped:
            session.note(f"Thread {other.thread_id} had also stopped ({other.reason}), and has moved on.")
        try:
            await debuggee.resume(command, arguments, step)
        except Exception:
            seat.deeds.add("was told that this failed")
            raise
    return {} if is_step else {"allThreadsContinued": True}


async def pause(seat: Seat, given: Body) -> Body:
    seat.require_control()
    if not seat.stopped:
        debuggee = seat.session.live("pause")
        seat.deeds.add("asked for a pause")
        await debuggee.pause()
    return {}
