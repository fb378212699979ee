"""What happens around each run of an entry: its tasks, its files, its build and the last checks."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed, BadRequest, HaltpointError
from haltpoint.core.target import Attach, Launch, environment
from haltpoint.core.text import read_text
from haltpoint.languages.rust import cargo
from haltpoint.process.running import find_process
from haltpoint.process.system import WINDOWS, find_program
from haltpoint.vscode import envfile
from haltpoint.vscode.draft import Cargo, Draft
from haltpoint.vscode.runner import Runner, Shared, TaskFailed
from haltpoint.vscode.tasks import Task

_PROGRAM_ENDINGS = (".exe", ".cmd") if WINDOWS else ()


@dataclasses.dataclass
class EntrySetup:
    target: Launch | Attach
    """As far as it is known before any task has run."""
    draft: Draft
    root: Path
    first: Sequence[Task]
    last: Task | None
    shared: Shared
    is_elsewhere: bool
    """The program's files need not be on this machine."""
    has_run: bool = False

    @property
    def first_target(self) -> Launch | Attach:
        """The target, in a folder that exists even if a task has yet to make the real one."""
        return (
            self.target if os.path.isdir(self.target.cwd) else dataclasses.replace(self.target, cwd=self.root)
        )

    def check(self) -> None:
        """Raises for what is missing now, unless a task or a build may yet make it."""
        if not (self.first or self.draft.cargo):
            self._on_disk(self.target)

    async def before(self, host: Host) -> Launch | Attach:
        draft, target = self.draft, self.target
        runner = Runner(host, self.shared, afresh=self.has_run)
        if not self.has_run:
            for text in draft.notes:
                host.note(text)
        self.has_run = True
        for task in self.first:
            await runner.run(task)
        env = dict(draft.base_env)
        for path in draft.env_files:
            known = {"workspaceFolder": str(self.root), **environment(env)}
            env |= envfile.read(path, known if draft.expands_env else None, host.note)
        target = dataclasses.replace(target, env=env | dict(target.env))
        if draft.cargo:
            target = await _built(host, draft.cargo, target)
        if draft.code:
            target = _as_script(host, draft.code, target)
        target = self._on_disk(target)
        if isinstance(target, Launch) and draft.stdin_file and target.stdin is None:
            return dataclasses.replace(target, stdin=_input_from(draft.stdin_file))
        if isinstance(target, Attach) and draft.process and not (self.is_elsewhere and target.process_id):
            return dataclasses.replace(target, process_id=find_process(target.process_id, draft.process))
        return target

    async def after(self, host: Host) -> None:
        try:
            if self.last:
                await Runner(host, self.shared, afresh=True).run(self.last)
        except TaskFailed as error:
            raise AdapterFailed(error.summary) from None

    def should_retry(self, failure: HaltpointError) -> bool:
        return False

    def _on_disk(self, target: Launch | Attach) -> Launch | Attach:
        """The target, with the file that its program stands for."""
        program = target.program and _existing(target.program, self.draft.adapter)
        has_folder = os.path.isdir(target.cwd)
        if isinstance(target, Attach) or self.is_elsewhere:
            program = program or (None if isinstance(target, Attach) else target.program)
            return dataclasses.replace(target, program=program, cwd=target.cwd if has_folder else self.root)
        if target.program and not program:
            step = (
                "Check that the task builds it."
                if self.first
                else "Build or install it, or correct the entry."
            )
            raise BadRequest(f"The program {str(target.program)[:300]} does not exist. {step}")
        if target.runtime and os.path.isabs(target.runtime) and not _existing(Path(target.runtime), ""):
            raise BadRequest(
                f"The runtime {target.runtime[:300]} does not exist. Install it, or pass runtime."
            )
        if not has_folder:
            raise BadRequest(f"The cwd {str(target.cwd)[:300]} is not a folder. Correct the entry.")
        return dataclasses.replace(target, program=program)


def _existing(program: Path, adapter: str) -> Path | None:
    endings = ("", ".js", ".mjs", ".cjs", ".ts") if adapter == "js-debug" else ("", *_PROGRAM_ENDINGS)
    found = next((Path(f"{program}{end}") for end in endings if os.path.exists(f"{program}{end}")), None)
    return found or (find_program("dotnet") if program.name == "dotnet" else None)


async def _built(host: Host, build: Cargo, target: Launch | Attach) -> Launch | Attach:
    env = environment(build.env)
    found = await cargo.artifacts(host, build.args, build.cwd, env)
    if target.program:
        return target
    name, kind = str(build.filter.get("name") or "").replace("-", "_"), build.filter.get("kind")
    found = [
        each
        for each in found
        if name in ("", each.name.replace("-", "_")) and (not kind or kind in each.kinds)
    ]
    # For tests, cargo also builds the package's programs, which they may run.
    found = [each for each in found if each.is_test] or found
    program = cargo.only_executable(found, 'Set "filter": {"name": …, "kind": …} in the cargo block.')
    package = {"CARGO_MANIFEST_DIR": str(found[0].package)}
    return dataclasses.replace(target, program=program, env=package | dict(target.env))


def _as_script(host: Host, code: str, target: Launch | Attach) -> Launch | Attach:
    """Python's `-c`, from a file that a stop can show."""
    script = host.scratch() / "launch_code.py"
    script.write_text(code + "\n", encoding="utf-8", errors="backslashreplace")
    folders = os.pathsep.join(filter(None, [str(target.cwd), target.environment().get("PYTHONPATH")]))
    return dataclasses.replace(target, program=script, env={**target.env, "PYTHONPATH": folders})


def _input_from(path: Path) -> str:
    if path == Path(os.devnull):
        return ""
    if not os.path.isfile(path):
        raise BadRequest(f"The program's input, {path}, is no file. Create it, or pass stdin.")
    try:
        return read_text(path)
    except OSError as error:
        raise BadRequest(f"Cannot read the program's input, {path}: {error.strerror}.") from None
