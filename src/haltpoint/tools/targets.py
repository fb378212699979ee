"""The parameters that say what to run or attach to, and the plans that they make."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

from haltpoint import commands, plan
from haltpoint.adapters import tabs
from haltpoint.core.errors import BadRequest, HaltpointError, did_you_mean
from haltpoint.core.settings import Settings
from haltpoint.core.sources import project_files
from haltpoint.core.target import Attach, Dump, Launch, Target, relative
from haltpoint.core.urls import is_page_file, page_url
from haltpoint.languages import registry as languages
from haltpoint.plan import Plan
from haltpoint.tools.parameters import Bundle, Text, Words
from haltpoint.vscode.selection import Overrides, Selection

_NO_PAGE = "script runs in a page. Pass url or an .html program, or leave it out."
GLOSSARY = {
    "program": "File to run",
    "module": "As in python -m, or a Java main class",
    "test": "Test id, e.g. tests/test_a.py::test_b",
    "command": "Any command line, e.g. npm test",
    "url": "Page to open in a browser",
    "script": "JS to run in the loaded page",
    "runner": "Default: the project's",
    "launch_config": "Name in launch.json",
    "runtime": "Interpreter; default: the project's venv",
}


@dataclass(frozen=True)
class TargetParameters(Bundle):
    program: str | None = None
    module: str | None = None
    test: str | None = None
    command: Words | None = None
    url: str | None = None
    script: Text | None = None
    runner: str | None = None
    launch_config: str | None = None
    args: Words | None = None
    cwd: str | None = None
    env: dict[str, str | None] | None = None
    stdin: Text | None = None
    runtime: str | None = None
    adapter: str | None = None
    adapter_args: dict[str, Any] | None = None
    inputs: dict[str, str] | None = None
    path_map: dict[str, str] | None = None

    def plan(self, settings: Settings, record: tuple[str, ...] | None = None) -> Plan:
        """Exactly one plan, which does not stop on entry."""
        chosen = self.select(settings, stop_on_entry=False, record=record)
        if len(chosen.plans) > 1 or chosen.left_out:
            names = ", ".join([*(each.label for each in chosen.plans), *chosen.left_out])
            raise BadRequest(f'"{chosen.compound}" is a compound. Pass one of its entries: {names}.')
        return chosen.plans[0]

    def debugger(self) -> dict[str, Any]:
        """The fields of a target that choose its debugger and set it up."""
        path_map = folder_map(self.path_map, working_folder(self.cwd))
        return {"adapter": self.adapter, "adapter_args": self.adapter_args or {}, "path_map": path_map}

    def select(
        self,
        settings: Settings,
        stop_on_entry: bool | None = None,
        stops_by_default: bool = False,
        record: tuple[str, ...] | None = None,
    ) -> Selection:
        """What to start: one plan, or those of a compound. With none named, launch.json's first entry."""
        cwd = working_folder(self.cwd)
        path_map = folder_map(self.path_map, cwd)
        if (
            self.runtime
            and max(len(part.encode("utf-8", "replace")) for part in ("", *Path(self.runtime).parts)) > 255
        ):
            raise BadRequest(f"The runtime {self.runtime[:100]}… is too long to be a file's name. Check it.")
        is_bare = not (self.program or self.module or self.command or self.url)
        test = self.test or ("." if self.runner and is_bare else None)
        named = {
            "program": self.program,
            "module": self.module,
            "test": test,
            "command": self.command or None,
            "url": self.url,
        }
        if self.launch_config or any(named.values()):
            only_one(named | {"launch_config": self.launch_config} | ({"test": None} if self.program else {}))
        if not any(named.values()):
            given = Overrides(
                cwd=cwd,
                inputs=self.inputs or {},
                args=self.args,
                env=self.env or {},
                stdin=self.stdin,
                script=self.script,
                runtime=str(absolute(self.runtime, cwd)) if _is_path(self.runtime, cwd) else self.runtime,
                adapter=self.adapter,
                adapter_args=self.adapter_args or {},
                path_map=path_map,
                stop_on_entry=stop_on_entry,
                stops_by_default=stops_by_default,
                record=record,
            )
            return from_launch_json(self.launch_config, given, settings)
        no_inputs(self.inputs)
        target = Launch(
            cwd=cwd,
            program=absolute(self.program, cwd) if self.program else None,
            module=self.module,
            test=test,
            runner=self.runner,
            args=tuple(self.args or ()),
            env=self.env or {},
            stdin=self.stdin,
            runtime=self.runtime,
            path_map=path_map,
            adapter=self.adapter,
            adapter_args=self.adapter_args or {},
            record=record,
            stop_on_entry=stops_by_default and not test if stop_on_entry is None else stop_on_entry,
        )
        if self.url or (is_page_file(target.program) and not test):
            return Selection([self._page(target, stop_on_entry, settings)])
        if self.script:
            raise BadRequest(_NO_PAGE)
        if command := self.command or self._program_as_command(target):
            if target.test:
                raise BadRequest(f"{command[0][:100]} is a command, which takes no test. Put the id in args.")
            target = dataclasses.replace(target, program=None, command=(*command, *target.args), args=())
        elif target.test and not (path_map or target.program):
            _check_test_file(target.test, cwd)
        chosen = plan_for(target, None if command else self.program, settings)
        if stop_on_entry and not chosen.target.stop_on_entry:
            raise BadRequest(
                "This command has no one entry to stop at. Pass breakpoints instead of stop_on_entry."
            )
        return Selection([chosen])

    def _page(self, target: Launch, stop_on_entry: bool | None, settings: Settings) -> Plan:
        if stop_on_entry:
            raise BadRequest("A page has no one entry to stop at. Pass breakpoints instead of stop_on_entry.")
        if self.stdin is not None or self.runner:
            raise BadRequest("A page takes no stdin or runner. Leave them out; script acts on the page.")
        url = target.program.as_uri() if target.program else page_url(str(self.url))
        page = dataclasses.replace(target, url=url, script=self.script, stop_on_entry=False)
        return plan_for(page, self.program, settings)

    def _program_as_command(self, target: Launch) -> list[str]:
        """A program that only starts others is a command, and so is one that is no file but is on PATH."""
        if not (self.program and target.program) or target.path_map or self.adapter:
            return []
        if os.path.exists(target.program):
            return [str(target.program)] if commands.is_launcher(target.program) else []
        return (
            [self.program]
            if not os.path.dirname(self.program) and commands.locate(self.program, target)
            else []
        )


