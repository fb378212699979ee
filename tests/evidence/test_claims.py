"""A reply says "never" and "always" only of a run that was seen whole."""

import sys

import pytest

from tests.support.agent import at

pytestmark = pytest.mark.anyio

SLOW = """
import time
def later():
    return 1  # mark: later
for _ in range(3):
    size = 7
    time.sleep(0)  # mark: early
time.sleep(60)
later()
"""


async def test_a_run_that_was_cut_short_claims_nothing_of_the_rest(agent, write):
    program = write("app.py", SLOW)
    places = [at(program, "early"), at(program, "later")]
    text = await agent.text(
        "@trace_values", program=program, at=places, expressions=["1"], expect="True", timeout_ms=1500
    )
    assert "3 hits seen; expect held on those" in text and "1 on every hit seen" in text
    assert "later was not seen to be called (still running after 1.5 s)" in text
    assert "never" not in text and "always" not in text and "unseen:" not in text


async def test_a_process_that_was_not_entered_weakens_every_tool(agent, write):
    program = write("app.py", "def work():\n    return 1\nwork()\n")
    target = {"command": ["sh", "-c", f"{sys.executable} -E app.py; true"], "cwd": program.parent}
    for tool, arguments in (
        ("@trace_call", {"function": "work"}),
        ("@trace_values", {"at": ["app.py:2"]}),
        ("launch", {"breakpoints": ["app.py:2"]}),
    ):
        answer = await agent(tool, **target, **arguments)
        snapshot = answer.get("snapshot")
        said = snapshot["never_fired"][0]["message"] if snapshot else answer["verdict"]
        assert "never" not in said and "-E app.py" in said, said
        assert (snapshot or answer)["unseen"][0]["kind"] == "process"


async def test_a_breakpoint_that_was_set_late_says_nothing_of_the_time_before(agent, write):
    program = write("app.py", "a = 1\nb = 2\nc = 3\n")
    await agent("launch", program=program, breakpoints=[f"{program}:2"])
    await agent("breakpoints", add=[f"{program}:1"])
    (missed,) = (await agent.snap("continue"))["never_fired"]
    assert missed["message"] == "the line did not run after this was set"


async def test_passes_that_died_with_the_program_are_not_denied(agent, write):
    program = write("app.py", "import os, signal\na = 1\nos.kill(os.getpid(), signal.SIGKILL)\n")
    if sys.platform == "win32":
        pytest.skip("there is no SIGKILL")
    (missed,) = (await agent.snap("launch", program=program, breakpoints=[f"{program}:2 if 0"]))[
        "never_fired"
    ]
    assert "never" not in missed["message"] and "killed" in missed["message"]


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
async def test_a_trace_of_a_killed_program_may_lack_its_last_passes(agent, write):
    program = write("app.py", "import os\nfor n in range(3):\n    a = n\nos.kill(os.getpid(), 9)\n")
    answer = await agent("@trace_values", program=program, at=[f"{program}:3"], expect="n < 9")
    assert answer["unseen"] == [{"kind": "end", "text": "it ended before its last report"}]
    assert "always" not in answer["verdict"] and "never" not in answer["verdict"]


async def test_an_orderly_end_leaves_nothing_unseen(agent, write):
    for ending in ("", "raise KeyError", "os._exit(3)"):
        program = write("app.py", f"import os\nos.closerange(3, 100)\na = 1\n{ending}\n")
        answer = await agent("@trace_values", program=program, at=[f"{program}:3"], expect="True")
        assert answer["verdict"].endswith("expect always held") and "unseen" not in answer, ending
