"""What an entry says, in our own words, before the call's parameters and the tasks have had their turn."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from haltpoint.core.errors import BadRequest
from haltpoint.core.locations import parse_address
from haltpoint.core.target import Pipe
from haltpoint.vscode.fields import Fields
from haltpoint.vscode.project import Data
from haltpoint.vscode.words import as_text, local_path


@dataclass
class Cargo:
    """A build whose product is the program."""

    args: list[str]
    cwd: Path
    env: dict[str, str | None]
    filter: Data


@dataclass
class Draft:
    attaching: bool
    adapter: str
    cwd: Path
    program: Path | None = None
    module: str | None = None
    url: str | None = None
    """A page to open, or the tab to join."""
    code: str | None = None
    cargo: Cargo | None = None
    runtime: str | None = None
    args: list[str] = field(default_factory=list)
    stdin_file: Path | None = None

    env: dict[str, str | None] = field(default_factory=dict)
    env_files: list[Path] = field(default_factory=list)
    base_env: dict[str, str | None] = field(default_factory=dict)
    """Variables that the files override."""
    expands_env: bool = True

    process: str | None = None
    """An id or a name."""
    connect: tuple[str, int] | None = None
    path_map: dict[str, str] = field(default_factory=dict)
    pipe: Pipe | None = None

    stop_on_entry: bool | None = None
    adapter_args: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def take_program(self, fields: Fields, *keys: str) -> None:
        self.program = fields.path(*(keys or ("program",)), base=self.cwd)

    def take_process(self, fields: Fields, *keys: str) -> None:
        """As in VS Code, an entry that names no process asks for one."""
        named = fields.text(*keys)
        if named in ("", "0"):
            named = fields.variables.process("it names no process")
        self.process = named

    def listen_at(self, host: object, port: object) -> None:
        if port in (None, ""):
            raise BadRequest("it names no port to attach to. Add one.")
        self.attaching, self.connect = True, parse_address(f"{host or ''}:{as_text(port)}")

    def map_folder(self, here: object, there: object, root: Path) -> None:
        if not (isinstance(here, str) and isinstance(there, str)):
            raise BadRequest("a path mapping lacks one of its two folders. Add it.")
        if (folder := str(local_path(here, root))) != there:
            self.path_map[folder] = there

    def take_redirections(self) -> None:
        """Removes `< file` and `> file` from arguments that VS Code would hand to a shell."""
        words, self.args = iter(self.args), []
        for each in words:
            found = re.fullmatch(r"(<|[12&]?>>?)\s*+([^<>=]*)", each)
            if found is None:
                self.args.append(each)
            elif found[1] == "<":
                self.stdin_file = local_path(found[2] or next(words, ""), self.cwd)
            else:
                place = found[2] or next(words, "")
                self.notes.append(f"Output goes to the session: {found[1]}{place} in args is ignored.")
