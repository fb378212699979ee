"""Our bridge over JDI, on real JVMs."""

import asyncio
import glob
import re
import subprocess
from pathlib import Path

import pytest

from haltpoint.adapters import jdi_build
from haltpoint.dap.transports import free_port
from tests.support import needs
from tests.support.agent import PROGRAMS, answers, at, line_of, named, running, values

pytestmark = pytest.mark.anyio

SOURCES = PROGRAMS / "java" / "bridge"
DEPOT, VIRTUAL = SOURCES / "depot" / "Depot.java", SOURCES / "Virtual.java"
SLOW = {"timeout_ms": 90_000}  # The first to start compiles the bridge.


def compiled(folder, *flags):
    subprocess.run([needs.program("javac"), *flags, "-d", folder, DEPOT], check=True)
    return folder


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("classes"), "-g")


@pytest.fixture(autouse=True)
def one_bridge(classes, monkeypatch):
    monkeypatch.setattr(jdi_build, "cache_folder", lambda: classes.parent / "bridge")


@pytest.fixture
def launch(agent, classes):
    async def start(mode, classes=classes, **arguments):
        own = {"classPaths": [classes], "sourcePaths": [SOURCES]}
        arguments = {"stop_on_entry": False, **SLOW, **arguments}
        return await agent.snap("launch", module="depot.Depot", args=[mode], adapter_args=own, **arguments)

    return start


def line(snapshot):
    return snapshot["location"]["line"]


async def test_it_stops_in_lambdas_and_inner_classes_and_gives_the_exit_code(agent, launch):
    first = await launch("count", breakpoints=[at(DEPOT, "lambda") + " if each == 3", at(DEPOT, "inner")])
    assert values(first) == {"each": "3"}
    assert line(await agent.snap("continue")) == line_of(DEPOT, "inner")
    end = await agent.snap("continue")
    assert (end["exit_code"], end["output"]) == (3, "10 0 [1, 2, 3, 4]\n")


async def test_hit_counts_last_while_other_breakpoints_change(agent, launch):
    await launch("count", breakpoints=at(DEPOT, "loop"))
    counted = {"line": line_of(DEPOT, "header"), "hit_condition": "%2"}
    await agent("set_breakpoints", file=DEPOT, lines=[counted])
    assert values(await agent.snap("continue"))["amount"] == "2"
    logged = {"line": line_of(DEPOT, "added"), "log_message": 'now {stock} {"text"} {nothing}'}
    await agent("set_breakpoints", file=DEPOT, lines=[counted, logged])
    stop = await agent.snap("continue")
    assert values(stop)["amount"] == "4"
    assert re.fullmatch(r"now 3 text <.*nothing.*>\nnow 6 text <.*>\n", stop["output"])


@pytest.mark.parametrize(("condition", "cause"), [("amont > 1", "amont"), ("amount", "not a boolean")])
async def test_a_broken_condition_stops_and_says_why(launch, condition, cause):
    stop = await launch("count", breakpoints=f"{at(DEPOT, 'add')} if {condition}")
    assert values(stop)["amount"] == "1"
    assert cause in stop["notes"][0].partition("failed:")[2]


async def test_a_call_gets_past_a_class_load_and_a_breakpoint(agent, launch):
    stop = await launch("count", breakpoints=[at(DEPOT, "add") + " if Late.isBig(amount)", at(DEPOT, "late")])
    assert (line(stop), values(stop)["amount"]) == (line_of(DEPOT, "add"), "3")
    assert await agent.value("Late.isBig(1)") == "false"


@pytest.mark.parametrize("name", ["add", "Depot.add", "depot.Depot#add(int)"])
async def test_a_function_is_found_by_any_of_its_names(agent, launch, name):
    await launch("count", stop_on_entry=True)
    await agent("set_function_breakpoints", functions=[name])
    assert line(await agent.snap("continue")) == line_of(DEPOT, "add")


async def test_a_field_of_one_object_stops_after_it_is_written(agent, launch):
    await launch("count", breakpoints=at(DEPOT, "loop"))
    await agent("set_breakpoints", file=DEPOT, lines=[])
    await agent("set_data_breakpoints", watch_name="depot.stock", condition="stock > 6")
    assert "stock: 6 -> 10" in await agent.text("continue")
    assert (await agent.snap("continue"))["exit_code"] == 3


