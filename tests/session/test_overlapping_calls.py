"""Calls that overlap or are cancelled, each caught at the moment that matters by holding a request back."""

import asyncio
import contextlib

import pytest

from haltpoint.adapters.connection import Connection
from tests.support.agent import gone
from tests.support.fake import faked

pytestmark = pytest.mark.anyio


@pytest.fixture
def hold(monkeypatch):
    """`async with hold(command, call) as task`: the call has reached that request, sent after the block."""

    @contextlib.asynccontextmanager
    async def holding(command, call):
        reached, free, request = asyncio.Event(), asyncio.Event(), Connection.request

        async def held(connection, name, arguments=None):
            if name == command and not reached.is_set():
                reached.set()
                await free.wait()
            return await request(connection, name, arguments)

        monkeypatch.setattr(Connection, "request", held)
        task = asyncio.ensure_future(call)
        await asyncio.wait_for(reached.wait(), 60)
        try:
            yield task
        finally:
            free.set()

    return holding


def session_of(agent):
    return agent.registry.get("tester", "s1")


async def until(is_so):
    async with asyncio.timeout(60):
        while not is_so():
            await asyncio.sleep(0.005)


async def cancel(agent, task):
    task.cancel()
    await until(lambda: not session_of(agent).calls)


async def test_cancelled_step_is_still_taken(tmp_path, hold):
    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program)
        async with hold("next", agent("step_over")) as call:
            await cancel(agent, call)
        assert (await agent.snap("wait"))["location"]["line"] == 2


async def test_cancelled_breakpoint_is_still_sent(tmp_path, hold):
    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program)
        async with hold("setBreakpoints", agent("set_breakpoints", file=agent.program, lines=9)) as call:
            await cancel(agent, call)
        assert (await agent("breakpoints"))["breakpoints"][0]["verified"]
        assert (await agent.snap("continue"))["location"]["line"] == 9


async def test_later_of_two_replacements_of_a_files_breakpoints_stands_alone(tmp_path, hold):
    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program)
        async with hold("setBreakpoints", agent("set_breakpoints", file=agent.program, lines=5)) as first:
            rest = asyncio.gather(*(agent("set_breakpoints", file=agent.program, lines=n) for n in (6, 7)))
            await until(lambda: session_of(agent).calls == 3)
        await asyncio.gather(first, rest)
        (listed,) = (await agent("breakpoints"))["breakpoints"]
        assert agent.sent("setBreakpoints")[-1]["breakpoints"] == [{"line": listed["line"]}]


async def test_value_read_across_a_move_is_refused(tmp_path, hold):
    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program)
        reading = agent.fails("wrong_state", "evaluate", expression="n", timeout_ms=60_000)
        async with hold("evaluate", reading) as call:
            await agent("step_over")
        assert "Another call moved" in await call


async def test_step_lets_a_read_under_way_finish(tmp_path, hold, monkeypatch):
    monkeypatch.setattr("haltpoint.session.pending._SETTLE_SECONDS", 60)
    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program)
        async with hold("evaluate", agent.value("n")) as reading:
            stepping = asyncio.ensure_future(agent.snap("step_over"))
            await until(lambda: session_of(agent).calls == 2)
        assert (await reading, (await stepping)["location"]["line"]) == ("0", 2)


async def test_overtaken_continue_does_not_resume_a_running_program(tmp_path, hold, monkeypatch):
    # Waiting for the held request would use most of the time that the second continue has.
    monkeypatch.setattr("haltpoint.session.pending._SETTLE_SECONDS", 0.01)
    threads = {"body": {"threads": [{"id": 0, "name": "a"}, {"id": 1, "name": "b"}]}}
    async with faked(tmp_path, on={"continue": {"events": []}, "threads": threads}) as agent:
        await agent("launch", program=agent.program)
        async with hold("threads", agent("continue", thread_id=1, timeout_ms=60_000)) as call:
            await agent("continue", timeout_ms=0)
        await until(lambda: not session_of(agent).pending.is_busy)
        await agent("pause")
        assert (await call)["snapshot"]["stop_reason"] == "pause"
        assert len(agent.sent("continue")) == 1


async def test_disconnect_during_a_restart_leaves_nothing_running(tmp_path, hold):
    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program)
        session = session_of(agent)
        async with hold("disconnect", agent.snap("restart")) as restarting:
            leaving = asyncio.ensure_future(agent("disconnect"))
            await until(lambda: session.calls == 2 or leaving.done())
        await asyncio.gather(leaving, restarting)
        assert session.state == "terminated"
        assert await gone(*agent.pids())


async def test_restart_during_a_disconnect_is_refused(tmp_path, hold, monkeypatch):
    monkeypatch.setattr("haltpoint.session.run._DISCONNECT_SECONDS", 60)
    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program)
        async with hold("disconnect", agent("disconnect")) as leaving:
            assert "disconnected" in await agent.fails("wrong_state", "restart")
        await leaving


async def test_stop_that_triage_cannot_leave_is_reported(tmp_path):
    async with faked(tmp_path, on={"continue": {"refuse": "cannot insert a watchpoint"}}) as agent:
        await agent("launch", program=agent.program)
        await agent("set_breakpoints", file=agent.program, lines=1, hit_condition="5")
        session_of(agent).focus.connection.on_event("continued", {"threadId": 0})
        session_of(agent).focus.connection.on_event("stopped", {"reason": "breakpoint", "threadId": 0})
        stop = await agent.snap("wait")
        assert stop["state"] == "stopped"
        assert "cannot insert" in stop["notes"][0]


async def test_refused_pause_is_not_left_pending(tmp_path):
    async with faked(tmp_path, on={"continue": {"events": []}, "pause": {"refuse": "busy"}}) as agent:
        await agent("launch", program=agent.program)
        await agent("continue", timeout_ms=0)
        await agent.fails("adapter_failed", "pause")
        assert "detail" not in await agent.snap("wait", timeout_ms=0)
