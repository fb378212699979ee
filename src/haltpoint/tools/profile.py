"""The tool that says where the time goes, or what memory grows."""

import contextlib
import os
from pathlib import Path
from typing import Literal

from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.target import Attach, Launch, is_page, is_served
from haltpoint.evidence import serving
from haltpoint.evidence.profile.results import ProfileResult
from haltpoint.evidence.questions import START_SECONDS, WRAP_UP_SECONDS, Inquiry
from haltpoint.plan import Plan
from haltpoint.process.running import find_process
from haltpoint.tools import profile_text, targets, unused
from haltpoint.tools.definition import Call, Tool
from haltpoint.tools.dispatch import FORMAT, TIMEOUT
from haltpoint.tools.parameters import Index
from haltpoint.tools.targets import TargetParameters, only_one, working_folder

_BUILD_SECONDS = 600.0

PROFILE = Tool(
    "profile",
    "Why is it slow, or what leaks? Runs the program once and ranks your lines by time, or by memory that "
    "grew and stayed, with what keeps it.",
    glossary={
        "packages": "Installed ones to rank too",
        "save": "A file for speedscope",
        "client": "As in diagnose",
    },
    common={each.name: each for each in (TIMEOUT, FORMAT)},
)


@PROFILE.action(wait_ms=30_000, program="app.py")
async def profile(
    call: Call,
    target: TargetParameters,
    what: Literal["time", "memory"] = "time",
    packages: list[str] | None = None,
    save: str | None = None,
    process_id: Index | None = None,
    client: str | None = None,
) -> ProfileResult:
    """Run a program, or watch a running one, and say where its time goes or what memory grows."""
    from haltpoint.evidence.profile.answer import answer
    from haltpoint.evidence.profile.run import ProfileRun

    plan = target.plan(call.settings) if process_id is None else _running(call, target, process_id)
    if is_page(plan.target):
        raise NotSupported("profile cannot watch a page. For a url, diagnose shows a busy loop.")
    if plan.is_remote or is_served(plan.target) or not isinstance(plan.target, Launch | Attach):
        raise NotSupported("profile watches programs on this machine. Pass command, program or process_id.")
    if client is not None and not isinstance(plan.target, Launch):
        raise NotSupported("client is for a program that this call starts. Leave it out.")
    if not all(each.strip() for each in packages or ()):
        raise BadRequest("packages has an empty name. Pass names, such as requests.")
    unused.by_plan(call, target, plan)
    profiler = plan.language.profiler()
    ignored = set(target.adapter_args or ()) - set(profiler.adapter_args if profiler else ())
    call.unused("in profile, which runs no debugger", path_map=target.path_map, adapter_args=ignored)
    file = None if save is None else _writable(save, plan.root)
    is_built_first = isinstance(plan.target, Launch) and not plan.follows_command
    start = _BUILD_SECONDS if is_built_first else START_SECONDS
    call.allow(start + WRAP_UP_SECONDS + 6)
    command = serving.client_command(client, plan.target)
    inquiry = Inquiry(plan, call.settings, call.seconds, call.deadline + start, call.report, command)
    run = ProfileRun(inquiry, what, [each.strip() for each in packages or ()])
    await run.run()
    return profile_text.fitted(answer(run, file))


def _running(call: Call, target: TargetParameters, process_id: int) -> Plan:
    ways = {"module": target.module, "test": target.test, "command": target.command, "args": target.args}
    only_one({"process_id": process_id, **ways})
    cwd = working_folder(target.cwd)
    program = targets.existing_file(target.program, cwd) if target.program else None
    running = Attach(cwd=cwd, process_id=find_process(process_id), program=program, **target.debugger())
    unused.without_start(call, target, "a running process")
    call.unused("beside process_id", launch_config=target.launch_config)
    return targets.plan_for(running, None, call.settings)


def _writable(written: str, root: Path) -> Path:
    """Raises BadRequest before the run, so that a mistake in the path does not cost one."""
    file = root / os.path.expanduser(written)
    if not written.strip() or "\0" in written or os.path.isdir(file):
        raise BadRequest("save must name a file. Pass one, such as profile.speedscope.json.")
    if not os.path.isdir(file.parent):
        raise BadRequest(f"save: there is no folder {file.parent}. Create it, or pass another path.")
    if not os.access(file if os.path.exists(file) else file.parent, os.W_OK):
        raise BadRequest(f"save: cannot write {file}. Pass another path.")
    with contextlib.suppress(OSError):
        if file.is_file() and file.stat().st_size:
            with file.open("rb") as earlier:
                if b"speedscope" not in earlier.read(100):
                    raise BadRequest(f"save: {file} exists, and is no profile. Pass another path.")
    return file
