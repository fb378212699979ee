import sys

import pytest

from tests.support import needs
from tests.support.agent import PROGRAMS, at, line_of, named, values

pytestmark = pytest.mark.anyio

SHOP = PROGRAMS / "python" / "shop.py"


@pytest.fixture(params=[None, "python3.9", "python3.13"])
def runtime(request):
    return request.param and needs.program(request.param)


@pytest.fixture
def trace(agent, write):
    async def run(tool, source, **arguments):
        program = write("p.py", source)
        return await agent(f"@trace_{tool}", program=program, cwd=program.parent, **arguments)

    return run


async def test_first_hit_that_breaks_expect_has_its_locals_and_stack(agent, runtime):
    answer = await agent("@trace_values", program=SHOP, at=at(SHOP, "add"), expect="f >= 0", runtime=runtime)
    assert (answer["hits"], answer["exit_code"], answer["output"]) == (6, 3, "total -6\n")
    assert named(answer["values"], "f")["all"] == ["0", "2", "4", "6", "-8", "-10"]
    expect = answer["expect"]
    assert (expect["failures"], expect["hit"], values(expect["frames"][0])["i"]) == (2, 5, "4")
    assert expect["frames"][1]["line"] == line_of(SHOP, "main")


async def test_summary_of_many_hits(trace):
    source = """
        for n in range(50_000):
            x = None if n == 30_000 else float("nan") if n == 40_000 else n % 3
            pass  # here
    """
    answer = await trace(
        "values", source, at="p.py:/# here/", expressions=["n", "x", "10 // x"], when="n >= 10"
    )
    n, x, share = answer["values"]
    assert (answer["hits"], n["first"], n["last"], n["min"], n["max"]) == (
        49_990,
        "10",
        "49999",
        "10",
        "49999",
    )
    assert (x["none"], x["nan"]) == ({"count": 1, "first_hit": 29_991}, {"count": 1, "first_hit": 39_991})
    assert [each["name"] for each in x["types"]] == ["int", "NoneType", "float"]
    assert x["commonest"][0] == {"value": "1", "count": 16_663}
    assert share["errors"]["first_hit"] == 3
    assert "ZeroDivisionError" in share["errors"]["message"]


async def test_mutable_value_is_shown_as_it_was(trace):
    answer = await trace("values", "seen = [[]]\nfor n in range(3):\n    seen[0].append(n)\n", at="p.py:3")
    assert named(answer["values"], "seen")["all"] == ["[[]]", "[[0]]", "[[0, 1]]"]


@pytest.mark.parametrize(
    ("source", "location", "expression", "seen"),
    [
        (
            "n = 0\nwhile n < 2:\n    n += 1\n    if n == 1: continue\n    pass",
            "p.py:2",
            "n",
            ["0", "1", "2"],
        ),
        ("xs = [n * 2 for n in range(3) if n]", "p.py:1", "n", ["1", "2"]),
        ("sorted([2, 1], key=lambda n: -n)", "p.py:1", "n", ["2", "1"]),
        ("for n in (0, 1):\n    if n: pass\n    else:\n        pass", "p.py:3", "n", ["0"]),
        ("def f(n):\n    'doc'\n    return n\nf(4)", "f", "f.__doc__, f(n + 1)", ["('doc', 5)"]),
        ("import json\njson.loads('7')", "json/decoder.py:/obj, end = self.raw_decode(s/", "s", ["'7'"]),
    ],
)
async def test_kinds_of_place(trace, source, location, expression, seen):
    assert (await trace("values", source, at=location, expressions=expression))["values"][0]["all"] == seen


async def test_location_that_is_never_reached_says_why(agent, write):
    other = write("other.py", "x = 1\n")
    places = [f"{other}:1", "missing", f"{at(SHOP, 'add')} if i > 9", f"{at(SHOP, 'fee')} if nope"]
    answer = await agent("@trace_values", program=SHOP, at=places)
    messages = [each["message"] for each in answer["locations"]]
    for words, message in zip(
        ["never loaded", "no function", "false on all 6", "NameError"], messages, strict=True
    ):
        assert words in message


@pytest.mark.parametrize(
    "ending", ["while True: pass", "import os; os._exit(0)", "import os; os.kill(os.getpid(), 9)"]
)
async def test_evidence_survives_any_ending(trace, ending):
    answer = await trace(
        "values", f"for n in range(5):\n    pass\n{ending}", at="p.py:2", expressions="n", timeout_ms=1500
    )
    assert answer["values"][0]["last"] == "4"


@pytest.mark.parametrize("method", ["spawn", *(["fork"] if sys.platform == "linux" else [])])
async def test_hits_in_child_processes_add_up(trace, method):
    source = f"""
        import multiprocessing
        def work(n):
            return n
        if __name__ == "__main__":
            work(100)
            context = multiprocessing.get_context("{method}")
            children = [context.Process(target=work, args=(n,)) for n in (1, 2)]
            for child in children: child.start(); child.join()
    """
    answer = await trace("values", source, at="p.py:3")
    assert (answer["hits"], answer["values"][0]["min"], answer["values"][0]["max"]) == (3, "1", "100")


