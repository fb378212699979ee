"""What random sequences have found on real debuggers, each in the fewest calls."""

import asyncio
import sys

import psutil
import pytest

from tests.support import oracle
from tests.support.agent import gone, values
from tests.support.languages import LANGUAGES

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform == "win32", reason="not yet run there")]


async def launch(agent, adapter, mark, folder):
    language = next(each for each in LANGUAGES if each.adapter == adapter)
    language.require()
    where = {"program": language.source("rounds"), "breakpoints": language.at("rounds", mark)}
    return await agent.snap("launch", **where, adapter=adapter, args=[folder], timeout_ms=100_000)


async def test_stop_keeps_its_location_after_a_write_to_memory(agent, tmp_path):
    stop = await launch(agent, "gdb", "fee", tmp_path)
    written = await agent.snap("write_memory", memory_reference="spare", data="2a")
    assert written["location"] == stop["location"]


async def test_session_outlives_a_move_that_gdb_aborts(agent, tmp_path):
    await launch(agent, "gdb", "fee", tmp_path)
    await agent("command", text="break *8")
    await agent.fails("adapter_failed", "step_out")
    assert await agent.value("n") == "0"


async def test_breakpoint_inside_an_evaluated_call_becomes_the_stop(agent, tmp_path):
    await launch(agent, "dlv", "rate", tmp_path)
    await agent.fails("bad_request", "evaluate", expression="fee(2)")
    assert values(await agent.snap("wait"))["n"] == "2"


async def test_call_that_fails_halfway_is_shown_where_it_is(agent, tmp_path):
    stop = await launch(agent, "dlv", "rate", tmp_path)
    await agent("breakpoints", add=f"{stop['location']['file']}:/mark: fee/ if missing > 1", remove="b1")
    await agent.fails("bad_request", "evaluate", expression="fee(2)")
    await oracle.check(agent.registry.get("tester", "s1"), await agent.snap("wait"), None)


@pytest.mark.parametrize("adapter", ["debugpy", "js-debug"])
async def test_program_left_running_really_runs_and_leaves_nothing_behind(agent, adapter, tmp_path):
    before = set(psutil.Process().children(recursive=True))
    await launch(agent, adapter, "rate", tmp_path)
    started = [each.pid for each in psutil.Process().children(recursive=True) if each not in before]
    await agent("disconnect", terminate_debuggee=False)
    async with asyncio.timeout(100):
        while list(oracle.pulses(tmp_path).values()) != [400]:
            await asyncio.sleep(0.05)
    assert started
    assert await gone(*started, seconds=30)