async def test_a_step_goes_on_past_a_write_that_is_not_wanted(agent, launch):
    await launch("count", breakpoints=at(DEPOT, "call"))
    await agent("set_data_breakpoints", watch_name="depot.stock", condition="stock > 6")
    stop = await agent.snap("step_over")
    assert (stop["stop_reason"], line(stop)) == ("step", line_of(DEPOT, "call") + 1)


async def test_a_static_field_is_watched_and_a_local_is_refused(agent, launch):
    await launch("count", breakpoints=at(DEPOT, "loop"))
    await agent("set_breakpoints", file=DEPOT, lines=[])
    assert "only fields" in await agent.fails("bad_request", "set_data_breakpoints", watch_name="many")
    await agent("set_data_breakpoints", watch_name="Depot.made")
    assert "made: 0 -> 1" in await agent.text("continue")


async def test_steps_skip_the_jdk_and_show_what_was_returned(agent, launch):
    await launch("count", breakpoints=at(DEPOT, "call"))
    await agent("set_breakpoints", file=DEPOT, lines=[line_of(DEPOT, "each")])
    assert line(await agent.snap("step_in")) == line_of(DEPOT, "add")
    assert values(await agent.snap("step_out"))["(return)"] == "1"
    await agent("continue")
    assert line(await agent.snap("step_in")) == line_of(DEPOT, "lambda")


async def test_a_step_that_is_long_in_the_jdk_still_ends_in_a_callback(agent, launch):
    await launch("slow", breakpoints=at(DEPOT, "slow"))
    assert (await agent.snap("step_in", timeout_ms=2500))["state"] == "running"
    stop = await agent.snap("send_input", text="word\n", **SLOW)
    assert (stop["stop_reason"], values(stop)) == ("step", {"one": '"word"', "other": '"word"'})


async def test_a_frame_restarts_and_values_change(agent, launch):
    await launch("count", breakpoints=at(DEPOT, "added"))
    await agent("set_breakpoints", file=DEPOT, lines=[])
    assert line(await agent.snap("restart_frame")) == line_of(DEPOT, "add")
    await agent("set_variable", name="amount", value="amount + 10")
    caller = (await agent.snap("step_out"))["locals"]
    many, amounts = (named(caller, name)["variables_ref"] for name in ("many", "amounts"))
    await agent("set_variable", variables_ref=many, name="[0]", value="7")
    await agent("set_variable", variables_ref=amounts, name="[3]", value="0")
    page = await agent("variables", variables_ref=many, start=4998, count=5)
    assert (list(values(page["variables"])), page["total"]) == (["[4998]", "[4999]"], 5000)
    assert (await agent.snap("continue"))["output"] == "17 7 [1, 2, 3, 0]\n"


async def test_an_uncaught_exception_has_its_causes_and_runs_no_code(agent, launch):
    stop = await launch("fail")
    assert line(stop) == line_of(DEPOT, "throw")
    assert 'NumberFormatException: For input string: "x"' in await agent.text("exception_info")
    assert await agent.value("made") == "0"
    assert (await agent.snap("continue"))["exit_code"] == 1


async def test_a_null_pointer_keeps_its_cause_and_place_through_a_finally_block(agent, launch):
    stop = await launch("null")
    assert f"Depot.java:{line_of(DEPOT, 'null')}" in stop["notes"][0]
    assert '"name" is null' in await agent.text("exception_info")


async def test_a_task_stops_where_it_throws_unless_a_future_keeps_the_failure(agent, launch):
    assert line(await launch("pool")) == line_of(DEPOT, "task")
    assert (await agent.snap("continue"))["exit_code"] == 0


async def test_caught_exceptions_are_chosen_by_class(agent, launch):
    await launch("fail", stop_on_entry=True)
    options = [{"filter_id": "all", "condition": "IllegalArgumentException"}]
    await agent("set_exception_breakpoints", filter_options=options)
    assert line(await agent.snap("continue")) == line_of(DEPOT, "parse")
    assert (await agent.snap("continue"))["exit_code"] == 1


