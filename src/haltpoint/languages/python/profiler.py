"""Python's profiler. `inside/profiler` is the code that runs in the program and writes the reports."""

import asyncio
import contextlib
import json
import re
import signal
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from haltpoint.adapters import python_boot
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.profiles import Calls, Kept, Observed, Profile, Site, TimeSpent
from haltpoint.core.results import Json
from haltpoint.core.target import Attach, Launch
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.languages.profiling import Profiler
from haltpoint.process.hooks import Hook
from haltpoint.process.spawn import Process

_PATIENCE_SECONDS = {"time": 1.5, "memory": 4.5}
_LOOK_SECONDS, _DUMP_SECONDS, _NOTABLE_SECONDS = 0.03, 0.3, 0.5
_SAMPLE_SECONDS = 0.008
_DUMPED_THREAD = re.compile(r"^(?:Current t|T)hread 0x(\w+).*\n((?:  .*\n)*)", re.MULTILINE)
_DUMPED_FRAME = re.compile(r'^  File "(.+)", line (\d+) in (.+)$', re.MULTILINE)


class PythonProfiler(Profiler):
    def _config(self) -> Json:
        request = self.request
        return {
            "host": "profiler.main",
            "what": request.what,
            "folder": str(request.folder),
            "root": str(request.root),
            "packages": list(request.packages),
            "seconds": request.seconds,
            "redact": self.host.settings.redact_secrets,
        }

    async def launch(self, target: Launch) -> Process:
        return await python_boot.launch(self.host, target, self._config())

    async def hooks(self, target: Launch) -> Sequence[Hook]:
        return [python_boot.hook(self.host, self._config())]

    async def enter(self, target: Attach) -> None:
        await python_boot.inject(self.host, target, self._config())

    async def finish(self, running: Sequence[int]) -> list[Profile]:
        (self.request.folder / "stop").touch()
        asked = time.monotonic()
        reports: dict[Path, Any] = {}
        while True:
            for path in self.request.folder.glob("*.json"):
                if not (path in reports and reports[path]["is_last"]):
                    reports[path] = json.loads(path.read_bytes())
            silent = [p for p, each in reports.items() if not each["is_last"] and _runs(each, running)]
            if not silent or time.monotonic() - asked > _PATIENCE_SECONDS[self.request.what]:
                break
            await asyncio.sleep(_LOOK_SECONDS)
        profiles = {
            path: _profile(reports[path]) for path in sorted(reports, key=lambda p: reports[p]["started"])
        }
        await asyncio.gather(*(_add_stuck_call(profiles[p], reports[p], p, asked) for p in silent))
        for path, profile in profiles.items():
            if not (reports[path]["is_last"] or path in silent):
                lost = (
                    "its memory"
                    if self.request.what == "memory"
                    else f"its time after {profile.seconds:.1f} s"
                )
                text = f"process {profile.process_id} ended abruptly, without reporting {lost}"
                profile.blind_spots.append(BlindSpot("end", text))
        return list(profiles.values())


def _runs(report: Any, running: Sequence[int]) -> bool:
    with contextlib.suppress(psutil.Error):
        process_id = report["process_id"]
        return process_id in running and psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    return False


def _calls(sent: Sequence[Sequence[Any]]) -> Calls:
    return tuple(Site(*each) for each in sent)


def _profile(report: Any) -> Profile:
    sites = _calls(report.get("sites", ()))
    return Profile(
        report["process_id"],
        report["seconds"],
        report["label"],
        report.get("samples", 0),
        time=[TimeSpent(tuple(sites[n] for n in calls), *rest) for calls, *rest in report.get("time", ())],
        kept=[
            Kept(_calls(each[0]), *each[1:4])._replace(earlier=tuple(*each[4:]))
            for each in report.get("kept", ())
        ],
        in_use=[(seconds, size) for seconds, size in report.get("in_use", ())],
        peak_bytes=report.get("peak_bytes"),
        unexplained_bytes=report.get("unexplained", 0),
        observed={(file, line): Observed(**seen) for file, line, seen in report.get("observed", ())},
        blind_spots=[BlindSpot.read({"kind": kind, "text": text}) for kind, text in report["unseen"]],
        notes=report.get("notes", []),
    )


async def _add_stuck_call(profile: Profile, report: Any, path: Path, asked: float) -> None:
    """Charges the time since a process's last report to the native call that lets none of its threads run."""
    dump, threads = path.with_suffix(".stacks"), report.get("threads", ())
    with contextlib.suppress(psutil.Error, OSError):
        if threads and dump.exists():
            process = psutil.Process(report["process_id"])
            used = {each.id: each.user_time + each.system_time for each in process.threads()}
            since = [(used.get(native, 0) - before, ident, name) for ident, native, name, before in threads]
            seconds, ident, name = max(since)
            process.send_signal(getattr(signal, "SIGURG"))  # noqa: B009
            await asyncio.sleep(_DUMP_SECONDS)
            stacks = {int(n, 16): s for n, s in _DUMPED_THREAD.findall(dump.read_text("utf-8", "replace"))}
            frames = _DUMPED_FRAME.findall(stacks.get(ident, ""))[::-1]
            calls = tuple(
                Site(f, _unescaped(file), int(n)) for file, n, f in frames if not file.startswith(INSIDE)
            )
            if calls and seconds > _NOTABLE_SECONDS:
                seconds *= (asked - report["started"] - profile.seconds) / (
                    time.monotonic() - _DUMP_SECONDS - report["started"] - profile.seconds
                )
                profile.time.append(TimeSpent(calls, max(seconds, 0), False, name))
                profile.samples += int(seconds / _SAMPLE_SECONDS)  # As many as the call stands for.
                profile.seconds = max(profile.seconds, asked - report["started"])
                profile.notes.append(
                    f"At the end, {name} was in one native call that let no other thread run."
                )
                return
    text = (
        f"process {profile.process_id} did not answer, so what came after {profile.seconds:.1f} s is missing"
    )
    profile.blind_spots.append(BlindSpot("end", text))


def _unescaped(text: str) -> str:
    """faulthandler writes only ASCII."""
    return re.sub(r"\\(x\w{2}|u\w{4}|U\w{8})", lambda found: chr(int(found[1][1:], 16)), text)
