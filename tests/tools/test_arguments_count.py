"""No argument is accepted and ignored."""

import ast
import dataclasses
import inspect
import sys
import textwrap

import pytest

from haltpoint.tools import targets
from haltpoint.tools.debug.tool import DEBUG
from haltpoint.tools.toolsets import tools_of
from tests.support import needs
from tests.support.agent import running

pytestmark = pytest.mark.anyio

PROGRAM = "items = [1, 2]\ntotal = sum(items)\nprint(total)\n"


def reads(function):
    """The names and attributes that a function reads."""
    nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    names = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}
    return names | {each.attr for each in nodes if isinstance(each, ast.Attribute)}


def test_every_action_reads_each_of_its_parameters():
    unread = {
        (action.name, name)
        for tool in tools_of(["debug", "workspace"]).values()
        for action in tool.actions.values()
        for name in list(inspect.signature(action.handler).parameters)[1:]
        if name not in reads(action.handler)
    }
    assert not unread
    fields = {each.name for each in dataclasses.fields(targets.TargetParameters)}
    assert fields <= reads(targets.TargetParameters.select)


async def test_every_action_refuses_a_session_that_does_not_exist_or_says_that_it_was_not_used(
    agent, write, monkeypatch
):
    monkeypatch.chdir(write("app.py", PROGRAM).parent)
    own = {"launch": {"program": "app.py"}, "install_adapter": {"adapter": "debugpy"}}
    for name, action in DEBUG.actions.items():
        if name in ("attach", "ledger"):  # One shares its code with launch, and one outlives sessions.
            continue
        result = await agent.raw(name, format="json", session_id="s99", **own.get(name, action.example))
        answer = result.structured_content
        if result.is_error:
            assert answer["error"]["code"] == "no_session", (name, answer)
        else:
            assert "session_id had no effect" in answer["remarks"][0], name


async def test_session_id_on_launch_names_the_new_session(agent, write):
    program = write("app.py", PROGRAM)
    assert "mine now names s1" in await agent.text("launch", program=program, session_id="mine")
    await agent("launch", program=program)
    assert (await agent.snap("step_over", session_id="mine"))["session_id"] == "s1"
    assert (await agent("ledger", session_id="mine"))["entries"][0]["session_id"] == "s1"


async def test_arguments_that_others_override_are_named(agent, write):
    program = write("app.py", PROGRAM)
    await agent("launch", program=program, breakpoints=[f"{program}:3"])
    items = (await agent("evaluate", expression="items"))["variables_ref"]
    for action, name, arguments in (
        ("variables", "frame_id", {"variables_ref": items, "frame_id": 1}),
        ("set_expression", "context", {"expression": "total", "value": "1", "context": "repl"}),
        ("evaluate", "context", {"expression": "total", "context": "shell"}),
        ("set_breakpoints", "condition", {"file": program, "lines": [], "condition": "total"}),
        ("set_function_breakpoints", "condition", {"functions": ["f if 1"], "condition": "2"}),
        ("source", "count", {"count": 5000}),
    ):
        assert (await agent(action, **arguments))["remarks"][0].startswith(name), action
    assert "remarks" not in await agent("variables", variables_ref=items)


async def test_a_collector_names_the_debuggers_arguments_that_it_cannot_use(agent, write):
    given = {"pythonArgs": ["-O"], "justMyCode": False}
    text = await agent.text("@diagnose", program=write("app.py", "assert False\n"), adapter_args=given)
    assert text.startswith("exit code 0") and "note: adapter_args.justMyCode had no effect" in text


async def test_what_only_a_start_can_use_is_named_for_a_running_process(agent):
    needs.attaching_to_python()
    async with running(sys.executable, "-uc", "print(1); input()") as process:
        answer = await agent("@diagnose", process_id=process.pid, env={"A": "1"}, stdin="x", runtime="python")
    assert answer["remarks"][0].startswith("env, stdin, runtime had no effect")
