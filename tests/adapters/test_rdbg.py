"""Ruby on the real rdbg: Debian's old one, and a current one if HALTPOINT_TEST_NEW_RUBY names its ruby."""

import asyncio
import contextlib
import os
import subprocess
from pathlib import Path

import psutil
import pytest

from haltpoint.adapters.rdbg import Rdbg
from haltpoint.dap.transports import free_port
from tests.support import needs
from tests.support.agent import PROGRAMS, answers, at, connected, line_of, named, running, served, values

pytestmark = pytest.mark.anyio

SHOP, CRASH, ECHO = (PROGRAMS / "ruby" / f"{name}.rb" for name in ("shop", "crash", "echo"))


@pytest.fixture(params=["installed", "current"], autouse=True)
def ruby(request, monkeypatch):
    if request.param == "current":
        folder = os.path.dirname(needs.variable("HALTPOINT_TEST_NEW_RUBY", "a current Ruby"))
        monkeypatch.setenv("PATH", folder, prepend=os.pathsep)
    else:
        needs.debugger("rdbg")
    return needs.program("ruby")


def place(snapshot):
    return snapshot["location"]["function"], snapshot["location"]["line"]


async def test_a_program_gets_its_arguments_environment_and_input(agent):
    entry = await agent.snap("launch", program=ECHO, args=["a 'b'"], env={"WORD": "żółw"}, stdin="21\n")
    assert (entry["stop_reason"], entry["location"]["line"]) == ("entry", 1)
    end = await agent.snap("continue")
    assert (end["exit_code"], end["output"]) == (0, "a 'b' żółw\n42\n")


async def test_conditions_hit_conditions_and_logpoints(agent):
    await agent("launch", program=SHOP)
    lines = [
        {"line": line_of(SHOP, "add"), "condition": "f < 0", "hit_condition": "2"},
        {"line": line_of(SHOP, "fee"), "log_message": "rate {rate}"},
    ]
    await agent("set_breakpoints", file=SHOP, lines=lines)
    stop = await agent.snap("continue")
    assert values(stop)["i"] == "5"
    assert list(values(stop)) == ["orders", "count", "total", "i", "f"]
    assert stop["output"] == "rate 2\n" * 4 + "rate -2\n" * 2


async def test_a_broken_condition_stops_and_says_why(agent):
    stop = await agent.snap("launch", program=SHOP, breakpoints=at(SHOP, "add") + " if totl > 1")
    assert "NameError" in stop["notes"][0]


async def test_a_removed_breakpoint_is_gone_and_assignments_hold(agent):
    await agent("launch", program=SHOP, breakpoints=at(SHOP, "add"))
    await agent("set_variable", name="total", value="50 * 2")
    await agent("set_expression", expression="orders[5].qty", value="0")
    assert "NameError" in await agent.fails("bad_request", "set_expression", expression="totl", value="1")
    everywhere = named((await agent("scopes"))["scopes"], "Globals")["variables_ref"]
    assert values((await agent("variables", variables_ref=everywhere))["variables"])["$calls"] == "1"
    await agent("breakpoints", remove="b1")
    end = await agent.snap("continue")
    assert (end["exit_code"], end["output"]) == (3, "total 104\n")


async def test_an_uncaught_exception_stops_in_the_frame_that_raised(agent):
    await agent("launch", program=CRASH, breakpoints="pick")
    stop = await agent.snap("step_over")
    assert (stop["exception"]["type"], place(stop)) == ("IndexError", ("pick", line_of(CRASH, "crash")))
    assert "index 7" in stop["exception"]["message"]
    assert await agent.value("index + 1") == "8"
    assert (await agent.snap("continue"))["exit_code"] == 1


async def test_filters_choose_among_rescued_exceptions(agent, write):
    program = write(
        "a.rb",
        """
        require "minitest"
        Integer("x") rescue nil
        {}.fetch(:a) rescue nil
        begin; 1 / 0; rescue; raise IOError, "late"; end
        """,
    )
    await agent("launch", program=program)
    await agent("set_exception_breakpoints", filters=["all"])
    assert (await agent.snap("continue"))["exception"]["type"] == "ArgumentError"
    await agent("set_exception_breakpoints", filter_options=[{"filter_id": "all", "condition": "IOError"}])
    assert (await agent.snap("continue"))["exception"]["causes"] == ["ZeroDivisionError: divided by 0"]
    await agent("set_exception_breakpoints", filters=[])
    assert (await agent.snap("continue"))["exit_code"] == 1


async def test_a_path_in_another_script_works_under_the_c_locale(agent, write):
    program = write("ż dir/é.rb", 'ółw = "ó"\nraise ółw # mark: raise\n')
    await agent("launch", program=program, env={"LC_ALL": "C"}, breakpoints=at(program, "raise"))
    stop = await agent.snap("step_over")
    assert (stop["exception"]["message"], stop["source"][-1]["line"], list(values(stop))) == ("ó", 2, ["ółw"])


