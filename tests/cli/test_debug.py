"""`haltpoint debug`, whose sessions last between commands."""

import asyncio
import functools
import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from haltpoint.cli.background import BackgroundServer
from haltpoint.cli.debug import parse
from haltpoint.cli.forwarding import TOKEN_BYTES, connect_with_tokens, server_address
from haltpoint.core.errors import BadRequest
from haltpoint.process.system import WINDOWS
from tests.support.agent import PROGRAMS, gone, line_of

FOLDER = PROGRAMS / "python"


def haltpoint(*words, cwd=FOLDER, flags=(), **env):
    command = [sys.executable, *flags, "-m", "haltpoint", *map(str, words)]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | env, capture_output=True, encoding="utf-8", check=False
    )


@pytest.fixture
def server(home):
    yield
    assert haltpoint("debug", "quit").returncode == 0


def test_session_lasts_between_commands_and_exit_codes_tell_why(server, tmp_path):
    assert haltpoint("debug", "step_over", cwd=tmp_path).returncode == 3
    launched = haltpoint(
        "debug",
        "launch",
        "shop.py",
        "--breakpoints",
        f"shop.py:{line_of(FOLDER / 'shop.py', 'add')} if i == 4",
    )
    assert (launched.returncode, "f=-8" in launched.stdout, "\x1b" in launched.stdout) == (0, True, False)
    assert json.loads(haltpoint("debug", "evaluate", "f * 2", "--format", "json").stdout)["value"] == "-16"
    stepped = haltpoint("debug", "step-over", flags=["-X", "importtime"])
    assert "total=4" in stepped.stdout
    assert not any(f" {name}\n" in stepped.stderr for name in ("click", "pydantic", "asyncio", "json"))
    assert [haltpoint("debug", *words).returncode for words in (["stepp"], ["registers"])] == [2, 5]
    assert "exit code 3" in haltpoint("debug", "continue").stdout
    assert haltpoint("debug", "step_in").returncode == 4


def test_program_gets_the_callers_folder_environment_and_arguments(server):
    haltpoint("debug", "sessions", WORD="stale")
    done = haltpoint(
        "debug", "launch", "echo.py", "--no-stop-on-entry", "--stdin", "", "--", "--x", WORD="fresh"
    )
    assert "output: --x fresh" in done.stdout


def started(*words, **options):
    command = [sys.executable, "-m", "haltpoint", "debug", *words]
    return subprocess.Popen(command, cwd=FOLDER, **{"stdout": subprocess.PIPE, **options})


def server_of_the_session():
    program = json.loads(haltpoint("debug", "evaluate", "__import__('os').getpid()", "--format=json").stdout)
    parents = psutil.Process(int(program["value"])).parents()
    return next(each for each in parents if "haltpoint.cli.background" in each.cmdline())


def test_commands_that_start_together_after_a_kill_share_one_new_server(server):
    haltpoint("debug", "launch", "shop.py")
    killed = server_of_the_session()
    killed.kill()
    assert asyncio.run(gone(killed.pid))
    commands = [started("launch", "shop.py") for _ in range(2)]
    assert sorted(each.communicate()[0][:2] for each in commands) == [b"s1", b"s2"]


def test_server_with_no_session_leaves():
    script = "from haltpoint.cli import background as b; b.IDLE_SECONDS = 0.01; b.asyncio.run(b._main())"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60, check=True)
    assert done.stdout.strip() == b"ready"
    assert not os.path.exists(server_address())


