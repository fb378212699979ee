"""What several commands take alike."""

from pathlib import Path
from typing import Any

import click

config = click.option(
    "--config", type=click.Path(path_type=Path), help="A settings file, in place of the user's."
)
program_and_args = click.argument("words", nargs=-1, metavar="[PROGRAM] [-- ARGS]...")


def names_target(arguments: dict[str, Any]) -> bool:
    """Whether flags have said what to run, so that the first loose word is no program."""
    return any(arguments.get(name) for name in ("program", "module", "test", "launch_config"))