async def test_a_stack_overflow_stops_and_a_syntax_error_is_shown(agent, write):
    deep = write("deep.rb", "def down(n)\n  down(n + 1)\nend\ndown(0)\n")
    stop = await agent.snap("launch", program=deep, stop_on_entry=False)
    assert stop["exception"]["type"] == "SystemStackError"
    end = await agent.snap("launch", program=write("bad.rb", "def (\n"))
    assert end["exit_code"] == 1
    assert "syntax error" in end["output"]


async def test_function_breakpoints_tell_classes_apart_and_bind_late(agent, write):
    write(
        "lib.rb",
        """
        module Shop
          class Cart
            def add(n)
              @n = n
            end
            def self.add(n) = n
          end
          class Bag
            def add(n)
              n
            end
          end
        end
        """,
    )
    program = write(
        "a.rb", 'require_relative "lib"\nShop::Bag.new.add(1)\n[2, 3].each { Shop::Cart.new.add(_1) }\n'
    )
    stop = await agent.snap("launch", program=program, breakpoints=["Cart#add if n > 2", "absent"])
    assert (place(stop), values(stop)) == (("Shop::Cart#add", 4), {"n": "3"})
    assert "no method" in str((await agent.snap("continue"))["never_fired"])


async def test_steps_follow_blocks_and_stay_out_of_libraries(agent, write):
    program = write(
        "a.rb",
        """
        require "shellwords"
        def twice(n)
          n * 2
        end
        %w[a b].each do |word|
          Shellwords.escape(word)
        end
        x = twice(4)
        puts x
        """,
    )
    await agent("launch", program=program)
    moves = ["step_in", "step_over", "step_over", "step_in", "step_over", "step_in"]
    assert [(await agent.snap(move))["location"]["line"] for move in moves] == [2, 5, 6, 6, 8, 3]
    back = await agent.snap("step_out")
    assert (place(back), values(back)["(return)"]) == (("<main>", 8), "8")
    assert (await agent.snap("step_over"))["location"]["line"] == 9


async def test_a_step_onto_a_breakpoint_stops_there_once(agent):
    await agent("launch", program=SHOP, breakpoints=[at(SHOP, "print"), at(SHOP, "done")])
    assert (await agent.snap("step_over"))["breakpoint_ids"] == ["b2"]
    assert (await agent.snap("continue"))["exit_code"] == 3


async def test_large_and_odd_values_are_bounded_and_paged(agent, write):
    program = write(
        "a.rb",
        """
        class Rude; def inspect = raise("no"); end
        big, text, table = (1..1_000_000).to_a, "x" * 10_000_000, { "a" => 1, password: "hunter2hunter2" }
        ring = []; ring << ring
        bare, rude, bytes = BasicObject.new, Rude.new, "\\xff".b
        nil.to_s # mark: here
        """,
    )
    stop = await agent.snap("launch", program=program, breakpoints=at(program, "here"))
    assert all(len(value) < 200 for value in values(stop).values())
    assert (values(stop)["ring"], values(stop)["bare"]) == ("[…]", "#<BasicObject>")
    assert "hunter2" not in str(stop)
    big, table = (named(stop["locals"], name)["variables_ref"] for name in ("big", "table"))
    page = await agent("variables", variables_ref=big, start=999_998, count=5)
    assert values(page["variables"]) == {"999998": "999999", "999999": "1000000"}
    await agent("set_variable", variables_ref=table, name='"a"', value="big.size")
    assert await agent.value("table['a']") == "1000000"
    assert "hunter2" not in str(await agent("variables", variables_ref=table))
    assert {"name": "size"} in (await agent("completions", text="big.si"))["completions"]


async def test_an_endless_or_exiting_expression_leaves_the_session_usable(agent):
    await agent("launch", program=SHOP, breakpoints=at(SHOP, "add"))
    await agent.fails("timeout", "evaluate", expression="loop {}", timeout_ms=1)
    await agent.fails("bad_request", "evaluate", expression="exit")
    assert await agent.value("checkout(orders, 2)") == "2"


async def test_threads_stop_in_turn_and_blocked_ones_show_their_place(agent, write):
    program = write(
        "a.rb",
        """
        def work(n)
          n * 2 # mark: work
        end
        threads = (1..4).map { |n| Thread.new { work(n) } }
        threads.each(&:join) # mark: join
        """,
    )
    stop = await agent.snap("launch", program=program, breakpoints=at(program, "work"))
    assert named(stop["threads"], "main")["location"]["line"] in (4, 5)
    seen = set()
    while stop["state"] == "stopped":
        seen.add(values(stop)["n"])
        stop = await agent.snap("continue")
    assert (seen, stop["exit_code"]) == (set("1234"), 0)


