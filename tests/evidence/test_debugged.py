"""The evidence tools on the languages that have no probe, under their real debuggers."""

import asyncio
import contextlib
import subprocess
import sys
import time

import psutil
import pytest

from haltpoint.evidence.debugged import hits
from haltpoint.tools import evidence
from tests.support import needs
from tests.support.agent import PROGRAMS, at, gone, line_of, named, running, values
from tests.support.languages import LANGUAGES

pytestmark = pytest.mark.anyio

ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc or glibc")
KNOWN = {
    (each.sources.partition("/")[0], each.adapter): each
    for each in LANGUAGES
    if not each.command and each.adapter != "debugpy"
}
USUAL = [("c", "lldb-dap"), ("go", "dlv"), ("rust", "codelldb"), ("js", "js-debug"), ("ruby", "rdbg")]
C, GO, RUST, JS, RUBY = USUAL
GDB, DOTNET = ("c", "gdb"), ("dotnet", "netcoredbg")


@pytest.fixture(autouse=True)
def time_to_build(monkeypatch):
    """The first build on a machine also compiles the standard library, or restores packages."""
    monkeypatch.setattr(evidence, "START_SECONDS", 120)
    monkeypatch.setattr(evidence, "LONGEST_SECONDS", 120)


def on(*chosen):
    return pytest.mark.parametrize("key", chosen, ids="-".join)


def target(key, name, *args):
    KNOWN[key].require()
    return {"program": KNOWN[key].source(name), "adapter": key[1], "args": args, "cwd": PROGRAMS}


def changes(answer, name):
    return [found[name] for step in answer["steps"] if name in (found := values(step.get("changed", [])))]


@pytest.mark.parametrize(
    ("key", "verdict", "telling", "exit_code"),
    [
        (C, "crash: SIGSEGV", "p->next", -11),
        (GDB, "address: 0x0", "p->next", -11),
        (GO, "nil pointer dereference", "p.next", 2),
        (RUST, "the len is 2 but the index is 2", "self.size", 101),
        (JS, "exception: TypeError", "this.head.next", 1),
        (RUBY, "exception: NoMethodError", "node", 1),
        (DOTNET, "exception: System.NullReferenceException", "node.next", 134),
    ],
)
async def test_a_failure_shows_what_its_statement_uses(agent, home, key, verdict, telling, exit_code):
    answer = await agent("@diagnose", **target(key, "faults", "nil"))
    top = answer["frames"][0]
    assert verdict in answer["verdict"]
    assert top["line"] == line_of(KNOWN[key].source("faults"), "nil")
    assert telling in values(top)
    assert values(top)["bonus"] == "7"
    assert answer["exit_code"] == exit_code
    assert "the getter ran" not in answer["output"]
    assert not list(home.glob("ledger*.jsonl"))
    assert not agent.registry.owned_by("tester")


@on(GO, RUST, JS, RUBY, DOTNET)
async def test_a_failure_that_is_survived_is_no_verdict(agent, key):
    answer = await agent("@diagnose", **target(key, "faults", "caught"))
    assert (answer["kind"], answer["exit_code"]) == ("exit", 0)


@on(C, JS)
async def test_an_overflow_is_folded(agent, key):
    answer = await agent("@diagnose", **target(key, "faults", "overflow"), timeout_ms=100_000)
    assert "stack" in answer["verdict"]
    assert "recursive" in answer["frames"][0]["folded_kind"]


async def test_a_rejection_shows_its_cause(agent):
    answer = await agent("@diagnose", **target(JS, "faults", "rejection"))
    assert answer["verdict"] == "exception: Error: cannot load cart"
    assert answer["related"][0]["title"].startswith("caused by TypeError")


async def test_a_thread_s_panic_comes_before_that_of_its_joiner(agent):
    answer = await agent("@diagnose", **target(RUST, "faults", "thread"))
    assert "index out of bounds" in answer["verdict"]
    assert "unwrap" in answer["related"][0]["title"]


@pytest.mark.parametrize(("key", "test"), [(GO, "go/tested::TestSum"), (JS, "js/sum.test.js")])
async def test_a_failing_test_shows_its_values(agent, key, test):
    KNOWN[key].require()
    answer = await agent("@diagnose", test=test, cwd=PROGRAMS)
    assert answer["kind"] == "failed test"
    assert values(answer["frames"][0])["got"] == "4"
    assert "related" not in answer


@on(*USUAL, DOTNET)
async def test_a_busy_loop_tells_what_never_changes(agent, key):
    answer = await agent("@diagnose", **target(key, "faults", "spin"), timeout_ms=2000)
    assert answer["kind"] == "busy loop"
    assert values(answer["frames"][0]).items() >= {"low": "3", "high": "4"}.items()
    assert list(values(answer["frames"][0]["changing"])) == ["tries"]


