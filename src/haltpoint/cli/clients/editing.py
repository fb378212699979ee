"""Adding and removing our entry. Each gives a message that says what happened."""

import os
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

from haltpoint.cli.clients.catalog import Client
from haltpoint.cli.clients.config_file import ConfigFile
from haltpoint.cli.clients.entry import NAME, Command
from haltpoint.core.errors import Denied, HaltpointError
from haltpoint.process.system import which


def own_command() -> Command:
    """The command that runs this installation's server, with an absolute path."""
    script = which(NAME, sysconfig.get_path("scripts"))
    if script:
        return Command(os.path.abspath(script), ("serve",))
    # -P keeps the modules in the client's folder from shadowing ours.
    return Command(os.path.abspath(sys.executable), ("-P", "-m", NAME, "serve"))


def add(client: Client, path: Path) -> str:
    backup = _edit(path, lambda text: client.format.add(text, str(path), own_command()))
    advice = f"\n{client.advice}" if client.advice else ""
    if backup is None:
        return f"{NAME} is already set up in {path}. Nothing was changed.{advice}"
    return f"Set up {NAME} in {path}. Restart {client.title} to load it.{advice}{backup}"


def remove(client: Client, path: Path) -> str:
    backup = _edit(path, lambda text: client.format.remove(text, str(path)))
    if backup is None:
        return f"{NAME} is not in {path}. Nothing was changed."
    return f"Removed {NAME} from {path}.{backup}"


def _edit(path: Path, change: Callable[[str], str]) -> str | None:
    """Edits the file. Gives a line about the backup (empty for a new file), or None if nothing changed."""
    try:
        file = ConfigFile(path)
        text = change(file.text)
        if text == file.text:
            return None
        backup = file.write(text)
    except OSError as error:
        raise Denied(
            f"Cannot edit {path}: {error.strerror or error}. Check it and its folder, or use --print."
        ) from None
    except HaltpointError as error:
        raise type(error)(f"{error} It was left untouched.") from None
    return f"\nThe previous file is kept as {backup}." if backup else ""
