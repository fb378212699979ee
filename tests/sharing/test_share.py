"""A session shared with an editor, on a real program."""

import asyncio
import json

import pytest

from haltpoint.sharing import share, wire
from tests.support.agent import PROGRAMS, at, line_of, values
from tests.support.dap_editor import connected, joined

pytestmark = pytest.mark.anyio
SECRET = "hunter2-Zx81-qq"


@pytest.fixture
def program(write):
    return write(
        "app.py",
        """
        class Cart:
            def __init__(self):
                self.items = [{"qty": 3}]
                self.codes = dict.fromkeys(range(600))
            @property
            def cost(self):
                print("the property ran")

        def main():
            cart, password = Cart(), "hunter2" + "-Zx81-qq"
            print("using", password)
            total = 1  # mark: first
            total += 1  # mark: second
            total += 2  # mark: third
            total += 3  # mark: fourth
            raise ValueError("bad " + password)

        main()
        """,
    )


async def test_a_read_only_editor_follows_and_changes_nothing(agent, program, home):
    await agent("launch", program=program, breakpoints=[at(program, "first")])
    shared = await agent("share")
    assert shared["token"] == shared["config"]["token"] and shared["token"] in await agent.text("share")
    async with joined(shared) as editor:
        stop = await editor.stop()
        frame = stop["frame"]
        assert (frame["source"]["path"], frame["line"]) == (str(program), line_of(program, "first"))
        assert "password" in await editor.locals(frame)
        await editor("evaluate", expression="password", frameId=frame["id"])
        assert (await editor("evaluate", expression='cart.items[0]["qty"]', context="hover"))["result"] == "3"
        codes = await editor("evaluate", expression="cart.codes")
        *page, rest = (await editor("variables", variablesReference=codes["variablesReference"]))["variables"]
        page += (await editor("variables", variablesReference=rest["variablesReference"]))["variables"]
        assert [each["name"] for each in page] == [str(n) for n in range(600)]
        await editor.ask("evaluate", expression="cart.cost", context="hover")
        for command in ("continue", "next", "stepIn", "stepOut", "pause", "setVariable", "restart", "goto"):
            assert "control=true" in await editor.refused(command, threadId=stop["threadId"])
            if command in ("continue", "next", "stepIn", "stepOut"):
                await editor.stop()
        assert "control=true" in await editor.refused("evaluate", expression="cart.items.clear()")
        lines = [{"line": line_of(program, "third")}]
        (refused,) = (await editor("setBreakpoints", source=frame["source"], breakpoints=lines))[
            "breakpoints"
        ]
        assert not refused["verified"] and "control=true" in refused["message"]

        stepped = await agent.snap("step_over")
        assert stepped["changed_only"] and values(stepped) == {"total": "1"}
        assert (await editor.stop())["frame"]["line"] == line_of(program, "second")
        await editor.refused("scopes", frameId=frame["id"])
        await agent("continue")
        assert (await editor.stop())["text"].startswith("ValueError: bad ")
        await editor("exceptionInfo")
        await agent("restart")
        assert (await editor.stop())["frame"]["line"] == line_of(program, "first")
        await editor("disconnect", terminateDebuggee=True)
        seen = json.dumps(editor.received)
    assert "using " in seen and SECRET not in seen and "the property ran" not in seen
    assert (await agent.snap("wait"))["state"] == "stopped"
    async with joined(shared) as editor:
        await agent("disconnect")
        await editor.event("terminated")
    with pytest.raises(OSError):
        await asyncio.open_connection("127.0.0.1", shared["port"])
    assert not any(shared["token"] in each.read_text("utf-8") for each in home.rglob("*.jsonl"))


async def test_the_agent_is_told_what_an_editor_with_control_did(agent, program):
    await agent("launch", program=program, breakpoints=[at(program, "first")])
    async with joined(await agent("share", control=True)) as editor:
        stop = await editor.stop()
        source, lines = stop["frame"]["source"], [{"line": line_of(program, "fourth")}]
        await editor("setBreakpoints", source=source, breakpoints=lines)
        for _ in range(2):
            await editor("next", threadId=stop["threadId"])
            await editor.stop()
        held = await agent.snap("step_over")
        assert held["location"]["line"] == line_of(program, "third") and values(held)["total"] == "2"
        assert "set breakpoint b2" in held["notes"][0] and "stepped over 2 times" in held["notes"][0]

        await agent("set_breakpoints", file=program, lines=[line_of(program, "second")])
        await editor("continue", threadId=stop["threadId"])
        assert (await editor.stop())["frame"]["line"] == line_of(program, "fourth")
        await editor("evaluate", expression="total = 40", context="repl")
        assert values(await agent.snap("threads"))["total"] == "40"
        await agent("set_variable", name="total", value="5")
        await editor.event("invalidated")

        await agent("share")
        assert not (await editor.event("breakpoint"))["breakpoint"]["verified"]
        await agent("share", control=True)
        assert len((await agent("breakpoints"))["breakpoints"]) == 2
        await agent("share", stop=True)
        await editor.event("terminated")
    assert [each["id"] for each in (await agent("breakpoints"))["breakpoints"]] == ["b3"]


async def test_a_client_without_the_token_gets_nothing(agent, program, monkeypatch):
    await agent("launch", program=program)
    shared = await agent("share", control=True)
    for command, token in (("attach", "é"), ("attach", None), ("attach", [1]), ("threads", shared["token"])):
        async with connected(shared) as editor:
            await editor("initialize")
            await editor.refused(command, token=token)
            assert await editor.rest() == b"" and len(editor.received) == 2
    async with connected(shared) as editor:
        editor.writer.write(b"Content-Length: 9000000\r\n\r\n" + b" " * 100_000)
        assert await editor.rest() == b""
    monkeypatch.setattr(share, "TOKEN_SECONDS", 0.05)
    async with connected(shared) as editor:
        assert await editor.rest() == b""


async def test_an_editor_that_does_not_read_is_dropped_with_its_breakpoints(agent, program, monkeypatch):
    await agent("launch", program=program, breakpoints=[at(program, "first")])
    monkeypatch.setattr(wire, "MAX_UNSENT_BYTES", 1000)
    async with joined(await agent("share", control=True)) as editor:
        await editor(
            "setBreakpoints", source={"path": str(program)}, breakpoints=[{"line": line_of(program, "third")}]
        )
        editor.writer.transport.pause_reading()
        (served,) = share._shares.values()
        async with asyncio.timeout(30):
            while served.editors:
                served.editors[0]._seat.wire.say("x" * 1_000_000)
                await asyncio.sleep(0.01)
        listed = await agent("breakpoints")
    assert [each["id"] for each in listed["breakpoints"]] == ["b1"]
    assert "fell behind and was dropped" in listed["snapshot"]["notes"][0]


async def test_an_editor_follows_into_a_child_and_to_the_end(agent):
    family = PROGRAMS / "python/family.py"
    await agent("launch", program=family, args=["subprocess"])
    async with joined(await agent("share")) as editor:
        await editor.stop()
        await agent("continue", until=at(family, "work"))
        assert (await editor.locals((await editor.stop())["frame"]))["who"] == "'child'"
        assert (await editor("threads"))["threads"][0]["name"].startswith("s1.1: ")
        await agent("continue")
        assert await editor.event("exited") == {"exitCode": 0}
        await editor.event("terminated")
    assert "parent done" in json.dumps(editor.received)
