"""Values, exceptions, watchpoints and builds of C, C++ and Rust, on each debugger that takes them."""

import asyncio
import itertools
import platform
import socket
import subprocess
import sys

import pytest

from haltpoint.dap.transports import free_port
from tests.support import needs, stubs
from tests.support.agent import PROGRAMS, answers, at, connected, line_of, named, running, values
from tests.support.languages import LANGUAGES, listening

pytestmark = pytest.mark.anyio

CPP, RUST = PROGRAMS / "cpp" / "values.cpp", PROGRAMS / "rust" / "values.rs"
COUNTER = "rip" if platform.machine() in ("x86_64", "AMD64") else "pc"
DEBUGGERS = list({each.command or each.adapter: each for each in LANGUAGES if each.is_native}.values())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")

    def build(compiler, source, *flags):
        made = folder / (source.name.replace(".", "_") + "".join(flags))
        if not made.exists():
            subprocess.run([needs.program(compiler), *flags, source, "-o", made], check=True)
        return made

    return build


@pytest.fixture(params=DEBUGGERS, ids=lambda each: each.command or each.adapter)
async def debugger(request, home):
    needs.debugger(request.param.adapter, command=request.param.command)
    needs.program("cc")
    async with connected(**request.param.settings) as agent:
        agent.adapter = request.param.adapter
        agent.launch = lambda program, **more: agent.snap(
            "launch", program=program, adapter=agent.adapter, **more
        )
        yield agent


async def last_of_a_million(agent):
    huge = await agent("evaluate", expression="huge")
    page = await agent("variables", variables_ref=huge["variables_ref"], start=999_998)
    return values(page["variables"])


async def test_rust_values_are_readable(debugger, built):
    seen = values(await debugger.launch(built("rustc", RUST, "-g"), breakpoints=at(RUST, "values")))
    assert [seen[name] for name in ("name", "some", "none", "word")] == [
        '"ada"',
        "Some(55)",
        "None",
        'Some("hi")',
    ]
    assert "11, 22, 33" in seen["numbers"]
    assert '"grace"' in seen["ages"]
    assert await debugger.value("numbers[1]") == "22"
    assert [await debugger.value(f"{name}.len()") for name in ("numbers", "name", "ages")] == ["3", "3", "1"]
    assert await last_of_a_million(debugger) == {"[999998]": "7", "[999999]": "7"}


async def test_cpp_containers_calls_watchpoints_and_exceptions(debugger, built):
    entry = await debugger.launch(built("c++", CPP, "-g", "-pthread"))
    assert set(values(entry)) == {"argc", "argv"}
    assert "numbers" in values((await debugger("variables"))["variables"])
    stop = await debugger.snap("continue", until=at(CPP, "values"))
    assert "11, 22, 33" in values(stop)["numbers"]
    assert '"grace"' in values(stop)["ages"]
    assert await debugger.value("twice(numbers[1])") == "44"
    assert await last_of_a_million(debugger) == {"[999998]": "7", "[999999]": "7"}

    await debugger("set_data_breakpoints", watch_name="hits")
    stop = await debugger.snap("continue")
    assert (stop["location"]["function"], len(stop["threads"])) == ("work", 2)
    point = named(stop["locals"], "point")["variables_ref"]
    member = await debugger("data_breakpoint_info", name="x", variables_ref=point)
    await debugger("set_data_breakpoints", data_id=member["data_id"])
    assert (await debugger.snap("continue"))["location"]["line"] == line_of(CPP, "assert")
    await debugger("set_data_breakpoints", data_breakpoints=[])

    await debugger("set_exception_breakpoints", filters="all")
    stop = await debugger.snap("continue")
    assert (stop["location"]["line"], stop["exception"]["type"]) == (
        line_of(CPP, "caught"),
        "std::out_of_range",
    )
    assert "9" in stop["exception"]["message"]
    await debugger("set_exception_breakpoints", filters="uncaught")
    stop = await debugger.snap("continue")
    assert stop["location"]["line"] == line_of(CPP, "throw")
    assert stop["exception"] == {"type": "std::runtime_error", "message": "too many"}


async def test_failed_assert_stops_on_its_line(debugger, built):
    stop = await debugger.launch(built("c++", CPP, "-g", "-pthread"), args="x", stop_on_entry=False)
    assert (stop["location"]["line"], stop["exception"]["type"]) == (line_of(CPP, "assert"), "SIGABRT")
    assert "argc < 2" in stop["exception"]["message"]


async def test_exit_code_of_a_program_that_ends_before_every_thread_is_resumed(debugger, built):
    needs.linux(6, 15)
    source = PROGRAMS / "c" / "crowd.c"
    await debugger.launch(built("cc", source, "-g", "-pthread"), breakpoints=at(source, "leaving"))
    ended = await debugger.snap("continue")
    assert (ended["state"], ended.get("exit_code"), ended.get("notes")) == ("terminated", 42, None)


