"""The hits that Delve's DAP leaves out: of goroutines that reach breakpoints together, it reports one."""

import contextlib

from haltpoint.dap.client import Client, Refused
from haltpoint.dap.types import Body


class MissedHits:
    """Compares Delve's own count with the stops that it has reported."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._groups: dict[str, list[Body]] = {}
        self._count: int | None = 0
        """Delve's count when the program last resumed. None if that is not known."""
        self._stop: Body | None = None
        self._waiting: list[Body] = []
        self._has_stopped = False

    def note_breakpoints(self, group: str, asked: list[Body], answers: list[Body]) -> None:
        pairs = zip(asked, answers, strict=False)
        self._groups[group] = [{**one, **answer} for one, answer in pairs if answer.get("verified")]
        self._waiting = [each for each in self._waiting if each["hitBreakpointIds"][0] in self._ids()]
        self._count = None if self._has_stopped else 0

    def note_stop(self, stopped: Body) -> None:
        self._has_stopped, self._waiting = True, []
        if self._stop:  # It has stepped.
            self._count = None
        self._stop = stopped

    def _ids(self) -> list[int]:
        return [each["id"] for group in self._groups.values() for each in group]

    async def take(self) -> Body | None:
        """A stop that is still to be reported before the program resumes."""
        stop, before, self._stop = self._stop, self._count, None
        if stop and self._ids():
            self._count = None
            with contextlib.suppress(Refused, ValueError):
                total = " + ".join(f"delve.bphitcount[{each}]" for each in self._ids())
                self._count = int((await self._evaluate(total)).split()[0])
                if before is not None and stop.get("hitBreakpointIds") and self._count > before + 1:
                    self._waiting = (await self._others(stop["threadId"]))[: self._count - before - 1]
        return self._waiting.pop() if self._waiting else None

    async def _evaluate(self, expression: str, **more: object) -> str:
        asked = {"expression": expression, "context": "watch", **more}
        return str((await self._client.request("evaluate", asked))["result"])

    async def _others(self, reported: int) -> list[Body]:
        """A stop for each other running goroutine on a breakpoint's line, the least advanced first."""
        found = []
        for thread in (await self._client.request("threads"))["threads"]:
            if thread["id"] == reported or "(Thread " not in thread["name"]:
                continue
            stack = await self._client.request("stackTrace", {"threadId": thread["id"], "levels": 1})
            for top in stack["stackFrames"]:
                if ids := await self._breakpoints_at(top):
                    stop = {"reason": "breakpoint", "threadId": thread["id"], "hitBreakpointIds": ids}
                    found.append((int(top["instructionPointerReference"], 0), stop))
        return [{**stop, "allThreadsStopped": True} for _, stop in sorted(found, key=lambda each: each[0])]

    async def _breakpoints_at(self, frame: Body) -> list[int]:
        def place(item: Body) -> tuple[object, object]:
            return (item.get("source") or {}).get("path"), item.get("line")

        return [
            each["id"]
            for group in self._groups.values()
            for each in group
            if place(each) == place(frame)
            and (
                not each.get("condition")
                or await self._evaluate(each["condition"], frameId=frame["id"]) == "true"
            )
        ]
