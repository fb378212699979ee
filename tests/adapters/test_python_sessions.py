"""Breakpoints, steps and values, on the real debugpy."""

import pytest

from tests.support import needs
from tests.support.agent import PROGRAMS, at, connected, gone, line_of, named, values

pytestmark = pytest.mark.anyio

CART = PROGRAMS / "python" / "cart.py"


async def test_stop_shows_source_locals_and_callers(agent):
    text = await agent.text(
        "launch", program="cart.py", cwd=CART.parent, breakpoints="cart.py:/total += f/ if f < 0"
    )
    line = line_of(CART, "add")
    assert text.startswith(f"s1 debugpy stopped (breakpoint) at cart.py:{line} in total\n")
    assert f"> {line}     total += f" in text
    assert "order={'qty': 4, 'price': 100} [ref=" in text
    assert f"called from: <module> cart.py:{line_of(CART, 'main')}" in text


@pytest.mark.parametrize("runtime", [None, "python3.9", "python3.13"])
async def test_steps_show_what_changed_and_stay_in_the_users_code(agent, runtime):
    entry = await agent.snap("launch", program=CART, runtime=runtime and needs.program(runtime))
    assert (entry["stop_reason"], entry["location"]["line"]) == ("entry", 1)
    await agent("continue", until=at(CART, "call"))
    assert (await agent.snap("step_in"))["location"]["function"] == "fee"
    assert values(await agent.snap("step_over")) == {"rate": "0.02"}
    assert (await agent.snap("step_out"))["location"]["function"] == "total"
    await agent("continue", until=at(CART, "dumps"))
    assert (await agent.snap("step_in"))["location"]["line"] == line_of(CART, "done")
    end = await agent.snap("continue")
    assert (end["state"], end["exit_code"], end["output"]) == ("terminated", 0, '{"i": 5, "total": -6.0}\n')


async def test_step_enters_a_library_on_request(agent):
    await agent("launch", program=CART, breakpoints=at(CART, "dumps"))
    assert (await agent.snap("step_in", just_my_code=False))["location"]["function"] == "dumps"
    assert (await agent.snap("step_over"))["location"]["function"] == "dumps"


async def test_condition_hit_condition_and_logpoint(agent):
    await agent("launch", program=CART)
    lines = [
        {"line": line_of(CART, "add"), "condition": "i > 0", "hit_condition": "3"},
        {"line": line_of(CART, "fee"), "log_message": "qty {order['qty']}"},
    ]
    await agent("set_breakpoints", file=CART, lines=lines)
    stop = await agent.snap("continue")
    assert (values(stop)["i"], stop["output"]) == ("3", "qty 0\nqty 1\nqty 2\nqty 3\n")
    assert [each["hits"] for each in (await agent("breakpoints"))["breakpoints"]] == [1, 4]


async def test_two_breakpoints_on_one_line_both_fire(agent):
    stop = await agent.snap(
        "launch", program=CART, breakpoints=[f"{at(CART, 'add')} if i == {n}" for n in (1, 4)]
    )
    assert (values(stop)["i"], stop["breakpoint_ids"]) == ("1", ["b1"])
    assert values(await agent.snap("continue"))["i"] == "4"


@pytest.mark.parametrize("name", ["total", "Cart.total", "cart.Cart.total"])
async def test_function_breakpoint(agent, name):
    assert (await agent.snap("launch", program=CART, breakpoints=name))["location"]["function"] == "total"


async def test_typo_in_a_condition_is_never_silent(agent):
    assert "==" in await agent.fails(
        "bad_request", "launch", program=CART, breakpoints=f"{at(CART, 'add')} if i = 3"
    )
    stop = await agent.snap("launch", program=CART, breakpoints=f"{at(CART, 'add')} if totl > 3")
    assert "NameError" in stop["notes"][0]


@pytest.mark.parametrize(("mark", "shift", "lands"), [("rate", 1, "fee"), ("docstring", 0, "start")])
async def test_line_without_code_moves_forward_and_says_so(agent, mark, shift, lands):
    asked = line_of(CART, mark) + shift
    reply = await agent("launch", program=CART, breakpoints=f"{CART}:{asked}")
    assert reply["breakpoints"][0]["moved_from"] == asked
    assert reply["snapshot"]["location"]["line"] == line_of(CART, lands)


async def test_exit_lists_breakpoints_that_never_fired(agent, write):
    other = write("other.py", "x = 1\n")
    wanted = [at(CART, "unused"), f"{at(CART, 'add')} if i > 50", f"{other}:1", "missing"]
    end = await agent.snap("launch", program=CART, breakpoints=wanted)
    assert [each["message"] for each in end["never_fired"]] == [
        "the line never ran",
        "its condition was false on all 6 passes",
        "the program never loaded this file",
        "no function of that name was called",
    ]


@pytest.mark.parametrize(
    ("location", "words"), [("crt.py:3", "Did you mean cart.py"), ("cart.py:900", "no line 900")]
)
async def test_impossible_breakpoint_starts_nothing(agent, location, words):
    assert words in await agent.fails(
        "bad_request", "launch", program=CART, cwd=CART.parent, breakpoints=location
    )
    assert (await agent("sessions"))["sessions"] == []


async def test_other_spellings_of_a_path_with_spaces_and_other_scripts(agent, write, tmp_path):
    program = write("my prögram/计算.py", "x = 'é'\nprint(x)\n")
    needs.link(tmp_path / "link", program.parent)
    stop = await agent.snap("launch", program=program, cwd=tmp_path, breakpoints="link/../link/计算.py:2")
    assert values(stop) == {"x": "'é'"}


