"""Debugging with a full or read-only folder, mounted where only the server sees it."""

import contextlib
import functools
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from haltpoint.session.ledger import Ledger

from .processes import Skipped, until
from .server import PATIENCE, Server, ledger_entries
from .subjects import SUBJECTS
from .trial import Outcome

TROUBLES = ("full-home", "full-temp", "read-only-home")

_UNSHARE = ("unshare", "--map-root-user", "--mount", "sh", "-ec")
_SMALL = (
    'cp -a "${0}" "${0}.was"; mount -t tmpfs -o size=64m small "${0}"; cp -a "${0}.was/." "${0}"; exec "$@"'
)
_READ_ONLY = 'mount --bind "${0}" "${0}"; mount -o remount,bind,ro "${0}"; exec "$@"'
# Without these, all that the server and the compilers keep lies under the home folder.
_ELSEWHERE = (
    "HALTPOINT_HOME",
    "GOCACHE",
    "GOPATH",
    *(f"XDG_{each}_HOME" for each in ("STATE", "CACHE", "CONFIG")),
)


@dataclass(frozen=True)
class DiskCase:
    adapter: str
    trouble: str

    @property
    def name(self) -> str:
        return f"{self.adapter}/{self.trouble}"


def every_disk_case() -> list[DiskCase]:
    return [DiskCase(adapter, trouble) for adapter in SUBJECTS for trouble in TROUBLES]


@functools.cache
def _can_mount(folder: Path) -> bool:
    trial = [*_UNSHARE, f'mount -t tmpfs small "$0"; {_READ_ONLY}', str(folder), "true"]
    return bool(shutil.which("unshare")) and not subprocess.run(trial, capture_output=True).returncode


async def run_on_disk(case: DiskCase, folder: Path, prelude: str = "") -> Outcome:
    """Debugs from source, so that any compiling meets the trouble too."""
    subject, outcome = SUBJECTS[case.adapter], Outcome(case.name, landed=True)
    subject.require()
    if not _can_mount(folder):
        raise Skipped("unshare cannot make a mount here")
    server = Server(folder, prelude=prelude)
    state, troubled = server.home, server.temp
    if case.trouble != "full-temp":
        server.env = {name: value for name, value in server.env.items() if name not in _ELSEWHERE}
        server.env["HOME"] = str(server.home)
        state, troubled = server.home / ".local/state/haltpoint", server.home
    server.wrapper = [*_UNSHARE, _READ_ONLY if case.trouble == "read-only-home" else _SMALL, str(troubled)]
    Ledger(state).record("someone", "s0", "session_start")
    async with server:
        inside = Path(f"/proc/{server.process.pid}/root")
        filler, ledger = (inside / each.relative_to("/") for each in (troubled / "filler", state))
        # The server gets used to a healthy folder first.
        await server.call("launch", **SUBJECTS["replay"].launch(SUBJECTS["replay"].source, folder, "brief"))
        await server.call("disconnect")
        written = ledger_entries(ledger)
        _fill(filler, ledger / "ledger.jsonl" if troubled == server.home else None)
        pace = "brief" if subject.records else "steady"
        answers = [await server.call("launch", 3 * PATIENCE, **subject.launch(subject.source, folder, pace))]
        answers += [await server.call(action) for action in ("continue", "step_over")]
        outcome.story += map(str, answers)
        if failed := [each for each in answers if each.state != "stopped" or "error" in (each.data or {})]:
            outcome.fail("debugging", str(failed[0]))
        await server.call("disconnect")
        if "breakpoint_hit" not in str((await server.call("ledger", session_id="s2")).data) and not failed:
            outcome.fail("ledger", "the session's entries cannot be read")
        with contextlib.suppress(OSError):
            filler.unlink()
        await server.call("threads")  # Its refusal is an entry, which brings out those that have waited.
        entries = ledger_entries(ledger)
        if not written or entries[: len(written)] != written:
            outcome.fail("ledger", "an earlier entry has gone")
        kinds = {each["kind"] for each in entries if each["session_id"] == "s2"}
        if case.trouble != "read-only-home" and not kinds >= {"session_start", "session_end"}:
            outcome.fail("ledger", "entries were not written once there was room")
        since = time.monotonic()
        if not await until(lambda: len(server.processes()) == 1, PATIENCE):
            outcome.fail("left", "for good")
        outcome.cleared = time.monotonic() - since
        if "Traceback" in server.log:
            outcome.fail("server", server.log[-1500:])
    return outcome


def _fill(filler: Path, ledger: Path | None) -> None:
    """Leaves no room, save for part of one entry in the ledger's last page."""
    with contextlib.suppress(OSError):
        if ledger:
            with ledger.open("ab") as file:
                file.write(b"\n" * ((-file.tell() - 50) % os.sysconf("SC_PAGE_SIZE")))
        with filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