@ON_LINUX
@on(C, GDB, GO, RUBY, DOTNET)
async def test_a_deadlock_tells_who_holds_what(agent, key):
    answer = await agent("@diagnose", **target(key, "faults", "deadlock"), timeout_ms=1000)
    assert answer["kind"] == "deadlock"
    assert "holds accounts and waits for journal, held by" in answer["verdict"]
    assert "holds journal and waits for accounts, held by" in answer["verdict"]


@ON_LINUX
@on(C, RUST)
async def test_a_thread_can_wait_for_itself(agent, key):
    answer = await agent("@diagnose", **target(key, "faults", "self"), timeout_ms=1000)
    assert answer["verdict"] == "deadlock: thread 1 waits for accounts, which it holds itself"


@ON_LINUX
@pytest.mark.parametrize(("key", "fault"), [*((each, "input") for each in (*USUAL, DOTNET)), (JS, "listen")])
async def test_a_wait_for_input_does_not_use_up_the_time(agent, key, fault):
    answer = await agent("@diagnose", **target(key, "faults", fault), timeout_ms=600_000)
    assert answer["kind"] == "waiting for input"


@pytest.mark.parametrize(("key", "fault", "words"), [(C, "pipe", "a read"), (JS, "idle", "1 timer")])
async def test_a_blocked_program_says_what_it_waits_for(agent, key, fault, words):
    answer = await agent("@diagnose", **target(key, "faults", fault), timeout_ms=1000)
    assert answer["kind"] == "blocked"
    assert words in answer["verdict"]


@ON_LINUX
async def test_a_running_process_is_left_running(agent, tmp_path):
    needs.attaching()
    source = target(C, "faults")["program"]
    subprocess.run(["cc", "-g", "-pthread", source, "-o", tmp_path / "faults"], check=True)
    async with running(tmp_path / "faults", "spin") as process:
        answer = await agent("@diagnose", process_id=process.pid)
        assert answer["kind"] == "busy loop"
        assert psutil.Process(process.pid).status() == psutil.STATUS_RUNNING


async def test_a_cancelled_call_leaves_nothing_running(agent):
    def spinning():
        for each in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):  # It may have ended since it was listed.
                if each.cmdline()[-1:] == ["spin"]:
                    yield each.pid

    call = asyncio.ensure_future(agent("@diagnose", **target(RUBY, "faults", "spin"), timeout_ms=600_000))
    while not (started := list(spinning())) and not call.done():
        await asyncio.wait([call], timeout=0.05)
    call.cancel()
    assert started
    assert await gone(*started, seconds=20)


async def test_a_failed_build_is_an_error(agent, write):
    KNOWN[C].require()
    assert "build failed" in await agent.fails("adapter_failed", "@diagnose", program=write("bad.c", "int ("))


@on(*KNOWN)
async def test_values_are_summed_up_with_the_first_that_breaks_expect(agent, key):
    answer = await agent(
        "@trace_values", **target(key, "shop"), at=KNOWN[key].at("shop", "fee"), expect="rate > 0"
    )
    assert named(answer["values"], "rate")["all"] == ["2", "2", "2", "2", "-2", "-2"]
    assert (answer["expect"]["failures"], answer["expect"]["hit"]) == (2, 5)
    assert values(answer["expect"]["frames"][0])["rate"] == "-2"
    assert answer["exit_code"] == 3


@on(C, GO, JS, RUBY, DOTNET)
async def test_conditions_filter_and_errors_are_counted(agent, key):
    places = ["fee", f"{KNOWN[key].at('shop', 'add')} if i > 3"]
    answer = await agent("@trace_values", **target(key, "shop"), at=places, expressions=["order.qty"])
    assert [each["hits"] for each in answer["locations"]] == [6, 2]
    assert answer["values"][0]["max"] == "5"
    assert answer["values"][1]["errors"]["count"] == 2


async def test_a_line_that_never_runs_says_so(agent):
    answer = await agent("@trace_values", **target(C, "faults", "none"), at=KNOWN[C].at("faults", "nil"))
    assert "the line never ran" in answer["verdict"]


@on(C, RUBY)
async def test_a_trace_that_runs_out_of_time_is_partial(agent, key):
    answer = await agent(
        "@trace_values", **target(key, "life"), at=KNOWN[key].at("life", "long"), timeout_ms=1500
    )
    assert 0 < answer["hits"] < 300_000
    assert "partial" in answer["ended"]


