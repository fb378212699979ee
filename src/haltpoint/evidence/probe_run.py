"""One run of a Python program under the probe, and all that its processes say."""

import asyncio
import contextlib
import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from haltpoint.adapters import python_boot
from haltpoint.adapters.debugpy import Debugpy
from haltpoint.core.errors import AdapterFailed, HaltpointError, NotSupported
from haltpoint.core.settings import AdapterSettings
from haltpoint.core.waiting import first_of
from haltpoint.dap import transports
from haltpoint.dap.types import Body
from haltpoint.evidence.serving import Visit
from haltpoint.evidence.shapes import Inquiry
from haltpoint.process.running import nudge
from haltpoint.session.output import Output
from haltpoint.session.resources import RunResources

_MAX_MESSAGE_BYTES = 32 * 1024 * 1024
_MAX_FAILURES = 2000
_EXAMINE_SECONDS, _NUDGE_SECONDS, _DRAIN_SECONDS = 2.5, 1.0, 1.0
# Nothing announces that a program has begun to read its input.
_LOOK_SECONDS = 0.3


@dataclass
class ProbedProcess:
    """One probed process."""

    process_id: int
    is_child: bool
    writer: asyncio.StreamWriter
    latest: Body = field(default_factory=dict)
    """Its latest `trace`, `hang` and `crash`."""
    failures: list[Body] = field(default_factory=list)
    is_over: bool = False


class ProbeRun(RunResources):
    def __init__(self, inquiry: Inquiry) -> None:
        settings = inquiry.settings
        self.output = Output(settings.max_output_chars, settings.redact_secrets)
        super().__init__(settings, inquiry.target, self.output)
        self.adapter = Debugpy("debugpy", inquiry.target, AdapterSettings(), self)
        self.inquiry = inquiry
        self.visit = Visit(inquiry, lambda: self.program.pid if self.program else self.target.process_id)
        self.processes: list[ProbedProcess] = []
        self.notes: list[str] = []
        self.exit_code: int | None = None
        self.timed_out = self.awaits_input = False
        self.dumped = ""
        """What faulthandler wrote, which is all there is from a process that the probe cannot run in."""
        self._token = secrets.token_hex(16)
        self._heard = asyncio.Event()

    def progress(self, text: str) -> None:
        self.inquiry.progress(text)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def failed(self, failure: HaltpointError) -> None:
        self.note(str(failure))

    def adopt(self, connection: object) -> None:
        raise NotSupported("The probe has no child sessions.")

    async def answer(self, command: str, arguments: Body) -> Body:
        raise NotSupported("The probe has no adapter.")

    async def __aenter__(self) -> Self:
        try:
            if self.target.before:
                self.target = self.adapter.target = await self.target.before(self)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *raised: object) -> None:
        for process in self.processes:
            process.writer.close()
        await asyncio.shield(self.release(keep=False))

    async def gather(self, question: Body) -> None:
        """Runs the program to its end or its deadline, or examines the running one."""
        listener = await transports.listen(lambda channel: self.background(self._hear(channel)))
        self.defer(listener.close)
        folder = self.scratch()
        config = {"port": listener.port, "token": self._token, "folder": str(folder), **question}
        config |= {"host": "probe.main", "redact": self.settings.redact_secrets}
        if self.target.process_id:
            await python_boot.inject(self, self.target, config)
            await self._until(lambda: bool(self.processes), _EXAMINE_SECONDS)
            self.timed_out = True
        else:
            await self._run(config)
        if self.timed_out:
            self.visit.look()
            await self._examine()
        else:
            await self._until(
                lambda: {process.is_over for process in self.processes} == {True}, _DRAIN_SECONDS
            )
        with contextlib.suppress(OSError):
            self.dumped = (folder / "stacks").read_text(encoding="utf-8", errors="replace")
        if self.program:
            await self.program.end()
        if self.target.after:
            await self.target.after(self)
        if not self.processes:
            said = self.output.tail(1000)[1].strip()
            raise AdapterFailed(
                f"The probe did not start in {self.target.label}. {said or 'Allow more timeout_ms.'}"
            )

    async def _run(self, config: Body) -> None:
        program = await python_boot.launch(self, self.target, config)
        self.progress(f"running {self.target.label}")
        deadline = min(time.monotonic() + self.inquiry.seconds, self.inquiry.latest)
        self.background(self.visit.run())
        looks = 0
        while program.returncode is None and (left := deadline - time.monotonic()) > 0 and looks < 2:
            await first_of(program.wait(), seconds=min(left, _LOOK_SECONDS))
            looks = looks + 1 if self.input_is_awaited(None) else 0
            if self.visit.is_over():
                break
        # Its children may have the evidence.
        if program.returncode is not None and any(
            process.is_child and not process.is_over for process in self.processes
        ):
            await first_of(program.wait_tree(), seconds=min(max(deadline - time.monotonic(), 0), 2.0))
        self.exit_code, self.timed_out, self.awaits_input = (
            program.returncode,
            program.returncode is None,
            looks > 0,
        )
        if self.timed_out and not self.processes:
            await self._until(lambda: bool(self.processes), _EXAMINE_SECONDS)

    async def _examine(self) -> None:
        def silent() -> list[ProbedProcess]:
            return [
                process for process in self.processes if not process.is_over and "hang" not in process.latest
            ]

        for process in silent():
            process.writer.write(b"examine\n")
        await self._until(lambda: not silent(), _EXAMINE_SECONDS)
        if self.program:
            for process in silent():
                nudge(process.process_id)
            await self._until(lambda: not silent(), _NUDGE_SECONDS)

    async def _until(self, is_done: Callable[[], bool], seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not is_done():
                    self._heard.clear()
                    await self._heard.wait()

    async def _hear(self, channel: transports.Channel) -> None:
        process, buffer = None, b""
        try:
            while len(buffer) < _MAX_MESSAGE_BYTES and (data := await channel.reader.read(1 << 20)):
                *lines, buffer = (buffer + data).split(b"\n")
                for message in map(json.loads, lines):
                    if process is None:
                        if not secrets.compare_digest(
                            str(message.pop("token")).encode(), self._token.encode()
                        ):
                            return
                        self.processes.append(process := ProbedProcess(writer=channel.writer, **message))
                    elif "failure" not in message:
                        process.latest |= message
                    elif len(process.failures) < _MAX_FAILURES:
                        process.failures.append(message["failure"])
                self._heard.set()
        except (ValueError, KeyError, TypeError, AttributeError):
            return  # A stranger, or a line that the program's end cut short.
        finally:
            channel.close()
            if process:
                process.is_over = True
            self._heard.set()