async def test_a_call_is_stepped_by_instruction_and_shows_its_result(debugger, built):
    shop = PROGRAMS / "c" / "shop.c"
    program = built("cc", shop, "-g")
    answer = await debugger("@trace_call", program=program, adapter=debugger.adapter, function="checkout")
    results = [call["result"] for step in answer["steps"] for call in step.get("calls", [])]
    assert results == ["0", "2", "4", "6", "-8", "-10"]
    await debugger.launch(program, breakpoints=at(shop, "fee"))
    counters = [int(values((await debugger("registers"))["registers"])[COUNTER], 16)]
    for action in ("step_in", "step_over"):
        assert (await debugger.snap(action, granularity="instruction"))["stop_reason"] == "step"
        counters.append(int(values((await debugger("registers"))["registers"])[COUNTER], 16))
    assert all(0 < after - before < 16 for before, after in itertools.pairwise(counters))


async def test_an_overflowed_stack_is_read_in_time(debugger, built):
    faults = PROGRAMS / "c" / "faults.c"
    stop = await debugger.launch(built("cc", faults, "-g", "-pthread"), args="overflow", stop_on_entry=False)
    assert (stop["exception"]["type"], stop["location"]["file"].endswith("faults.c")) == ("SIGSEGV", True)
    assert stop["frames"][-1]["folded_kind"] == "recursive"


@pytest.mark.skipif(sys.platform != "linux", reason="gdbserver is run on Linux only")
async def test_breakpoints_are_hit_through_gdbserver(debugger, built):
    shop = PROGRAMS / "c" / "shop.c"
    program = built("cc", shop, "-g")
    async with stubs.gdbserver(program) as address:
        how = {"connect": address, "program": program, "adapter": debugger.adapter}
        assert values(await debugger.snap("attach", **how, breakpoints=at(shop, "fee")))["rate"] == "2"
        assert (await debugger.snap("continue"))["location"]["line"] == line_of(shop, "fee")


async def test_address_can_be_watched(debugger, built):
    shop = PROGRAMS / "c" / "shop.c"
    await debugger.launch(built("cc", shop, "-g"))
    address = (await debugger("read_memory", memory_reference="&calls", count=4))["address"]
    await debugger("set_data_breakpoints", address=address)
    stop = await debugger.snap("continue")
    assert (stop["stop_reason"], stop["location"]["function"]) == ("data breakpoint", "fee")


@pytest.mark.skipif(sys.platform != "linux", reason="attaching is run on Linux only")
async def test_detaching_with_a_watchpoint_leaves_the_program_unharmed(debugger, built):
    needs.attaching()
    echo = PROGRAMS / "c" / "echo.c"
    async with running(built("cc", echo, "-g")) as process:
        await debugger("attach", process_id=process.pid, adapter=debugger.adapter)
        await debugger("breakpoints", add=at(echo, "answer"))
        process.stdin.write(b"5\n")
        await debugger("wait")
        await debugger("set_data_breakpoints", watch_name="doubled")
        await debugger("disconnect")
        assert await process.stdout.readline() == b"10\n"
        assert await answers(process) == "14"


@pytest.mark.skipif(sys.platform != "linux", reason="lldb-server is run on Linux only")
async def test_attach_to_a_stub(debugger, built):
    shop, address = PROGRAMS / "c" / "shop.c", f"127.0.0.1:{free_port()}"
    program = built("cc", shop, "-g")
    if debugger.adapter == "gdb":
        pytest.skip("gdb does not understand lldb-server, and gdbserver listens on every interface")
    server = await asyncio.create_subprocess_exec(needs.lldb_server(), "g", address, program)
    try:
        await listening(server.pid)
        how = {"connect": address, "program": program, "adapter": debugger.adapter}
        assert values(await debugger.snap("attach", **how, breakpoints=at(shop, "fee")))["rate"] == "2"
        await debugger("terminate")
    finally:
        if server.returncode is None:
            server.kill()
        await server.wait()


@pytest.mark.skipif(sys.platform != "linux", reason="lldb-server is run on Linux only")
async def test_a_stub_can_be_left_at_its_first_stop(agent, built):
    needs.debugger("codelldb")
    shop, address = PROGRAMS / "c" / "shop.c", f"127.0.0.1:{free_port()}"
    program = built("cc", shop, "-g")
    server = await asyncio.create_subprocess_exec(needs.lldb_server(), "g", address, program)
    try:
        await listening(server.pid)
        how = {"connect": address, "program": program, "adapter": "codelldb", "stop_on_entry": True}
        assert (await agent.snap("attach", **how))["stop_reason"] == "pause"
        assert values(await agent.snap("continue", until=at(shop, "fee")))["rate"] == "2"
        await agent("terminate")
    finally:
        if server.returncode is None:
            server.kill()
        await server.wait()


