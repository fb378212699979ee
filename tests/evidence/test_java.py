"""Java's evidence: under the bridge, and from the thread dumps of a JVM that has no agent."""

import contextlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from haltpoint.adapters import jdk
from haltpoint.languages.java import thread_dump
from tests.support import needs
from tests.support.agent import PROGRAMS, at, line_of, named, running, values

pytestmark = pytest.mark.anyio

SOURCES = PROGRAMS / "java" / "evidence"
FAILS, HANGS, PRICES = (SOURCES / f"{name}.java" for name in ("Fails", "Hangs", "Prices"))
CYCLE = "deadlock: main waits for ledger, held by refunder; refunder waits for accounts, held by main"
WAITS = [
    ("deadlock", CYCLE),
    ("abandoned", "deadlock: main waits for ledger, whose holder ended without releasing it"),
    ("starved", "deadlock: main waits for a condition"),
    ("timer", "blocked: main waits for a condition"),
    ("spin", "busy loop: "),
]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subprocess.run([needs.program("javac"), "-g", "-d", folder, FAILS, HANGS, PRICES], check=True)
    return folder


@pytest.fixture
def java(classes):
    needs.debugger("jdi")
    return lambda *words: {"command": ["java", "-cp", classes, *words], "cwd": SOURCES}


@contextlib.asynccontextmanager
async def hanging(classes, case, *flags, java="java"):
    async with running(java, *flags, "-cp", classes, "Hangs", case) as process:
        yield process


def own(frames):
    return [(each["name"], values(each["locals"])) for each in frames if "locals" in each]


async def test_a_cause_has_the_values_of_the_frame_that_threw_it(agent, java):
    answer = await agent("@diagnose", **java("Fails", "cause"))
    assert answer["verdict"] == "exception: java.lang.IllegalStateException: bad port"
    assert answer["frames"][0]["line"] == line_of(FAILS, "wrap")
    (cause,) = answer["related"]
    assert "NumberFormatException" in cause["title"]
    assert own(cause["frames"])[0] == ("Fails.parse", {"text": '"8o"'})


@pytest.mark.parametrize(
    ("case", "verdict", "top"),
    [
        ("closing", "/ by zero", ("Fails.share", {"total": "9", "people": "0"})),
        ("thread", "in thread worker: ", ("Fails.share", {"total": "4", "people": "0"})),
        ("assert", "AssertionError: overdrawn", ("Fails.withdraw", {"amount": "8", "balance": "5"})),
        ("exit", "exit code 3, at its own request", ("Fails.leave", {"missing": "2"})),
    ],
)
async def test_a_failure_is_shown_where_it_began(agent, java, case, verdict, top):
    answer = await agent("@diagnose", **java("-ea", "Fails", case))
    assert verdict in answer["verdict"]
    assert own(answer["frames"])[0] == top


async def test_an_overflow_is_folded(agent, java):
    answer = await agent("@diagnose", **java("-Xss256k", "Fails", "overflow"), timeout_ms=100_000)
    assert "StackOverflowError" in answer["verdict"]
    assert answer["frames"][0]["folded"] > 100


async def test_running_out_of_memory_shows_the_allocation(agent, java):
    answer = await agent("@diagnose", **java("-Xmx32m", "Fails", "memory"), timeout_ms=100_000)
    assert "OutOfMemoryError" in answer["verdict"]
    assert answer["frames"][0]["line"] == line_of(FAILS, "hoard")


async def test_a_child_process_weakens_the_verdict(agent, java):
    assert "-version` was started" in (await agent("@diagnose", **java("Fails", "child")))["verdict"]


async def test_a_class_without_lines_is_not_said_to_be_uncalled(agent, java, tmp_path):
    subprocess.run(["javac", "-g:none", "-d", tmp_path, PRICES], check=True)
    answer = await agent("@trace_call", **java("-cp", tmp_path, "Prices"), function="total")
    assert "Prices has no debug information" in answer["verdict"]


@pytest.mark.parametrize(
    ("case", "verdict"),
    [*WAITS, ("slow", "unfinished: slow, and still making progress"), ("input", "waiting for input")],
)
async def test_a_hang_is_named(agent, java, case, verdict):
    answer = await agent("@diagnose", **java("Hangs", case), timeout_ms=2500)
    assert answer["verdict"].startswith(verdict)


