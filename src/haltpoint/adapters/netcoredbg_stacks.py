"""True stacks, and the frames that an exception had left by the time that it stopped the program."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import PurePath

from haltpoint.adapters.netcoredbg_names import is_resumable
from haltpoint.adapters.netcoredbg_values import Values
from haltpoint.dap.client import Client, Refused
from haltpoint.dap.types import Body

UNNAMED = "[library code]"
"""The name of a frame that netcoredbg has hidden."""

_PRINTED = re.compile(r"(?m)^\s+\S+ (.+?\)) \S+ (.+):\S+ (\d+)\s*$")
"""A frame with source in a printed stack, in any locale: `at NAME() in FILE:line N`."""
_IDENTITY = "$exception.GetHashCode()"
_TASK_RUNNER = "System.Threading.Tasks.Task.ExecuteWithThreadLocal"
_LEVELS, _FRAMES_WITH_VALUES, _MAX_THROWS = 60, 5, 200


@dataclass
class PastFrame:
    """A frame that is no longer on any stack."""

    frame: Body
    variables: list[Body] | None = None
    """As they were at the throw. None if they were not seen."""


@dataclass
class Throw:
    """An exception that was thrown within a task, and the way that it has gone."""

    title: str
    left: list[PastFrame] = field(default_factory=list)
    """The frames of the tasks that it has ended, each of which was awaited by the next."""
    latest: list[PastFrame] = field(default_factory=list)
    """The frames of the task in which it was last thrown. Empty if that was in no task."""
    passes_library: bool = False
    """Library code lay in its way, and may have caught it."""


def printed_frames(text: str) -> list[PastFrame]:
    return [
        PastFrame({"name": name, "line": int(line), "source": {"name": PurePath(file).name, "path": file}})
        for name, file, line in _PRINTED.findall(text)
    ]


def _is_parsed(frame: Body) -> bool:
    return frame.get("moduleId") == "" and bool(frame.get("line"))


async def true_stack(client: Client, thread_id: int, levels: int) -> tuple[list[Body], int]:
    """The top `levels` frames of a thread (0 for all), and their total.

    While a thread has an exception, a page that begins in code without source is replaced by frames parsed
    from the exception's text, under the ids of the true ones. A page that begins further down is true.
    """
    hidden: list[Body] = []
    while True:
        page = {"threadId": thread_id, "startFrame": len(hidden), "levels": levels}
        body = await client.request("stackTrace", page)
        frames = body.get("stackFrames") or []
        if not (frames and _is_parsed(frames[0])):
            total = body.get("totalFrames") or len(hidden) + len(frames)
            return [*hidden, *frames][: levels or None], total
        hidden.append({"id": frames[0]["id"], "name": UNNAMED, "line": 0, "column": 0})


class Throws:
    """A task catches each exception, and whoever awaits it throws that again. Its values are gone by then."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.seen: dict[str, Throw] = {}
        """By the identity of the exception."""

    async def _identity(self, frame: Body) -> str | None:
        with contextlib.suppress(Refused):
            asked = {"expression": _IDENTITY, "frameId": frame["id"]}
            return str((await self._client.request("evaluate", asked))["result"])
        return None

    async def note(self, thread_id: int, values: Values) -> None:
        """Keeps the values of the frames that an exception, which is being thrown, may be about to end."""
        stack, _ = await true_stack(self._client, thread_id, _LEVELS)
        ends = (
            n for n, e in enumerate(stack) if is_resumable(e["name"]) or e["name"].startswith(_TASK_RUNNER)
        )
        end = next(ends, -1)
        if not stack or (end < 0 and not self.seen):
            return
        own = [each for each in stack[: end + 1] if each.get("line")]
        latest = [
            PastFrame(each, await self._variables(each, values) if n < _FRAMES_WITH_VALUES else None)
            for n, each in enumerate(own)
        ]
        if (identity := await self._identity(stack[0])) is None:
            return
        throw, passes_library = self.seen.pop(identity, None), own != stack[: len(own)]
        if throw and not stack[0].get("line"):  # Otherwise the program has caught it, and throws it anew.
            throw.left, throw.latest = [*throw.left, *throw.latest], latest
            throw.passes_library, self.seen[identity] = passes_library, throw
        elif latest:
            details = (await self._client.request("exceptionInfo", {"threadId": thread_id})).get(
                "details"
            ) or {}
            title = ": ".join(filter(None, map(details.get, ("fullTypeName", "message"))))
            self.seen[identity] = Throw(title, [], latest, passes_library)
        if len(self.seen) > _MAX_THROWS:
            del self.seen[next(iter(self.seen))]

    async def _variables(self, frame: Body, values: Values) -> list[Body]:
        scopes = (await self._client.request("scopes", {"frameId": frame["id"]})).get("scopes") or []
        return [
            {"name": each["name"], "value": each["value"], "type": each.get("type"), "variablesReference": 0}
            for scope in scopes
            if scope["variablesReference"]
            for each in await values.members({"variablesReference": scope["variablesReference"]})
            if each["name"] != "$exception"
        ]

    async def left_frames(self, stack: list[Body], printed: str) -> list[PastFrame]:
        """The frames above the stack at which an exception has proved uncaught. `printed` is its own."""
        if not stack or stack[0].get("line"):
            return []
        own = next((each for each in stack if each.get("line")), None)
        parsed, place = printed_frames(printed), own and (own["source"]["path"], own["line"])
        places = [(each.frame["source"]["path"], each.frame["line"]) for each in parsed]
        throw = self.seen.get(await self._identity(stack[0]) or "") if self.seen else None
        if throw and throw.left and places[:1] == [_place(throw.left[0])]:
            return throw.left
        return parsed[: places.index(place)] if place in places else parsed


def _place(past: PastFrame) -> tuple[str, int]:
    return past.frame["source"]["path"], past.frame["line"]