async def test_a_stub_that_does_not_listen_is_named(debugger, built):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        how = {"program": built("cc", PROGRAMS / "c" / "shop.c", "-g"), "adapter": debugger.adapter}
        assert address in await debugger.fails("adapter_failed", "attach", connect=address, **how)


async def test_binary_without_debug_information_says_so(agent, built):
    needs.native_debugger()
    stop = await agent.snap("launch", program=built("cc", PROGRAMS / "c" / "shop.c", "-O0"))
    assert stop["location"]["function"] == "main"
    assert "no debug information" in stop["notes"][0]


async def test_cargo_binaries_and_tests(agent, write, tmp_path):
    needs.program("cargo")
    needs.rust_debugger()
    write("Cargo.toml", '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n')
    main = write(
        "src/main.rs",
        """
        fn main() {
            println!("first"); // mark: entry
        }
        #[test]
        fn adds() {
            let got = 2 - 2; // mark: test
            assert_eq!(got, 4); // mark: assert
        }
        """,
    )
    slow = {"cwd": tmp_path, "timeout_ms": 90_000}
    assert (await agent.snap("launch", program=".", **slow))["location"]["line"] == line_of(main, "entry")
    stop = await agent.snap("launch", test="adds", **slow)
    assert (stop["location"]["line"], values(stop)["got"]) == (line_of(main, "assert"), "0")
    assert "left == right" in stop["exception"]["message"]
    assert "adds" in await agent.fails("bad_request", "launch", test="subtracts", **slow)
    write("src/bin/other.rs", "fn main() {\n    println!();\n}\n")
    assert "other" in await agent.fails("bad_request", "launch", program=".", **slow)
    stop = await agent.snap("launch", program="src/bin/other.rs", **slow)
    assert stop["location"]["function"] == "other::main"


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in compiler is a shell script")
async def test_slow_build_shows_its_progress(agent, write, tmp_path):
    needs.native_debugger()
    compiler = write("slow-cc", "#!/bin/sh\necho halfway\nexec sleep 600\n")
    compiler.chmod(0o755)
    reply = await agent.snap("launch", program=write("a.c", ""), env={"CC": compiler}, timeout_ms=0)
    async with asyncio.timeout(30):
        while "halfway" not in reply["detail"]:
            reply = await agent.snap("wait", timeout_ms=50)
    assert reply["state"] == "starting"


@pytest.mark.skipif(sys.platform != "linux", reason="it needs signals and ASLR")
async def test_a_program_runs_as_it_would_alone(debugger, write, monkeypatch):
    """Its handled signals do not stop it, a variable can be removed, and ASLR may be beyond our control."""
    for module in ("lldb_dap", "codelldb"):
        monkeypatch.setattr(f"haltpoint.adapters.{module}.can_fix_addresses", lambda: False)
    monkeypatch.setenv("UNWANTED", "1")
    source = write(
        "alone.c",
        """
        #include <signal.h>
        #include <stdlib.h>
        #include <sys/personality.h>
        int main(int count, char **words) {
            signal(SIGPIPE, SIG_IGN);
            raise(SIGPIPE);
            return 2 * !!getenv("UNWANTED") + (count > 1 && personality(0xffffffff) & ADDR_NO_RANDOMIZE);
        }
        """,
    )
    args = [] if debugger.adapter == "gdb" else ["random"]  # gdb only warns where it cannot turn it off.
    ended = await debugger.launch(source, args=args, env={"UNWANTED": None}, stop_on_entry=False)
    assert (ended["state"], ended["exit_code"]) == ("terminated", 0)


async def test_a_file_s_tests_run_as_under_cargo(agent, write, tmp_path):
    needs.program("cargo")
    needs.program("rustc")
    needs.debugger("codelldb")
    write("Cargo.toml", '[package]\nname = "sums"\nversion = "0.1.0"\n')
    write(
        "src/lib.rs",
        """
        #[test]
        fn finds_its_data() { std::env::var("CARGO_MANIFEST_DIR").unwrap(); }
        #[test]
        #[ignore]
        fn is_ignored() { panic!() }
        """,
    )
    ended = await agent.snap("launch", test="src/lib.rs", cwd=tmp_path, timeout_ms=90_000)
    assert "1 passed; 0 failed; 1 ignored" in ended["output"]


async def test_a_step_into_a_one_line_function_shows_its_arguments(debugger, tmp_path):
    source = tmp_path / "short.c"
    source.write_text(
        "int add(int a, int b) { return a + b; }\nint main(void) {\n  return add(20, 22);\n}\n",
        encoding="utf-8",
    )
    await debugger.launch(source, breakpoints=f"{source}:3")
    assert values(await debugger.snap("step_in")) == {"a": "20", "b": "22"}