async def test_reading_and_changing_values(agent):
    stop = await agent.snap("launch", program=CART, breakpoints=at(CART, "dumps"))
    orders = named(stop["locals"], "orders")["variables_ref"]
    page = await agent("variables", variables_ref=orders, start=2, count=2)
    assert (list(values(page["variables"])), page["total"]) == (["2", "3"], 6)
    assert await agent.value("[o['qty'] for o in orders if o['qty'] > i - 2]") == "[4, 5]"
    assert await agent.value("i + 250", hex=True) == "0xff"
    assert "NameError" in await agent.fails("bad_request", "evaluate", expression="nope")
    assert "context=repl" in await agent.fails("bad_request", "evaluate", expression="i = 3")
    caller = (await agent("stack_trace"))["frames"][1]["id"]
    assert list(values((await agent("variables", frame_id=caller))["variables"])) == ["orders"]
    assert [each["name"] for each in (await agent("scopes"))["scopes"]] == ["Locals", "Globals"]
    assert named((await agent("completions", text="ord"))["completions"], "orders")
    assert named((await agent("modules"))["modules"], "__main__")
    assert "def total" in await agent.text("source")
    await agent("set_variable", name="total", value="1.5")
    await agent("set_expression", expression="i", value="len(orders) * 2")
    assert (await agent.snap("continue"))["output"] == '{"i": 12, "total": 1.5}\n'


async def test_reference_from_before_a_resume_is_refused(agent):
    stop = await agent.snap("launch", program=CART, breakpoints=at(CART, "add"))
    await agent("continue")
    old = named(stop["locals"], "order")["variables_ref"]
    assert "stale" in await agent.fails("wrong_state", "variables", variables_ref=old)
    assert "stale" in await agent.fails(
        "wrong_state", "evaluate", expression="1", frame_id=stop["called_from"][0]["id"]
    )


async def test_goto_jumps_or_says_why_not(agent):
    await agent("launch", program=CART, breakpoints=at(CART, "dumps"))
    await agent.fails("adapter_failed", "goto", target_line=line_of(CART, "unused"))
    assert (await agent.snap("goto", target_line=line_of(CART, "start")))["location"]["line"] == line_of(
        CART, "start"
    )
    assert values(await agent.snap("step_over")) == {"total": "0"}


async def test_restart_keeps_watches_and_finds_text_again(agent, write):
    program = write("p.py", "a = 1\nprint(a)\n")
    await agent("launch", program=program, breakpoints=f"{program}:/print/")
    await agent("add_watch", expression="a * 2")
    await agent("add_watch", expression="b")
    assert "NameError" in (await agent.snap("list_watches"))["watches"][1]["error"]
    await agent("remove_watch", watch_id="w2")
    write("p.py", "a = 1\na += 4\nprint(a)\n")
    stop = await agent.snap("restart")
    assert (stop["location"]["line"], [each["value"] for each in stop["watches"]]) == (3, ["10"])


async def test_huge_values_give_small_replies(agent, write):
    program = write(
        "big.py",
        """
        class Hostile:
            def __repr__(self):
                while True:
                    pass
        text, items, cycle, hostile = "x" * 10_000_000, list(range(1_000_000)), [], Hostile()
        cycle.append(cycle)
        globals().update({f"v{n}": n for n in range(2000)})
        print(len(text))  # mark: end
        """,
    )
    stop = await agent.snap("launch", program=program, breakpoints=at(program, "end"))
    assert stop["more_locals"] == 2004 - len(stop["locals"])
    assert "10000000 chars" in await agent.value("text")
    items = named(stop["locals"], "items")["variables_ref"]
    assert values((await agent("variables", variables_ref=items, start=999_999))["variables"]) == {
        "999999": "999999"
    }
    assert "more: call variables start=" in await agent.text("variables", start=1000)


async def test_endless_expression_times_out_and_the_session_lives(agent):
    await agent("launch", program=CART, breakpoints=at(CART, "add"))
    await agent.fails("timeout", "evaluate", expression="sum(1 for _ in iter(int, 1))", timeout_ms=100)
    assert await agent.value("i") == "0"


@pytest.mark.parametrize("redact", [True, False])
async def test_secrets_in_values_and_output(write, redact):
    program = write(
        "p.py", "import os\npassword = os.environ['P']\nprint('DB_PASSWORD=' + password)\nprint()\n"
    )
    async with connected(redact_secrets=redact) as agent:
        text = await agent.text("launch", program=program, env={"P": "hunter2"}, breakpoints=f"{program}:4")
        assert text.count("hunter2") == (0 if redact else 2)


async def test_terminate_lets_the_program_clean_up_then_forces_it(agent, write):
    program = write(
        "p.py",
        """
        import os, time
        try:
            os.write(1, b"resumed")
            time.sleep(60)
        finally:
            print("cleaned up", os.getpid())
            time.sleep(60)
        """,
    )
    await agent("launch", program=program, breakpoints=f"{program}:3")
    await agent("continue", timeout_ms=0)
    await agent.read_until("resumed")
    end = await agent.snap("terminate")
    assert end["output"].startswith("cleaned up")
    assert await gone(int(end["output"].split()[2]))


async def test_a_private_name_is_read_as_in_its_class(agent, write):
    program = write(
        "cache.py",
        """
        class Cache:
            def __init__(self):
                self.__size = 2
                print(self.__size)  # mark: show
        Cache()
        """,
    )
    await agent("launch", program=program, breakpoints=f"{at(program, 'show')} if self.__size == 2")
    await agent("set_expression", expression="self.__size", value="self.__size + 1")
    assert await agent.value("self.__size, self.__class__.__name__") == "(3, 'Cache')"
    assert (await agent.snap("continue"))["output"].strip() == "3"
