"""What fits is not folded, and what tells the cause is kept."""

import pytest

from haltpoint.inside.folding import fold
from tests.support import needs

pytestmark = pytest.mark.anyio


async def test_a_short_loop_shows_every_round(agent, write):
    source = "def add(items):\n    total = 0\n    for each in items:\n        total += each\nadd(range(9))\n"
    answer = await agent("@trace_call", program=write("p.py", source), function="add")
    assert [step["round"] for step in answer["steps"] if "round" in step] == list(range(1, 10))


async def test_a_long_cycle_through_a_library_is_shown_under_other_frames(agent, write):
    chain = "".join(f"def deep{n}():\n    return deep{n + 1}()\n" for n in range(30)) + "def deep30(): pass\n"
    cycle = "".join(f"def step{n}(n):\n    return step{n + 1}(n)\n" for n in range(11))
    back = "def step11(n):\n    deep0()\n    return json.dumps(object(), default=lambda _: step0(n + 1))\n"
    text = await agent.text(
        "@diagnose", program=write("p.py", f"import json\n{chain}{cycle}{back}step0(0)\n")
    )
    assert "repeated)" in text
    assert all(f"\nstep{n} " in text for n in range(12))


@pytest.mark.parametrize("limit", [None, 2, 7])
@pytest.mark.parametrize(
    "stack", ["abcdefghijkl" + "XYZ" * 40 + "m", "aaaab" * 30, "aXYZ" + "QR" * 40 + "STUm"]
)
def test_every_frame_is_shown_or_counted_and_the_cycle_is_kept(stack, limit):
    entries = fold(stack, str, str.isupper, limit=limit)
    assert [index for index, _, _ in entries[1:]] == [index + 1 + folded for index, folded, _ in entries[:-1]]
    assert sum(1 + folded for _, folded, _ in entries) == len(stack)
    assert {each for each in stack if stack.count(each) > 20} <= {stack[index] for index, _, _ in entries}


@pytest.mark.parametrize("runtime", [None, "python3.13"])
async def test_a_failing_comprehension_shows_its_own_variables(agent, write, runtime):
    source = "def f(rows, row='outer'):\n    return [1 / row[0] for row in rows]\nf([[1]] * 50 + [[0, 77]])\n"
    chosen = {"runtime": needs.program(runtime)} if runtime else {}
    assert "row=[0, 77]" in await agent.text("@diagnose", program=write("p.py", source), **chosen)
