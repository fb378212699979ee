"""Hands a traced line over to gdb or lldb, which then record its passes with no word to the server."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.base import Adapter
from haltpoint.adapters.native import Native, NativeConnection
from haltpoint.core.errors import NotSupported
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import hits
from haltpoint.evidence.debugged.in_program import Rows
from haltpoint.inside.probe.summary import Raised
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.reading import Reader

# A pass may be read twice, so calls and assignments stay with the server.
_ACTS = re.compile(r"(?<!\bsizeof)(?<=\w)\s*\(|\+\+|--|(?<![=!<>])=(?!=)|<<=|>>=")


class InEngine(Rows):
    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self._loaded: set[Debuggee] = set()

    @classmethod
    def of(cls, adapter: Adapter) -> "InEngine | None":
        is_served = isinstance(adapter, Native) and adapter.records_passes and not adapter.is_remote
        return cls(adapter.host.scratch() / "hits.jsonl") if is_served else None

    async def take_over(
        self, reader: Reader, frame: Body, site: int, tests: Sequence[str | None], codes: Sequence[str]
    ) -> None:
        """Does nothing unless the engine shows values as the adapter does. `tests` are when and expect."""
        debuggee, connection = reader.debuggee, reader.debuggee.connection
        if any(_ACTS.search(each or "") for each in (*tests, *codes)):
            return
        assert isinstance(connection, NativeConnection)
        shown = [
            [code, None if isinstance(seen, Raised) else [seen.get("type") or "", seen["value"]]]
            for code, seen in zip(codes, await hits.read(reader, frame, codes, {}), strict=True)
        ]
        when, expect = (each and debuggee.adapter.as_condition(each) for each in tests)
        with contextlib.suppress(Refused, NotSupported):
            if debuggee not in self._loaded:
                self._loaded.add(debuggee)
                await connection.load_passes()
            asked = {"number": site, "file": str(self._file), "when": when, "expect": expect, "shown": shown}
            await connection.call("record_passes", frame["id"], **asked)
