"""Rules of the DAP specification that the adapters at hand happen not to exercise."""

import sys

import pytest

from tests.support.agent import running
from tests.support.fake import faked

pytestmark = pytest.mark.anyio

STOP = ["stopped", {"reason": "step", "threadId": 0}]


def able(*names):
    return {f"supports{name}": True for name in names}


def frame(**more):
    return {"body": {"stackFrames": [{"id": 0, "name": "main", "line": 1, "column": 1, **more}]}}


@pytest.mark.parametrize(("said", "state"), [({}, "running"), ({"allThreadsContinued": False}, "stopped")])
async def test_continued_means_all_threads_unless_it_says_otherwise(tmp_path, said, state):
    events = [STOP, ["continued", {"threadId": 5, **said}], ["output", {"output": "heard"}]]
    async with faked(tmp_path, on={"next": {"events": events}}) as agent:
        await agent("launch", program=agent.program)
        await agent("step_over", timeout_ms=0)
        await agent.read_until("heard")
        assert (await agent.snap("wait", timeout_ms=30_000 * (state == "stopped")))["state"] == state


async def test_threads_that_a_continue_leaves_stopped_are_continued_too(tmp_path):
    on = {
        "next": {"events": [STOP, ["stopped", {"reason": "pause", "threadId": 4}]]},
        "continue": {"body": {"allThreadsContinued": False}, "events": []},
    }
    async with faked(tmp_path, on=on) as agent:
        await agent("launch", program=agent.program)
        await agent("step_over")
        await agent("continue", timeout_ms=100)
        assert agent.sent("continue") == [{"threadId": 0}, {"threadId": 4}]


async def test_adapter_that_is_never_initialized_fails_the_launch(tmp_path):
    quiet = {"initialize": {"events": []}}
    async with faked(tmp_path, {"request_timeout_ms": 1500}, order="early", on=quiet) as agent:
        assert "initialize" in await agent.fails("timeout", "launch", program=agent.program)


async def test_source_with_a_reference_comes_from_the_adapter_and_goes_back_intact(tmp_path):
    source = {"path": str(tmp_path / "main.fake"), "sourceReference": 2**31 - 1, "adapterData": [1]}
    on = {"stackTrace": frame(source=source), "source": {"body": {"content": "generated"}}}
    async with faked(tmp_path, on=on) as agent:
        assert (await agent.snap("launch", program=agent.program))["source"][0]["text"] == "generated"
        assert "generated" in await agent.text("source", source_reference=2**31 - 1)
        assert [each["source"] for each in agent.sent("source")] == [source, source]


async def test_invalidated_stack_is_read_again(tmp_path):
    async with faked(tmp_path, on={"evaluate": {"events": [["invalidated", {}]]}}) as agent:
        await agent("launch", program=agent.program)
        assert agent.sent("initialize")[0]["supportsInvalidatedEvent"]
        await agent("evaluate", expression="n")
        await agent("threads")
        assert (await agent.snap("breakpoints"))["location"]["line"] == 1
        assert agent.sent("stackTrace")[1:]


async def test_breakpoint_that_the_adapter_removes_says_so(tmp_path):
    gone = ["breakpoint", {"reason": "removed", "breakpoint": {"id": 3, "verified": True}}]
    on = {
        "setBreakpoints": {"body": {"breakpoints": [{"id": 3, "verified": True}]}},
        "next": {"events": [gone, STOP]},
    }
    async with faked(tmp_path, on=on) as agent:
        await agent("launch", program=agent.program, breakpoints=f"{agent.program}:4")
        await agent("step_over")
        assert "removed" in (await agent("breakpoints"))["breakpoints"][0]["message"]