async def test_probe_reaches_test_modules_and_leaves_no_trace_in_caches(agent, write, tmp_path):
    write("lib.py", "def double(n):\n    return n * 2\n")
    write("test_m.py", "import lib\ndef test_it():\n    got = lib.double(2)\n    assert got == 4\n")
    asked = {"test": "test_m.py", "cwd": tmp_path, "env": {"PYTHONDONTWRITEBYTECODE": None}}
    for _ in range(2):
        answer = await agent("@trace_values", **asked, at=["lib.py:2", "test_m.py:4"])
        assert [each["first"] for each in answer["values"]] == ["2", "4"]
        await agent("@diagnose", **asked)
    caches = list(tmp_path.glob("__pycache__/*.pyc"))
    assert len(caches) == 2
    assert not any(b"__haltpoint" in each.read_bytes() for each in caches)


async def test_call_shows_changes_callees_and_folded_loops(agent, write, runtime):
    program = write(
        "p.py",
        """
        class Cart:
            def total(self, prices):
                self.seen = 0
                total = 0
                for price in prices:
                    if price == 500:
                        self.seen += 1
                    total += tax(price)
                return total
        def tax(price):
            return price * 2
        Cart().total([1])
        Cart().total(range(1000))
        """,
    )
    text = await agent.text(
        "@trace_call", program=program, function="Cart.total", when="len(prices) > 1", runtime=runtime
    )
    assert text.startswith("p.Cart.total returned 999000\n")
    for shown in (
        "self.seen=0",
        "rounds 2 to 500 of line 5 folded",
        "self.seen=1",
        "tax(999) -> 1998  total=999000",
    ):
        assert shown in text
    assert len(text) < 1200


async def test_generators_coroutines_recursion_and_exceptions(trace, runtime):
    source = """
        import asyncio
        def count():
            yield 1
            yield 2
        async def inner(n):
            await asyncio.sleep(0)
            return n + 1
        async def outer():
            got = await inner(1)
            return got
        def down(n):
            try:
                return down(n - 1) if n else 1 / 0
            finally:
                n = -1
        list(count()); asyncio.run(outer()); down(3)
    """
    generator = await trace("call", source, function="count", runtime=runtime)
    assert ([each.get("yielded") for each in generator["steps"]], generator["returned"]) == (
        ["1", "2"],
        "None",
    )
    coroutine = await trace("call", source, function="outer", runtime=runtime)
    assert coroutine["steps"][0]["calls"] == [{"name": "inner", "arguments": "1", "result": "2"}]
    assert (coroutine["returned"], "raised" in coroutine["steps"][0]) == ("2", False)
    recursion = await trace("call", source, function="down", call=3, runtime=runtime)
    assert (values(recursion["arguments"]), recursion["raised"]) == (
        {"n": "1"},
        "ZeroDivisionError: division by zero",
    )
    assert recursion["steps"][1]["calls"][0]["raised"] == "ZeroDivisionError"


async def test_ambiguous_or_missing_call_says_what_there_is(agent, write):
    program = write(
        "p.py", "class A:\n    def run(self): pass\nclass B:\n    def run(self): pass\nA().run(); B().run()\n"
    )
    message = await agent.fails("bad_request", "@trace_call", program=program, function="run")
    assert ("p.A.run" in message, "p.B.run" in message) == (True, True)
    assert "had 1 call, so there is no call 2" in await agent.text(
        "@trace_call", program=program, function="B.run", call=2
    )
    assert "never called" in await agent.text("@trace_call", program=program, function="walk")


async def test_call_that_never_returns_is_shown_so_far(trace):
    answer = await trace(
        "call", "def spin(n):\n    while True:\n        n += 1\nspin(0)", function="spin", timeout_ms=1500
    )
    assert "had not returned" in answer["verdict"]
    assert any("folded_rounds" in each for each in answer["steps"])


async def test_long_call_is_cut_in_the_middle(agent, write):
    program = write("p.py", "def f():\n" + "".join(f"    v = {n}\n" for n in range(900)) + "f()\n")
    text = await agent.text("@trace_call", program=program, function="f")
    assert ("v=0\n" in text, "steps left out" in text, "v=899" in text) == (True, True, True)


async def test_line_that_is_never_reached_says_whether_its_function_ran(agent, write):
    program = write("p.py", "def f(n):\n    if n:\n        print(n)\ndef g():\n    print()\nf(0)\nf(0)\n")
    answer = await agent("@trace_values", program=program, at=[f"{program}:3", f"{program}:5"])
    assert [each["message"] for each in answer["locations"]] == [
        "never reached, as f ran 2 times without getting to this line",
        "never reached, as g was never called",
    ]


async def test_every_step_of_a_long_call_is_shown_or_counted(trace):
    answer = await trace(
        "call", "def long():\n" + "    n = 1\n" * 3500 + "long()\n", function="long", timeout_ms=100_000
    )
    assert sum(step.get("left_out", 1) for step in answer["steps"]) == 3500


async def test_no_metaclass_is_asked_to_compare_or_hash(agent, trace, tmp_path):
    source = """
        import os
        class Touchy(type):
            __eq__ = __hash__ = lambda *classes: os._exit(9)
        class Box(metaclass=Touchy):
            size = 0
        def grow(box, boxes):
            box.size = 2
            return boxes[0].size
        box = Box()
        grow(box, [box])
        """
    call = await trace("call", source, function="grow")
    assert (call["exit_code"], values(call["steps"][0]["changed"])["box.size"]) == (0, "2")
    hits = await trace("values", source, at="p.py:8", expressions=["boxes"])
    assert (hits["exit_code"], hits["values"][0]["last"]) == (0, "[Box(size=2)]")
    stop = await agent.snap("launch", program="p.py", cwd=tmp_path, breakpoints=["p.py:8"])
    assert values(stop)["box"] == "Box(size=2)"
