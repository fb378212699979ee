"""The action that lists a VS Code project's launch configurations."""

from collections.abc import Iterator

from haltpoint.core.errors import HaltpointError
from haltpoint.core.settings import Settings
from haltpoint.core.target import relative
from haltpoint.tools.debug.tool import DEBUG, paged
from haltpoint.tools.definition import Call, Result
from haltpoint.tools.parameters import Index
from haltpoint.tools.targets import working_folder
from haltpoint.tools.text import Data, section
from haltpoint.vscode.launch import Overrides, reasons, resolve
from haltpoint.vscode.project import PLATFORM, Entry, Project, listed, table

PAGE = 100


@DEBUG.action(cwd=".")
async def configs(
    call: Call, cwd: str | None = None, inputs: dict[str, str] | None = None, start: Index = 0
) -> Result:
    """List the entries of .vscode/launch.json, and whether each can run here. Nothing is run."""
    folder = working_folder(cwd)
    project = Project.around(folder)
    if project is None:
        absent = f"There is no .vscode/launch.json in {folder}. Pass cwd, or call launch with program."
        return {"configs": [], "total": 0, "message": absent}
    given = Overrides(cwd=folder, inputs=inputs or {})
    page = [describe(project, each, given, call.settings) for each in project.entries[start : start + PAGE]]
    return paged(call, "configs", page, start, len(project.entries), "configs", cwd=cwd)


def describe(project: Project, entry: Entry, given: Overrides, settings: Settings) -> Data:
    written = table(entry.written)
    written = written | table(written.get(PLATFORM))
    facts: Data = {"name": entry.name}
    if entry.is_compound:
        members = [str(table(each).get("name", each)) for each in listed(written.get("configurations"))]
        facts |= {"type": "compound", "configurations": members}
    else:
        facts |= {"type": str(written.get("type") or ""), "request": str(written.get("request") or "launch")}
    try:
        launch = resolve(project, entry, given, settings)
    except HaltpointError as error:
        return facts | {"runnable": False, "reason": str(error).replace(f"{project.folder}/", "")}
    facts["runnable"] = True
    if launch.left_out:
        facts["reason"] = reasons(launch.left_out).replace(f"{project.folder}/", "")
    if not entry.is_compound:
        target = launch.targets[0]
        address = target.connect and "{}:{}".format(*target.connect)
        what = address or target.module or (target.program and relative(target.program, project.folder))
        facts |= {"adapter": target.adapter, "target": what or target.runtime}
    task = written.get("preLaunchTask")
    return facts | ({"task": task} if task and isinstance(task, str) else {})


@section("configs")
def _configs(entries: list[Data], holder: Data) -> Iterator[str]:
    first_with: dict[str, str] = {}
    for each in entries:
        line = f'"{each["name"]}" ({" ".join(filter(None, [each["type"], each.get("request")]))}): '
        if each["runnable"]:
            what = " + ".join(each.get("configurations", ())) or each.get("target")
            line += " ".join(filter(None, ["ready:" if what else "ready", what]))
            line += f" on {each['adapter']}" if "adapter" in each else ""
            line += f', after task "{each["task"]}"' if "task" in each else ""
            yield line + (f". Left out: {each['reason']}" if "reason" in each else "")
        else:
            same = first_with.setdefault(each["reason"], each["name"])
            is_repeat = same != each["name"] and len(each["reason"]) > 2 * len(same) + 20
            yield line + "cannot run: " + (f'as for "{same}"' if is_repeat else each["reason"])
    if not entries and "message" not in holder:
        yield "no entries"
