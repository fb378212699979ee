"""A Node program runs as it does alone, and what cannot be seen of it is said."""

import json
import subprocess

import pytest

from tests.support import needs

pytestmark = pytest.mark.anyio

SPIED = """
    let calls = 0;
    const spy = () => String(++calls);
    class Ticket {
      toString() { return spy(); }
      get late() { return spy(); }
      get [Symbol.toStringTag]() { return spy(); }
      [Symbol.toPrimitive]() { return spy(); }
      [Symbol.for("nodejs.util.inspect.custom")]() { return spy(); }
      use(proxy, day, promise) {
        const all = [this, proxy, day, promise];
        return all.length; // here
      }
    }
    class Day extends Date { toISOString() { return spy(); } }
    const traps = { get: spy, has: spy, ownKeys: () => [spy()], getPrototypeOf: () => (spy(), null) };
    const ticket = new Ticket();
    ticket.use(new Proxy({ n: 1 }, traps), new Day(0), Promise.resolve(ticket));
    console.log("calls", calls);
    """
HERE = "app.js:/return all.length/"
LOOKS_AROUND = """
    const { execFileSync, execSync } = require("child_process");
    const { Worker, isMainThread } = require("worker_threads");
    const ours = (text) => text.match(/^(NODE_OPTIONS|VSCODE_INS|LD_PRELOAD|_HALTPOINT)\\w*/gm);
    const who = isMainThread ? process.argv[2] ?? "main" : "worker";
    const names = Object.keys(process.env).join("\\n");
    require("fs").writeSync(1, `${who} ${ours(names)} [${process.execArgv}]\\n`);
    if (who === "main") {
      process.on("worker", () => console.log("a worker"));
      console.log("env", ours(execSync("env").toString()));
      console.log(execFileSync(process.execPath, [__filename, "child"], { env: {} }).toString().trim());
      new Worker(__filename, { env: {} }).on("exit", () => new Worker(__filename));
      process.exitCode = 3;
    }
    """


@pytest.fixture(params=[{}, {"adapter": "js-debug"}], ids=["collector", "js-debug"])
def engine(request):
    needs.debugger("js-debug") if request.param else needs.program("node")
    return request.param


async def test_traces_run_none_of_the_programs_code(agent, write, engine):
    given = {"program": write("app.js", SPIED), **engine}
    values = await agent("@trace_values", at=HERE, expressions=["all", "proxy"], **given)
    call = await agent("@trace_call", function="use", **given)
    assert [each["output"].strip() for each in (values, call)] == ["calls 0"] * 2
    assert "1970" in json.dumps(values)


async def test_a_stop_runs_none_of_the_programs_code(agent, write):
    needs.debugger("js-debug")
    await agent("launch", program=write("app.js", SPIED), breakpoints=[HERE])
    await agent("add_watch", expression="ticket")
    for expression in ("this", "proxy", "day", "all"):
        shown = await agent("evaluate", expression=expression)
        if reference := shown.get("variables_ref"):
            await agent("variables", variables_ref=reference)
    assert (await agent("stack_trace"))["frames"][0]["name"] == "Ticket.use"
    await agent("continue")
    assert "calls 0" in json.dumps(await agent("output"))


@pytest.mark.parametrize("line", ["return order.lines.length;", "throw order;", "JSON.parse(order);"])
async def test_a_line_that_throws_is_counted_once(agent, write, engine, line):
    program = write("app.js", f"function total(order) {{\n  {line}\n}}\ntotal({{ id: 4 }});\n")
    answer = await agent("@trace_values", program=program, at="app.js:2", **engine)
    assert (answer["verdict"].startswith("1 hit"), answer["exit_code"]) == (True, 1)


async def test_a_call_that_throws_at_once_is_counted_once(agent, write):
    needs.program("node")
    source = "function f(x) {\n  return x.a.b;\n}\nfor (const n of [1, 2, 3]) try { f(n); } catch {}\n"
    answer = await agent("@trace_call", program=write("app.js", source), function="f", call=2)
    assert (answer["call"], answer["verdict"][:18]) == ("call 2 of 3", "f raised TypeError")


async def test_the_environment_is_the_programs_own(agent, write, engine):
    needs.program("env")
    program = write("app.js", LOOKS_AROUND)
    alone = subprocess.run(["node", program], capture_output=True, text=True, check=False)
    answer = await agent(
        "@trace_values", program=program, at="app.js:/writeSync/", expressions=["who"], **engine
    )
    assert (sorted(answer["output"].splitlines()), answer["exit_code"]) == (
        sorted(alone.stdout.splitlines()),
        3,
    )
    assert "env` was started, and not entered" in json.dumps(answer)
    assert engine or answer["verdict"].startswith("4 hits")


@pytest.mark.parametrize(
    ("running", "said"),
    [
        ("(0, eval)(text)", "1 hit"),
        ("require('vm').runInNewContext(text)", "1 hit"),
        ("new Function(text)()", "code given to eval or vm has the text of lib.js:2"),
        (
            "fs.writeFileSync(__dirname + '/out.js', text); require('./out.js')",
            "out.js has the text of lib.js:2",
        ),
    ],
)
async def test_code_under_another_name_is_seen_or_named(agent, write, running, said):
    needs.program("node")
    write("lib.js", "function double(number) {\n  return number + number;\n}\ndouble(2);\n")
    source = f"const fs = require('fs'), text = fs.readFileSync(__dirname + '/lib.js', 'utf8');\n{running};\n"
    answer = await agent("@trace_values", program=write("app.js", source), at="lib.js:2")
    assert said in json.dumps(answer)
    assert "never" not in answer["verdict"]


async def test_slow_work_is_told_from_a_busy_loop(agent, write, engine):
    loop = "  for (let i = 0; i < n; i++) {\n    all += i % 3;\n  }\n"
    source = f"function sum(n) {{\n  let all = 0;\n{loop}}}\nsum(1e15);\n"
    program = write("app.js", source)
    target = {"program": program, **engine} if engine else {"command": ["sh", "-c", f"node {program}"]}
    answer = await agent("@diagnose", timeout_ms=2500, **target)
    assert answer["verdict"].startswith("unfinished: slow, and still making progress")
