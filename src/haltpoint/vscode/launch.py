"""An entry of launch.json and the call's own parameters, turned into the plans to start."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from haltpoint import plan
from haltpoint.adapters import browsers, install, registry
from haltpoint.core.errors import AdapterMissing, BadRequest, HaltpointError, OverLimit
from haltpoint.core.settings import Settings
from haltpoint.core.target import Attach, Launch, is_page
from haltpoint.plan import Plan
from haltpoint.vscode import entries
from haltpoint.vscode.draft import Draft
from haltpoint.vscode.fields import Fields
from haltpoint.vscode.project import Entry, as_list, table
from haltpoint.vscode.runner import Shared
from haltpoint.vscode.selection import Overrides, Selection
from haltpoint.vscode.start import EntrySetup
from haltpoint.vscode.tasks import Planner
from haltpoint.vscode.variables import Variables
from haltpoint.vscode.workspaces import Launches

MAX_MEMBERS = 50


def resolve(launches: Launches, entry: Entry, given: Overrides, settings: Settings) -> Selection:
    """Raises the reason if nothing of the entry can run here. Starts nothing."""
    if entry.problem:
        raise entry.problem
    if not entry.is_compound:
        return Selection([_plan(entry, given, settings, Shared(), None)])
    written, shared = table(entry.written), Shared()
    chosen = Selection(compound=entry.name, stop_all=written.get("stopAll") is True)
    if len(as_list(written.get("configurations"))) > MAX_MEMBERS:
        raise OverLimit(f"it has over {MAX_MEMBERS} configurations. Split it.")
    for name, reference in {
        _member_name(each): each for each in as_list(written.get("configurations"))
    }.items():
        try:
            chosen.plans.append(_plan(launches.member(entry, reference), given, settings, shared, entry))
        except HaltpointError as error:
            chosen.left_out[name] = error
    if not chosen.plans:
        first = next(iter(chosen.left_out.values()), BadRequest())
        raise type(first)(reasons(chosen.left_out) or "it has no configurations. Add some.")
    return chosen


def _member_name(written: Any) -> str:
    name, folder = str(table(written).get("name", written)), table(written).get("folder")
    return f"{name} ({folder})" if folder else name


def reasons(failures: Mapping[str, HaltpointError]) -> str:
    """Each reason once, after the names that it holds for."""
    names: dict[str, list[str]] = {}
    for name, error in failures.items():
        names.setdefault(str(error), []).append(name)
    return " ".join(f"{', '.join(each)}: {reason}" for reason, each in names.items())


def _plan(
    entry: Entry,
    given: Overrides,
    settings: Settings,
    shared: Shared,
    compound: Entry | None,
) -> Plan:
    project, written = entry.project, entries.for_this_system(entry.written)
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
    first = [planner.plan(written.get("preLaunchTask"))]
    if compound:
        outer = variables if compound.project is project else Variables(compound.project, inputs, given.cwd)
        first.insert(0, Planner(outer).plan(table(compound.written).get("preLaunchTask")))
        outer.check()
    last = planner.plan(written.get("postDebugTask"))
    variables.check()
    if compound is None and (unused := given.inputs.keys() - variables.used):
        draft.notes.append(f"{entry.name} has no use for the inputs {', '.join(sorted(unused))}.")
    if given.process or given.connect:
        draft.process, draft.connect = given.process, given.connect
    _check_adapter(draft, settings)
    target = _overridden(draft, given)
    _check_page(target, given)
    elsewhere = registry.is_remote(draft.adapter, settings) or bool(target.path_map and not draft.attaching)
    elsewhere |= draft.pipe is not None
    if draft.pipe and draft.process and not draft.process.isdecimal():
        raise BadRequest("a process on another machine cannot be found by name. Pass its id as process_id.")
    setup = EntrySetup(target, draft, project.folder, list(filter(None, first)), last, shared, elsewhere)
    setup.check()
    return dataclasses.replace(
        plan.resolve(setup.first_target, settings), setup=setup, name=entry.name, project=given.cwd
    )


def _overridden(draft: Draft, given: Overrides) -> Launch | Attach:
    choices = (given.stop_on_entry, draft.stop_on_entry, given.stops_by_default and not draft.attaching)
    process = draft.process or ""
    target: Launch | Attach
    if draft.attaching and given.record is not None:
        raise BadRequest("it attaches, and only a launched program can be recorded. Leave out record.")
    if draft.attaching:
        process_id = int(process) if process.isdecimal() and len(process) < 20 else None
        target = Attach(
            cwd=draft.cwd, process_id=process_id, address=draft.connect, url=given.tab or draft.url
        )
    else:
        args = tuple(draft.args if given.args is None else given.args)
        target = Launch(cwd=draft.cwd, module=draft.module, args=args, stdin=given.stdin, record=given.record)
        target = dataclasses.replace(target, url=draft.url, script=given.script)
    return dataclasses.replace(
        target,
        program=given.program or draft.program,
        env={**draft.env, **given.env},
        runtime=given.runtime or draft.runtime,
        path_map={**draft.path_map, **given.path_map},
        adapter=draft.adapter,
        pipe=draft.pipe,
        adapter_args={**draft.adapter_args, **given.adapter_args},
        stop_on_entry=next(each for each in choices if each is not None),
    )


def _check_page(target: Launch | Attach, given: Overrides) -> None:
    if isinstance(target, Launch) and is_page(target):
        if target.stop_on_entry or target.stdin is not None:
            raise BadRequest("a page takes no stop_on_entry or stdin. Pass breakpoints or script instead.")
        if not (target.runtime and os.path.isabs(target.runtime)):  # A task may yet install that one.
            browsers.executable(target)
    elif given.script:
        raise BadRequest("it opens no page for script to run in. Leave out script.")


def _check_adapter(draft: Draft, settings: Settings) -> None:
    """A missing debugger is reported before a long build, not after it."""
    name = "js-debug" if draft.adapter == "browser" else draft.adapter
    if draft.pipe or name not in registry.ADAPTERS or registry.is_declared(name, settings):
        return
    is_served = name in ("dlv", "rdbg") and draft.connect
    is_coming = settings.auto_install_adapters and name in install.INSTALLABLE
    if not (is_served or is_coming or registry.ADAPTERS[name].find()):
        raise AdapterMissing(f"{name} is not installed. {registry.ADAPTERS[name].how_to_get}".strip())
