"""How Java's values are shown, and what its expressions give. Each test asks much of one JVM."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.agent import PROGRAMS, at, values

pytestmark = pytest.mark.anyio

SLOW = {"timeout_ms": 90_000}  # A launch runs javac, and so does an expression with a lambda.

SHOWN = {
    "text": r'"a\"b\n€\u0000"',
    "builder": '"ab1"',
    "numbers": "[1, 2, 'c', 1.5, true, -12.50, 1180591620717411303424]",
    "times": "[2024-02-29, PT1M30S, 1970-01-01T00:00:00Z, 2024-01-02T03:04+01:00[Europe/Paris]]",
    "holders": "[Optional[LARGE], Optional.empty, 7, Path(a), 1=2]",
    "points": "[Point{x=1, y=2}, {x=3, y=4}, null]",
    "error": 'IllegalStateException("no stock") caused by ArithmeticException("zero")',
    "ring": "Order{id=1, qty=2, next=Order{…}}",
    "itself": "[[…+1]]",
    "basket": '["egg"]',
    "small": "[[], [1], [1], {}, [LARGE], {}, []]",
}

INTERPRETED = {
    "total * 2 + counts[2] - counts.length": "20",
    "7 / 2 + 7 % 4 + 1 / 2.0": "6.5",
    "Integer.MAX_VALUE + 1": "-2147483648",
    "(-8 >>> 28) + (1L << 33) + ~0": "8589934606",
    "0.1f + 0.2f": "0.3",
    "(char) ('a' + 1)": "'b'",
    "total > 5 ? 1 : 2.0": "1.0",
    "none != null && none.qty > 0": "false",
    'name == "egg" && name.equals("egg") && boxed == 1000': "true",
    "name + 1 + 'c' + null + 1.5f + boxed + Size.SMALL": '"egg1cnull1.51000SMALL"',
    "orders.get(1).qty + orders.get(0).twice() + scaled(2) + this.rate": "26",
    'stock.get("egg") + extra.intValue() + weights.get(0)': "15.5",
    "pick(thing) + pick(name) + pick(1) + pick(boxed) + pick(1, 2) + pick()": (
        '"objectstringlongobjectvarargs 2varargs 0"'
    ),
    'String.format("%d %s", total, name)': '"10 egg"',
    "thing.length() + ((String) thing).length()": "8",
    "thing instanceof String s && s.length() == 4 && !(thing instanceof List<?>)": "true",
    "Math.max(total, 2L) + java.lang.Math.abs(-1) + Unused.answer + Other.seven()": "60",
    'nCopies(2, "a")': '["a", "a"]',
    'new BigDecimal("1.10").add(BigDecimal.ONE)': "2.10",
    "new Order(9, 1)": "Order{id=9, qty=1, next=null}",
    "new int[][] {{1}, {2, 3}}": "[[1], [2, 3]]",
    "new String[2][1]": "[[null], [null]]",
    "List.of(1, 2).contains(2) && Arrays.equals(counts, counts.clone())": "true",
    "new StringBuilder(name).append(1).reverse().length()": "4",
    "Map.Entry.class.getName() + int.class": '"java.util.Map$Entryint"',
    "SECONDS.toMillis(2) + new Line().price": "2003",
    'name.contains("gg") && !name.startsWith("g") && !name.isEmpty()': "true",
    "++small": "-128",
    "counts[0] += 1.9": "2",
    "boxed = 5": "5",
}

COMPILED = {
    "orders.stream().filter(o -> o.qty > 5).map(o -> o.id).toList()": "[2]",
    "orders.stream().mapToInt(Order::twice).map(this::scaled).sum()": "72",
    "orders.stream().collect(Collectors.toMap(o -> o.id, o -> scaled(o.twice()) + total))": "{1: 40, 2: 52}",
    "weights.stream().mapToDouble(T::doubleValue).sum() + extra.doubleValue()": "4.0",
    "IntStream.of(3).mapToObj(name -> new Order(name, Other.seven())).toList()": (
        "[Order{id=3, qty=7, next=null}]"
    ),
    "switch (Size.LARGE) { case SMALL -> 1; case LARGE -> { int n = total; yield n + printed; } }": "10",
    "Stream.of(this).map(shop -> shop.new Line().price).toList()": "[3]",
    "orders.forEach(o -> { total += o.qty++; rate *= 2; o.next = o; })": "void",
    "orders.get(0).next.qty": "6",
}

REFUSED = {
    "totl": "totl is not in scope. In scope: total,",
    "orders.get(0).qyt": "Order has no field qyt. It has: ",
    "name.length": "It is a method: write name.length().",
    "orders[0]": "Write orders.get(0).",
    "name.lenght()": "String has no method lenght. It has: length,",
    "scaled(name)": "Main has scaled(int), but none for (String).",
    "none.qty": "NullPointerException: none is null",
    "counts[3]": "ArrayIndexOutOfBoundsException: index 3, length 3",
    "total / 0": "ArithmeticException",
    "fail()": 'fail() threw IllegalStateException("no stock") caused by ArithmeticException("zero")',
    "total = 1.5": "double cannot be assigned to int. Cast it",
    "(Integer) thing": "String cannot be cast to Integer",
    "name == 'egg'": "Strings take double quotes.",
    "total +": "Not a Java expression",
    "1) + (2": "brackets do not match",
    "orders.stream().map(o -> o.qty + totl).toList()": "totl is not in scope",
    "orders.stream().map(o -> o.price).toList()": "cannot find symbol; symbol: variable price",
    "orders.stream().map(o -> none.twice()).toList()": "The expression threw NullPointerException",
}


@pytest.fixture
def source(tmp_path):
    needs.debugger("jdi")
    shutil.copytree(PROGRAMS / "java" / "values", tmp_path, dirs_exist_ok=True)
    return tmp_path / "shop" / "Main.java"


@pytest.fixture(params=["default", "newest"])
def runtime(request):
    """The JDK's collections change their fields from one release to another."""
    if request.param == "default":
        return None
    found = sorted(Path("/usr/lib/jvm").glob("*-2[1-9]-*/bin/java"))
    return found[-1] if found else pytest.skip("no JDK 21 or newer is in /usr/lib/jvm")


