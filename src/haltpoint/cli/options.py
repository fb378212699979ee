"""Options and arguments that several commands share."""

from pathlib import Path
from typing import Any

import click

config = click.option(
    "--config", type=click.Path(path_type=Path), help="A settings file, in place of the user's."
)
program_and_args = click.argument("words", nargs=-1, metavar="[PROGRAM] [-- ARGS]...")


def names_target(arguments: dict[str, Any]) -> bool:
    """Whether flags already say what to run, so that the first positional word is not the program."""
    return any(arguments.get(name) for name in ("program", "module", "test", "launch_config"))
