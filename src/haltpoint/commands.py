"""A command line as a user types it: its variables, its executable, and whether it is a plain program."""

import dataclasses
import os
import re
from pathlib import Path

from haltpoint.core import binaries
from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages import registry as languages
from haltpoint.process.system import find_program, program_name, which

_OPERATORS = frozenset({"&&", "||", "|", "&", ">", ">>", "<", "2>&1"})
_LAUNCHERS = re.compile(
    r"(g?make|ninja|just|(ba|da|z)?sh|env|timeout|uv|poetry|tox|nox|p?npm|npx|yarn|go|cargo|ctest)"
)


def is_launcher(program: Path) -> bool:
    """Whether a program is only there to start others, so that nobody means to debug the program itself."""
    if binaries.holds(program, b""):
        installed = find_program(program.name) if _LAUNCHERS.fullmatch(program_name(str(program))) else None
        return bool(installed and os.path.samefile(installed, program))
    return any(re.match(r"#!.*\b(ba|da|z)?sh\b", line) for line in source_lines(program)[:1])


def locate(name: str, target: Launch) -> str | None:
    """The executable that a shell in `cwd` would run, with the project's own tools at hand."""
    if os.path.dirname(name):
        return which(os.path.abspath(target.cwd / os.path.expanduser(name)), "")
    found = which(name, os.pathsep.join(os.get_exec_path(with_project_tools(target).environment())))
    return found or (str(usual) if (usual := find_program(name)) else None)


def with_project_tools(target: Launch) -> Launch:
    own = {name: value for name, value in target.env.items() if name != "PATH"}
    for language in languages.FOLLOWED:
        target = dataclasses.replace(
            target, env={**target.env, **language.variables_for_command(target), **own}
        )
    return target


def read(target: Launch) -> Launch:
    """The target with its command's leading variables in `env`, and its executable found."""
    words, env = list(target.command), dict(target.env)
    if found := _OPERATORS.intersection(words):
        raise BadRequest(f"command is run without a shell, so {min(found)} cannot work. Use sh -c '...'.")
    if target.runtime:
        raise BadRequest("A command names its own interpreter. Leave out runtime.")
    while words and re.match(r"[A-Za-z_]\w*=", words[0]):
        name, _, value = words.pop(0).partition("=")
        env[name] = value
    if not words:
        raise BadRequest("command names nothing to run. Pass one such as npm test.")
    target = dataclasses.replace(target, env=env)
    if (executable := locate(words[0], target)) is None:
        where = f"no executable file in {target.cwd}" if os.path.dirname(words[0]) else "not on PATH"
        raise BadRequest(f"{words[0][:200]} is {where}. Check it and cwd, or pass PATH in env.")
    # A client's short PATH may lack the folder, where the command looks for its own tools.
    is_unlisted = not os.path.dirname(words[0]) and not which(words[0], target.environment().get("PATH", ""))
    target = with_project_tools(dataclasses.replace(target, command=(executable, *words[1:])))
    if is_unlisted:
        folders = [*os.get_exec_path(target.environment()), os.path.dirname(executable)]
        target = dataclasses.replace(
            target, env={**target.env, "PATH": os.pathsep.join(dict.fromkeys(folders))}
        )
    return target


def as_program(target: Launch) -> Launch | None:
    """The same target as a `program`, if its command is one script, or the project's own executable."""
    first, *rest = target.command
    plain = dataclasses.replace(target, command=())
    interpreted = languages.of_runtime(program_name(first))
    if (
        interpreted
        and rest
        and languages.of_file(rest[0]) is interpreted
        and (target.cwd / rest[0]).is_file()
    ):
        return dataclasses.replace(plain, runtime=first, program=target.cwd / rest[0], args=tuple(rest[1:]))
    is_installed = os.path.dirname(first) in os.get_exec_path(target.environment())
    if interpreted or (is_installed and not target.adapter) or _LAUNCHERS.fullmatch(program_name(first)):
        return None
    language = languages.of_contents(Path(first))
    is_plain = language and language not in languages.FOLLOWED
    return dataclasses.replace(plain, program=Path(first), args=tuple(rest)) if is_plain else None
