"""The native frames of a crash in an interpreter's extension: their lines, and their values."""

import dataclasses
import os
import time
from pathlib import Path

from haltpoint.core.errors import HaltpointError
from haltpoint.core.target import Launch
from haltpoint.evidence import debugged
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.probed.messages import Crash
from haltpoint.evidence.questions import Inquiry
from haltpoint.evidence.results import Frame
from haltpoint.plan import resolve
from haltpoint.process.addresses import symbols_at

_LEAST_SECONDS = 3.0


async def with_lines(frames: list[Frame]) -> list[Frame]:
    """An inlined function gets a frame of its own."""
    shown = []
    for frame in frames:
        if not (frame.library and frame.address):
            shown.append(frame)
            continue
        symbols = (await symbols_at(frame.library, [frame.address])).get(int(frame.address, 16), [])
        address = f"{os.path.basename(frame.library)}+{frame.address}"
        placed = [Frame(*each, address=address, locals=[]) for each in symbols if each.file]
        shown += placed or [dataclasses.replace(frame, library=None, address=address)]
    return shown


async def add_values(inquiry: Inquiry, crash: Crash, finding: Finding) -> str | None:
    """Runs the crashed process again under a native debugger. Returns what the caller must be told."""
    own = [each for each in finding.frames if each.address and inquiry.is_users(each.file)]
    target = inquiry.plan.target
    if not (own and crash.command and crash.folder and isinstance(target, Launch)) or inquiry.client:
        return None
    if inquiry.latest - time.monotonic() < _LEAST_SECONDS:
        return "The native frames have no values: time ran out. Raise timeout_ms."
    program, *args = crash.command
    alone = Launch(
        cwd=Path(crash.folder), program=Path(program), args=tuple(args), env=target.env, stdin=target.stdin
    )
    inquiry.progress("running it again under a native debugger")
    try:
        plan = dataclasses.replace(resolve(alone, inquiry.settings), project=inquiry.plan.root)
        again = await debugged.diagnose(dataclasses.replace(inquiry, plan=plan), is_second_run=True)
    except HaltpointError as error:
        return f"The native frames have no values: {str(error).splitlines()[0][:300]}"
    seen = [frame for each in again.findings if each.kind == "crash" for frame in each.frames]
    for frame in own:
        if same := next((each for each in seen if _place(each) == _place(frame)), None):
            seen.remove(same)
            frame.locals = same.locals or []
            frame.first_line, frame.last_line = same.first_line, same.last_line
    if any(each.locals for each in own):
        return "The native frames' values are from a second run, under a debugger."
    return "A second run, under a debugger, gave no values for the native frames."


def _place(frame: Frame) -> tuple[str, int | None]:
    return os.path.basename(frame.file or ""), frame.line
