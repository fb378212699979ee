"""Where a .NET program's pending tasks wait, and which have died."""

from collections.abc import Iterator
from pathlib import Path

from haltpoint.adapters.netcoredbg_connection import NetcoredbgConnection
from haltpoint.adapters.netcoredbg_names import source_name
from haltpoint.adapters.netcoredbg_stacks import PastFrame, Throw
from haltpoint.adapters.netcoredbg_tasks import PendingCall
from haltpoint.core.frames import StackFrame
from haltpoint.core.sources import source_lines
from haltpoint.dap.types import read_variable
from haltpoint.languages.dotnet import objects
from haltpoint.languages.dotnet.syntax import await_lines
from haltpoint.languages.rules.waits import Task, TaskFrame, Tasks


async def read(connection: NetcoredbgConnection, root: Path, frame: StackFrame) -> Tasks:
    if not connection.lists_tasks:
        return Tasks([], [], ["Pending tasks cannot be shown: .NET lists them only in a launched program."])
    calls, unread = await connection.pending_calls(frame.id)
    files = objects.sources(root)
    places = {name: list(_places(name, files)) for name in {each.name for each in calls}}
    # Main only waits for the others.
    pending = [_pending(e, places[e.name]) for e in sorted(calls, key=lambda e: e.name.endswith(".Main"))]
    notes = [f"{unread} more tasks were not read."] if unread else []
    if any(len(lines) > 1 for found in places.values() for _, _, lines in found):
        notes.append("netcoredbg hides which await a method is at, and all its variables but the arguments.")
    dead = [
        _dead(each)
        for each in connection.throws.seen.values()
        if each.latest and "CanceledException" not in each.title and not any(map(_is_guarded, each.latest))
    ]
    return Tasks(pending, dead, notes)


def _places(name: str, files: list[Path]) -> Iterator[tuple[Path, int, list[int]]]:
    """For each async function that the name may mean: its file, its first line and those of its awaits."""
    *owners, bare = ["", *name.split(".")]
    for file in files:
        text = "\n".join(source_lines(file))
        if "await" not in text or not (bare in text or bare == "Main"):
            continue
        code = objects.outline(file)
        if name == "Program.Main" and (lines := await_lines(code, None)):
            yield file, lines[0], lines
        for function in code.functions(bare):
            is_its = function.owners[-1:] in ((), (owners[-1].partition("<")[0],))
            if is_its and (lines := await_lines(code, function)):
                yield file, function.first, lines


def _pending(call: PendingCall, places: list[tuple[Path, int, list[int]]]) -> Task:
    values = [read_variable(each) for each in call.arguments]
    if len(places) != 1:
        frame = TaskFrame(call.name, None, 0, values)
        return Task(f"{call.name} is at an await whose place cannot be shown", [frame])
    file, first, lines = places[0]
    if len(lines) == 1:
        title, first = f"{call.name} awaits at {file.name}:{lines[0]}", lines[0]
    else:
        title = f"{call.name} awaits at one of {file.name}:{', '.join(map(str, lines))}"
    return Task(title, [TaskFrame(call.name, str(file), first, values)])


def _dead(throw: Throw) -> Task:
    title = f"a task {'may have died' if throw.passes_library else 'died'} of {throw.title}"
    return Task(title, [_past(each) for each in (*throw.left, *throw.latest)])


def _is_guarded(past: PastFrame) -> bool:
    return objects.outline(past.frame["source"]["path"]).is_guarded(past.frame["line"])


def _past(past: PastFrame) -> TaskFrame:
    frame, values = past.frame, [read_variable(each) for each in past.variables or ()]
    return TaskFrame(source_name(frame["name"]), frame["source"]["path"], frame["line"], values)
