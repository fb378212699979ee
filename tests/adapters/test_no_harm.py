"""Under the native debuggers, Delve and rdbg, a program runs as it does alone, and replies are true."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.adapters.test_native_programs import built, debugger  # noqa: F401
from tests.support import needs
from tests.support.agent import PROGRAMS, at, line_of, values

# ruff: noqa: F811
pytestmark = pytest.mark.anyio

FORKS, SURROUNDINGS = PROGRAMS / "c" / "forks.c", PROGRAMS / "c" / "surroundings.c"
RUST, CPP = PROGRAMS / "rust" / "texts.rs", PROGRAMS / "cpp" / "texts.cpp"
GO = PROGRAMS / "go" / "unseen" / "main.go"


def changes(trace, line):
    step = next(each for each in trace["steps"] if each["line"] == line)
    return values(step.get("changed", []))


def as_from_a_shell():
    """The tests may run under nohup, or in the background."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


async def test_a_program_has_the_environment_and_signals_of_a_plain_run(debugger, built):
    program, env = built("cc", SURROUNDINGS, "-g"), {"a.b": "$x 'y'", "IFS": "x", "PWD": "/nowhere"}
    how = {"env": {**os.environ, **env}, "capture_output": True, "text": True, "preexec_fn": as_from_a_shell}
    plain = subprocess.run([program], **how, check=False)
    stop = await debugger.launch(program, env=env, stop_on_entry=False)
    while stop["state"] == "stopped":
        stop = await debugger.snap("continue")
    printed = (await debugger("output", offset=0, max_chars=50_000))["output"]
    assert stop["exit_code"] == 3
    assert not {each.partition("=")[0] for each in set(printed.splitlines()) ^ set(plain.stdout.splitlines())}


async def test_a_forked_child_passes_breakpoints_unharmed_and_is_owned_up_to(debugger, built):
    stop = await debugger.launch(
        built("cc", FORKS, "-g"), breakpoints=[at(FORKS, "both"), at(FORKS, "child")]
    )
    assert (values(stop), stop["output"]) == ({"whole": "8"}, "child 21\n")
    end = await debugger.text("continue")
    assert "status 0" in end
    assert "not seen to run (the program started a child process" in end


async def test_a_program_without_children_may_be_said_never_to_run_a_line(debugger, built):
    program = built("cc", FORKS, "-g", "-Dfork=getpid")
    assert "never ran" in await debugger.text(
        "launch", program=program, adapter=debugger.adapter, breakpoints=at(FORKS, "child")
    )


async def test_gdb_follows_a_child_when_told_to_and_the_parent_finishes(agent, built):
    needs.debugger("gdb")
    following = {"initCommands": ["set follow-fork-mode child"]}
    asked = {"adapter": "gdb", "adapter_args": following, "breakpoints": at(FORKS, "child")}
    stop = await agent.snap("launch", program=built("cc", FORKS, "-g"), **asked)
    assert values(stop)["share"] == "21"
    assert (await agent.snap("continue"))["output"] == "child 21\nstatus 0, half 4\n"


async def test_optimised_code_is_a_blind_spot(agent, built):
    needs.debugger("gdb")
    program = built("gcc", FORKS, "-g", "-O2", "-Dfork=getpid")
    end = await agent.snap("launch", program=program, adapter="gdb", stop_on_entry=False)
    assert "optimised" in str(end["unseen"])


async def test_rust_strings_are_shown_truly(debugger, built):
    seen = values(await debugger.launch(built("rustc", RUST, "-g"), breakpoints=at(RUST, "texts")))
    assert [seen[name] for name in ("got", "crlf", "gaps")] == [r'"a\nb"', r'"7\r\n"', r'"a  b\t\"c\" \\n"']
    assert seen["odd"].endswith(' 0x007 std::Foo"')
    assert r'"a\nb", "c  d"' in seen["list"]
    assert r'"a\nb"' in seen["lent"]


async def test_cpp_strings_are_shown_truly(debugger, built):
    seen = values(await debugger.launch(built("c++", CPP, "-g"), breakpoints=at(CPP, "texts")))
    assert seen["gaps"] == r'"a\nb  c\t\"q\""'
    assert seen["nul"] in (r'"a\0b"', r'"a\000b"')
    assert '"0x007 std::Foo"' in seen["names"]


