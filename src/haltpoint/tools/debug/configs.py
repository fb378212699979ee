"""The action that lists a VS Code project's launch configurations."""

from haltpoint.core.errors import HaltpointError
from haltpoint.core.settings import Settings
from haltpoint.core.target import Attach, Launch, relative
from haltpoint.tools.debug.tool import DEBUG
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Index
from haltpoint.tools.results import Config, Configs
from haltpoint.tools.targets import working_folder
from haltpoint.vscode.launch import reasons, resolve
from haltpoint.vscode.project import PLATFORM, Entry, as_list, table
from haltpoint.vscode.selection import Overrides
from haltpoint.vscode.workspaces import Launches

PAGE = 100


@DEBUG.action(cwd=".")
async def configs(
    call: Call, cwd: str | None = None, inputs: dict[str, str] | None = None, start: Index = 0
) -> Configs:
    """List the entries of .vscode/launch.json, and whether each can run here. Nothing is run."""
    call.unused("on configs, which reads cwd", session_id=call.given_id)
    folder = working_folder(cwd)
    project = Launches.around(folder)
    if project is None:
        absent = f"There is no .vscode/launch.json or .code-workspace file in {folder}."
        return Configs([], 0, f"{absent} Pass cwd, or call launch with program.")
    given = Overrides(cwd=folder, inputs=inputs or {})
    page = [describe(project, each, given, call.settings) for each in project.entries[start : start + PAGE]]
    total = len(project.entries)
    return Configs(page, total, more=call.next_page("configs", start, len(page), total, cwd=cwd))


def describe(project: Launches, entry: Entry, given: Overrides, settings: Settings) -> Config:
    written = table(entry.written)
    written = written | table(written.get(PLATFORM))
    config = Config(name=entry.name, type="compound", runnable=False)
    if entry.is_compound:
        config.configurations = [
            str(table(each).get("name", each)) for each in as_list(written.get("configurations"))
        ]
    else:
        config.type, config.request = str(written.get("type") or ""), str(written.get("request") or "launch")
    try:
        chosen = resolve(project, entry, given, settings)
    except HaltpointError as error:
        config.reason = str(error).replace(f"{project.folder}/", "")
        return config
    config.runnable, config.reason = True, reasons(chosen.left_out).replace(f"{project.folder}/", "") or None
    if not entry.is_compound:
        config.adapter, target = chosen.plans[0].adapter_name, chosen.plans[0].target
        is_named = (isinstance(target, Attach) and target.address) or (
            isinstance(target, Launch) and target.module
        )
        config.target = (
            target.label
            if is_named
            else relative(target.program, project.folder)
            if target.program
            else target.runtime
        )
    task = written.get("preLaunchTask")
    config.task = task if task and isinstance(task, str) else None
    return config
