"""Removing the breakpoints that a dead native debugger left in a program. Only on Linux, for x86."""

import contextlib
import os
import platform
import re
import signal
import sys

from haltpoint.process.guard import read_proc

_TRAP = 0xCC
_PAGE = 4096
# Code that is mapped from a file, and of which some pages have been written to.
_PATCHED = re.compile(
    rb"^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/.*)\n(?:[A-Z].*\n)*?Anonymous: +[1-9]", re.MULTILINE
)


def remove_breakpoints(process_id: int) -> None:
    """Takes the breakpoints out of a process that has no debugger attached, and lets it run."""
    if sys.platform != "linux" or b"TracerPid:\t0\n" not in read_proc(f"{process_id}/status"):
        return
    if platform.machine() in ("x86_64", "i686"):
        for start, end, offset, path in _PATCHED.findall(read_proc(f"{process_id}/smaps")):
            with contextlib.suppress(OSError):
                _restore(
                    process_id, range(int(start, 16), int(end, 16), _PAGE), int(offset, 16), os.fsdecode(path)
                )
    with contextlib.suppress(OSError):
        os.kill(process_id, signal.SIGCONT)  # Attaching begins with SIGSTOP.


def _restore(process_id: int, pages: range, offset: int, path: str) -> None:
    with (
        open(f"/proc/{process_id}/root{path}", "rb") as file,
        open(f"/proc/{process_id}/mem", "r+b", buffering=0) as memory,
    ):
        file.seek(offset)
        for address in pages:
            memory.seek(address)
            original, now = file.read(_PAGE), memory.read(_PAGE)
            if now.startswith(original):
                continue
            changed = [at for at, (old, new) in enumerate(zip(original, now, strict=False)) if old != new]
            # A page with any other change has been patched by the program itself.
            if all(now[at] == _TRAP for at in changed):
                for at in changed:
                    memory.seek(address + at)
                    memory.write(original[at : at + 1])
