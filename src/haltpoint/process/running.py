"""Finding and signalling processes that someone else started."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import psutil

from haltpoint.core.errors import BadRequest, Denied


def find_process(process_id: int | None, name: str | None = None) -> int:
    """The id of the one live process with that id, or with that executable's or script's name."""
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    if process_id is None:
        process_id = _find_by_name(name or "", ours)
    if process_id == os.getpid():
        raise Denied(f"Process {process_id} is haltpoint itself. Pass the program's id.")
    try:
        if process_id > 0 and psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE:
            return process_id
    except (psutil.NoSuchProcess, OverflowError):
        pass
    except psutil.AccessDenied:
        raise Denied(f"Process {process_id} belongs to another user. Run haltpoint as that user.") from None
    raise BadRequest(f"There is no process {process_id}. It may have ended: check its id.")


def _find_by_name(name: str, excluded: set[int]) -> int:
    wanted = name.lower().removesuffix(".exe")
    found = {}
    for process in psutil.process_iter(["name", "cmdline", "status"]):
        words = process.info["cmdline"] or []
        # An interpreter's script or module is the first word that is no flag.
        script = next((word for word in words[1:] if not word.startswith("-")), "")
        is_interpreter = (process.info["name"] or "").lower().startswith(("python", "node", "ruby", "dotnet"))
        names = [process.info["name"] or "", *words[:1], *([script] if is_interpreter else [])]
        spellings = {form.lower().removesuffix(".exe") for each in names for form in (each, Path(each).name)}
        if (
            wanted in spellings
            and process.pid not in excluded
            and process.info["status"] != psutil.STATUS_ZOMBIE
        ):
            found[process.pid] = " ".join(words)[:60]
    if len(found) > 1:
        listed = "; ".join(f"{pid} {words}" for pid, words in list(found.items())[:8])
        raise BadRequest(f"{len(found)} processes are named {name}: {listed}. Pass one as process_id.")
    if not found:
        raise BadRequest(f"No process is named {name[:100]}. Check that it runs, or pass process_id.")
    return next(iter(found))


def executable_of(process_id: int) -> Path | None:
    try:
        return Path(psutil.Process(process_id).exe())
    except (psutil.Error, OSError):
        return None


def is_frozen(process_id: int) -> bool:
    """Whether a signal has stopped the process, as opposed to a debugger."""
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_STOPPED
    except psutil.Error:
        return False


def reads_input(process_id: int, any_thread: bool) -> bool:
    """Whether a process, or one thread by its own id, is blocked on its standard input. Only Linux tells."""
    if sys.platform == "linux":
        from haltpoint.process.blocked import reads_pipe

        with contextlib.suppress(OSError):
            return reads_pipe(process_id, os.stat(f"/proc/{process_id}/fd/0").st_ino, any_thread)
    return False


def send_wakeup_signal(process_id: int) -> None:
    """Sends SIGURG, which a process ignores unless it has a handler. Does nothing on Windows."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.kill(process_id, signal.SIGURG)
