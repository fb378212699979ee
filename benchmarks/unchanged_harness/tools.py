"""Each tool's run of a suite, through a real MCP client. A new one is a function, listed in TOOLS."""

import contextlib
import json
import random
import re
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mcp import Client, StdioServerParameters

from .reached import Place, entries, sample
from .suites import SECONDS, Suite, environment

Json = dict[str, Any]
STOPS = 3
"""How often a breakpoint is hit and continued, before it is removed."""


class ToolFailed(Exception):
    """A call was refused, or the run did not end."""


@dataclass(frozen=True)
class Miss:
    """A reply's words on a place that it did not see reached."""

    place: Place
    words: str


@dataclass(frozen=True)
class Seen:
    """What the replies said."""

    exit_code: int | None
    output: str
    misses: Sequence[Miss] = ()
    hits: int = 0
    verdict: str = ""


@dataclass
class Run:
    """What a tool is given."""

    client: Client
    suite: Suite
    target: Json
    places: Sequence[Place]
    chance: random.Random
    story: list[str] = field(default_factory=list)
    """The calls and their replies."""

    async def call(self, tool: str, /, **arguments: object) -> Json:
        began = time.monotonic()
        result = await self.client.call_tool(tool, {**arguments, "format": "json"})
        reply: Json = result.structured_content or {}
        self.story += [
            f"> {tool} {json.dumps(arguments)}",
            f"< {time.monotonic() - began:.1f} s {json.dumps(reply)}",
        ]
        if result.is_error:
            raise ToolFailed(f"{tool} failed: {reply.get('error') or result.content}")
        return reply

    async def ask(self, tool: str, /, **arguments: object) -> Json:
        """An evidence tool's reply on the whole run."""
        return await self.call(tool, **self.target, **arguments, timeout_ms=SECONDS * 1000)

    def place_named(self, file: str, line: int) -> Place | None:
        """Replies shorten paths."""
        ending = "/" + file.lstrip("./")
        return next((each for each in self.places if each.line == line and each.file.endswith(ending)), None)


@contextlib.asynccontextmanager
async def server() -> AsyncIterator[Client]:
    with tempfile.TemporaryDirectory() as home:
        settings = {"HOME": home, "MAX_SESSIONS_PER_OWNER": "100", "MAX_RESULT_CHARS": "1000000"}
        env = environment() | {f"HALTPOINT_{name}": value for name, value in settings.items()}
        command = StdioServerParameters(command=sys.executable, args=["-m", "haltpoint", "serve"], env=env)
        async with Client(command) as client:
            yield client


async def diagnose(run: Run) -> Seen:
    reply = await run.ask("diagnose")
    return Seen(reply["exit_code"], reply["output"], verdict=reply["verdict"])


async def trace_values(run: Run) -> Seen:
    reply = await run.ask("trace_values", at=list(map(str, sample(run.places, run.chance, 6, 4))))
    misses = []
    for location in reply["locations"]:
        named = re.search(r"(\S+):(\d+)", location["name"])
        if not location["hits"] and named and (place := run.place_named(named[1], int(named[2]))):
            misses.append(Miss(place, location.get("message") or reply["verdict"]))
    return Seen(reply["exit_code"], reply["output"], misses, reply["hits"], reply["ended"])


async def trace_call(run: Run) -> Seen:
    """One run in five asks for a function that was not called, if there is one."""
    functions, wanted = entries(run.places), run.chance.random() >= 0.2
    place = run.chance.choice([each for each in functions if each.function_ran == wanted] or functions)
    reply = await run.ask("trace_call", function=place.function)
    is_traced = "arguments" in reply
    misses = [] if is_traced else [Miss(place, reply["verdict"])]
    return Seen(reply["exit_code"], reply["output"], misses, int(is_traced), reply["ended"])


async def profile_time(run: Run) -> Seen:
    return await _profile(run, "time")


async def profile_memory(run: Run) -> Seen:
    return await _profile(run, "memory")


async def _profile(run: Run, what: str) -> Seen:
    """The hits are the lines that it ranked."""
    reply = await run.ask("profile", what=what, packages=list(run.suite.packages))
    return Seen(reply["exit_code"], reply["output"], hits=len(reply["hot"]), verdict=reply["verdict"])


async def debug(run: Run) -> Seen:
    return await _session(run, run.places)


async def record(run: Run) -> Seen:
    """The breakpoints are in the recording, so they must be in code that is recorded."""
    recorded = [
        each for each in run.places if not run.suite.packages or each.file == str(run.suite.sources[0])
    ]
    python, option, *words = run.target["command"]
    if option == "-m":  # A runner's command cannot be recorded.
        run.target |= {"command": None, "runtime": python, "module": words[0], "args": words[1:]}
    return await _session(run, recorded, record=True, record_packages=list(run.suite.packages))


async def _session(run: Run, places: Sequence[Place], **options: object) -> Seen:
    """Runs to the end, with one breakpoint on a line that ran and one on a line that did not."""
    deadline, wait = time.monotonic() + SECONDS, {"timeout_ms": SECONDS * 1000}
    chosen = sample(places, run.chance, 1, 1)
    breakpoints = list(map(str, chosen))
    reply = await run.call("debug", action="launch", **run.target, breakpoints=breakpoints, **options, **wait)
    snapshot, stops, notes = reply["snapshot"], 0, []
    session = re.split(r"\W", snapshot["session_id"])[0]

    async def act(action: str, session_id: str = session, **arguments: object) -> Json:
        return await run.call("debug", action=action, session_id=session_id, **arguments)

    try:
        while True:
            notes += snapshot.get("notes", [])
            state, reason = snapshot["state"], snapshot.get("stop_reason")
            if reason == "end" or (state == "terminated" and snapshot["session_id"] == session):
                break
            if time.monotonic() > deadline:
                raise ToolFailed(f"it was still {state} after {SECONDS} s")
            if state != "stopped":
                snapshot = (await act("wait", session, **wait))["snapshot"]
                continue
            stops += reason == "breakpoint"
            if reason == "breakpoint" and stops >= STOPS and snapshot.get("breakpoint_ids"):
                await act("breakpoints", remove=snapshot["breakpoint_ids"])
            snapshot = (await act("continue", snapshot["session_id"], **wait))["snapshot"]
        misses = [
            Miss(place, each.get("message") or "never fired")
            for each in snapshot.get("never_fired", ())
            if (place := run.place_named(each["file"], each["line"]))
        ]
        if not stops and not misses:
            misses = [Miss(chosen[0], " ".join(["no stop.", *notes]))]
        exit_code = snapshot["exit_code"]
        if options.get("record"):
            # A recording does not terminate, so only a note has the code.
            ending = re.search(r"ended by exit code (-?\d+)", " ".join(notes))
            exit_code = int(ending[1]) if ending else None
        output = (await act("output", offset=0, max_chars=100_000))["output"]
        return Seen(exit_code, output, misses, stops)
    finally:
        with contextlib.suppress(ToolFailed):
            await act("disconnect")


@dataclass(frozen=True)
class Tool:
    name: str
    watch: Callable[[Run], Awaitable[Seen]]
    may_change: float = 0
    """The share of tests whose result may change, apart from those that are set apart."""
    is_for_python_only: bool = False


TOOLS = (
    Tool("diagnose", diagnose),
    Tool("trace_values", trace_values),
    Tool("trace_call", trace_call, 0.001),
    Tool("profile_time", profile_time),
    Tool("profile_memory", profile_memory),
    Tool("record", record, 0.001, is_for_python_only=True),
    Tool("debug", debug, 0.001),
)