async def test_a_program_that_outruns_the_reading_of_its_hits_is_still_cut_short(agent, write, monkeypatch):
    KNOWN[RUBY].require()
    captured = hits.captured
    monkeypatch.setattr(hits, "captured", lambda *given: time.sleep(0.05) or captured(*given))
    program = write("endless.rb", "n = 0\nloop do\n  n += 1\nend\n")
    answer = await agent("@trace_values", program=program, at=f"{program}:3", timeout_ms=3000)
    assert named(answer["values"], "n")["last"] == str(answer["hits"] - 1)
    assert "passes were read, so they are left out" in answer["notes"][0]


async def test_no_operator_of_the_program_is_called_for_a_value(agent):
    KNOWN[C].require()
    needs.program("c++")
    source = PROGRAMS / "cpp/faults.cpp"
    answer = await agent("@trace_values", program=source, at=at(source, "take"))
    assert named(answer["values"], "counts[index]")["first"] == "4"
    assert "(0, 0)" not in named(answer["values"], "prices")["first"]
    assert "sold out" in answer["ended"]


@on(*USUAL, GDB)
async def test_a_call_shows_its_callees_and_each_round_of_a_short_loop(agent, key):
    answer = await agent("@trace_call", **target(key, "shop"), function="checkout")
    assert answer["returned"] == "-6"
    assert [call["result"] for step in answer["steps"] for call in step.get("calls", [])][::5] == ["0", "-10"]
    assert [step["round"] for step in answer["steps"] if "round" in step] == [1, 2, 3, 4, 5, 6]
    assert changes(answer, "total")[-1] == "-6"


@on(*USUAL)
async def test_a_recursive_call_can_be_chosen(agent, key):
    answer = await agent("@trace_call", **target(key, "life"), function="fact", when="n < 4")
    assert (values(answer["arguments"]), answer["returned"]) == ({"n": "3"}, "6")
    assert [call["result"] for step in answer["steps"] for call in step.get("calls", [])] == ["2"]


@on(C, GO, JS, RUBY)
async def test_a_huge_loop_still_gives_the_result(agent, key):
    answer = await agent("@trace_call", **target(key, "life"), function="sum")
    assert answer["returned"] == changes(answer, "total")[-1] == "300000"


@on(GO, JS)
async def test_an_ambiguous_name_lists_the_candidates(agent, key):
    message = await agent.fails("bad_request", "@trace_call", **target(key, "life"), function="size")
    assert "Cart.size" in message
    assert "Bag.size" in message
    assert (await agent("@trace_call", **target(key, "life"), function="Cart.size"))["returned"] == "2"


@pytest.mark.parametrize(("key", "fault"), [(C, "nil"), (GO, "caught"), (JS, "nil"), (RUBY, "caught")])
async def test_a_call_can_end_by_raising(agent, key, fault):
    answer = await agent("@trace_call", **target(key, "faults", fault), function="second")
    assert answer["steps"][-1]["raised"] == answer["raised"]


async def test_a_call_goes_on_after_catching_a_callee_s_exception(agent):
    KNOWN[C].require()
    needs.program("c++")
    answer = await agent("@trace_call", program=PROGRAMS / "cpp/faults.cpp", function="careful")
    assert "sold out" in next(step for step in answer["steps"] if "calls" in step)["calls"][0]["raised"]
    assert answer["returned"] == "-1"


async def test_an_async_call_is_followed_across_its_awaits(agent):
    answer = await agent("@trace_call", **target(JS, "life"), function="later")
    assert answer["returned"] == "a Promise of 9"


async def test_a_keyword_of_another_language_is_a_variable(agent, write):
    KNOWN[C].require()
    program = write(
        "names.c",
        "int main(void) {\n  int range = 7, match = 3, new = 4;\n  return range - match - new;\n}\n",
    )
    answer = await agent("@trace_values", program=program, at=f"{program}:3")
    assert [named(answer["values"], each)["first"] for each in ("range", "match", "new")] == ["7", "3", "4"]


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("regex.js", 'return /[{(]/.test("(") ? n * 2 : 0;'),
        ("callback.js", "[1].forEach((each) => {\n    n += 21 * each;\n  });\n  return n;"),
        ("declares.ts", "const twice: number = n * 2;\n  return twice;"),
        ("returns.ts", "return n * 2;"),
        ("loops.ts", "for (let i = 0; i < 1; i++) n *= 2;\n  return n;"),
        (
            "tries.ts",
            "try {\n    /* é😀 */ const [twice] = [n * 2];\n    n = twice;\n  } catch {}\n  return n;",
        ),
    ],
)
async def test_the_function_that_opens_a_script_is_traced(agent, write, name, body):
    KNOWN[JS].require()
    program = write(name, f"function double(n) {{\n  {body}\n}}\nconsole.log(double(21));\n")
    answer = await agent("@trace_call", program=program, function="double")
    assert (values(answer["arguments"]), answer["returned"]) == ({"n": "21"}, "42")
