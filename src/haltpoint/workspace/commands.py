"""Running a program that the settings allow."""

import asyncio
import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from haltpoint.core.errors import BadRequest, Denied
from haltpoint.core.settings import Settings
from haltpoint.process.spawn import spawn
from haltpoint.process.system import find_program, plain_lines, program_name, split_arguments

_KEPT_BYTES = 128 * 1024
_SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
_DEFAULTS = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
_PRIVATE = ("HALTPOINT_TOKEN", "HALTPOINT_WORKSPACE")


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None
    """None if time ran out."""
    output: str
    skipped: int
    """How many bytes the middle of the output has lost."""


def allowed(settings: Settings, command: str, args: list[str]) -> list[str]:
    """The command line to run, if it is allowed. Its program is the one in the settings, whatever the cwd."""
    listed = settings.workspace.commands
    entry, words = _entry(listed, command), []
    if entry is None and len(split := split_arguments(command)) > 1:
        entry, words = _entry(listed, split[0]), split[1:]
    if entry is None:
        raise Denied(
            f"{command[:100]} is not an allowed program (allowed: {', '.join(listed) or 'none'}). "
            "Ask the user to add it to the setting workspace.commands."
        )
    if operator := next((word for word in words if word in _SHELL_WORDS), None):
        raise BadRequest(f"No shell runs, so {operator} would be plain text. Run one program, with args.")
    program = _locate(entry)
    if program is None:
        raise BadRequest(f"{entry} is allowed, but not on PATH. Put its full path in workspace.commands.")
    return [str(program), *words, *args]


def _entry(listed: list[str], name: str) -> str | None:
    if name in listed:
        return name
    if os.path.dirname(name):
        return next((each for each in listed if _locate(each) == Path(name).absolute()), None)
    return next((each for each in listed if program_name(each) == program_name(name)), None)


def _locate(entry: str) -> Path | None:
    return Path(os.path.expanduser(entry)).absolute() if os.path.dirname(entry) else find_program(entry)


async def execute(argv: list[str], cwd: Path, deadline: float) -> Outcome:
    """Runs a command with no input, then ends any process that it has left."""
    env = {name: value for name, value in os.environ.items() if not name.upper().startswith(_PRIVATE)}
    try:
        process = await spawn(argv, cwd=cwd, env=_DEFAULTS | env, output="merged")
    except OSError as error:
        raise BadRequest(f"Cannot start {argv[0]}: {error.strerror}. Check it, and its arguments.") from None
    kept, skipped, code = bytearray(), 0, None

    async def read() -> None:
        nonlocal skipped
        while data := await process.stdout.read(1 << 16):
            kept.extend(data)
            if (excess := len(kept) - _KEPT_BYTES) > 0:
                del kept[_KEPT_BYTES // 2 : _KEPT_BYTES // 2 + excess]
                skipped += excess
            await asyncio.sleep(0)  # Reading what is already buffered never yields.

    reader = asyncio.create_task(read())
    try:
        try:
            process.stdin.close()
            with contextlib.suppress(TimeoutError):
                code = await asyncio.wait_for(process.wait(), deadline - time.monotonic())
        finally:
            await process.end()
        await asyncio.wait([reader], timeout=1)
    finally:
        reader.cancel()
    return Outcome(code, plain_lines(kept.decode("utf-8", "backslashreplace")), skipped)