async def test_a_blocked_program_pauses_steps_and_terminates_gracefully(agent, write):
    program = write("a.rb", 'at_exit { puts "bye" }\nputs "up"\nline = $stdin.gets\nsleep\n')
    await agent("launch", program=program, stop_on_entry=False)
    await agent.read_until("up")
    assert (await agent.snap("pause"))["location"]["line"] == 3
    await agent("send_input", text="hi\n")
    assert values(await agent.snap("step_over")) == {"line": '"hi\\n"'}
    await agent("terminate")
    assert (await agent("output", offset=0))["output"] == "up\nbye\n"


async def test_children_run_and_a_debugger_statement_stops(agent, write):
    program = write(
        "a.rb",
        """
        require "debug"
        system(RbConfig.ruby, "-e", "puts 1")
        Process.wait(fork { puts 2 })
        debugger
        puts 3
        """,
    )
    stop = await agent.snap("launch", program=program, stop_on_entry=False)
    assert stop["stop_reason"] == "breakpoint"
    assert (await agent.snap("continue"))["exit_code"] == 0
    assert (await agent("output", offset=0))["output"] == "1\n2\n3\n"


async def test_a_locked_bundle_is_used_though_it_lacks_the_debug_gem(agent, write, ruby):
    write("greet/lib/greet.rb", "GREETING = 'hello'\n")
    write(
        "greet/greet.gemspec", 'Gem::Specification.new("greet", "1.0") { |s| s.summary = s.author = "x" }\n'
    )
    folder = write("Gemfile", 'gem "greet", path: "greet"\n').parent
    await asyncio.to_thread(subprocess.run, [ruby, "-rbundler/setup", "-e", ""], cwd=folder, check=True)
    program = write("bin/a.rb", 'require "greet"\nputs GREETING\n')
    await agent("launch", program=program, breakpoints=f"{program}:2")
    assert (await agent.snap("continue"))["output"] == "hello\n"
    write("Gemfile", 'gem "no-such-gem"\n')
    message = await agent.fails("adapter_failed", "launch", program=program)
    assert "no-such-gem" in message
    assert "useBundler" in message


async def test_a_minitest_id_runs_that_test_alone(agent, write):
    program = write(
        "test/a_test.rb",
        """
        require "minitest/autorun"
        class ATest < Minitest::Test
          def test_one = flunk
          def test_two
            assert true # mark: two
          end
        end
        """,
    )
    await agent(
        "launch", test="test/a_test.rb::test_two", cwd=program.parents[1], breakpoints=at(program, "two")
    )
    assert (await agent.snap("continue"))["exit_code"] == 0


async def until_listening(process):
    """rdbg opens its socket in a thread, which the program does not wait for."""
    assert await answers(process) == "14"
    async with asyncio.timeout(30):
        while not any(each.laddr for each in psutil.Process(process.pid).net_connections("all")):
            await asyncio.sleep(0.02)
    assert await answers(process) == "14"


@pytest.mark.parametrize("by", ["connect", "process_id"])
async def test_attaching_twice_leaves_the_program_running(agent, ruby, by, tmp_path_factory):
    port = free_port()
    where = {"RUBY_DEBUG_PORT": str(port), "RUBY_DEBUG_HOST": "127.0.0.1"} if by == "connect" else {}
    env = {**os.environ, "RUBY_DEBUG_SOCK_DIR": str(tmp_path_factory.mktemp("s")), **where}
    async with running(ruby, "-rdebug/open_nonstop", ECHO, env=env) as process:
        await until_listening(process)
        target = {by: f"127.0.0.1:{port}" if by == "connect" else process.pid}
        for number in ("1", "2"):
            await agent("attach", **target, adapter="rdbg")
            await agent("breakpoints", add="answer")
            process.stdin.write(f"{number}\n".encode())
            while (stop := await agent.snap("wait"))["state"] != "stopped":
                pass
            assert values(stop)["number"] == number
            await agent("disconnect")
            assert int(await process.stdout.readline()) == 2 * int(number)
            assert await answers(process) == "14"


@pytest.mark.skipif(os.name == "nt", reason="it needs a Unix socket")
async def test_a_frozen_program_survives_an_attach_that_was_given_up(agent, ruby, tmp_path_factory):
    env = {**os.environ, "RUBY_DEBUG_SOCK_PATH": str(tmp_path_factory.mktemp("s") / "s")}
    async with running(ruby, "-rdebug/open_nonstop", ECHO, env=env) as process:
        await until_listening(process)
        psutil.Process(process.pid).suspend()
        await agent("attach", process_id=process.pid, adapter="rdbg", timeout_ms=0)
        while "waiting for rdbg" not in await agent.text("wait", timeout_ms=50):
            pass
        await agent("disconnect")
        psutil.Process(process.pid).resume()
        await agent("attach", process_id=process.pid, adapter="rdbg")  # It is served once the first has left.
        await agent("disconnect")
        assert await answers(process) == "14"


