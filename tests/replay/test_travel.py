"""Moving through a Python recording, and asking it questions."""

import json
from pathlib import Path

import pytest

from tests.fuzz import readers
from tests.support import needs
from tests.support.agent import PROGRAMS, at, line_of, values

pytestmark = pytest.mark.anyio

CART = PROGRAMS / "cart.py"
BUGS = Path(__file__).parent.parent / "real_bugs"


def line(snapshot):
    return snapshot["location"]["line"]


async def changes(agent, name, **more):
    listed = (await agent("history", name=name, **more))["changes"]
    return [(each["line"], each.get("old"), each["new"]) for each in listed]


@pytest.mark.parametrize("runtime", [None, "python3.9", "python3.13"])
async def test_opens_at_the_failure_and_steps_both_ways(agent, runtime):
    chosen = {"runtime": needs.program(runtime)} if runtime else {}
    opened = await agent.snap("launch", program=CART, record=True, **chosen)
    assert (opened["stop_reason"], line(opened)) == ("exception", line_of(CART, "divide"))
    await agent("step_back")
    assert line(await agent.snap("step_back")) == line_of(CART, "before")
    assert await agent.value("prices['eur']") == "3"
    assert line(await agent.snap("step_in")) == line_of(CART, "convert")
    await agent("step_out")
    assert await agent.value("prices['eur'] + len(cart.items)") == "9"


async def test_breakpoints_conditions_and_output_follow_the_moment(agent):
    first = await agent.snap("launch", program=CART, record=True, breakpoints=[at(CART, "add") + " if n > 0"])
    assert values(first)["n"] == "1"
    await agent("continue")
    assert (await agent("output", offset=0))["output"] == "n 0\nn 1\n"
    await agent("reverse_continue")
    assert await agent.value("n") == "1"
    assert (await agent("output", offset=0))["output"] == "n 0\n"
    assert (await agent.snap("reverse_continue"))["stop_reason"] == "entry"


async def test_history_sees_through_aliases_and_can_be_jumped_to(agent):
    await agent("launch", program=CART, record=True)
    add = line_of(CART, "add")
    assert (await changes(agent, "total"))[1:] == [(add, "0", "1"), (add, "1", "3")]
    assert (await changes(agent, 'prices["eur"]'))[-1] == (line_of(CART, "convert"), "3", "6")
    last = (await agent("history", name="cart.discount", count=1))["changes"]
    assert [(each["function"], each["new"]) for each in last] == [("coupon", "50")]
    await agent("goto", moment=last[0]["moment"] - 1)
    assert await agent.value("alias.discount") == "0"
    assert "moments 0 to" in await agent.fails("bad_request", "goto", moment=10**6)


async def test_data_breakpoint_finds_the_last_write(agent):
    await agent("launch", program=CART, record=True)
    await agent("set_data_breakpoints", watch_name="cart.discount")
    stop = await agent.snap("reverse_continue")
    assert (stop["stop_reason"], line(stop)) == ("data breakpoint", line_of(CART, "coupon"))


async def test_nothing_runs_changes_or_is_guessed(agent, write):
    source = """
        class Loud:
            @property
            def size(self):
                raise SystemExit(3)
        def main():
            loud, big, deep, stream = Loud(), list(range(500)), [[[[[[1]]]]]], iter([1])
            raise ValueError
        main()
    """
    await agent("launch", program=write("p.py", source), record=True)
    assert await agent.value("len(big)") == "500"
    for expression in ("loud.size", "big[3]", "deep[0][0][0][0][0]", "sum(big)", "list(stream)"):
        assert "not recorded" in await agent.fails("bad_request", "evaluate", expression=expression)
    for expression in ("main()", "__import__('os')", "big.append(1)", "9**9**9", "(x := 1)"):
        await agent.fails("bad_request", "evaluate", expression=expression)
    assert "recording" in await agent.fails("not_supported", "set_variable", name="big", value="1")


async def test_each_thread_has_its_stack(agent, write):
    source = """
        import threading
        shared = {"n": 0}
        def work():
            shared["n"] = 7
            return 1  # mark: here
        thread = threading.Thread(target=work, name="worker")
        thread.start(); thread.join()  # On one line, or the next could be the first to see the change.
    """
    program = write("p.py", source)
    await agent("launch", program=program, record=True, breakpoints=[at(program, "here")])
    assert {each["name"] for each in (await agent("threads"))["threads"]} == {"MainThread", "worker"}
    await agent("continue")
    assert (await changes(agent, 'shared["n"]'))[-1] == (line_of(program, "here") - 1, "0", "7")


