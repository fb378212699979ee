"""Random sequences of calls on real debuggers: valid or not, some in parallel, some cancelled.

No reply may be `internal`, no call may hang, and no snapshot may disagree with the debugger.

HALTPOINT_TEST_SEQUENCES=50 runs the seeds 0 to 49 on each debugger, and 7:8 only the seed 7. Timing is not
seeded, so a failure prints the calls that led to it. Pass `-s` for the totals.
"""

import asyncio
import contextlib
import json
import logging
import os
import random
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from haltpoint.adapters.connection import Connection
from tests.support import needs, oracle
from tests.support.agent import connected
from tests.support.languages import LANGUAGES
from tests.support.oracle import Disagreement, faults_in
from tests.support.random_calls import Calls

pytestmark = pytest.mark.anyio

ASKED = os.environ.get("HALTPOINT_TEST_SEQUENCES")
SEEDS = range(*map(int, (ASKED or "1").split(":")))
TURNS = 60 if ASKED else 30
LONGEST_CALL = 45
SUBJECTS = ["debugpy", "recording", "gdb", "lldb-dap", "dlv", *(["js-debug"] if ASKED else [])]


class Sequence:
    def __init__(self, agent, calls, totals):
        self.agent, self.calls, self.totals = agent, calls, totals
        self.chance = random.Random(calls.chance.random())
        self.story = []
        self.is_calm = True
        self.sessions = {}
        self.given = {}
        """Where each reference was given out."""
        self.places = {}
        """Where each session was last found to be."""

    async def send(self, name, arguments, cancel_after=None):
        """The reply's data; None if the call was cancelled."""
        entry = [name, arguments, f"cancelled after {cancel_after}" if cancel_after is not None else "hangs"]
        self.story.append(entry)
        asked = arguments if name[0] == "@" else {**arguments, "format": "json"}
        try:
            async with asyncio.timeout(LONGEST_CALL if cancel_after is None else cancel_after):
                result = await self.agent.raw(name, **asked)
        except TimeoutError:
            assert cancel_after is not None, f"{name} hangs"
            self.totals["cancelled"] += 1
            self.is_calm = False
            return None
        finally:
            self.sessions |= {each.id: each for each in self.agent.registry.owned_by("tester")}
        data = json.loads(result.content[0].text)
        self.calls.learn(data)
        data = data if isinstance(data, dict) else {}
        error, snapshot = data["error"] if result.is_error else {}, data.get("snapshot")
        entry[2] = [
            error,
            [(snapshot or {}).get(key) for key in ("session_id", "state", "location", "notes")],
        ]
        assert error.get("code") != "internal", error
        if error:
            self.totals[error["code"]] += 1
            self.is_calm &= error["code"] != "timeout"
        if snapshot:
            oracle.check_alone(snapshot)
        return data

    async def look(self, session_id, timeout_ms=0):
        return (await self.send("wait", {"session_id": session_id, "timeout_ms": timeout_ms})).get("snapshot")

    async def check(self, snapshot):
        session_id = snapshot["session_id"].partition(".")[0]

        async def has_changed():
            now = await self.look(session_id, 20)
            self.story.pop()
            return now is None or now["state"] != snapshot["state"]

        await oracle.check(self.sessions[session_id], snapshot, has_changed)
        self.places[snapshot["session_id"]] = snapshot["thread_id"], snapshot["location"]
        self.totals["snapshots checked"] += 1

    async def settle(self):
        """Checks every session. What a cancelled call began may still be under way, so it may ask again."""
        deadline = asyncio.get_running_loop().time() + oracle.PATIENCE
        current = self.agent.registry.get("tester", None) if self.owned() else None
        for session in sorted(self.owned(), key=lambda each: each is current):
            while snapshot := await self.look(session.id):
                try:
                    await self.check(snapshot)
                    if not (session.calls or session.pending.is_busy):
                        break
                except Disagreement:
                    if asyncio.get_running_loop().time() > deadline:
                        raise
                self.story.pop()

    def owned(self):
        return self.agent.registry.owned_by("tester")

    async def alone(self, name, arguments):
        self.totals["calls"] += 1
        data = await self.send(name, arguments)
        snapshot = data.get("snapshot")
        # The debugger may still have been at work on a request that was given up.
        was_calm, self.is_calm = self.is_calm, "timeout" not in str(data.get("error"))
        if not was_calm or snapshot is None or "error" in data or name in ("command", "disconnect"):
            await self.settle()
            return
        key = "variables_ref" if arguments.get("variables_ref") else "frame_id"
        if name in ("variables", "scopes", "evaluate") and (
            given := self.given.get(repr(arguments.get(key)))
        ):
            owner, (thread, place) = given
            is_stale = owner == snapshot["session_id"] and self.places[owner][0] == thread
            assert not is_stale or self.places[owner][1] == place, "a stale reference was answered"
        await self.check(snapshot)
        here = snapshot["session_id"], self.places[snapshot["session_id"]]
        for each in (*snapshot.get("locals", ()), *snapshot.get("called_from", ())):
            if len(self.sessions) == 1 and (number := each.get("variables_ref") or each.get("id")):
                self.given.setdefault(repr(number), here)

    async def together(self, count, cancels):
        async def later(delay, call, cancel_after):
            await asyncio.sleep(delay)
            await self.send(*call, cancel_after)

        moments = [0, 0, 0.001, 0.003, 0.01, 0.05]
        self.story.append([f"{count} together", "", ""])
        async with asyncio.TaskGroup() as group:
            for _ in range(count):
                cancel_after = self.chance.choice(moments[2:]) if self.chance.random() < cancels else None
                group.create_task(later(self.chance.choice(moments), self.calls.draw(), cancel_after))
        self.totals.update(calls=count, parallel=count * (count > 1))
        await self.settle()

    async def run(self):
        for _ in range(TURNS):
            live = [each for each in self.owned() if each.state != "terminated"]
            if not live:
                await self.alone(*self.calls.launch())
            elif self.agent.registry.get("tester", None) not in live and self.chance.random() < 0.5:
                await self.look(live[-1].id)
            kind = self.chance.random()
            if kind < 0.5:
                await self.alone(*self.calls.draw())
            elif kind < 0.65:
                await self.together(1, cancels=1)
            else:
                await self.together(self.chance.randint(2, 5), cancels=0.25)

    async def sweep(self):
        """Gives each parameter of each action each nonsensical value, at a stop."""
        for name, arguments in self.calls.spoilt():
            if not any(each.state == "stopped" for each in self.owned()[-1:]):
                await self.end()
                await self.alone(*self.calls.launch())
            self.totals["calls"] += 1
            if "timeout" in str((await self.send(name, arguments)).get("error")):
                await self.settle()
        await self.settle()

    async def end(self):
        """Closes every session. Only a program that was told to run on may outlive its session."""
        for session in self.owned():
            await self.send("disconnect", {"session_id": session.id})
        for session in self.sessions.values():
            await oracle.check(session, {"state": "terminated", "detail": session.outcome}, None)
            async with asyncio.timeout(oracle.PATIENCE):
                while session.state != "terminated":
                    await session.next_change(1)