@pytest.mark.skipif(WINDOWS, reason="needs a pty")
def test_ctrl_c_ends_the_wait_and_keeps_the_session(server, write):
    haltpoint("debug", "launch", write("slow.py", "import time\nwhile True:\n    time.sleep(0.05)\n"))
    ours, theirs = os.openpty()
    # A test run that is a shell's background job ignores SIGINT, and its children would inherit that.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with open(ours, "rb", buffering=0) as terminal:
        with started(
            "continue", "--timeout-ms", "40000", stdout=theirs, stderr=theirs, preexec_fn=heed
        ) as waiting:
            os.close(theirs)
            shown = b""
            while b"s: running" not in shown:
                shown += terminal.read(1000)
            waiting.send_signal(signal.SIGINT)
        assert waiting.returncode == 130
        while b"session goes on" not in shown:  # One read of a terminal may give only a part.
            more = terminal.read(1000)
            assert more, shown
            shown += more
    assert "stopped (pause)" in haltpoint("debug", "pause").stdout


@pytest.mark.skipif(WINDOWS, reason="a closed pipe is another error there")
def test_closed_pipe_is_no_error(server):
    with started("help", stderr=subprocess.PIPE) as command:
        command.stdout.close()
        assert command.stderr.read() == b""


@pytest.mark.anyio
async def test_loopback_server_hears_only_a_caller_with_its_token(tmp_path):
    place = tmp_path / "place"
    async with await BackgroundServer().listen_on_loopback(place) as server:
        with socket.socket() as caller:
            await asyncio.to_thread(connect_with_tokens, caller, str(place))
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        writer.write(bytes(TOKEN_BYTES))

        assert await reader.read() == b""
        writer.close()


@pytest.mark.anyio
async def test_caller_leaves_a_program_that_has_taken_a_dead_servers_port(tmp_path):
    def answer(reader, writer):
        writer.write(bytes(TOKEN_BYTES))
        writers.append(writer)

    place, writers = tmp_path / "place", []
    async with await asyncio.start_server(answer, "127.0.0.1", 0) as other:
        place.write_bytes(b"t" * 2 * TOKEN_BYTES + b"%d" % other.sockets[0].getsockname()[1])
        with socket.socket() as caller, pytest.raises(ConnectionError, match="another program"):
            await asyncio.to_thread(connect_with_tokens, caller, str(place))
        writers[0].close()


def test_bad_settings_are_named(home):
    (home / "config.toml").write_text("max_variables = 'many'", encoding="utf-8")
    done = haltpoint("debug", "sessions")
    assert (done.returncode, "max_variables" in done.stderr) == (6, True)


@pytest.mark.parametrize(
    ("words", "arguments"),
    [
        (
            "launch a.py --stop_on_entry false --env A=1",
            {"program": "a.py", "stop_on_entry": False, "env": {"A": "1"}},
        ),
        (
            "launch --module m --stop-on-entry=true -- -v",
            {"module": "m", "stop_on_entry": True, "args": ["-v"]},
        ),
        ("set-breakpoints a.py 3 4", {"file": "a.py", "lines": ["3", "4"]}),
        ("set_breakpoints --file a.py --lines []", {"file": "a.py", "lines": "[]"}),
        ("evaluate -x==1 --frame-id 2", {"expression": "-x==1", "frame_id": 2}),
        ("restart_frame --restart-frame-id 3", {"frame_id": 3}),
    ],
)
def test_flags_follow_the_definitions(words, arguments):
    assert parse(words.split()) == {"action": words.split()[0].replace("-", "_"), **arguments}


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("evaluate --expresion x", "--expression"),
        ("launch a.py -v", "go after --"),
        ("--format json threads", "action comes before"),
        ("qiut", "Did you mean quit"),
        ("quit s1", "use disconnect"),
    ],
)
def test_mistake_gets_advice(words, advice):
    with pytest.raises(BadRequest, match=advice):
        parse(words.split())


def test_help_and_completion_need_no_server():
    assert "--hit-condition" in haltpoint("debug", "set_breakpoints", "--help").stdout
    assert "complete" in haltpoint("completion", "zsh").stdout
    asked = {
        "_HALTPOINT_COMPLETE": "bash_complete",
        "COMP_WORDS": "haltpoint debug step_o",
        "COMP_CWORD": "2",
    }
    assert haltpoint(**asked).stdout.split() == ["plain,step_over", "plain,step_out"][::-1]
