"""Learns from a build tool which executables it would run, and how, by having it run a stand-in."""

import dataclasses
import json
import sys
import tempfile
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.inside.boot import FOLDER as INSIDE


class LaunchRecorder:
    def __init__(self, host: Host) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=host.scratch()))
        self.command = [sys.executable, "-I", "-S", str(Path(INSIDE, "write_launch.py")), str(self._folder)]
        """What the tool must put before each program."""

    def launches(self, target: Launch) -> list[Launch]:
        """In the order in which the tool ran them."""
        given, found = target.environment(), []
        for file in sorted(self._folder.glob("*/launch.json")):
            seen = json.loads(file.read_text(encoding="utf-8"))
            added = {name: text for name, text in seen["env"].items() if given.get(name) != text}
            how = {"program": Path(seen["program"]), "args": tuple(seen["args"]), "cwd": Path(seen["cwd"])}
            found.append(dataclasses.replace(target, command=(), env={**target.env, **added}, **how))  # type: ignore[arg-type]
        return found