async def test_a_stopped_program_survives_the_death_of_the_server(ruby, tmp_path_factory):
    env = {**os.environ, "RUBY_DEBUG_SOCK_PATH": str(tmp_path_factory.mktemp("s") / "s")}
    async with running(ruby, "-rdebug/open_nonstop", ECHO, env=env) as process:
        await until_listening(process)
        before = set(psutil.Process().children())
        async with served() as agent:
            stop = await agent.snap("attach", process_id=process.pid, stop_on_entry=True)
            assert stop["location"]["function"] == "main"
            (server,) = set(psutil.Process().children()) - before
            server.kill()
        assert await answers(process) == "14"


@pytest.mark.parametrize(
    "junk",
    [
        b"banana\r\n",
        b"Content-Length: 9999999999999999\r\n\r\n",
        b"Content-Length: 3\r\n\r\n[1]",
        b'Content-Length: 18\r\n\r\n{"type":"request"}',
    ],
)
async def test_junk_on_the_way_to_rdbg_only_ends_the_session(agent, ruby, junk):
    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(reader, writer):
        back, onward = await asyncio.open_connection("127.0.0.1", port)
        wires.append(onward)
        await asyncio.gather(copy(reader, onward), copy(back, writer))

    port, wires = free_port(), []
    env = {**os.environ, "RUBY_DEBUG_PORT": str(port), "RUBY_DEBUG_HOST": "127.0.0.1"}
    async with (
        running(ruby, "-rdebug/open_nonstop", ECHO, env=env) as process,
        await asyncio.start_server(relay, "127.0.0.1", 0) as server,
    ):
        await until_listening(process)
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        await agent("attach", connect=address, adapter="rdbg", breakpoints="answer", stop_on_entry=True)
        wires[-1].write(junk)
        async with asyncio.timeout(60):
            while (await agent.snap("wait"))["state"] != "terminated":
                await asyncio.sleep(0.02)
        assert await answers(process) == "14"


async def test_a_process_without_rdbg_is_told_how_to_have_one(agent, ruby):
    async with running(ruby, ECHO) as process:
        assert "--open" in await agent.fails("not_supported", "attach", process_id=process.pid)


async def test_a_declared_rdbg_command_runs_the_program():
    async with connected(adapters={"rdbg": {"command": Rdbg.find()[0]}}) as agent:
        stop = await agent.snap("launch", program=SHOP, breakpoints=at(SHOP, "add") + " if i == 4")
        assert (Path(stop["location"]["file"]).name, values(stop)["f"]) == ("shop.rb", "-8")
        assert (await agent.snap("continue"))["exit_code"] == 3


@pytest.mark.skipif(os.name == "nt", reason="the runtime is a shell script")
@pytest.mark.parametrize("is_declared", [False, True])
async def test_a_launch_waits_for_an_rdbg_that_is_slow_to_start(write, ruby, is_declared):
    slow = write(
        "slow.rb",
        """
        Module.prepend(Module.new do
          def const_set(name, value)
            sleep 0.5 if name == :SESSION
            super
          end
        end)
        """,
    )
    runtime = write("ruby", f'#!/bin/sh\nexec "{ruby}" -r "{slow}" "$@"\n')
    runtime.chmod(0o755)
    async with connected(adapters={"rdbg": {"command": Rdbg.find()[0]}} if is_declared else {}) as agent:
        how = {"env": {"RUBY": runtime}} if is_declared else {"runtime": runtime}
        stop = await agent.snap("launch", program=CRASH, breakpoints="pick", **how)
        assert stop["stop_reason"] == "breakpoint"


async def test_a_breakpoint_that_a_step_has_landed_on_can_be_removed(agent, write):
    program = write("a.rb", "def count(n)\n  n += 1\n  n + 1\nend\n\nputs 30.times.sum { count(0) }\n")
    # glibc then spoils freed memory, so that Ruby cannot get away with using it.
    tunables = "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"
    spoiling = {"MALLOC_PERTURB_": "1", "GLIBC_TUNABLES": tunables}
    await agent("launch", program=program, env=spoiling, breakpoints=f"{program}:2")
    for _ in range(20):
        await agent("set_breakpoints", file=program, lines=[3])
        assert place(await agent.snap("step_over")) == ("count", 3)
        await agent("set_breakpoints", file=program, lines=[6])
        assert (await agent.snap("continue"))["location"]["line"] == 6
        assert place(await agent.snap("step_in")) == ("count", 2)
    await agent("set_breakpoints", file=program, lines=[])
    end = await agent.snap("continue")
    assert (end["exit_code"], end["output"]) == (0, "60\n")