async def test_a_call_is_traced_with_its_callees_and_a_caught_exception(agent, java):
    text = await agent.text("@trace_call", **java("Prices"), function="total", depth=3)
    assert text.startswith("Prices.total returned 143")
    assert "Prices.checked(cents=-5) raised java.lang.IllegalArgumentException" in text
    assert "Prices.tax(cents=30) -> 3" in text


@pytest.mark.parametrize(
    ("function", "returned"), [("gross(String)", "77"), ("sign", "-1"), (at(PRICES, "short"), "5")]
)
async def test_an_overload_an_early_return_and_a_lambda_give_their_results(agent, java, function, returned):
    assert (await agent("@trace_call", **java("Prices"), function=function))["returned"] == returned


async def test_the_rounds_of_an_opening_loop_are_not_calls(agent, java):
    assert "call 2 of 2" in await agent.text("@trace_call", **java("Prices"), function="drain", call=2)


async def test_values_are_traced_in_a_lambda(agent, java):
    answer = await agent("@trace_values", **java("Prices"), at=at(PRICES, "lambda"))
    assert named(answer["values"], "cents")["all"] == ["1", "2"]


# Without an agent


async def examined(agent, process, verdict):
    """The diagnosis, once the program has got as far as its hang."""
    for _ in range(5):
        answer = await agent("@diagnose", process_id=process.pid, cwd=SOURCES)
        if answer["verdict"].startswith(verdict):
            break
    assert answer["verdict"].startswith(verdict)
    return answer


@pytest.mark.parametrize(("case", "verdict"), WAITS)
async def test_a_thread_dump_names_a_hang_and_leaves_the_jvm_running(agent, classes, case, verdict):
    async with hanging(classes, case) as process:
        answer = await examined(agent, process, verdict)
        assert process.returncode is None
    assert any("no values" in each for each in answer["notes"])
    assert any(each.get("source") for each in answer["frames"])


async def test_a_blocked_thread_is_shown_at_the_block_that_it_wants(agent, classes):
    async with hanging(classes, "deadlock") as process:
        answer = await examined(agent, process, CYCLE)
    assert answer["related"][0]["frames"][0]["line"] == line_of(HANGS, "refund")


async def test_a_thread_dump_shows_a_cycle_of_virtual_threads(agent, classes):
    newer = next((each for each in jdk.installed({}) if (each.version or 0) >= 25), None)
    if newer is None:
        pytest.skip("Only Java 25 and newer list the locks of virtual threads.")
    async with hanging(classes, "virtual", java=newer.java) as process:
        answer = await examined(agent, process, "deadlock: thread ")
    assert answer["verdict"].count("waits for second, held by thread") == 2


async def test_a_jvm_that_cannot_answer_is_not_signalled(agent, classes):
    async with hanging(classes, "input", "-Xrs", "-XX:+DisableAttachMechanism") as process:
        assert "DisableAttach" in await agent.fails("not_supported", "@diagnose", process_id=process.pid)
        assert (await process.communicate(b"alive\n"))[0].strip() == b"alive"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lists the signals that a process handles.")
async def test_a_process_that_is_only_named_java_is_not_signalled(agent, tmp_path):
    imposter = shutil.copy(Path(needs.program("bash")).resolve(), tmp_path / "java")
    async with running(imposter, "-c", "echo ready; read line") as process:
        assert "SIGQUIT" in await agent.fails("not_supported", "@diagnose", process_id=process.pid)


def test_a_dump_is_read_whatever_its_names_and_decimal_mark():
    (thread,) = thread_dump.read_text(
        '"a"b\r\nc" #12 prio=5 cpu=1,50ms nid=0x10 waiting for monitor entry\r\n'
        "   java.lang.Thread.State: BLOCKED (on object monitor)\r\n"
        "\tat shop.Cart.add(shop@1.0/Cart.java:7)\r\n"
        "\t- waiting to lock <0x0a> (a shop.Cart)\r\n"
    )
    assert (thread.name, thread.cpu_seconds, thread.system_id) == ('a"b c', 0.0015, 16)
    assert thread.calls == [("shop.Cart", "add", "shop", "Cart.java", 7)]
    assert thread.wants == ("0x0a", "shop.Cart")
