"""A Python program's recording: made by running it to its end, or saved earlier, and served by our bridge."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from haltpoint.adapters import python_boot
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.debugpy import Debugpy
from haltpoint.core.errors import AdapterFailed
from haltpoint.core.target import Dump, Launch
from haltpoint.core.waiting import first_of
from haltpoint.dap.types import Body
from haltpoint.process.system import describe_exit
from haltpoint.recording import packing

_SEARCH_AFTER = (0.3, 0.3, 1, 3)
"""The seconds between searches of the sources so far. Most are imported early."""


class Replay(Adapter):
    name = "replay"
    stands_in_for = Debugpy.name
    exception_filters = Debugpy.exception_filters
    _stopping: asyncio.Event | None = None

    async def connect(self) -> Connection:
        target, base = self.target, self.host.printed_so_far()[0]
        assert isinstance(target, Launch | Dump)
        argv = [sys.executable, "-P", "-m", "haltpoint.bridges.replay"]
        bridge = await self.start_on_pipes(argv, target.cwd, os.environ)  # It loads while the program runs.
        arguments: Body = {
            "recording": str(target.file if isinstance(target, Dump) else await self._record(target)),
            "outputBase": base,
            "sendsOutput": isinstance(target, Dump),
            "stopOnEntry": target.stop_on_entry,
            "packages": () if isinstance(target, Dump) else target.record,
        }
        return self.connection(*bridge, "attach", arguments)

    def stop_recording(self) -> bool:
        if self._stopping:
            self._stopping.set()
        return self._stopping is not None

    async def _record(self, target: Launch) -> Path:
        settings, folder = self.host.settings, self.host.scratch() / "tape"
        folder.mkdir(mode=0o700)
        config = {"host": "recorder.main", "folder": str(folder), "redact": settings.redact_secrets}
        config |= {"limit": settings.max_recording_mb << 20, "packages": target.record}
        base = self.host.printed_so_far()[0]
        program = await python_boot.launch(self.host, target, config)
        self.host.progress("recording; pause ends the program and opens what there is")
        self._stopping = asyncio.Event()
        search = packing.SourceSearch(folder)
        for seconds in (*(_SEARCH_AFTER if settings.redact_secrets else ()), None):
            await first_of(program.wait(), self._stopping.wait(), seconds=seconds)
            if program.returncode is not None or self._stopping.is_set():
                break
            await asyncio.to_thread(search.catch_up)
        ending = (
            "being cut short"
            if program.returncode is None
            else describe_exit(program.returncode).removeprefix("killed by ")
        )
        self._stopping = None
        await program.end()
        await asyncio.sleep(0)  # Its last output is being read.
        end, output = self.host.printed_so_far(since=base)
        about = {
            "target": target.test or target.label,
            "cwd": str(target.cwd),
            "ending": ending,
            "exit_code": program.returncode,
        }
        about |= {"output_start": end - base - len(output), "output_end": end - base}
        path = self.host.scratch() / "recording"
        redact = settings.redact_secrets
        if not await asyncio.to_thread(packing.save, folder, path, about, output, redact, search.plain):
            raise AdapterFailed(
                f"Nothing was recorded before {ending}. For an installed package, pass record_packages."
            )
        shutil.rmtree(folder)
        if saved := target.adapter_args.get("saveTo"):
            await asyncio.to_thread(packing.copy, path, Path(saved))
        return path