async def test_filters_condition_is_refused_or_its_fault_told(tmp_path):
    filters = [{"filter": "a", "label": "a", "supportsCondition": True}, {"filter": "b", "label": "b"}]
    can = {**able("ExceptionFilterOptions"), "exceptionBreakpointFilters": filters}
    on = {"setExceptionBreakpoints": {"body": {"breakpoints": [{"verified": False, "message": "no type"}]}}}
    async with faked(tmp_path, can=can, on=on) as agent:
        await agent("launch", program=agent.program)
        action, option = "set_exception_breakpoints", {"condition": "X"}
        await agent.fails("not_supported", action, filter_options={**option, "filter_id": "b"})
        assert "no type" in await agent.text(action, filter_options={**option, "filter_id": "a"})


async def test_arguments_are_in_the_protocols_terms(tmp_path):
    async with faked(tmp_path, can=able("CompletionsRequest", "SteppingGranularity")) as agent:
        await agent("launch", program=agent.program)
        await agent("completions", text="'😀'.")
        await agent("evaluate", expression="n", context="clipboard")
        await agent("stack_trace", start=2**53)
        assert agent.sent("stackTrace")[-1]["levels"] < 2**31
        await agent("step_over")
        assert agent.sent("completions")[0]["column"] == 6
        assert agent.sent("evaluate")[0]["context"] == "watch"
        assert agent.sent("next")[0]["granularity"] == "line"


async def test_addresses_may_be_decimal_and_instructions_filler(tmp_path):
    listed = [{"address": "4096", "instruction": "nop"}]
    listed.append({"address": "4097", "instruction": "?", "presentationHint": "invalid"})
    on = {
        "disassemble": {"body": {"instructions": listed}},
        "readMemory": {"body": {"address": "0016", "data": "AA=="}},
    }
    async with faked(tmp_path, can=able("DisassembleRequest", "ReadMemoryRequest"), on=on) as agent:
        await agent("launch", program=agent.program)
        shown = (await agent("disassemble"))["instructions"]
        assert shown == [{"address": "0x1000", "instruction": "nop", "current": True}]
        assert (await agent("read_memory", memory_reference="16"))["address"] == "0x10"


async def test_adapters_own_ids_must_be_from_this_stop(tmp_path):
    on = {
        "gotoTargets": {"body": {"targets": [{"id": 8, "label": "x", "line": 3}]}},
        "dataBreakpointInfo": {"body": {"dataId": "d", "description": "n"}},
    }
    async with faked(tmp_path, can=able("GotoTargetsRequest", "DataBreakpoints"), on=on) as agent:
        await agent("launch", program=agent.program)
        await agent("goto_targets")
        await agent("data_breakpoint_info", name="n")
        await agent("step_over")
        assert "stale" in await agent.fails("wrong_state", "goto", target_id=8)
        assert "stale" in await agent.fails("wrong_state", "set_data_breakpoints", data_id="d")
        await agent.fails("bad_request", "set_data_breakpoints", data_id="made up")


async def test_frame_that_cannot_restart_is_not_asked_to(tmp_path):
    async with faked(tmp_path, can=able("RestartFrame"), on={"stackTrace": frame(canRestart=False)}) as agent:
        await agent("launch", program=agent.program)
        await agent.fails("bad_request", "restart_frame")


async def test_attached_program_is_not_said_to_end_where_the_adapter_cannot_end_it(tmp_path):
    waits = running(sys.executable, "-c", "print(flush=True); input()")
    async with waits as process, faked(tmp_path, on={"configurationDone": {"events": []}}) as agent:
        await agent("attach", adapter="fake", process_id=process.pid)
        await agent.fails("not_supported", "terminate")
        await agent.fails("not_supported", "disconnect", terminate_debuggee=True)
        assert "runs on" in await agent.text("disconnect")


async def test_adapters_wish_for_a_restart_is_passed_on(tmp_path):
    async with faked(tmp_path, on={"continue": {"events": [["terminated", {"restart": {}}]]}}) as agent:
        await agent("launch", program=agent.program)
        assert "asks for a restart" in await agent.text("continue")
