"""The same calls work the same way on every real debugger."""

import os
import re
import shutil
import signal
import sys

import psutil
import pytest

from tests.support.agent import answers, connected, gone, line_of, named, running, served, values
from tests.support.languages import LANGUAGES

pytestmark = pytest.mark.anyio

SLOW_BUILD_MS = 90_000


@pytest.fixture(params=LANGUAGES, ids=lambda language: language.id)
def language(request):
    request.param.require()
    return request.param


@pytest.fixture
async def agent(language, home):
    async with connected(**language.settings) as agent:

        async def launch(name, **arguments):
            target = {"program": language.source(name), "adapter": language.adapter}
            return await agent.snap("launch", **target, timeout_ms=SLOW_BUILD_MS, **arguments)

        agent.launch = launch
        yield agent


def place(snapshot):
    return snapshot["stop_reason"], snapshot["location"]["line"]


async def test_entry_steps_watches_and_exit(agent, language):
    shop = language.source("shop")
    entry = await agent.launch("shop")
    assert (entry["stop_reason"], entry["location"]["file"].endswith(shop.name)) == ("entry", True)
    assert not entry.get("called_from")
    assert place(await agent.snap("continue", until=language.at("shop", "call")))[1] == line_of(shop, "call")
    assert (await agent.snap("step_in"))["location"]["function"].lower().endswith("fee")
    assert (await agent.snap("step_out"))["location"]["function"].lower().count("checkout")
    await agent("add_watch", expression="total + 100")
    stop = await agent.snap("continue", until=language.at("shop", "print"))
    assert stop["watches"][0]["value"] == "94"
    await agent("remove_watch", watch_id="w1")
    assert (await agent("list_watches"))["watches"] == []
    assert place(await agent.snap("step_in")) == ("step", line_of(shop, "done"))
    end = await agent.snap("continue")
    assert (end["state"], end["exit_code"]) == ("terminated", 3)
    assert (await agent("output"))["output"] == "total -6\n"
    assert (await agent("sessions"))["sessions"][0]["exit_code"] == 3
    assert "session_end" in await agent.text("ledger")


async def test_conditions_hit_conditions_logpoints_and_restart(agent, language):
    shop = language.source("shop")
    stop = await agent.launch("shop", breakpoints=f"{language.at('shop', 'add')} if i == 1")
    assert (place(stop), values(stop)["f"]) == (("breakpoint", line_of(shop, "add")), "2")
    lines = [
        {"line": line_of(shop, "add"), "condition": "f > 0", "hit_condition": "2"},
        {"line": line_of(shop, "fee"), "log_message": "rate {rate}"},
    ]
    await agent("set_breakpoints", file=shop, lines=lines)
    stop = await agent.snap("continue")
    assert (values(stop)["i"], stop["output"]) == ("3", "rate 2\nrate 2\n")
    assert values(await agent.snap("step_over"))["total"] == "12"
    assert values(await agent.snap("restart", timeout_ms=SLOW_BUILD_MS))["i"] == "2"
    assert (await agent.snap("terminate"))["state"] == "terminated"


async def test_step_over_a_logpoint_ends_on_the_next_line(agent, language):
    shop = language.source("shop")
    await agent.launch("shop", breakpoints=language.at("shop", "call"))
    await agent("set_breakpoints", file=shop, lines=line_of(shop, "fee"), log_message="passing")
    stop = await agent.snap("step_over")
    assert (place(stop), stop["output"]) == (("step", line_of(shop, "add")), "passing\n")


async def test_typo_in_a_condition_is_never_silent(agent, language):
    reply = await agent.launch("shop", breakpoints=f"{language.at('shop', 'add')} if totl > 3")
    assert "totl" in str(reply.get("notes") or reply["never_fired"][0]["message"])


async def test_frames_and_values(agent, language):
    stop = await agent.launch(
        "shop", breakpoints=[f"{language.at('shop', 'fee')} if rate < 0", language.at("shop", "print")]
    )
    members = (await agent("variables", variables_ref=named(stop["locals"], "order")["variables_ref"]))[
        "variables"
    ]
    assert "4" in values(members).values()
    caller = (await agent("stack_trace"))["frames"][1]["id"]
    assert await agent.value("i + 1", frame_id=caller) == "5"
    assert (await agent("scopes", frame_id=caller))["scopes"]
    assert "mark: fee" in await agent.text("source")
    assert "nope" in await agent.fails("bad_request", "evaluate", expression="nope + 1")
    thread = next(each for each in (await agent("threads"))["threads"] if each.get("current"))
    assert (await agent.snap("select_thread", thread_id=thread["id"]))["location"] == stop["location"]
    await agent("breakpoints", remove="b1")
    await agent("continue")
    await agent("set_variable", name="total", value="20")
    await agent("set_expression", expression="total", value="total + 1")
    assert values((await agent("variables"))["variables"])["total"] == "21"
    assert (await agent.snap("continue"))["output"] == "total 21\n"


async def test_crash_stops_in_the_users_frame(agent, language):
    stop = await agent.launch("crash", stop_on_entry=False)
    assert place(stop) == ("exception", line_of(language.source("crash"), "crash"))
    assert language.crash in stop["exception"]["type"]
    assert stop["exception"]["message"]
    assert values(stop)["index"] == "7"
    assert (await agent("exception_info"))["exception"] == stop["exception"]
    await agent("set_exception_breakpoints", filters="all")
    await agent("set_exception_breakpoints", filters=[])
    end = await agent.snap("continue")
    assert end["state"] == "terminated"
    assert end["exit_code"] < 0 if language.crash == "SIGSEGV" else end["exit_code"] > 0


