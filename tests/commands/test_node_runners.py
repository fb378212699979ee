"""vitest, jest, mocha and node:test, each the real one, on TypeScript."""

import json
import re

import pytest

from tests.support import needs
from tests.support.agent import holds, line_of, named, values

pytestmark = pytest.mark.anyio

CART = """
    export interface Line { qty: number; cents: number }

    function rateFor(qty: number): number {
      return qty >= 10 ? 0.05 : 0;
    }

    export function total(lines: Line[]): number {
      let sum = 0;
      for (const line of lines) {
        const rate = rateFor(line.qty);
        sum += line.qty * line.cents * (1 - rate); // mark: add
      }
      return sum;
    }
    """
TESTS = """
    IMPORTS
    import { total } from '../src/cart';

    describe('cart', () => {
      it('small order', () => {
        THROWS;
        EQUAL(total([{ qty: 1, cents: 100 }]), 100);
      });
      it.skip('later', () => {});
      for (const cents of [100, 200]) {
        it(`bulk order of ${cents}`, async () => {
          const lines = [{ qty: 10, cents }];
          const got: number = await total(lines);
          EQUAL(got, 900); // mark: assert
        });
      }
    });
    """
EXPECT = ("expect(\\1).toBe(\\2)", "expect(() => total(null as any)).toThrow()")
ASSERT = ("assert.strictEqual(\\1, \\2)", "assert.throws(() => total(null as any))")
RUNNERS = {
    "vitest": (
        "vitest run",
        "import { describe, it, expect } from 'vitest';",
        EXPECT,
        "test/cart.test.ts > cart > ",
    ),
    "jest": ("jest", "", EXPECT, "cart › "),
    "mocha": ("mocha --require tsx 'test/*.ts'", "import assert from 'node:assert';", ASSERT, "cart "),
    "node:test": (
        "node --import tsx --test test/cart.test.ts",
        "import assert from 'node:assert'; import { describe, it } from 'node:test';",
        ASSERT,
        "cart > ",
    ),
}


@pytest.fixture(params=RUNNERS)
def project(request, write, tmp_path, runners):
    """The test's file, and how the runner's names for its tests begin."""
    needs.program("node")
    needs.link(tmp_path / "node_modules", runners / "node_modules")
    script, imports, (equal, throws), prefix = RUNNERS[request.param]
    write("package.json", json.dumps({"scripts": {"test": script}, "jest": {"preset": "ts-jest"}}))
    options = {"target": "es2022", "module": "commonjs", "isolatedModules": True, "esModuleInterop": True}
    write("tsconfig.json", json.dumps({"compilerOptions": options}))
    write("src/cart.ts", CART)
    text = re.sub(r"EQUAL\((.*), (\d+)\)", equal, TESTS).replace("IMPORTS", imports).replace("THROWS", throws)
    return write("test/cart.test.ts", text), prefix


async def test_failures_are_named_grouped_and_have_values(ask, project):
    file, prefix = project
    answer = await ask("diagnose", command="npm test", timeout_ms=60_000)
    names, _, message = answer["verdict"].partition("\n")
    assert names == f"failed test: 2 failures, 1 cause: {prefix}bulk order of 100, {prefix}bulk order of 200"
    assert "900" in message and "950" in message
    top = answer["frames"][0]
    assert (top["line"], values(top)) == (
        line_of(file, "assert"),
        {"got": "950", "lines": "[{qty: 10, cents: 100}]", "cents": "100"},
    )
    holds(answer, tests={"passed": 1, "failed": 2, "skipped": 1}, notes=None)


async def test_an_id_runs_one_test_and_an_unknown_one_lists_the_nearest(ask, project):
    answer = await ask("diagnose", test="test/cart.test.ts > cart > small order", timeout_ms=60_000)
    assert (answer["verdict"], answer["tests"]["passed"]) == ("exit code 0: no test failed", 1)
    refusal = await ask.refusal("bad_request", test="test/cart.test.ts::smal order", timeout_ms=60_000)
    assert "nearest are: test/cart.test.ts > small order" in refusal


async def test_the_traces_follow_the_source(ask, project, tmp_path):
    add = line_of(tmp_path / "src/cart.ts", "add")
    traced = await ask(
        "trace_values",
        test="test/cart.test.ts",
        at=f"src/cart.ts:{add}",
        expect="rate == 0",
        timeout_ms=100_000,
    )
    assert named(traced["values"], "line.cents")["all"] == ["100", "100", "200"]
    assert (traced["expect"]["hit"], values(traced["expect"]["frames"][0])["rate"]) == (2, "0.05")
    call = await ask(
        "trace_call", command="npm test", function="total", when="lines?.[0].qty > 1", timeout_ms=100_000
    )
    assert (call["verdict"], values(call["arguments"])) == (
        "total returned 950",
        {"lines": "[{qty: 10, cents: 100}]"},
    )
    step = next(each for each in call["steps"] if each["line"] == add - 1)
    assert (step["calls"], values(step["changed"])) == (
        [{"name": "rateFor", "arguments": "10", "result": "0.05"}],
        {"rate": "0.05"},
    )


@pytest.mark.parametrize(
    "target", [{"test": "test/cart.test.ts"}, {"command": "npm test"}], ids=["id", "command"]
)
async def test_launch_stops_at_the_failing_assertion(ask, project, target):
    needs.debugger("js-debug")
    stop = await ask.launch(**target)
    assert (stop["location"]["line"], values(stop)["got"]) == (line_of(project[0], "assert"), "950")


async def test_launch_stops_at_a_breakpoint_in_the_source(ask, project, tmp_path):
    needs.debugger("js-debug")
    add = line_of(tmp_path / "src/cart.ts", "add")
    stop = await ask.launch(command="npm test", breakpoints=f"src/cart.ts:{add}")
    assert (stop["location"]["line"], values(stop)["rate"]) == (add, "0")


@pytest.mark.parametrize("project", ["vitest"], indirect=True)
@pytest.mark.parametrize("pool", ["threads", "vmThreads"])
async def test_vitests_other_pools(ask, project, pool):
    answer = await ask("diagnose", command=f"vitest run --pool {pool}", timeout_ms=60_000)
    assert (values(answer["frames"][0])["got"], answer["tests"]["failed"]) == ("950", 2)


async def test_a_file_that_cannot_be_loaded_is_a_failure(ask, project, write):
    write("src/cart.ts", "const limit: any = undefined;\nexport const total = limit.cents;\n")
    answer = await ask("diagnose", command="npm test", timeout_ms=60_000)
    assert "Cannot read properties of undefined" in answer["verdict"]
    assert (answer["frames"][0]["file"], answer["frames"][0]["line"]) == ("src/cart.ts", 2)


async def test_a_rejection_that_no_test_awaits_is_reported(ask, project, write):
    file, _ = project
    stray = "Promise.reject(new Error('stray')); await new Promise((done) => setTimeout(done, 50));"
    write("test/cart.test.ts", file.read_text("utf-8").replace("const lines", f"{stray} return; const lines"))
    answer = await ask("diagnose", command="npm test", timeout_ms=60_000)
    assert ("stray" in answer["verdict"]) == bool(answer["exit_code"]), answer


async def test_another_runner_is_refused_by_name(ask, write):
    write("package.json", json.dumps({"devDependencies": {"ava": "1"}}))
    write("test/a.js", "import test from 'ava';\ntest('a', (t) => t.pass());\n")
    assert "tests with ava" in await ask.refusal("not_supported", test="test/a.js")