async def test_a_rust_trace_lists_real_changes_even_past_the_cut(debugger, built):
    program = built("rustc", RUST, "-g")
    trace = await debugger("@trace_call", program=program, adapter=debugger.adapter, function=f"{RUST}:3")
    changed = [list(changes(trace, line_of(RUST, mark))) for mark in ("bump", "push", "size")]
    assert changed == [["long"], ["text"], ["size"]]


async def test_go_changes_are_found_past_the_cut(agent):
    needs.debugger("dlv")
    trace = await agent("@trace_call", program=GO, function="edit")
    assert list(changes(trace, line_of(GO, "bump"))) == ["long"]
    assert r'"a\nb  0x007"' in changes(trace, line_of(GO, "bump") - 1)["texts"]


async def test_go_hits_are_counted_once_in_every_goroutine(agent):
    needs.debugger("dlv")
    trace = await agent("@trace_values", program=GO, at=at(GO, "work"))
    assert trace["hits"] == 40


async def test_a_go_programs_child_is_owned_up_to(agent, monkeypatch):
    needs.debugger("dlv")
    monkeypatch.delenv("CGO_CFLAGS", raising=False)
    await agent("launch", program=GO, breakpoints=[at(GO, "start"), at(GO, "child")], timeout_ms=90_000)
    assert (await agent.snap("step_over"))["location"]["line"] == line_of(GO, "start") + 1
    end = await agent.text("continue")
    assert 'child\nflags ""' in end
    assert "not seen to run (the program started `" in end


@pytest.fixture(params=["installed", "current"])
def ruby(request, monkeypatch):
    if request.param == "current":
        folder = os.path.dirname(needs.variable("HALTPOINT_TEST_NEW_RUBY", "a current Ruby"))
        monkeypatch.setenv("PATH", folder, prepend=os.pathsep)
    needs.debugger("rdbg")
    return shutil.which("ruby")


async def test_showing_ruby_values_calls_nothing_of_the_programs(agent, write, ruby):
    program = write(
        "a.rb",
        """
        $calls = []
        module Nosy
          %i[inspect to_s size each each_pair to_h equal? message method_missing].each do |name|
            define_method(name) { |*| $calls << name; "nosy" }
          end
        end
        class Thing; include Nosy; def initialize = @n = 1; def self.name = ($calls << :name; "x"); end
        class List < Array; include Nosy; end
        class Table < Hash; include Nosy; end
        class Text < String; include Nosy; end
        class Oops < StandardError; include Nosy; end
        Pair = Struct.new(:a) { include Nosy }
        thing, list, table, text, pair = Thing.new, List[1], Table["k", 2], Text.new("a\\n b"), Pair.new(3)
        oops, span, inner = Oops.new("bad"), 1..4, [Thing.new]
        missing = (inner.absent rescue $!)
        before = $calls.size
        puts $calls.drop(before).join(" ") + "." # mark: here
        """,
    )
    seen = values(await agent.snap("launch", program=program, breakpoints=at(program, "here")))
    shown = [seen[name] for name in ("thing", "list", "table", "text", "pair", "span")]
    assert shown == ["#<Thing @n=1>", "[1]", '{"k"=>2}', r'"a\n b"', "#<Pair a=3>", "1..4"]
    assert "bad" in seen["oops"]
    assert "absent" in seen["missing"]
    assert (await agent.snap("continue"))["output"] == ".\n"


async def test_ruby_changes_are_found_past_the_cut(agent, write, ruby):
    program = write(
        "a.rb",
        """
        def edit(long, text)
          long.fill(1, 250, 1) # mark: fill
          text.setbyte(390, 121) # mark: set
          long.first # mark: read
          nil
        end
        edit([0] * 300, "x" * 400)
        """,
    )
    trace = await agent("@trace_call", program=program, function="edit")
    changed = [list(changes(trace, line_of(program, mark))) for mark in ("fill", "set", "read")]
    assert changed == [["long"], ["text"], []]


@pytest.mark.parametrize(
    ("start", "told"),
    [
        ("Process.wait(fork { work })", "child process"),
        ("system(RbConfig.ruby, __FILE__, 'again')", "child process"),
        ("exec(RbConfig.ruby, __FILE__, 'again')", "called exec"),
        ("Ractor.new { 1 }; sleep 0.1", "Ractor"),
    ],
)
async def test_ruby_code_that_may_run_unseen_is_owned_up_to(agent, write, ruby, start, told):
    program = write("a.rb", f"def work\n  puts 'worked' # mark: work\nend\nARGV.empty? ? ({start}) : work\n")
    end = await agent.text("launch", program=program, breakpoints=at(program, "work"))
    assert told in end
    assert "never ran" not in end
