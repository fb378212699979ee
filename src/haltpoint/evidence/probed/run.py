"""One run of a program with its language's collector in it."""

import asyncio
import contextlib
import json
import secrets
import time
from collections.abc import Callable
from typing import Self

from haltpoint.core.errors import AdapterFailed
from haltpoint.core.results import Json
from haltpoint.core.target import Attach, Launch, local_process
from haltpoint.core.waiting import first_of
from haltpoint.dap import transports
from haltpoint.evidence.probed.messages import ProbedProcess
from haltpoint.evidence.questions import Inquiry
from haltpoint.evidence.serving import ClientRun
from haltpoint.process.running import send_wakeup_signal
from haltpoint.session.output import Output
from haltpoint.session.resources import RunResources

_MAX_MESSAGE_BYTES = 32 * 1024 * 1024
_EXAMINE_SECONDS, _NUDGE_SECONDS, _DRAIN_SECONDS = 2.5, 1.0, 1.0
# Nothing announces that a program has begun to read its input.
_POLL_SECONDS = 0.3


class ProbeRun:
    def __init__(self, inquiry: Inquiry) -> None:
        assert inquiry.plan.language.collector
        settings = inquiry.settings
        self.inquiry, self.plan, self.collector = inquiry, inquiry.plan, inquiry.plan.language.collector
        self.output = Output(settings.max_output_chars, settings.redact_secrets)
        self.notes: list[str] = []
        self._resources = resources = RunResources(
            settings,
            self.output,
            note=self.notes.append,
            progress=inquiry.progress,
            fail=lambda failure: self.notes.append(str(failure)),
        )
        self.client = ClientRun(
            inquiry, lambda: resources.program.pid if resources.program else local_process(self.plan.target)
        )
        self.processes: list[ProbedProcess] = []
        self.exit_code: int | None = None
        self.timed_out = self.awaits_input = False
        self.dumped = ""
        """The stacks that the runtime wrote: all there is from a process that the collector cannot run in."""
        self._token = secrets.token_hex(16)
        self._received = asyncio.Event()

    async def __aenter__(self) -> Self:
        try:
            self.plan = await self.plan.prepare(self._resources)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *raised: object) -> None:
        for process in self.processes:
            process.writer.close()
        await asyncio.shield(self._resources.release(keep=False))

    async def gather(self, question: Json) -> None:
        """Runs the program to its end or its deadline, or examines the running one."""
        listener = await transports.listen(lambda channel: self._resources.background(self._read(channel)))
        self._resources.defer(listener.close)
        folder = self._resources.scratch()
        config = {"port": listener.port, "token": self._token, "folder": str(folder), **question}
        config["redact"] = self.inquiry.settings.redact_secrets
        target = self.plan.target
        if isinstance(target, Attach):
            await self.collector.enter(self._resources, target, config)
            await self._until(lambda: bool(self.processes), _EXAMINE_SECONDS)
            self.timed_out = True
        elif isinstance(target, Launch):
            await self._run(target, config)
        if self.timed_out:
            self.client.note_sockets()
            await self._examine()
        else:
            await self._until(
                lambda: {process.is_over for process in self.processes} == {True}, _DRAIN_SECONDS
            )
        with contextlib.suppress(OSError):
            self.dumped = (folder / "stacks").read_text(encoding="utf-8", errors="replace")
        if self._resources.program:
            await self._resources.program.end()
        if self.plan.setup:
            await self.plan.setup.after(self._resources)
        if not self.processes:
            said = self.output.tail(1000)[1].strip()
            raise AdapterFailed(
                f"The probe did not start in {self.plan.label}. {said or 'Allow more timeout_ms.'}"
            )

    async def _run(self, target: Launch, config: Json) -> None:
        self._resources.input = target.stdin
        program = await self.collector.launch(self._resources, target, config)
        self.inquiry.progress(f"running {self.plan.label}")
        deadline = min(time.monotonic() + self.inquiry.seconds, self.inquiry.latest)
        self._resources.background(self.client.run())
        blocked_polls = 0
        while program.returncode is None and (left := deadline - time.monotonic()) > 0 and blocked_polls < 2:
            await first_of(program.wait(), seconds=min(left, _POLL_SECONDS))
            blocked_polls = blocked_polls + 1 if self._resources.input_is_awaited(None, anywhere=False) else 0
            if self.client.is_over():
                break
        # Its children may have the evidence.
        if program.returncode is not None and any(
            process.is_child and not process.is_over for process in self.processes
        ):
            await first_of(program.wait_tree(), seconds=min(max(deadline - time.monotonic(), 0), 2.0))
        self.exit_code, self.timed_out = program.returncode, program.returncode is None
        self.awaits_input = blocked_polls > 0
        if self.timed_out and not self.processes:
            await self._until(lambda: bool(self.processes), _EXAMINE_SECONDS)

    async def _examine(self) -> None:
        def silent() -> list[ProbedProcess]:
            return [process for process in self.processes if not process.is_over and not process.hang]

        for process in silent():
            process.writer.write(b"examine\n")
        await self._until(lambda: not silent(), _EXAMINE_SECONDS)
        if self._resources.program:
            for process in silent():
                send_wakeup_signal(process.process_id)
            await self._until(lambda: not silent(), _NUDGE_SECONDS)

    async def _until(self, is_done: Callable[[], bool], seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not is_done():
                    self._received.clear()
                    await self._received.wait()

    async def _read(self, channel: transports.Channel) -> None:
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
                    else:
                        process.receive(message)
                self._received.set()
        except (ValueError, KeyError, TypeError, AttributeError):
            return  # A stranger, or a line that the program's end cut short.
        finally:
            channel.close()
            if process:
                process.is_over = True
            self._received.set()
