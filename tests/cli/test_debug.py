"""`haltpoint debug`, whose sessions last between commands."""

import json
import os
import subprocess
import sys

import pytest

from haltpoint.cli.debug import parse
from haltpoint.core.errors import BadRequest
from tests.support.agent import PROGRAMS, line_of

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
    started = haltpoint(
        "debug",
        "launch",
        "shop.py",
        "--breakpoints",
        f"shop.py:{line_of(FOLDER / 'shop.py', 'add')} if i == 4",
    )
    assert (started.returncode, "f=-8" in started.stdout, "\x1b" in started.stdout) == (0, True, False)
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
        ("restart_frame --restart-frame-id 3", {"frame_id": 3}),
    ],
)
def test_flags_follow_the_definitions(words, arguments):
    assert parse(words.split()) == {"action": words.split()[0].replace("-", "_"), **arguments}


def test_unknown_flag_names_the_nearest():
    with pytest.raises(BadRequest, match="--expression"):
        parse(["evaluate", "--expresion", "x"])


def test_help_and_completion_need_no_server():
    assert "--hit-condition" in haltpoint("debug", "set_breakpoints", "--help").stdout
    assert "complete" in haltpoint("completion", "zsh").stdout
    asked = {
        "_HALTPOINT_COMPLETE": "bash_complete",
        "COMP_WORDS": "haltpoint debug step_o",
        "COMP_CWORD": "2",
    }
    assert haltpoint(**asked).stdout.split() == ["plain,step_over", "plain,step_out"][::-1]