async def test_arguments_environment_and_input(agent, language):
    word = 'it\'s $HOME; "é"'
    end = await agent.launch("echo", args=[word], env={"WORD": "a b"}, stdin="1\n21\n", stop_on_entry=False)
    assert (end["output"], end["exit_code"]) == (f"{word} a b\n2\n42\n", 0)


async def test_pause_and_breakpoints_while_running(agent, language):
    await agent.launch("echo", env={"WORD": "ready"})
    await agent("continue", timeout_ms=0)
    await agent.read_until("ready")
    await agent("breakpoints", add=language.at("echo", "answer"))
    assert values(await agent.snap("send_input", text="4\n"))["number"] == "4"
    await agent("continue", timeout_ms=0)
    await agent.read_until("8\n")
    paused = await agent.snap("pause", timeout_ms=1500)
    assert paused["stop_reason"] == "pause" or "pause" in paused["detail"]
    await agent("disconnect")


async def test_attach_and_leave_it_running(agent, language, tmp_path):
    async with running(*language.echo_process(tmp_path)) as process:
        assert (await agent.snap("attach", process_id=process.pid, adapter=language.adapter))[
            "state"
        ] == "running"
        await agent("breakpoints", add=language.at("echo", "answer"))
        process.stdin.write(b"5\n")
        assert values(await agent.snap("wait"))["number"] == "5"
        await agent("disconnect")
        assert await process.stdout.readline() == b"10\n"
        assert await answers(process) == "14"


async def test_attached_program_outlives_a_killed_server(language, home, tmp_path):
    if language.command:
        (home / "config.toml").write_text(
            f'adapters.{language.adapter}.command = "{language.command}"', encoding="utf-8"
        )
    earlier = set(psutil.Process().children())  # Those of other tests may end at any time.
    async with running(*language.echo_process(tmp_path)) as process, served() as agent:
        await agent("attach", process_id=process.pid, adapter=language.adapter)
        await agent("breakpoints", add=language.at("echo", "answer"))
        process.stdin.write(b"5\n")
        assert (await agent.snap("wait"))["state"] == "stopped"
        server = next(
            each for each in set(psutil.Process().children()) - earlier if "serve" in each.cmdline()
        )
        helpers = [each.pid for each in server.children(recursive=True)]
        os.kill(server.pid, signal.SIGKILL)
        assert await gone(*helpers, seconds=60)
        assert await process.stdout.readline() == b"10\n"
        assert await answers(process) == "14"


async def test_launched_program_is_left_running_or_that_is_refused(agent, language, tmp_path):
    await agent.launch(
        "echo", env={"WORD": str(tmp_path)}, breakpoints=language.at("echo", "answer"), stdin="1\n"
    )
    reply = await agent.raw("disconnect", terminate_debuggee=False)
    assert ("cannot leave" if reply.is_error else "runs on") in reply.content[0].text


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need a privilege")
async def test_source_behind_a_link_with_spaces_leaves_its_folder_clean(agent, language, tmp_path):
    real, link = tmp_path / "real földer", tmp_path / "a link"
    real.mkdir()
    link.symlink_to(real)
    shop = language.source("shop")
    shutil.copy(shop, real)
    where = f"{link / shop.name}:{line_of(shop, 'fee')}"
    how = {"cwd": link, "adapter": language.adapter, "timeout_ms": SLOW_BUILD_MS}
    assert values(await agent.snap("launch", program=shop.name, breakpoints=where, **how))["rate"] == "2"
    await agent("disconnect")
    assert os.listdir(real) == [shop.name]


async def test_broken_source_gives_the_compilers_message(agent, language, write):
    shop = language.source("shop")
    broken = write(shop.name, shop.read_text(encoding="utf-8").replace("100", "100 ) 3"))
    how = {"adapter": language.adapter, "stop_on_entry": False, "timeout_ms": SLOW_BUILD_MS}
    said = (await agent.raw("launch", program=broken, **how)).content[0].text
    assert re.search(rf"{shop.name}\W+(line )?\d", said)
    assert re.search(r"(?i)error|unexpected", said)


async def test_optional_actions_work_or_say_that_they_cannot(agent, language):
    shop, can = language.source("shop"), language.can.split()
    await agent.launch("shop", breakpoints=f"{language.at('shop', 'add')} if i == 1")
    await agent("set_breakpoints", file=shop, lines=[])

    async def check(action, pattern, **arguments):
        if action not in can:
            return await agent.fails("not_supported", action, **arguments) and None
        assert re.search(pattern, await agent.text(action, **arguments)), action
        return True

    await check("modules", "shop")
    await check("loaded_sources", "shop")
    await check("completions", r"\btotal\b", text="tot")
    await check("read_memory", "  02 00 00 00", memory_reference=language.memory, count=4)
    await check("disassemble", "\n> 0x")
    watched, written = language.watched
    await check("data_breakpoint_info", "data id: .", name=watched)
    if await check("set_data_breakpoints", f"{watched} on write", watch_name=watched):
        stop = await agent.snap("continue")
        assert (stop["stop_reason"], await agent.value(watched)) == ("data breakpoint", written)
        await agent("set_data_breakpoints", data_breakpoints=[])
        if stop["location"]["function"].endswith("fee"):
            await agent("step_out")
    await check("goto_targets", "line", target_line=line_of(shop, "start"))
    await check("goto", rf"> {line_of(shop, 'start')} ", target_line=line_of(shop, "start"))
    await check("restart_frame", rf"> +{line_of(shop, 'start')} ")
    if await check("set_function_breakpoints", "fee", functions=language.function):
        assert (await agent.snap("continue"))["location"]["function"].lower().endswith("fee")
