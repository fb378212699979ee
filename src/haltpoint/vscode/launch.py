"""An entry of launch.json and the call's own parameters, turned into the Targets to start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from haltpoint.adapters import catalog, install
from haltpoint.core.errors import AdapterMissing, BadRequest, HaltpointError, OverLimit
from haltpoint.core.settings import Settings
from haltpoint.core.target import Target
from haltpoint.vscode import entries
from haltpoint.vscode.draft import Draft
from haltpoint.vscode.fields import Fields
from haltpoint.vscode.project import Data, Entry, Project, listed, table
from haltpoint.vscode.runner import Shared
from haltpoint.vscode.start import Start
from haltpoint.vscode.tasks import Planner
from haltpoint.vscode.variables import Variables

MAX_MEMBERS = 50


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """What the call says. Mappings add to the entry's, and the rest replaces it."""

    cwd: Path
    """What the call's own paths are relative to."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    args: Sequence[str] | None = None
    env: Mapping[str, str | None] = field(default_factory=dict)
    stdin: str | None = None
    runtime: str | None = None
    adapter: str | None = None
    adapter_args: Mapping[str, Any] = field(default_factory=dict)
    path_map: Mapping[str, str] = field(default_factory=dict)
    program: Path | None = None
    process: str | None = None
    connect: tuple[str, int] | None = None
    must_attach: bool = False
    stop_on_entry: bool | None = None
    stops_by_default: bool = False
    """Whether a launched program stops on entry if neither the call nor the entry says."""


@dataclass
class Launch:
    """The sessions to start: one, or those of a compound."""

    targets: list[Target] = field(default_factory=list)
    left_out: dict[str, HaltpointError] = field(default_factory=dict)
    """The members of a compound that cannot run here."""
    compound: str | None = None
    stop_all: bool = False


def resolve(project: Project, entry: Entry, given: Overrides, settings: Settings) -> Launch:
    """Raises the reason if nothing of the entry can run here. Starts nothing."""
    if not entry.is_compound:
        return Launch([_target(project, entry, given, settings, Shared(), None)])
    written, shared = table(entry.written), Shared()
    launch = Launch(compound=entry.name, stop_all=written.get("stopAll") is True)
    names = (str(table(each).get("name", each)) for each in listed(written.get("configurations")))
    if len(listed(written.get("configurations"))) > MAX_MEMBERS:
        raise OverLimit(f"it has over {MAX_MEMBERS} configurations. Split it.")
    for name in dict.fromkeys(names):
        try:
            member = project.configuration(name)
            if member is None:
                raise BadRequest("launch.json has no configuration of that name.")
            launch.targets.append(_target(project, member, given, settings, shared, written))
        except HaltpointError as error:
            launch.left_out[name] = error
    if not launch.targets:
        first = next(iter(launch.left_out.values()), BadRequest())
        raise type(first)(reasons(launch.left_out) or "it has no configurations. Add some.")
    return launch


def reasons(failures: Mapping[str, HaltpointError]) -> str:
    """Each reason once, after the names that it holds for."""
    names: dict[str, list[str]] = {}
    for name, error in failures.items():
        names.setdefault(str(error), []).append(name)
    return " ".join(f"{', '.join(each)}: {reason}" for reason, each in names.items())


def is_remote(adapter: str, settings: Settings) -> bool:
    own = settings.adapters.get(adapter)
    return own is not None and own.is_remote


def _target(
    project: Project,
    entry: Entry,
    given: Overrides,
    settings: Settings,
    shared: Shared,
    compound: Data | None,
) -> Target:
    written = entries.for_this_system(entry.written)
    inputs = {
        **({"process_id": given.process or "1"} if given.process or given.connect else {}),
        **given.inputs,
    }
    variables = Variables(project, inputs, given.cwd)
    fields = Fields(written, variables)
    # What the call replaces need not be expandable.
    if given.args is not None:
        fields.drop("args")
    if given.runtime:
        fields.drop("python", "pythonPath")
    if isinstance(written.get("env"), dict):
        fields.left["env"] = {name: value for name, value in written["env"].items() if name not in given.env}
    try:
        draft = entries.read(fields, settings, given.adapter)
    except BadRequest:
        variables.check()  # A value that is missing explains whatever went wrong with its stand-in.
        raise
    if given.must_attach and not draft.attaching:
        raise BadRequest("it starts a program. Call launch with this launch_config.")
    planner = Planner(variables)
    first = [task for each in (compound or {}, written) if (task := planner.plan(each.get("preLaunchTask")))]
    last = planner.plan(written.get("postDebugTask"))
    variables.check()
    if compound is None and (unused := given.inputs.keys() - variables.used):
        draft.notes.append(f"{entry.name} has no use for the inputs {', '.join(sorted(unused))}.")
    if given.process or given.connect:
        draft.process, draft.connect = given.process, given.connect
    _check_adapter(draft, settings)
    target = _overridden(draft, given, entry.name)
    elsewhere = is_remote(draft.adapter, settings) or bool(target.path_map and not target.attaching)
    start = Start(target, draft, project.folder, first, last, shared, elsewhere)
    start.check()
    return start.whole()


def _overridden(draft: Draft, given: Overrides, name: str) -> Target:
    choices = (given.stop_on_entry, draft.stop_on_entry, given.stops_by_default and not draft.attaching)
    process = draft.process or ""
    return Target(
        name=name,
        project=given.cwd,
        cwd=draft.cwd,
        program=given.program or draft.program,
        module=draft.module,
        args=tuple(draft.args if given.args is None else given.args),
        env={**draft.env, **given.env},
        stdin=given.stdin,
        runtime=given.runtime or draft.runtime,
        attaching=draft.attaching,
        process_id=int(process) if process.isdecimal() and len(process) < 20 else None,
        connect=draft.connect,
        path_map={**draft.path_map, **given.path_map},
        adapter=draft.adapter,
        adapter_args={**draft.adapter_args, **given.adapter_args},
        stop_on_entry=next(each for each in choices if each is not None),
    )


def _check_adapter(draft: Draft, settings: Settings) -> None:
    """A missing debugger is reported before a long build, not after it."""
    name = draft.adapter
    own = settings.adapters.get(name)
    if name not in catalog.BUILT_IN or (own and (own.command or own.connect_port)):
        return
    is_served = name in ("dlv", "rdbg") and draft.connect
    is_coming = settings.auto_install_adapters and name in install.INSTALLABLE
    if not (is_served or is_coming or catalog.BUILT_IN[name].find()):
        raise AdapterMissing(f"{name} is not installed. {catalog.BUILT_IN[name].how_to_get}".strip())