def _check_test_file(test: str, cwd: Path) -> None:
    """An id that begins with a source file needs that file."""
    file = re.split(r"::| [>›] |:\d|\[", test)[0]
    if languages.of_file(file) and " " not in file and not file.endswith((".c", ".h")):
        existing_file(file, cwd)


def from_launch_json(name: str | None, given: Overrides, settings: Settings) -> Selection:
    """The entry of that name, or the first."""
    from haltpoint.vscode.launch import resolve
    from haltpoint.vscode.workspaces import Launches

    project = Launches.around(given.cwd)
    if project is None and given.script and name is None:
        raise BadRequest(_NO_PAGE)
    if project is None:
        raise BadRequest(
            f"There is no .vscode/launch.json or .code-workspace file in {given.cwd}. "
            "Pass the project's folder as cwd, or one of program, module, test, command, url."
        )
    entry = project.entry(name)
    try:
        return resolve(project, entry, given, settings)
    except HaltpointError as error:
        others = " It is the first entry of launch.json: configs lists the others."
        step = others if name is None and len(project.entries) > 1 else ""
        raise type(error)(f'Cannot start "{entry.name[:100]}": {error}{step}') from None


def no_inputs(inputs: Mapping[str, str] | None) -> None:
    if inputs:
        raise BadRequest("inputs are for a launch_config. Leave them out; the program's input is stdin.")


def plan_for(target: Target, program: str | None, settings: Settings) -> Plan:
    """`program` is as the caller wrote it. It must exist, unless it may be on another machine."""
    is_here = not target.path_map
    try:
        resolved = plan.resolve(target, settings)
        is_here &= not resolved.is_remote
        return resolved
    finally:  # A file that is not there is also why no debugger fits it.
        if program and is_here:
            existing_file(program, target.cwd)


async def as_page_if_browser(target: Attach, settings: Settings) -> Attach:
    """Asks only what is taken for Node or a browser: other debug servers would mistake the question."""
    if target.address is None or target.stub or target.url is not None:
        return target
    try:
        guess = plan.resolve(target, settings)
    except HaltpointError:
        return target
    if "js-debug" not in (guess.adapter.name, guess.adapter.stands_in_for) or guess.is_remote:
        return target
    is_browser = await tabs.is_browser(target.address)
    if is_browser is False and not target.adapter:
        return dataclasses.replace(target, adapter="js-debug")
    return dataclasses.replace(target, url="") if is_browser else target


def dump_at(
    file: str, cwd: str | None, program: str | None, symbol_paths: Sequence[str] | None, **others: Any
) -> Dump:
    folder = working_folder(cwd)
    found, executable = existing_file(file, folder), existing_file(program, folder) if program else None
    return Dump(cwd=folder, file=found, program=executable, symbol_paths=tuple(symbol_paths or ()), **others)


def folder_map(path_map: Mapping[str, str] | None, cwd: Path) -> dict[str, str]:
    return {str(absolute(here, cwd)): there for here, there in (path_map or {}).items()}


def _is_path(runtime: str | None, cwd: Path) -> TypeGuard[str]:
    return runtime is not None and os.path.exists(absolute(runtime, cwd))


def only_one(choices: Mapping[str, object]) -> str:
    """The name of the one choice that was given."""
    given = [name for name, value in choices.items() if value is not None]
    if len(choices) == 1 and not given:
        raise BadRequest(f"{next(iter(choices))} is empty. Pass at least one.")
    if len(given) != 1:
        problem = f", not {' and '.join(given)}" if given else ""
        raise BadRequest(f"Pass one of {', '.join(choices)}{problem}.")
    return given[0]


def absolute(path: str, cwd: Path | str = "") -> Path:
    return Path(os.path.abspath(os.path.join(cwd, os.path.expanduser(path))))


def working_folder(cwd: str | None) -> Path:
    folder = absolute(cwd or ".")
    if not os.path.isdir(folder):
        raise BadRequest(f"The cwd {str(folder)[:300]} is not a folder. Pass the project's folder.")
    return folder


def existing_file(written: str, cwd: Path) -> Path:
    path = absolute(written, cwd)
    if os.path.exists(path):
        return path
    names = [relative(each, cwd) for each in project_files(cwd) if each.suffix == path.suffix][:2000]
    step = did_you_mean(written, names, cutoff=0.7) or " Check the path, or pass cwd."
    if " " in written.strip():
        step += " Arguments go in args, and a whole command line in command."
    raise BadRequest(f"There is no file {str(path)[:300]}.{step}")
