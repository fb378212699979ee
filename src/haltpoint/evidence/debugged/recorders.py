"""Hits that are written to a file where they happen, and so cost no exchange with the server.

A line of the file is JSON: the site's number, the outcome of `when`, and for a hit the outcome of `expect`
and each value. An outcome is a boolean or an error's text; a value is a type and a text, or an error's text.
"""

import asyncio
import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from haltpoint.core.errors import HaltpointError, NotSupported
from haltpoint.core.frames import StackFrame
from haltpoint.core.target import Launch, is_served
from haltpoint.dap.client import Refused
from haltpoint.dap.devtools import DevTools
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import hits
from haltpoint.inside.probe.summary import Raised
from haltpoint.languages.rules.values import HitRecorder, Probe
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session

# The debugger may read a pass twice, so calls and assignments stay with the server.
_HAS_EFFECT = re.compile(r"(?<!\bsizeof)(?<=\w)\s*\(|\+\+|--|(?<![=!<>])=(?!=)|<<=|>>=")
_FLUSH_SECONDS = 1.0


class HitFile:
    def __init__(self, file: Path) -> None:
        self._file = file
        file.touch()
        self._rows = file.open("rb")

    def rows(self) -> Iterator[list[Any]]:
        """Those that are unread at this moment. The program may write faster than we read."""
        end = os.fstat(self._rows.fileno()).st_size
        while self._rows.tell() < end:
            if not (line := self._rows.readline()).endswith(b"\n"):
                self._rows.seek(-len(line), 1)
                return
            yield json.loads(line.decode("utf-8", "replace"))

    async def flush(self) -> bool:
        """Waits for the rows that are on their way to the file. False if some may be missing."""
        return True

    def skip(self) -> int:
        """Gives up on the unread rows, and counts them."""
        return sum(1 for _ in self._rows)

    def close(self) -> None:
        self._rows.close()


class InProgram(HitFile):
    """Written by a breakpoint's condition.

    The program then stops only for the first failure of `expect`, and in a process that has no recorder yet.
    """

    def __init__(self, file: Path, code: HitRecorder) -> None:
        super().__init__(file)
        self._code = code

    async def install(self, reader: Reader, frame: StackFrame) -> bool | None:
        """Whether the process lacked the recorder. None if it cannot have one."""
        path = json.dumps(str(self._file), ensure_ascii=False).replace("#", "\\#")
        try:
            return (
                await reader.read_expression(self._code.install.replace("PATH", path), frame)
            ).value == "1"
        except Refused:
            return None

    def condition(
        self, site: int, file: str | None, tests: Sequence[str | None], expressions: Sequence[str]
    ) -> str:
        """`tests` are when and expect."""
        codes = [self._code.spelled(each or "true", file) for each in (*tests, *expressions)]
        listed = ", ".join(self._code.deferred.replace("CODE", each) for each in codes)
        return self._code.call.replace("ARGUMENTS", f"{site}, {listed}")


class InPage(InProgram):
    """A page has no files, so it sends each row through the DevTools protocol, without waiting."""

    def __init__(self, file: Path, code: HitRecorder) -> None:
        super().__init__(file, code)
        self._received = file.open("ab", buffering=0)
        self._channels: dict[Debuggee, DevTools] = {}

    async def install(self, reader: Reader, frame: StackFrame) -> bool | None:
        if reader.debuggee not in self._channels:
            tools = await reader.connection.open_devtools(["Runtime.bindingCalled"])
            if tools is None:
                return None
            tools.on_event = self._receive
            await tools.send("Runtime.addBinding", name=self._code.binding)
            self._channels[reader.debuggee] = tools
        return await super().install(reader, frame)

    def _receive(self, event: str, body: Body) -> None:
        if body.get("name") == self._code.binding and not self._received.closed:
            self._received.write(body["payload"].encode("utf-8", "replace"))

    async def flush(self) -> bool:
        """An answer comes after the events that were sent before it."""
        try:
            async with asyncio.timeout(_FLUSH_SECONDS):
                for tools in [tools for each, tools in self._channels.items() if not each.finished]:
                    with contextlib.suppress(HaltpointError):
                        await tools.send("Runtime.getIsolateId")
        except TimeoutError:
            return False
        return True

    def close(self) -> None:
        super().close()
        self._received.close()


class InDebugger(HitFile):
    """Written by a script in the debugger."""

    async def take_over(
        self, reader: Reader, frame: StackFrame, site: int, tests: Sequence[str | None], codes: Sequence[str]
    ) -> None:
        """Does nothing unless the script shows values as the adapter does. `tests` are when and expect."""
        if any(_HAS_EFFECT.search(each or "") for each in (*tests, *codes)):
            return
        shown = [
            [code, None if isinstance(seen, Raised) else [seen.type, seen.value]]
            for code, seen in zip(codes, await hits.read(reader, frame, codes, {}), strict=True)
        ]
        when, expect = (each and reader.language.as_condition(each) for each in tests)
        with contextlib.suppress(Refused, NotSupported):
            await reader.connection.record_passes(
                frame.id, number=site, file=str(self._file), when=when, expect=expect, shown=shown
            )


class InBuild(HitFile):
    """Written by probes that are compiled in. See `ValueRules.compile_probes`."""

    def __init__(self, file: Path, checks: dict[int, str]) -> None:
        super().__init__(file)
        self._checks = checks
        self._process_ids: dict[int, int] = {}

    async def note_stop(self, reader: Reader, frame: StackFrame, site: int, was_read: bool) -> None:
        """Lets the probe take over once the debugger has read a pass without an error."""
        if check := self._checks.pop(site, None):
            with contextlib.suppress(Refused, ValueError):
                found = (await reader.read_expression(check, frame)).value
                if (process_id := int(found.partition(" ")[0])) > 0:
                    self._process_ids[site] = process_id
        if was_read and site in self._process_ids:
            Path(f"{self._file}.{self._process_ids[site]}.{site}").touch()

    def note_failure(self) -> None:
        for each in self._process_ids.values():
            Path(f"{self._file}.{each}.-1").touch()


def recorder_for(session: Session, probes: Sequence[Probe]) -> InProgram | InDebugger | InBuild | None:
    plan = session.plan
    if plan.is_remote:
        return None
    if (code := plan.language.values.hit_recorder) and not is_served(plan.target):
        return (InPage if code.binding else InProgram)(session.run.resources.scratch() / "hits.jsonl", code)
    if probes and isinstance(plan.target, Launch):
        rows = session.run.resources.scratch() / "hits.jsonl"
        if checks := plan.language.values.compile_probes(probes, rows):
            return InBuild(rows, checks)
    if plan.adapter.connection_type.records_passes:
        return InDebugger(session.run.resources.scratch() / "hits.jsonl")
    return None