async def answers(agent, expressions):
    """Each expression's value, or its error."""
    found = {}
    for expression in expressions:
        result = await agent.raw("evaluate", expression=expression, format="json", **SLOW)
        answer = result.structured_content
        found[expression] = answer["error"]["message"] if result.is_error else answer["value"]
    return found


async def members(agent, expression, **arguments):
    reference = (await agent("evaluate", expression=expression))["variables_ref"]
    return values((await agent("variables", variables_ref=reference, **arguments))["variables"])


async def test_values_are_shown_by_their_contents_without_running_code(agent, source, runtime):
    await agent("launch", program=source, runtime=runtime, breakpoints=[at(source, "show")], **SLOW)

    shown = values((await agent("variables"))["variables"])

    assert {name: shown[name] for name in SHOWN} == SHOWN
    assert re.fullmatch(r'"x+"…\+4999\d{3}', shown["huge"])
    assert re.fullmatch(r"\[(7, )+…\+9999\d\d]", shown["million"])
    assert sorted(re.findall(r'"\w": \d|\d', shown["unordered"])) == ['"a": 1', '"b": 2', "1", "2", "3"]
    assert list((await members(agent, "sequences")).values()) == ["[1, 2, 3]"] * 23
    assert list((await members(agent, "maps")).values()) == ['{SMALL: "s"}'] * 13
    assert await members(agent, "million", start=999_999, count=5) == {"[999999]": "7"}
    assert await members(agent, "wrapped", start=1, count=1) == {"[1]": "2"}
    assert await members(agent, "basket") == {"[0]": '"egg"', "size": '"big"'}
    assert await agent.value("printed") == "0"


async def test_expressions_mean_what_they_mean_in_java(agent, source, runtime):
    marks = [at(source, mark) for mark in ("work", "lambda", "inner")]
    await agent("launch", program=source, runtime=runtime, breakpoints=marks, **SLOW)
    in_lambda = {"orders.stream().mapToInt(o -> o.qty + bonus).sum()": "22", "bonus + printed": "4"}
    in_class = {
        "bonus + rate + calls + scaled(1) + Main.this.rate": "41",
        "orders.stream().mapToInt(o -> o.id + bonus + rate + calls).sum()": "37",
    }

    refused = await answers(agent, REFUSED)
    assert {key: said for key, said in refused.items() if REFUSED[key] not in said or "\n" in said} == {}
    assert await answers(agent, INTERPRETED) == INTERPRETED
    assert await answers(agent, COMPILED) == COMPILED
    await agent("continue")
    assert await answers(agent, in_lambda) == in_lambda
    await agent("continue")
    assert await answers(agent, in_class) == in_class
    assert "total 22, rate 12" in await agent.read_until("total")


_PARKS = "java.util.concurrent.locks.LockSupport.park()"
"""It leaves the interrupt flag as it is, and the program's `join` would throw if that were set."""


async def test_call_that_blocks_is_given_up_and_the_program_still_ends(agent, source):
    await agent("launch", program=source, breakpoints=[at(source, "block")], **SLOW)

    waiting = await answers(agent, [_PARKS, "held.getCount()", "locked()"])
    end = await agent.snap("continue", **SLOW)

    assert "park() was blocked for 2 s, and was aborted" in waiting[_PARKS]
    assert waiting["held.getCount()"] == "0"
    assert "on a monitor that another thread holds" in waiting["locked()"]
    assert (end["state"], end["exit_code"]) == ("terminated", 0)
    assert "printed 0" in await agent.read_until("printed")
