"""DAP clients that we did not write join a shared session."""

import json

import pytest

from tests.support import needs
from tests.support.agent import PROGRAMS, at, holds, line_of, named, values
from tests.support.editors import debug_client, editor, neovim

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("client", [debug_client, neovim])]

SECRET = "hunter2-correct-horse"
LOGIN = """
    import os
    import threading

    def greet():
        print("hello")  # mark: other-thread

    def login(tries):
        password = os.environ["DB_PASSWORD"]
        account = {"user": "ann", "api_key": password}
        print("using", password, flush=True)
        tries += 1  # mark: try
        threading.Thread(target=greet).start()

    login(1)
"""


@pytest.fixture
async def login(agent, write):
    program = write("login.py", LOGIN)
    await agent("launch", program=program, env={"DB_PASSWORD": SECRET}, breakpoints=[at(program, "try")])
    return program


@pytest.mark.parametrize(("adapter", "file"), [("debugpy", "python/shop.py"), ("dlv", "go/shop/main.go")])
async def test_an_editor_follows_the_agent_and_then_leads(agent, client, adapter, file, tmp_path):
    needs.debugger(adapter)
    shop = PROGRAMS / file
    await agent("launch", program=shop, breakpoints=[at(shop, "start")], timeout_ms=120_000)
    async with editor(client, (await agent("share", control=True))["config"], tmp_path) as tell:
        assert "body" in await tell("attach")
        holds(await tell("stop"), file=str(shop), line=line_of(shop, "start"))

        await agent("set_breakpoints", file=shop, lines=[line_of(shop, "rate")])
        await agent("continue")
        stop = await tell("stop")
        holds(stop, file=str(shop), line=line_of(shop, "rate"))
        assert [each["name"].removeprefix("main.") for each in stop["frames"][:2]] == ["fee", "checkout"]
        order = {"variablesReference": named(stop["locals"], "order")["variablesReference"]}
        fields = values((await tell("request", "variables", order))["body"]["variables"])
        assert {name.strip("'"): value for name, value in fields.items()}["price"] == "100"

        assert "body" in await tell("step")
        stop = await tell("stop")
        assert (stop["line"], values(stop["locals"])["rate"]) == (line_of(shop, "fee"), "2")
        reply = await agent.text("evaluate", expression="rate")
        assert "editor" in reply and "step" in reply, reply
        assert "editor" not in await agent.text("evaluate", expression="rate")

        line = line_of(shop, "add")
        holds((await tell("breakpoint", shop, line))["body"]["breakpoints"][0], verified=True, line=line)
        reply = await agent.text("evaluate", expression="rate")
        assert "editor" in reply and f"{shop.name}:{line}" in reply, reply
        assert "body" in await tell("resume")
        holds(await tell("stop"), line=line)

        assert (await agent.snap("continue"))["location"]["line"] == line  # It is new to the agent.

        # The editor's list of the file's breakpoints has not replaced the agent's.
        await agent("continue")
        holds(await tell("stop"), line=line_of(shop, "rate"))
        await agent("terminate")
        await tell("events", "terminated")


async def test_a_wrong_token_gets_nothing(agent, client, login, tmp_path):
    config = (await agent("share", control=True))["config"]
    async with editor(client, config | {"token": config["token"][::-1]}, tmp_path) as tell:
        assert "token" in (await tell("attach"))["refused"]
        await agent("step_over")
        assert not await tell("events")


async def test_without_control_an_editor_changes_nothing_and_sees_no_secret(agent, client, login, tmp_path):
    async with editor(client, (await agent("share"))["config"], tmp_path) as tell:
        await tell("attach")
        stop = await tell("stop")
        account = {"variablesReference": named(stop["locals"], "account")["variablesReference"]}
        seen = json.dumps([stop, await tell("request", "variables", account)])
        assert "password" in seen and "api_key" in seen and "ann" in seen

        assert "read-only" in (await tell("step"))["refused"]
        holds(await tell("stop"), line=stop["line"])  # An editor takes its step for done until told.

        thread, frame = {"threadId": stop["thread"]}, {"frameId": stop["frames"][0]["id"]}
        moves = "continue next stepIn stepOut stepBack reverseContinue pause restart"
        changes = [
            *((command, thread) for command in moves.split()),
            ("goto", thread | {"targetId": 1}),
            ("restartFrame", frame),
            ("terminateThreads", {"threadIds": [stop["thread"]]}),
            ("setVariable", {"variablesReference": stop["scope"], "name": "tries", "value": "9"}),
            ("setExpression", frame | {"expression": "tries", "value": "9"}),
            ("writeMemory", {"memoryReference": "0x1000", "data": "AA=="}),
            *(
                ("evaluate", frame | {"expression": "account.clear()", "context": context})
                for context in ("repl", "watch", "hover")
            ),
        ]
        for command, arguments in changes:
            assert "refused" in await tell("request", command, arguments), command
        answer = await tell("breakpoint", login, line_of(login, "other-thread"))
        assert "refused" in answer or not answer["body"]["breakpoints"][0]["verified"]
        assert await agent.value("tries, len(account)") == "(1, 2)"

        holds(await agent.snap("continue"), state="terminated", exit_code=0)
        seen += json.dumps(await tell("events", "terminated"))
        assert "hello" in seen and SECRET not in seen


async def test_a_stop_in_another_thread_is_followed_and_not_resumed(agent, client, login, tmp_path):
    """nvim-dap resumes such a thread by itself, unless it has heard that the first one runs."""
    async with editor(client, (await agent("share", control=True))["config"], tmp_path) as tell:
        await tell("attach")
        first = await tell("stop")
        await agent("set_breakpoints", file=login, lines=[line_of(login, "other-thread")])
        await agent("continue")
        second = await tell("stop")
        assert (second["line"], second["thread"] != first["thread"]) == (line_of(login, "other-thread"), True)
        await tell("request", "disconnect", {"terminateDebuggee": True})
    assert await agent.value("threading.current_thread().name") == "'Thread-1 (greet)'"
