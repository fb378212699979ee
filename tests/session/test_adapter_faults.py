import asyncio

import pytest

from tests.support.agent import gone
from tests.support.fake import faked

pytestmark = pytest.mark.anyio

QUICK = {"request_timeout_ms": 1500}


@pytest.mark.parametrize("order", ["usual", "late", "early"])
@pytest.mark.parametrize("transport", ["stdio", "tcp"])
async def test_any_handshake_with_zero_ids_unknown_events_and_a_noisy_stderr(tmp_path, order, transport):
    async with faked(tmp_path, adapter={"transport": transport}, order=order, stderr=1 << 20) as agent:
        stop = await agent.snap("launch", program=agent.program, breakpoints=f"{agent.program}:4")
        assert (stop["stop_reason"], stop["thread_id"], stop["location"]["line"]) == ("breakpoint", 0, 4)
        assert (await agent.snap("step_over"))["location"]["line"] == 5


async def test_unanswered_launch_stays_starting_and_can_be_ended(tmp_path):
    async with faked(tmp_path, on={"launch": "silent"}) as agent:
        assert (await agent.snap("launch", program=agent.program, timeout_ms=300))["state"] == "starting"
        assert (await agent.snap("wait", timeout_ms=100))["state"] == "starting"
        assert "Call wait" in await agent.fails("wrong_state", "step_over")
        await agent("disconnect")
        assert await gone(*agent.pids())


async def test_adapter_that_never_listens_is_ended(tmp_path):
    async with faked(tmp_path, QUICK, {"transport": "tcp"}, deaf=True) as agent:
        assert "never listened" in await agent.fails("adapter_failed", "launch", program=agent.program)
        assert await gone(*agent.pids())


async def test_refused_launch_gives_the_adapters_own_message(tmp_path):
    async with faked(tmp_path, on={"launch": {"refuse": "main.fake:3: bad syntax"}}) as agent:
        assert "main.fake:3: bad syntax" in await agent.fails(
            "adapter_failed", "launch", program=agent.program
        )


@pytest.mark.parametrize("command", ["initialize", "launch", "configurationDone"])
async def test_death_while_starting_gives_the_last_words(tmp_path, command):
    async with faked(tmp_path, on={command: "die"}) as agent:
        assert "out of cheese" in await agent.fails("adapter_failed", "launch", program=agent.program)


@pytest.mark.parametrize(("fault", "words"), [("die", "out of cheese"), ("garbage", "Content-Length")])
async def test_death_during_a_step_is_an_error_and_ends_the_session(tmp_path, fault, words):
    async with faked(tmp_path, on={"next": fault}) as agent:
        await agent("launch", program=agent.program)
        assert words in await agent.fails("adapter_failed", "step_over")
        assert (await agent.snap("wait"))["state"] == "terminated"


async def test_refused_step_is_not_reported_as_done(tmp_path):
    async with faked(tmp_path, on={"next": {"refuse": "no line table"}}) as agent:
        await agent("launch", program=agent.program)
        assert "no line table" in await agent.fails("adapter_failed", "step_over")
        assert (await agent.snap("step_in"))["location"]["line"] == 2


@pytest.mark.parametrize(("settings", "arguments"), [(QUICK, {}), ({}, {"timeout_ms": 100})])
async def test_unanswered_request_times_out_and_the_session_lives(tmp_path, settings, arguments):
    async with faked(tmp_path, settings, on={"evaluate": "silent"}) as agent:
        await agent("launch", program=agent.program)
        await agent.fails("timeout", "evaluate", expression="n", **arguments)
        assert (await agent.snap("step_over"))["state"] == "stopped"


async def test_stop_is_reported_although_its_locals_never_come(tmp_path):
    async with faked(tmp_path, QUICK, on={"variables": "silent"}) as agent:
        stop = await agent.snap("launch", program=agent.program)
        assert stop["location"]["line"] == 1
        assert "missing" in stop["notes"][0]


async def test_stop_that_the_adapter_takes_back_is_not_reported(tmp_path):
    events = [["stopped", {"reason": "step", "threadId": 0}], ["continued", {"threadId": 0}]]
    async with faked(tmp_path, on={"next": {"events": events}}) as agent:
        await agent("launch", program=agent.program)
        await agent("step_over", timeout_ms=200)
        assert (await agent.snap("wait", timeout_ms=100))["state"] == "running"


async def test_later_capabilities_are_merged(tmp_path):
    events = [["capabilities", {"capabilities": {"supportsStepBack": True}}], ["stopped", {"reason": "step"}]]
    async with faked(tmp_path, on={"next": {"events": events}}) as agent:
        assert "step_back" not in (await agent.snap("launch", program=agent.program))["capabilities"]
        assert "step_back" in (await agent.snap("step_over"))["capabilities"]


async def test_cancelled_wait_leaves_the_session_usable(tmp_path):
    async with faked(tmp_path, on={"continue": {"events": []}}) as agent:
        await agent("launch", program=agent.program)
        waiting = asyncio.ensure_future(agent("continue", timeout_ms=60_000))
        async with asyncio.timeout(30):
            while not agent.sent("continue") or agent.registry.get("tester", "s1").pending.is_busy:
                await asyncio.sleep(0.005)
        waiting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await waiting
        assert (await agent.snap("pause"))["stop_reason"] == "pause"
