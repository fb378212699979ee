"""Finding a task, with all that it depends on, and the command that each stands for."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from haltpoint.core.errors import BadRequest, HaltpointError, NotSupported, OverLimit, did_you_mean
from haltpoint.process.system import WINDOWS
from haltpoint.vscode import shell
from haltpoint.vscode.fields import Fields
from haltpoint.vscode.matchers import Matcher, matcher_for
from haltpoint.vscode.project import PLATFORM, Data, as_list, folded, read_object, table
from haltpoint.vscode.variables import Variables
from haltpoint.vscode.words import local_path, word

MAX_DEPTH = 50
MAX_DEPENDENCIES = 500
MAX_TASKS = 5000

_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_TYPES_WITH_COMMAND = (None, "shell", "process")


@dataclass(frozen=True)
class Task:
    label: str
    argv: list[str]
    """Empty for a task that only has dependencies."""
    cwd: Path
    env: Mapping[str, str | None]
    needs: list["Task"]
    in_sequence: bool
    background: Matcher | None


class Planner:
    """Resolves the tasks that one entry refers to, from tasks.json."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._project = variables.project
        self._planned: dict[str, Task] = {}
        self._ancestors: list[str] = []
        self._lookups = 0
        self._read_object = cache(read_object)

    def plan(self, reference: Any) -> Task | None:
        """The task that a label or a definition, such as `{"type": "npm", "script": "x"}`, refers to."""
        if not reference:
            return None
        self._variables.in_tasks = True
        try:
            return self._plan(reference)
        finally:
            self._variables.in_tasks = False

    def _plan(self, reference: Any) -> Task:
        written = self._find(reference)
        label = _labels(written)[0]
        if label in self._ancestors:
            cycle = " > ".join([*self._ancestors[self._ancestors.index(label) :], label])
            raise BadRequest(f"tasks depend on each other in a cycle: {cycle}. Correct dependsOn.")
        if len(self._ancestors) >= MAX_DEPTH:
            raise OverLimit(f"dependsOn goes over {MAX_DEPTH} tasks deep. Flatten it.")
        if label not in self._planned:
            written = self._with_defaults(written, label)
            self._ancestors.append(label)
            needs = [self._plan(each) for each in as_list(written.get("dependsOn"))]
            self._ancestors.pop()
            try:
                self._planned[label] = self._task(label, written, needs)
            except HaltpointError as error:
                raise type(error)(f'task "{label}": {error}') from None
        return self._planned[label]

    @cached_property
    def _declared(self) -> list[Data]:
        declared = [*as_list(self._platform_block().get("tasks")), *as_list(self._project.tasks.get("tasks"))]
        if len(declared) > MAX_TASKS:
            raise OverLimit(f"tasks.json has over {MAX_TASKS:,} tasks. Remove some.")
        return [each for each in declared if isinstance(each, dict)]

    @cached_property
    def _by_label(self) -> dict[str, Data]:
        """The first task with each label, under both the exact label and its normalised form."""
        exact = {label: each for each in reversed(self._declared) for label in _labels(each)}
        return {folded(label): each for label, each in exact.items()} | exact

    @cached_property
    def _file_defaults(self) -> Data:
        """The top-level keys of tasks.json, which all its tasks inherit."""
        return _merged(self._project.tasks, self._platform_block())

    def _find(self, reference: Any) -> Data:
        tasks = self._declared
        self._lookups += 1
        if self._lookups > MAX_DEPENDENCIES:
            raise OverLimit(f"its tasks have over {MAX_DEPENDENCIES} dependencies. Simplify dependsOn.")
        if isinstance(reference, dict):
            if "type" in reference:
                same = (task for task in tasks if all(task.get(key) == reference[key] for key in reference))
                return next(same, reference)
            reference = reference.get("task") or reference.get("label")
        label = word(reference, "a task's name")
        if label == "${defaultBuildTask}":
            return _default_build(tasks)
        label = self._variables.expand(label)
        found = self._by_label.get(label) or self._by_label.get(folded(label)) or self._detected(label)
        if found is None:
            names = [_labels(each)[0] for each in tasks[:500]]
            step = did_you_mean(label, names) or " Add it, or correct the name."
            where = "tasks.json has" if self._project.tasks else "tasks.json is missing or empty, so there is"
            raise BadRequest(f'{where} no task "{label[:100]}".{step}')
        return found

    def _detected(self, label: str) -> Data | None:
        """A task that VS Code or an extension offers without its being in tasks.json."""
        source, _, name = label.partition(": ")
        name, _, place = name.partition(" - ")
        if source == "npm" and name:
            package = self._read_object(local_path(place, self._project.folder) / "package.json")
            if name == "install" or name in table(package.get("scripts")):
                return {"type": "npm", "script": name, "path": place}
            raise BadRequest(f'task "{label}": {Path(place, "package.json")} has no script {name}. Add it.')
        if source == "tsc" and name in ("build", "watch"):
            return {"type": "typescript", "tsconfig": place or "tsconfig.json", "option": name}
        if source in ("rust", "cargo", "dotnet", "CMake") and name:
            first, *rest = name.removeprefix("cargo ").split() or [""]
            kind = "cargo" if source == "rust" else source.lower()
            return {"label": label, "type": kind, "command": first, "args": rest}
        return {"type": source, "task": name} if source in ("gulp", "grunt") and name else None

    def _platform_block(self) -> Data:
        """The file's block for this system."""
        return table(self._project.tasks.get(PLATFORM))

    def _with_defaults(self, written: Data, label: str) -> Data:
        file = self._file_defaults
        task = _merged(written, table(written.get(PLATFORM)))
        task = _merged({"options": file.get("options")}, task)
        if task.get("type") and folded(str(task["type"])) not in _TYPES_WITH_COMMAND:
            return task
        is_shell = task.get("isShellCommand", file.get("isShellCommand"))
        inherited = {key: file.get(key) for key in ("type", "isBackground", "problemMatcher")}
        task = _merged(inherited | ({"type": "shell"} if is_shell else {}), task)
        if "command" not in task and "dependsOn" not in task and "command" in file:
            # The first format of the file has one command, which takes each task's name.
            is_named = "taskName" in task and not task.get("suppressTaskName", file.get("suppressTaskName"))
            args = [*as_list(file.get("args")), *([label] if is_named else []), *as_list(task.get("args"))]
            task |= {"command": file["command"], "args": args}
        return task

    def _task(self, label: str, written: Data, needs: list[Task]) -> Task:
        fields = Fields(written, self._variables)
        options = Fields(table(written.get("options")), self._variables)
        kind = folded(fields.text("type"))
        cwd = options.path("cwd") or fields.path("cwd", "path") or self._project.folder
        env = options.environment("env") | fields.environment("env")
        watches = kind == "typescript" and written.get("option") == "watch"
        command, args = written.get("command"), as_list(written.get("args"))
        if kind not in ("", "shell", "process", "cppbuild"):
            argv = self._extension_command(kind, fields, cwd)
        elif not command:
            if not needs and "dependsOn" not in written:
                raise BadRequest(f"it has no command for {PLATFORM}. Add one.")
            argv = []
        elif kind == "process" or (not kind and not (isinstance(command, str) and " " in command)):
            words = [table(each).get("value", each) for each in (*as_list(command), *args)]
            argv = [word(self._variables.expand(each), "args") for each in words]
        else:
            shell_options = Fields(table(options.left.get("shell")), self._variables)
            argv = shell.command(command, args, shell_options)
        is_background = fields.flag("isBackground", "isWatching") or watches
        matchers = written.get("problemMatcher") or ("$tsc-watch" if watches else None)
        background = matcher_for(matchers) if is_background and argv else None
        return Task(label, argv, cwd, env, needs, written.get("dependsOrder") == "sequence", background)

    def _extension_command(self, kind: str, fields: Fields, cwd: Path) -> list[str]:
        """The command of a task whose type an extension provides."""
        if kind == "npm":
            script, manager = fields.text("script"), self._package_manager(cwd)
            if not script:
                raise BadRequest("it names no script. Add one.")
            return [manager, "install"] if script == "install" else [manager, "run", script]
        if kind == "typescript":
            config = fields.path("tsconfig") or cwd / "tsconfig.json"
            mode = "-b" if self._read_object(config).get("references") else "-p"
            watch = ["--watch"] if fields.text("option") == "watch" else []
            return [node_tool("tsc", config.parent), mode, str(config), *watch]
        if kind in ("gulp", "grunt"):
            return [node_tool(kind, cwd), *fields.texts("task"), *fields.texts("args")]
        if kind in ("cargo", "go", "dotnet"):
            action = fields.text("command", "subcommand", "task").removeprefix(f"{kind} ").split()
            return [kind, *(action or ["build"]), *fields.texts("file"), *fields.texts("args")]
        if kind == "cmake":
            return self._cmake(fields)
        raise NotSupported(f"its type {kind[:50]} is unknown here. Make it a shell or process task.")

    def _cmake(self, fields: Fields) -> list[str]:
        action, preset = fields.text("command") or "build", fields.text("preset")
        folder = self._project.setting("cmake.buildDirectory") or "build"
        build = str(local_path(word(self._variables.expand(folder), "buildDirectory"), self._project.folder))
        if action == "configure":
            return ["cmake", *(["--preset", preset] if preset else ["-B", build, "-DCMAKE_BUILD_TYPE=Debug"])]
        if action not in ("build", "cleanRebuild", "clean", "install"):
            raise NotSupported(f"cmake's {action} needs a VS Code extension. Make it a shell task.")
        targets = [action] if action in ("clean", "install") else fields.texts("targets")
        return [
            *("cmake", "--build", *(["--preset", preset] if preset else [build])),
            *(["--clean-first"] if action == "cleanRebuild" else []),
            *(["--target", *targets] if targets else []),
        ]

    def _package_manager(self, cwd: Path) -> str:
        chosen = self._project.setting("npm.packageManager")
        if chosen in _LOCK_FILES.values() or chosen == "npm":
            return str(chosen)
        folders = (cwd, self._project.folder)
        locked = (name for at in folders for file, name in _LOCK_FILES.items() if os.path.isfile(at / file))
        return "npm" if os.path.isfile(cwd / "package-lock.json") else next(locked, "npm")


