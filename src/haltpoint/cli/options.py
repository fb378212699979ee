"""Options and arguments that several commands share."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

config = click.option(
    "--config", type=click.Path(path_type=Path), help="A settings file, in place of the user's."
)
program_and_args = click.argument("words", nargs=-1, metavar="[PROGRAM [-- ARGS] | -- COMMAND]")


def names_target(arguments: dict[str, Any]) -> bool:
    """Whether flags already say what to run, so that the first positional word is not the program."""
    return any(
        arguments.get(name) for name in ("program", "module", "test", "command", "url", "launch_config")
    )


def take_target(given: Sequence[str], words: list[str], arguments: dict[str, Any]) -> dict[str, Any]:
    """Takes the program or the command out of the positional `words` of the command line `given`."""
    all_follow_dashes = "--" in given and len(given) - given.index("--") - 1 == len(words)
    first = os.path.join(arguments.get("cwd") or "", words[0]) if words else ""
    is_file = os.path.exists(first) and not (
        all_follow_dashes and os.path.isdir(first) and shutil.which(words[0])
    )
    holds_test = arguments.get("test") and not arguments.get("program") and not all_follow_dashes and is_file
    if not words or (names_target(arguments) and not (holds_test and os.access(first, os.X_OK))):
        return {}
    if not all_follow_dashes and words[0].startswith(("http://", "https://", "file://")):
        return {"url": words.pop(0)}
    if not all_follow_dashes or (is_file and not (words[1:] and _is_interpreter(first))):
        return {"program": words.pop(0)}
    command, words[:] = words[:], []
    return {"command": command if len(command) > 1 else command[0]}


def _is_interpreter(path: str) -> bool:
    """Such as `.venv/bin/python`, which as a program would be watched as native code."""
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        return False
    from haltpoint.languages import registry
    from haltpoint.process.system import program_name

    name = program_name(path)
    language = registry.of_runtime(name)
    return bool(language and name.rstrip("0123456789.") in language.runtimes)
