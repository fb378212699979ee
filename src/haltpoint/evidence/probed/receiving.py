"""Takes in what the collectors send: over a socket, or in files where a runtime cannot use one."""

from __future__ import annotations

import asyncio
import json
import secrets
from pathlib import Path

import psutil

from haltpoint.core.results import Json
from haltpoint.dap import transports
from haltpoint.evidence import outlined
from haltpoint.evidence.probed import messages
from haltpoint.inside import masking

_MAX_MESSAGE_BYTES = 32 * 1024 * 1024
_CHUNK_BYTES = 1 << 20
_NOT_A_MESSAGE = (ValueError, KeyError, TypeError, AttributeError)


class Receiver:
    def __init__(self, folder: Path, redact: bool) -> None:
        self.token = secrets.token_hex(16)
        self.processes: list[messages.ProbedProcess] = []
        self.received = asyncio.Event()
        self._folder, self._redact = folder, redact
        self._writers: dict[asyncio.StreamWriter, messages.ProbedProcess] = {}
        self._files: dict[Path, messages.ProbedProcess] = {}
        self._offsets: dict[Path, int] = {}

    def ask_to_examine(self) -> None:
        (self._folder / "examine").touch()
        for writer in self._writers:
            writer.write(b"examine\n")

    def close(self) -> None:
        for writer in list(self._writers):
            writer.close()

    async def read_socket(self, channel: transports.Channel) -> None:
        process, buffer = None, b""
        try:
            while len(buffer) < _MAX_MESSAGE_BYTES and (data := await channel.reader.read(_CHUNK_BYTES)):
                *lines, buffer = (buffer + data).split(b"\n")
                for message in map(json.loads, lines):
                    if process and "secret" in message:
                        masking.remember(str(message["secret"]))
                    elif process:
                        process.receive(message)
                    elif secrets.compare_digest(str(message.pop("token")).encode(), self.token.encode()):
                        process = self._writers[channel.writer] = self._greeted(message)
                    else:
                        return
                self.received.set()
        except _NOT_A_MESSAGE:
            return  # A stranger, or a line that the program's end cut short.
        finally:
            channel.close()
            if process:
                del self._writers[channel.writer]
                process.is_over = all(each is not process for each in self._writers.values())
            self.received.set()

    def _greeted(self, hello: Json) -> messages.ProbedProcess:
        """A collector whose socket the program has closed comes back with `resumes`."""
        same = [each for each in self.processes if each.process_id == hello["process_id"]]
        if hello.pop("resumes", False) and same:
            same[-1].is_over = False
            return same[-1]
        self.processes.append(messages.ProbedProcess(**hello))
        return self.processes[-1]

    async def read_files(self) -> None:
        """What has been written so far, in turns, so that the server goes on answering."""
        for path in sorted(self._folder.glob("*.jsonl"), key=lambda each: each.stem.rpartition("-")[2]):
            known = self._files.get(path)
            if known and known.is_over:
                continue
            is_over, end = (
                bool(known) and not _is_alive(int(path.stem.partition("-")[0])),
                path.stat().st_size,
            )
            while self._offsets.get(path, 0) < end and self._read_some(path):
                await asyncio.sleep(0)
            if known:
                known.is_over = is_over

    def _read_some(self, path: Path) -> bool:
        with path.open("rb") as file:
            file.seek(self._offsets.get(path, 0))
            lines = [line for line in file.readlines(_CHUNK_BYTES // 8) if line.endswith(b"\n")]
        self._offsets[path] = self._offsets.get(path, 0) + sum(map(len, lines))
        for message in map(json.loads, lines):
            if path in self._files:
                self._files[path].receive(message)
            else:
                self._files[path] = messages.ProbedProcess(**message, outlined=outlined.Reports(self._redact))
                self.processes.append(self._files[path])
        return bool(lines)


def _is_alive(process_id: int) -> bool:
    try:
        return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
