"""The processes that have run under a command."""

import contextlib
import os
import re
import shlex
from collections.abc import Container
from pathlib import Path

import psutil

from haltpoint.core.data import dataclass
from haltpoint.process.system import program_name

_BUILDER = re.compile(
    r"(.+-)?(cc1\w*|clang\S*|ld(\.\w+)?|lld|rustc|compile|link|vet|javac|cl|tsc|webpack|rollup)(\.c?js)?"
)
_INSTALLS = re.compile(r"\b(pip|npm|pnpm|yarn|uv|poetry|bundle)\S* (install|ci|sync)\b")
_COMMAND_CHARS = 200


@dataclass
class Started:
    process_id: int
    folder: str
    executable: str
    words: list[str]
    signal: int | None = None
    """Set if it is known to have died of one."""
    parent_id: int = 0

    @property
    def command(self) -> str:
        line = " ".join(shlex.join(self.words).split())
        return line if len(line) <= _COMMAND_CHARS else f"{line[:_COMMAND_CHARS]}…"

    @property
    def is_build(self) -> bool:
        names = map(program_name, self.words[:2] if "node" in self.executable else self.words[:1])
        return any(map(_BUILDER.fullmatch, names)) or bool(_INSTALLS.search(" ".join(self.words)))


class ProcessTree:
    """Reads the log of starts where there is one. Looking now and then misses short-lived processes."""

    def __init__(self) -> None:
        self.log: Path | None = None
        self.started: dict[int, Started] = {}
        """Each process, as what it last executed."""
        self.alive: list[Started] = []
        self._offset = 0

    def look(self, root_id: int) -> None:
        self._read_log()
        self.alive = []
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(root_id)
            for each in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.Error, OSError):
                    if words := each.cmdline():
                        self.alive.append(now := Started(each.pid, each.cwd(), each.exe(), words))
                        now.parent_id = each.ppid()
                        # A program may rewrite its command line. The log has the true one.
                        if (
                            each.pid not in self.started
                            or self.started[each.pid].executable != now.executable
                        ):
                            self.started[each.pid] = now

    def has_under(self, ancestor: Started, among: Container[int | None]) -> bool:
        """Whether it, or a process that descends from it, has one of those ids."""
        line = {ancestor.process_id}
        for each in self.started.values():  # Parents come first.
            if each.parent_id in line:
                line.add(each.process_id)
        return any(each in among for each in line)

    def _read_log(self) -> None:
        if self.log is None or not self.log.exists():
            return
        with self.log.open("rb") as file:
            file.seek(self._offset)
            whole, end, _ = file.read().rpartition(b"\x1e")
        self._offset += len(whole + end)
        for record in whole.split(b"\x1e"):
            match os.fsdecode(record).removesuffix("\0").split("\0"):
                case ["start", process_id, parent, folder, executable, *words] if process_id.isdecimal():
                    self.started[int(process_id)] = new = Started(int(process_id), folder, executable, words)
                    new.parent_id = int(parent) if parent.isdecimal() else 0
                case ["signal", process_id, number] if process_id.isdecimal() and number.isdecimal():
                    if known := self.started.get(int(process_id)):
                        known.signal = int(number)