def test_history_names_another_thread_that_ran_next_to_a_change(tmp_path):
    records = """T1 [1,1,"main"]
=1 x ["#",1,"list"]
#1 ["list","list",[],[0]]
@1 1 1 1 0 c
@1 2 1 1 0 l
T1 [1,2,"main"]
F2 1 0 0
@1 7 2 2 0 c
T2 [2,7,"worker"]
.1 0 5
@1 3 1 1 0 l
@1 4 1 1 0 l
.1 0 6"""
    with readers.opened(readers.recording(tmp_path / "saved", records)) as ask:
        *_, raced, alone = ask("history", expression="x[0]", count=5)["changes"]
    assert (raced["new"], raced["frame"]["line"]) == ("5", 2)
    assert (raced["rival"]["thread"], raced["rival"]["frame"]["line"]) == ("worker", 7)
    assert (alone["new"], "rival" in alone) == ("6", False)


async def test_history_follows_an_object_while_its_coroutine_waits(agent, write):
    source = """
        import asyncio
        async def work(alias, n):
            await asyncio.sleep(0)
            alias["n"] += n  # mark: write
            return n
        async def main():
            box = {"n": 0}
            await asyncio.gather(work(box, 1), work(box, 2))
            raise ValueError
        asyncio.run(main())
    """
    program = write("p.py", source)
    await agent("launch", program=program, record=True)
    write_line = line_of(program, "write")
    assert (await changes(agent, 'box["n"]'))[1:] == [(write_line, "0", "1"), (write_line, "1", "3")]


async def test_history_of_a_name_in_every_call_gives_the_latest(agent, write):
    program = write("p.py", "def down(n):\n    return n and down(n - 1)\ndown(12)\n")
    await agent("launch", program=program, record=True)
    assert [new for _, _, new in await changes(agent, "n", count=4)] == ["3", "2", "1", "0"]


async def test_a_failing_test_opens_at_its_assertion(agent, write):
    test = write("test_it.py", "def test_it():\n    got = 2\n    assert got == 3\n")
    opened = await agent.snap("launch", test=f"{test}::test_it", cwd=test.parent, record=True)
    assert (line(opened), values(opened)["got"]) == (3, "2")
    assert "__main__" not in await agent.text("stack_trace")


@pytest.mark.parametrize("record", [False, True])
async def test_a_step_names_the_variable_that_it_deleted(agent, write, record):
    program = write("p.py", "def main():\n    n = 1\n    del n\n    pass\nmain()\n")
    await agent("launch", program=program, record=record, breakpoints=[f"{program}:3"])
    stepped = await agent.text("step_over")
    assert "no longer listed: n" in stepped and "none visible" not in stepped


async def test_a_package_that_never_ran_is_named(agent):
    assert "No code of nope ran" in await agent.text(
        "launch", program=CART, record=True, record_packages=["nope"]
    )


@pytest.mark.parametrize(("package", "name"), [("croniter", "days_in_prev_month"), ("more-itertools", "buf")])
async def test_real_wrong_value_is_traced_back_in_three_calls(agent, package, name):
    python = needs.variable("HALTPOINT_TEST_BUGS_PYTHON", "the environment with the buggy packages")
    (case,) = [each for each in json.loads((BUGS / "cases.json").read_bytes()) if each["package"] == package]
    target = {"program": BUGS / case["script"], "runtime": python, "record_packages": [package]}
    assert case["buggy_output"] in await agent.text("launch", record=True, **target)
    listed = (await agent("history", name=name))["changes"]
    (cause,) = [each for each in listed if each["new"] == case["locals"][name]]
    there = await agent.snap("goto", moment=cause["moment"])
    assert there["location"]["function"] == case["function"]


@pytest.mark.parametrize(("items", "has_members"), [([], False), ([1], True)])
def test_only_a_container_with_items_can_be_expanded(tmp_path, items, has_members):
    path = readers.recording(tmp_path / "saved", f'=1 x ["#",1,"deque"]\n#1 ["list","deque",[],{items}]')
    with readers.opened(path) as ask:
        assert bool(ask("evaluate", frameId=1, expression="x")["variablesReference"]) == has_members
