"""How `profile` runs a target, and what it refuses."""

import json
import sys

import psutil
import pytest

from haltpoint.cli.options import take_target

pytestmark = pytest.mark.anyio

ENDLESS = "import os\nprint(os.getpid(), flush=True)\ndef spin():\n    while True: pass\nspin()\n"


async def test_a_run_is_cut_at_its_timeout_and_leaves_nothing(agent, write, tmp_path):
    asked = {"program": write("app.py", ENDLESS), "cwd": tmp_path, "save": "p.json"}
    answer = await agent("@profile", **asked, timeout_ms=3000)
    assert (answer["hot"][0]["function"], answer["hot"][0]["line"]) == ("spin", 4)
    assert answer["timed_out"]
    assert "cut short" in answer["summary"]
    assert not psutil.pid_exists(int(answer["output"]))
    assert json.loads((tmp_path / "p.json").read_text(encoding="utf-8"))["profiles"]


async def test_a_program_that_fails_at_once_is_said_to(agent, write):
    answer = await agent("@profile", program=write("app.py", "raise ValueError('no input')\n"))
    assert answer["verdict"].startswith("the program failed (exit code 1)")
    assert "ValueError: no input" in answer["output"]


@pytest.mark.parametrize("save", [".", "missing/p.json", "app.py"])
async def test_a_bad_save_is_refused_before_the_run(agent, write, tmp_path, save):
    program = write("app.py", "open('ran', 'w').close()\n")
    assert "save" in await agent.fails("bad_request", "@profile", program=program, cwd=tmp_path, save=save)
    assert not (tmp_path / "ran").exists()


async def test_a_language_without_a_profiler_gets_a_next_step(agent, write):
    assert "diagnose" in await agent.fails("not_supported", "@profile", program=write("app.rb", "puts 1\n"))


def test_an_interpreter_named_by_its_path_begins_a_command():
    words = [sys.executable, "app.py"]
    assert take_target(["--", *words], list(words), {}) == {"command": words}
