"""Each action sends its DAP request where the adapter has the capability, and names another way where not."""

import base64

import pytest

from tests.support.fake import faked

pytestmark = pytest.mark.anyio

TARGETS = {"targets": [{"id": 4, "label": "there", "line": 9}]}
ANSWERS = {
    "dataBreakpointInfo": {"dataId": "0x10/4", "description": "4 bytes"},
    "gotoTargets": TARGETS,
    "completions": {"targets": [{"label": "north"}]},
    "setVariable": {"value": "5"},
    "setExpression": {"value": "5"},
    "loadedSources": {"sources": [{"name": "lib.fake", "sourceReference": 3}]},
    "modules": {"modules": [{"id": 1, "name": "libfake"}]},
    "readMemory": {"address": "0x1000", "data": base64.b64encode(b"hi\0").decode()},
    "disassemble": {"instructions": [{"address": "0x1000", "instruction": "nop"}]},
    "source": {"content": "generated text"},
}
CASES = [
    ("set_function_breakpoints", {"functions": "f"}, "FunctionBreakpoints", "setFunctionBreakpoints", "b1 f"),
    ("data_breakpoint_info", {"name": "n"}, "DataBreakpoints", "dataBreakpointInfo", "0x10/4"),
    ("set_data_breakpoints", {"watch_name": "n"}, "DataBreakpoints", "setDataBreakpoints", "b1 n on write"),
    ("step_back", {}, "StepBack", "stepBack", "stopped (step)"),
    ("reverse_continue", {}, "StepBack", "reverseContinue", "stopped (entry)"),
    ("step_over", {"granularity": "instruction"}, "SteppingGranularity", "next", "main.fake:2"),
    ("step_in", {"single_thread": True}, "SingleThreadExecutionRequests", "stepIn", "main.fake:2"),
    ("goto_targets", {"target_line": 9}, "GotoTargetsRequest", "gotoTargets", "there"),
    ("goto", {"target_line": 9}, "GotoTargetsRequest", "goto", "stopped (goto)"),
    ("restart_frame", {"restart_frame_id": 0}, "RestartFrame", "restartFrame", "stopped (restart)"),
    ("set_variable", {"name": "n", "value": 5}, "SetVariable", "setVariable", "n = 5"),
    ("set_expression", {"expression": "n", "value": "5"}, "SetExpression", "setExpression", "n = 5"),
    ("variables", {"hex": True}, "ValueFormattingOptions", "variables", "n = 0"),
    ("loaded_sources", {}, "LoadedSourcesRequest", "loadedSources", "lib.fake"),
    ("modules", {}, "ModulesRequest", "modules", "libfake"),
    ("read_memory", {"memory_reference": "0x1000"}, "ReadMemoryRequest", "readMemory", "68 69 00"),
    ("disassemble", {}, "DisassembleRequest", "disassemble", "> 0x1000  nop"),
    ("completions", {"text": "no"}, "CompletionsRequest", "completions", "north"),
    (
        "breakpoints",
        {"add": "main.fake:3 if n"},
        "ConditionalBreakpoints",
        "setBreakpoints",
        "main.fake:3 if n",
    ),
]
every_case = pytest.mark.parametrize(("action", "arguments", "capability", "command", "shown"), CASES)
ON = {command: {"body": body} for command, body in ANSWERS.items()}


@every_case
async def test_action_sends_its_request(tmp_path, action, arguments, capability, command, shown):
    async with faked(tmp_path, can={f"supports{capability}": True}, on=ON) as agent:
        await agent("launch", program=agent.program, cwd=tmp_path)
        before = len(agent.sent(command))
        assert shown in await agent.text(action, **arguments)
        assert len(agent.sent(command)) > before


@every_case
async def test_missing_capability_names_another_way(tmp_path, action, arguments, capability, command, shown):
    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program, cwd=tmp_path)
        before = len(agent.sent(command))
        message = await agent.fails("not_supported", action, **arguments)
        assert any(way in message for way in ("Call ", "Use ", "Leave "))
        assert len(agent.sent(command)) == before
        assert (await agent("breakpoints"))["breakpoints"] == []


async def test_source_by_reference(tmp_path):
    async with faked(tmp_path, on=ON) as agent:
        await agent("launch", program=agent.program)
        assert "generated text" in await agent.text("source", source_reference=3)


@pytest.mark.parametrize(("native", "adapters"), [(True, 1), (False, 2)])
async def test_restart_relaunches_only_where_the_adapter_cannot(tmp_path, native, adapters):
    async with faked(tmp_path, can={"supportsRestartRequest": native}) as agent:
        await agent("launch", program=agent.program)
        assert (await agent.snap("restart"))["stop_reason"] == "entry"
        assert len(agent.pids()) == adapters


async def test_hit_condition_and_logpoint_are_supplied(tmp_path):
    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program)
        await agent(
            "set_breakpoints", file=agent.program, lines=[5], hit_condition="%2", log_message="n is {n}"
        )
        end = await agent.snap("continue")
        assert (end["output"], end["exit_code"]) == ("n is 2\nn is 4\nn is 6\n", 7)
        assert agent.sent("setBreakpoints")[0]["breakpoints"] == [{"line": 5}]


async def test_all_and_uncaught_map_to_the_adapters_own_filters(tmp_path):
    filters = [{"filter": name, "label": name} for name in ("thrown", "user-unhandled")]
    async with faked(tmp_path, can={"exceptionBreakpointFilters": filters}) as agent:
        await agent("launch", program=agent.program)
        await agent("set_exception_breakpoints", filters="all")
        assert "thrown" in await agent.fails("bad_request", "set_exception_breakpoints", filters="throw")
        sent = [each["filters"] for each in agent.sent("setExceptionBreakpoints")]
        assert sent == [["user-unhandled"], ["thrown", "user-unhandled"]]


async def test_settings_and_then_the_caller_add_launch_arguments(tmp_path):
    async with faked(tmp_path, adapter={"launch_args": {"a": 1, "b": 1}}) as agent:
        await agent("launch", program=agent.program, args="x 'y z'", adapter_args='{"b": 2}')
        (sent,) = agent.sent("launch")
        assert (sent["a"], sent["b"], sent["args"]) == (1, 2, ["x", "y z"])
