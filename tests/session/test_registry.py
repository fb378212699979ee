import pytest

from haltpoint.tools.debug import DEBUG
from haltpoint.tools.dispatch import call_tool
from tests.support.agent import gone
from tests.support.fake import faked

pytestmark = pytest.mark.anyio


async def test_default_session_is_the_last_started_or_named(tmp_path):
    async with faked(tmp_path) as agent:
        assert "launch" in await agent.fails("no_session", "step_over")
        for _ in range(2):
            await agent("launch", program=agent.program)
        assert (await agent.snap("step_over"))["session_id"] == "s2"
        await agent("step_over", session_id="s1", count=3)
        assert (await agent.snap("wait"))["location"]["line"] == 4
        assert [each["id"] for each in (await agent("sessions"))["sessions"]] == ["s1", "s2"]


async def test_limit_counts_live_sessions_only(tmp_path):
    async with faked(tmp_path, {"max_sessions_per_owner": 1}) as agent:
        await agent("launch", program=agent.program)
        assert "s1" in await agent.fails("limit", "launch", program=agent.program)
        await agent("continue")
        await agent("launch", program=agent.program)
        await agent.fails("limit", "restart", session_id="s1")
        assert (await agent.snap("disconnect", session_id="s1"))["exit_code"] == 7
        await agent.fails("no_session", "output", session_id="s1")


async def test_another_owner_sees_nothing(tmp_path):
    async def as_other(**arguments):
        return (await call_tool(DEBUG, {**arguments, "format": "json"}, agent.registry, "other")).data

    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program)
        assert (await as_other(action="sessions"))["sessions"] == []
        assert (await as_other(action="ledger"))["entries"] == []
        assert (await as_other(action="output", session_id="s1"))["error"]["code"] == "no_session"


async def test_idle_session_expires_but_a_waiting_one_does_not(tmp_path):
    async with faked(tmp_path, {"session_idle_timeout_ms": 700}, on={"continue": {"events": []}}) as agent:
        await agent("launch", program=agent.program)
        assert (await agent.snap("continue", timeout_ms=1500))["state"] == "running"
        assert await gone(*agent.pids())
        assert "expired" in (await agent.snap("wait"))["detail"]


async def test_ledger_tells_the_sessions_story(tmp_path):
    async with faked(tmp_path) as agent:
        await agent(
            "launch", program=agent.program, breakpoints=f"{agent.program}:4", args="--password=hunter2x"
        )
        await agent("step_over")
        await agent.fails("not_supported", "modules")
        await agent("terminate")
        entries = (await agent("ledger", session_id="s1"))["entries"]
        assert [each["kind"] for each in entries] == [
            *("session_start", "breakpoints_set", "breakpoint_hit", "stop", "request_error", "session_end")
        ]
        assert "hunter2x" not in str(entries)
        assert len((await agent("ledger", ledger_kinds="stop,session_end", ledger_limit=5))["entries"]) == 2
        assert (await agent("ledger", ledger_since="2999-01-01"))["entries"] == []