async def test_each_of_several_threads_gets_its_stop(agent, launch):
    stop, seen = await launch("race", breakpoints=at(DEPOT, "add")), []
    while stop["exit_code"] is None:
        seen.append(await agent.value("Integer.toString(amount)"))
        assert line(await agent.snap("step_over")) == line_of(DEPOT, "added")
        stop = await agent.snap("continue")
    assert sorted(seen) == ['"0"', '"1"', '"2"', '"3"']


async def test_a_paused_loop_can_run_calls(agent, launch):
    await launch("spin", timeout_ms=1)
    await agent.read_until("spinning")
    assert (await agent.snap("pause"))["stop_reason"] == "pause"
    assert await agent.value("Late.isBig(5)") == "true"


async def test_monitors_tell_who_owns_what_each_thread_waits_for(agent, launch):
    await launch("deadlock", timeout_ms=1)
    await agent.read_until("stuck")
    await agent("pause")
    (session,) = agent.registry.owned_by("tester")
    threads = (await session.run.main.request("monitors"))["threads"]
    waits = [named(threads, name)["waitsFor"] for name in ("main", "other")]
    assert [(each["kind"], each["ownerName"]) for each in waits] == [("monitor", "other"), ("lock", "main")]


async def test_classes_without_debug_information_name_the_remedy(agent, launch, tmp_path):
    await launch("count", compiled(tmp_path, "-g:none"), breakpoints=[at(DEPOT, "add"), "Depot.add"])
    assert "without line numbers" in await agent.text("breakpoints")
    assert values((await agent("variables"))["variables"])["arg0"] == "1"


@pytest.mark.parametrize("by", ["connect", "process_id"])
async def test_a_program_runs_on_after_a_detach_at_a_breakpoint(agent, classes, by):
    address = f"127.0.0.1:{free_port()}"
    jdwp = f"-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,quiet=y,address={address}"
    async with running(needs.program("java"), jdwp, "-cp", classes, "depot.Depot", "echo") as process:
        where = {by: address if by == "connect" else process.pid}
        await agent("attach", adapter="java", cwd=SOURCES, **where, **SLOW)
        await agent("set_breakpoints", file=DEPOT, lines=[line_of(DEPOT, "add")])
        process.stdin.write(b"5\n")
        assert values(await agent.snap("wait"))["amount"] == "5"
        await agent("disconnect")
        assert (await asyncio.wait_for(process.stdout.readline(), 20)).strip() == b"5"
        assert await answers(process) == "7"


async def test_a_jvm_that_waits_for_a_debugger_gets_its_breakpoints_first(agent, classes):
    jdwp = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=y,address=127.0.0.1:0"
    async with running(needs.program("java"), jdwp, "-cp", classes, "depot.Depot", "count") as process:
        address = f"127.0.0.1:{process.first_line.split()[-1]}"
        stop = await agent.snap(
            "attach", connect=address, adapter="java", breakpoints=[at(DEPOT, "add")], **SLOW
        )
        assert values(stop)["amount"] == "1"


async def test_two_first_launches_at_once_share_one_compiled_bridge(launch, tmp_path, monkeypatch):
    monkeypatch.setattr(jdi_build, "cache_folder", lambda: tmp_path)
    ends = await asyncio.gather(*(launch("count") for _ in range(2)))
    assert [each["exit_code"] for each in ends] == [3, 3]
    assert len(list(tmp_path.iterdir())) == 1


async def test_virtual_threads_are_listed_and_stop(agent):
    homes = (Path(each) for each in glob.glob("/usr/lib/jvm/*") if re.search(r"-(2[1-9]|[3-9]\d)\b", each))
    home = next(homes, None) or pytest.skip("needs JDK 21 or newer")
    stop = await agent.snap("launch", program=VIRTUAL, runtime=home, breakpoints=at(VIRTUAL, "work"), **SLOW)
    assert values(stop) == {"amount": "4"}
    assert {"main", "parked", "worker"} <= {each["name"] for each in (await agent("threads"))["threads"]}
    thrown = await agent.snap("continue")
    assert (thrown["stop_reason"], line(thrown)) == ("exception", line_of(VIRTUAL, "throw"))
    assert (await agent.snap("continue"))["exit_code"] == 0
