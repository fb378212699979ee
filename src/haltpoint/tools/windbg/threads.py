"""Tools for threads and stacks, and the engine's own commands."""

from haltpoint.core.results import Json
from haltpoint.machine import dumps, views
from haltpoint.session import control
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.windbg.tool import page, session_of, stopped, tool


@tool("List the threads, and where each is.")
async def list_threads(call: Call, start: Index = 0, count: Count = 100) -> list[Json]:
    engine = await stopped(call)
    found = await engine.call("threads")
    tebs = await dumps.tebs_of(session_of(call)) or {e["sysid"]: e["teb"] for e in found if e.get("teb")}
    return [
        {
            "id": each["id"],
            "sysid": each["sysid"],
            "teb": hex(tebs[each["sysid"]]) if each["sysid"] in tebs else None,
            "symbol_at_pc": await views.symbol_at(engine, each["pc"]),
        }
        for each in page(call, found, start, count)
    ]


@tool("Give the current thread's id.")
async def get_thread(call: Call) -> Json:
    return {"current_thread": (await stopped(call)).debuggee.view.thread_id}


@tool("Make a thread the current one.")
async def set_thread(call: Call, id: Index) -> Json:
    await control.select_thread((await stopped(call)).debuggee, id)
    return {"status": "switched", "thread": id}


@tool("Give the current thread's call stack.")
async def get_stack(call: Call, frames: Count = 20) -> Json:
    stack = await (await stopped(call)).call("stack", count=min(frames, 1000) + 1)
    listed = views.frames(stack)[:frames]
    doubt = dumps.doubt_about(session_of(call), [each["pc"] for each in stack])
    if guessed := next((n for n, each in enumerate(stack) if each.get("is_doubtful")), None):
        doubt = f"The stack is doubtful from frame {guessed} on: the engine lacks unwind information."
    call.rest["frames"] = lambda shown: {"count": shown, "more": "more frames: call raw with bt, or k"}
    return {
        "frames": listed,
        "count": len(listed),
        **({"warning": doubt} if doubt else {}),
        **({"more": "raise frames"} if len(stack) > frames else {}),
    }


@tool("Say whether the target is 32-bit or 64-bit.")
async def get_bitness(call: Call) -> Json:
    return {"bits": (await (await stopped(call)).call("info"))["bits"]}


@tool("Run a command in the engine's own language.", changes=True)
async def raw(call: Call, cmd: str) -> Json:
    engine = await stopped(call)
    output = await engine.command(call.session, cmd)
    call.rest["output"] = lambda chars: f"{len(output) - chars} more chars: ask for less"
    return {"output": output, "engine": engine.name}
