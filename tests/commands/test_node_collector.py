"""Evidence from inside Node, with no js-debug installed."""

import pytest

from tests.support import needs
from tests.support.agent import holds, named, values

pytestmark = pytest.mark.anyio


@pytest.fixture
def run(ask, write, monkeypatch):
    needs.program("node")
    monkeypatch.setattr(needs.adapter_class("js-debug"), "find", classmethod(lambda cls: None))

    async def on(tool, source, name="app.js", **given):
        return await ask(tool, program=write(name, source), **given)

    return on


@pytest.mark.parametrize("name", ["app.js", "app.mjs", "app.ts"])
async def test_an_uncaught_error_has_its_values_and_its_cause(run, name):
    source = """
        async function load(user) {
          await 0;
          try {
            return user.address.city;
          } catch (cause) {
            throw new RangeError("no city", { cause });
          }
        }
        load({ id: 7, address: null });
        """
    answer = await run("diagnose", source, name)
    assert (answer["verdict"], answer["exit_code"]) == ("exception: RangeError: no city", 1)
    assert values(answer["related"][0]["frames"][0]) == {
        "user": "{id: 7, address: null}",
        "user.address": "null",
    }


async def test_nothing_of_the_programs_is_run_to_show_a_value(run):
    source = """
        const spy = () => console.log("called");
        function fail(a, b) {
          throw new Error(typeof a + typeof b);
        }
        const traps = { get: spy, ownKeys: spy, getPrototypeOf: spy };
        fail({ get x() { spy(); }, toString: spy }, new Proxy({}, traps));
        """
    answer = await run("diagnose", source)
    assert "[Getter]" in values(answer["frames"][0])["a"]
    assert "called" not in answer["output"]


async def test_a_busy_loop_is_told_from_an_idle_one(run):
    busy = await run(
        "diagnose",
        "function spin(limit) {\n  for (let i = 0; i != limit; i += 2);\n}\nspin(7);\n",
        timeout_ms=1000,
    )
    assert (busy["kind"], busy["frames"][0]["name"], values(busy["frames"][0])) == (
        "busy loop",
        "spin",
        {"limit": "7"},
    )
    idle = await run("diagnose", "setInterval(() => {}, 1000);\n", timeout_ms=1000)
    assert idle["verdict"] == "blocked: the event loop still turns, kept alive by 1 timer"


async def test_values_are_summed_up(run):
    source = "for (const item of [1, 2.5, NaN, null, 'a']) {\n  String(item);\n}\n"
    answer = await run(
        "trace_values", source, at="app.js:2", expressions=["item", "absent"], when="item !== 1"
    )
    assert named(answer["values"], "item")["all"] == ["2.5", "nan", "null", "'a'"]
    assert named(answer["values"], "absent")["errors"]["message"] == "ReferenceError: absent is not defined"


@pytest.mark.parametrize("expression", ["a +", "a = 1", "1); (2"])
async def test_an_expression_that_is_wrong_or_assigns_is_refused(ask, write, expression):
    needs.program("node")
    write("app.js", "let a;\n")
    assert expression in await ask.refusal(
        "bad_request", "trace_values", command="node app.js", at="app.js:1", when=expression
    )


async def test_a_call_is_followed_over_an_await_and_to_its_error(run):
    source = """
        const check = (n) => { if (n > 2) throw new RangeError("big"); return n; };
        async function work(n) {
          const first = await Promise.resolve(n);
          const second = check(first);
          return second;
        }
        Promise.allSettled([work(1), work(2), work(3)]);
        """
    second = await run("trace_call", source, function="work", call=2)
    holds(second, verdict="work returned Promise { 2 }", call="call 2 of 3")
    assert [values(each.get("changed", [])) for each in second["steps"]] == [
        {"first": "2"},
        {"second": "2"},
        {},
    ]
    assert (await run("trace_call", source, function="work", call=3))[
        "verdict"
    ] == "work raised RangeError: big"


async def test_recursion_and_loops_stay_short(run):
    source = """
        const fib = (n) => (n < 2 ? n : fib(n - 1) + fib(n - 2));
        function sum(count) {
          let all = 0;
          for (let i = 0; i < count; i++) {
            all += i;
          }
          return all + fib(20);
        }
        sum(100);
        """
    answer = await run("trace_call", source, function="sum")
    assert answer["verdict"] == "sum returned 11715"
    assert len(answer["steps"]) < 10


async def test_a_listener_of_the_process_has_no_frame_of_ours_under_it(run):
    source = """
        for (const event of ["beforeExit", "exit", "unhandledRejection", "own"])
          process.once(event, () => console.log(event, Error().stack.includes(".cjs")));
        setImmediate(() => console.log(process.emit("own"), process.emit("own")));
        Promise.reject(new Error("lost"));
        """
    lines = ["unhandledRejection false", "own false", "true false", "beforeExit false", "exit false"]
    assert (await run("diagnose", source))["output"].splitlines() == lines


async def test_the_fields_that_the_function_names_come_first(run):
    source = """
        function stop(given) {
          if (!given.field58) return;
          throw new Error(typeof given);
        }
        stop(Object.fromEntries([...Array(60).keys()].map((n) => [`field${n}`, n])));
        """
    assert values((await run("diagnose", source))["frames"][0])["given"].startswith("{field58: 58, field0: 0")


@pytest.mark.parametrize("reporter", ["tap", "spec"])
async def test_node_test_is_counted_as_it_counts(ask, write, reporter):
    needs.program("node")
    source = """
        const { test } = require("node:test");
        test("throws", (t) => { console.log("own words"); throw new Error(t.name + typeof t); });
        test("late", { timeout: 20 }, () => new Promise((done) => setTimeout(done, 200)));
        """
    command = ["node", "--test", f"--test-reporter={reporter}", str(write("a.test.js", source))]
    answer = await ask("diagnose", command=command)
    assert answer["tests"] == {"passed": 0, "failed": 1, "skipped": 0, "cancelled": 1}
    assert "t" not in values(answer["frames"][0])
    assert "own words" in answer["output"]
    assert "duration_ms" not in answer["output"]


async def test_a_built_in_namespace_is_not_traced_as_a_value(run):
    answer = await run("trace_values", "let n = -2;\nn = Math.abs(n);\n", at=["app.js:/Math.abs/"])
    assert [each["name"] for each in answer["values"]] == ["n"]