def node_tool(name: str, start: Path) -> str:
    """The command's path in the nearest node_modules/.bin; else just its name."""
    file = f"{name}.cmd" if WINDOWS else name
    own = (folder / "node_modules" / ".bin" / file for folder in (start, *start.parents))
    return str(next((each for each in own if os.path.isfile(each)), name))


def _labels(task: Data) -> list[str]:
    """The names by which a task can be referred to, its own label first."""
    kind = task.get("type")
    names = [task.get(key) for key in ("label", "taskName", "identifier")]
    if kind == "npm":
        place = re.sub(r"[/\\]$", "", str(task.get("path") or ""))
        plain = f"npm: {task.get('script')}"
        names += [f"{plain} - {place}", f"{plain} - {place}/", plain] if place else [plain]
    elif kind == "typescript":
        names.append(f"tsc: {task.get('option') or 'build'} - {task.get('tsconfig')}")
    elif kind not in _TYPES_WITH_COMMAND:
        action = task.get("command") or task.get("subcommand") or task.get("task")
        names += [f"{kind}: {action}", *([f"rust: cargo {action}"] if kind == "cargo" else [])]
        names += [f"{'C/C++' if kind == 'cppbuild' else kind}: {names[0]}"] if names[0] else []
    return [str(name) for name in names if name] or [str(task.get("command"))]


def _default_build(declared: list[Data]) -> Data:
    builds = [each for each in declared if table(each.get("group")).get("kind", each.get("group")) == "build"]
    chosen = [each for each in builds if table(each.get("group")).get("isDefault")] or builds
    if len(chosen) != 1:
        raise BadRequest(
            f"${{defaultBuildTask}} matches {len(chosen)} tasks. "
            'Give one task "group": {"kind": "build", "isDefault": true}.'
        )
    return chosen[0]


def _merged(under: Data, over: Data) -> Data:
    """Both objects' keys. Those of `over` win, except that `options` and its `env` are merged in turn."""
    merged = {key: value for each in (under, over) for key, value in each.items() if value is not None}
    below, above = table(under.get("options")), table(over.get("options"))
    env = table(below.get("env")) | table(above.get("env"))
    return merged | {"options": below | above | ({"env": env} if env else {})}
