"""Profiles Node's processes with V8's own profilers. `inside/node/profiler.cjs` is the code within them."""

import asyncio
import contextlib
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.js_expressions import ONLY_NODE
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.profiles import Profile
from haltpoint.core.results import Json
from haltpoint.core.target import Attach, Launch
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.languages.javascript import profiler_attach, profiler_memory, profiler_time
from haltpoint.languages.profiling import Profiler
from haltpoint.process.hooks import Hook
from haltpoint.process.run import run
from haltpoint.process.spawn import Process

_ANSWER_SECONDS, _SNAPSHOT_SECONDS, _FINISH_SECONDS = 3.0, 5.5, 7.5
_POLL_SECONDS = 0.02


def _read(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


class NodeProfiler(Profiler):
    _is_entered = False

    def _starter(self, *, is_attached: bool) -> str:
        """The code that starts the profiler."""
        asked = self.request
        config = {"what": asked.what, "folder": str(asked.folder), "packages": list(asked.packages)}
        given = json.dumps({**config, "seconds": asked.seconds, "is_attached": is_attached})
        return f"require({json.dumps(os.path.join(INSIDE, 'node', 'profiler.cjs'))}).start({given})"

    async def hooks(self, target: Launch) -> Sequence[Hook]:
        start = self.request.folder / "node.cjs"
        start.write_text(self._starter(is_attached=False), encoding="utf-8")
        return [Hook("node", "NODE_OPTIONS", " ", f"--require {json.dumps(str(start), ensure_ascii=False)}")]

    async def launch(self, target: Launch) -> Process:
        flags = (*target.runtime_args, *target.adapter_args.get("runtimeArgs", ()))
        argv = [str(target.runtime), *flags, *([str(target.program)] if target.program else []), *target.args]
        env = await self.host.hooked(target.environment(), await self.hooks(target))
        return await self.host.start_program(
            argv, target.cwd, env | ({} if target.test else {ONLY_NODE: "1"})
        )

    async def enter(self, target: Attach) -> None:
        await profiler_attach.evaluate(self.host, target, self._starter(is_attached=True))
        self._is_entered = True

    async def finish(self, running: Sequence[int]) -> list[Profile]:
        folder, began, asked_at = self.request.folder, time.monotonic(), time.time()
        (folder / "end").touch()
        # Nothing announces that another process has written a file.
        while states := {_read(each).get("state") for each in self._reports(running)} - {"end"}:
            if time.monotonic() - began > (_SNAPSHOT_SECONDS if "snapshot" in states else _ANSWER_SECONDS):
                break
            await asyncio.sleep(_POLL_SECONDS)
        launchers = (int(each.stem.split("-")[0]) for each in folder.glob("*.launcher"))
        found = {each: Profile(each, 0.0) for each in launchers}
        for path in sorted(folder.glob("*.json")):
            process_id, thread = map(int, path.stem.split("-"))
            report, profile = _read(path), found.setdefault(process_id, Profile(process_id, 0.0))
            name = f"worker {thread}" if thread else ""
            profile.seconds = max(profile.seconds, report.get("seconds", 0.0))
            if not thread:
                profile.label = f"node {os.path.basename(report.get('program') or '')}".strip()
            profile.notes += report.get("notes", ())
            profile.blind_spots += [BlindSpot("process", each) for each in report.get("unseen", ())]
            if "time" in report:
                profiler_time.add(profile, report, name)
            if "kept" in report:
                holders = await self._holders(path, report, began + _FINISH_SECONDS)
                profiler_memory.add(profile, report, holders)
            if blocked := _read(path.with_suffix(".blocked")):
                profiler_time.add_blocked(profile, blocked, asked_at, name)
            if report.get("state") not in ("end", "flush", "snapshot"):
                how = "did not answer" if process_id in running else "ended abruptly"
                how = "was waiting for a child" if blocked else how
                text = f"{name or 'the main thread'} of Node's process {process_id} {how}"
                text += f", and has no samples after its first {report.get('seconds', 0):.1f} s"
                profile.blind_spots.append(BlindSpot("end", text))
        for profile in found.values() if self._is_entered else ():
            text = "worker threads and child processes, if it has any, are not profiled by process_id"
            profile.blind_spots.append(BlindSpot("process", text))
        return list(found.values())

    def _reports(self, running: Sequence[int]) -> list[Path]:
        """Those of the main threads that can answer. Each waits for its workers."""
        paths = (self.request.folder / f"{each}-0.json" for each in running)
        return [each for each in paths if each.exists() and not each.with_suffix(".blocked").exists()]

    async def _holders(self, path: Path, report: Json, deadline: float) -> list[Json] | None:
        """What holds the most memory in a thread's snapshot. None if one was wanted, and is not to be had."""
        snapshot = path.with_suffix(".heapsnapshot")
        if not snapshot.exists():
            return None if report["state"] == "snapshot" else []
        command = [report["runtime"], os.path.join(INSIDE, "node", "profile_holders.cjs"), str(snapshot)]
        with contextlib.suppress(TimeoutError, ValueError, OSError):
            async with asyncio.timeout(deadline - time.monotonic()):
                return list(json.loads((await run(command)).stdout))
        return None
