""".NET's faults that netcoredbg hides. Each test runs on the stand-in, and on any real one."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from haltpoint.adapters.netcoredbg_names import source_name
from haltpoint.process.system import WINDOWS
from tests.support import fake, needs
from tests.support.agent import PROGRAMS, at, connected, line_of, named, values

pytestmark = pytest.mark.anyio

real_only = pytest.mark.parametrize("debugger", ["netcoredbg"], indirect=True)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Its program is built in `out`."""
    needs.program("dotnet")
    folder = shutil.copytree(PROGRAMS / "dotnet/cases", tmp_path_factory.mktemp("dotnet") / "cases")
    alone = ["-nodeReuse:false", "-p:UseSharedCompilation=false"]
    subprocess.run(["dotnet", "build", "-o", "out", *alone], cwd=folder, check=True, capture_output=True)
    return folder / "Program.cs"


@pytest.fixture(params=["stand-in", "netcoredbg"])
def debugger(request, source):
    """The settings that choose it."""
    if request.param == "netcoredbg":
        needs.debugger("netcoredbg")
        return {}
    script = Path(fake.__file__).with_name("fake_netcoredbg.py")
    return {"adapters": {"netcoredbg": {"command": sys.executable, "args": [str(script), str(source)]}}}


@pytest.fixture
async def agent(debugger, home):
    async with connected(**debugger) as agent:
        yield agent


@pytest.fixture
def case(source):
    return lambda name: {"program": source.parent / "out/cases.dll", "args": [name], "cwd": source.parent}


def places(frames):
    return [(each["name"], values(each.get("locals", []))) for each in frames]


async def test_each_frame_has_its_own_values_when_the_library_throws(agent, case):
    answer = await agent("@diagnose", **case("missing"))
    assert places(answer["frames"]) == [
        ("Cases.Rate", {"rates": 'Dictionary[1] {"home": 2}', "zone": '"far-air"'}),
        ("Cases.Postage", {"zone": '"far"', "grams": "30"}),
        ("Cases.Bill", {}),
    ]
    assert WINDOWS or answer["exit_code"] == 134


async def test_an_exception_in_a_task_keeps_the_values_at_its_throw(agent, case):
    answer = await agent("@diagnose", **case("share"))
    assert "DivideByZeroException" in answer["verdict"]
    assert places(answer["frames"]) == [
        ("Cases.Split", {"total": "9", "ways": "0"}),
        ("Cases.Share", {"total": "9"}),
        ("Program.Main", {"name": '"share"'}),
    ]


@real_only
async def test_an_inner_exception_has_its_own_place(agent, case, source):
    answer = await agent("@diagnose", **case("wait"))
    assert "AggregateException" in answer["verdict"]
    assert answer["related"][0]["frames"][0]["line"] == line_of(source, "split")


async def test_a_frame_that_has_ended_gives_only_what_was_kept(agent, case):
    await agent("launch", **case("share"), stop_on_entry=False)
    assert await agent.value("ways") == "0"
    assert "had ended" in await agent.fails("bad_request", "evaluate", expression="ways + 1")


async def test_a_hang_shows_the_await_and_the_task_that_died(agent, case, source):
    answer = await agent("@diagnose", **case("hang"), timeout_ms=3000)
    assert answer["verdict"] == f"blocked: Cases.Serve awaits at Program.cs:{line_of(source, 'serve')}"
    assert places(answer["frames"]) == [("Cases.Serve", {"batch": "4"})]
    dead = answer["related"][0]
    assert dead["title"] == "a task died of System.InvalidOperationException: no such batch"
    assert dead["frames"][0]["line"] == line_of(source, "feed")


async def test_an_overflow_is_the_verdict_and_ends_the_run(agent, case, source):
    answer = await agent("@diagnose", **case("overflow"), timeout_ms=100_000)
    assert answer["verdict"] == "exception: System.StackOverflowException"
    assert answer["frames"][0]["line"] == line_of(source, "sink")
    assert answer["exit_code"]


async def test_a_failed_assertion_is_the_verdict(agent, case, source):
    answer = await agent("@diagnose", **case("assert"))
    assert answer["verdict"] == "exception: Debug.Assert failed: no such slot"
    assert answer["frames"][0]["line"] == line_of(source, "assert")


async def test_collections_are_shown_by_their_items(agent, case, source):
    answer = await agent("@trace_values", **case("grow"), at=at(source, "grow"), expressions=["seen", "ages"])
    assert named(answer["values"], "seen")["all"] == ["List[0] {}", "List[1] {0}", "List[2] {0, 10}"]
    assert named(answer["values"], "ages")["last"] == 'Dictionary[2] {"k0": 0, "k1": 1}'


@real_only
async def test_items_are_listed_and_set(agent, case, source):
    stop = await agent.snap("launch", **case("grow"), breakpoints=f"{at(source, 'grow')} if i == 2")
    ages = named(stop["locals"], "ages")["variables_ref"]
    assert values((await agent("variables", variables_ref=ages))["variables"]) == {
        '["k0"]': "0",
        '["k1"]': "1",
    }
    await agent("set_variable", variables_ref=ages, name='["k1"]', value="7")
    assert await agent.value("ages") == 'Dictionary[2] {"k0": 0, "k1": 7}'


@pytest.mark.parametrize(
    ("function", "verdict"), [("Load", "Cases.Load returned 11"), ("Triple", "Triple returned 33")]
)
async def test_async_and_local_functions_are_traced_by_name(agent, case, function, verdict):
    assert (await agent("@trace_call", **case("names"), function=function))["verdict"] == verdict


async def test_async_and_local_functions_take_breakpoints_by_name(agent, case):
    first = await agent.snap("launch", **case("names"), breakpoints=["Load", "Triple"])
    second = await agent.snap("continue")
    assert [each["location"]["function"] for each in (first, second)] == ["Cases.Load", "Program.Triple"]


async def test_top_level_await_stops_at_its_first_line(agent, case):
    entry = await agent.snap("launch", **case("grow"))
    assert (entry["stop_reason"], entry["location"]["line"]) == ("entry", 1)
    assert (await agent.snap("step_over"))["location"]["line"] == 2


@pytest.mark.parametrize(
    ("compiled", "written"),
    [
        ("Program.<Main>$(String[] args)", "Program.Main"),
        ("Program.<<<Main>$>g__Work|0_0>d.MoveNext()", "Program.Work"),
        ("A.B.<>c__DisplayClass1_0.<Run>b__0()", "A.B.Run.lambda"),
        ("A.<>c.<<Run>b__1_0>d.MoveNext()", "A.Run.lambda"),
        ("A.<Get>d__2<System.Uri>.MoveNext()", "A.Get"),
        ("A.Cursor.MoveNext()", "A.Cursor.MoveNext"),
        ("A.B..ctor()", "A.B..ctor"),
    ],
)
def test_names_are_spelled_as_in_the_source(compiled, written):
    assert source_name(compiled) == written