@pytest.fixture(scope="module")
def totals():
    counted = Counter()
    yield counted
    print(f"\n{dict(counted)}")


@pytest.fixture(scope="module", params=SUBJECTS)
def subject(request, tmp_path_factory):
    """What to launch, its source, and whether it has a machine level."""
    adapter = request.param.replace("recording", "debugpy")
    language = next(each for each in LANGUAGES if each.adapter == adapter)
    language.require()
    source = program = language.source("rounds")
    if language.is_native:
        if sys.platform == "win32":
            pytest.skip("rounds.c is for POSIX")
        program = tmp_path_factory.mktemp("built") / "program"
        subprocess.run([needs.program("cc"), "-g", "-w", source, "-o", program], check=True)
    how = {"record": True} if request.param == "recording" else {"adapter": adapter}
    return {"program": str(program), **how}, source, language.is_native


@pytest.fixture
def play(subject, totals, tmp_path, caplog, monkeypatch):
    target, source, is_native = subject
    unlawful, request = [], Connection.request

    async def checked(connection, command, arguments=None):
        unlawful.extend(faults_in(command, arguments))
        return await request(connection, command, arguments)

    async def run(seed, part):
        chance = random.Random(f"{seed} {target.get('adapter')}")
        async with connected(max_sessions_per_owner=2, max_result_chars=50_000) as agent:
            sequence = Sequence(agent, Calls(chance, target, source, tmp_path, is_native), totals)
            try:
                await part(sequence)
                await sequence.end()
            except BaseException:
                for entry in sequence.story[-20:]:
                    print(*(str(each).replace(str(source.parent), "")[:250] for each in entry))
                raise
        totals["sequences"] += 1
        assert not unlawful
        assert not [each.getMessage() for each in caplog.get_records("call") if each.levelno >= logging.ERROR]

    monkeypatch.setattr(Connection, "request", checked)
    yield run
    _end_programs(tmp_path)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", SEEDS)
async def test_no_sequence_gets_a_bug_a_hang_or_a_false_snapshot(play, seed):
    await play(seed, Sequence.run)


@pytest.mark.skipif("HALTPOINT_TEST_SEQUENCES" not in os.environ, reason="it is part of the long run")
@pytest.mark.timeout(3600)
async def test_no_single_nonsensical_value_gets_a_bug_or_a_hang(play):
    await play(0, Sequence.sweep)


def _end_programs(folder):
    for pulse in folder.glob("pulse*/*"):
        with contextlib.suppress(psutil.Error):
            if str(pulse.parent) in (process := psutil.Process(int(pulse.name))).cmdline():
                process.kill()
