"""A Python program's recording: made by running it to its end, or saved earlier, and served by our bridge."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from haltpoint.adapters import python_boot
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.debugpy import Debugpy
from haltpoint.core.errors import AdapterFailed
from haltpoint.core.waiting import first_of
from haltpoint.dap import transports
from haltpoint.dap.types import Body
from haltpoint.inside.masking import mask
from haltpoint.process.system import describe_exit
from haltpoint.recording import packing


class Replay(Debugpy):
    name = "replay"
    inspects_running = False
    _enough: asyncio.Event | None = None

    @property
    def needs_source(self) -> bool:  # type: ignore[override]
        return self.target.dump is None

    async def connect(self) -> Connection:
        base = self.host.printed_so_far()[0]
        path = self.target.dump or await self._record()
        argv = [sys.executable, "-P", "-m", "haltpoint.bridges.replay"]
        process = await self.host.start_adapter(argv, self.target.cwd, dict(os.environ), speaks_dap=True)
        arguments: Body = {
            "recording": str(path),
            "outputBase": base,
            "sendsOutput": self.target.dump is not None,
        }
        arguments |= {"stopOnEntry": self.target.stop_on_entry, "packages": self.target.record_packages}
        client = self.host.client(transports.over_stdio(process))
        return Connection(client, "attach", arguments, process)

    def cut_short(self) -> bool:
        if self._enough:
            self._enough.set()
        return self._enough is not None

    async def _record(self) -> Path:
        target, settings, folder = self.target, self.host.settings, self.host.scratch() / "tape"
        folder.mkdir()
        config = {"host": "recorder.main", "folder": str(folder), "redact": settings.redact_secrets}
        config |= {"limit": settings.max_recording_mb << 20, "packages": list(target.record_packages)}
        base = self.host.printed_so_far()[0]
        program = await python_boot.launch(self.host, target, config)
        self.host.progress("recording; pause ends the program and opens what there is")
        self._enough = asyncio.Event()
        await first_of(program.wait(), self._enough.wait())
        ending = (
            "being cut short"
            if program.returncode is None
            else describe_exit(program.returncode).removeprefix("killed by ")
        )
        self._enough = None
        await program.end()
        await asyncio.sleep(0)  # Its last output is being read.
        end, output = self.host.printed_so_far(since=base)
        about = {
            "target": target.label,
            "cwd": str(target.cwd),
            "ending": ending,
            "exit_code": program.returncode,
        }
        about |= {"output_start": end - base - len(output), "output_end": end - base}
        path = self.host.scratch() / "recording"
        masked = (lambda text: "\n".join(map(mask, text.split("\n")))) if settings.redact_secrets else str
        if not await asyncio.to_thread(packing.save, folder, path, about, output, masked):
            raise AdapterFailed(
                f"Nothing was recorded before {ending}. For an installed package, pass record_packages."
            )
        shutil.rmtree(folder)
        if saved := target.adapter_args.get("saveTo"):
            await asyncio.to_thread(shutil.copyfile, path, saved)
        return path

    def is_library(self, frame: Body) -> bool:
        return False  # What was recorded is what the caller wants to see.
