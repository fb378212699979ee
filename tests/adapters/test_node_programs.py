"""TypeScript, modules, tests, children and attaching, on Node."""

import json
import shutil

import pytest

from haltpoint.dap.transports import free_port
from haltpoint.languages.javascript import node
from tests.support import needs
from tests.support.agent import PROGRAMS, answers, at, line_of, running, values

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def js_debug():
    needs.debugger("js-debug")


async def test_typescript_modules_with_async_code(agent, write):
    write("package.json", '{"type": "module"}')
    library = write(
        "twice.ts",
        """
        export async function twice(n: number): Promise<number> {
          const doubled = n * 2;
          return doubled; // mark: return
        }
        """,
    )
    app = write(
        "app.ts",
        """
        import { twice } from "./twice.ts";
        interface Point { x: number }
        async function run(point: Point) {
          await twice(point.x);
          throw new RangeError("late"); // mark: throw
        }
        run({ x: 2 }); // mark: entry
        """,
    )
    entry = await agent.snap("launch", program=app)
    assert (entry["location"]["line"], entry["locals"]) == (line_of(app, "entry"), [])
    assert values(await agent.snap("continue", until=at(library, "return"))) == {"n": "2", "doubled": "4"}
    stop = await agent.snap("continue")
    assert (stop["location"]["line"], stop["exception"]["type"]) == (line_of(app, "throw"), "RangeError")


async def test_compiled_typescript_is_shown_through_its_source_map(agent, write):
    write("tsconfig.json", "{}")
    source = write("src/app.ts", "type N = number;\nconst n: N = 4;\nconsole.log(n); // mark: print\n")
    write("out/app.js", 'const n = 4;\nconsole.log(n, "compiled");\n//# sourceMappingURL=app.js.map\n')
    write("out/app.js.map", json.dumps({"version": 3, "sources": ["../src/app.ts"], "mappings": "AACA;AACA"}))
    stop = await agent.snap("launch", program=source, breakpoints=at(source, "print"))
    assert (stop["location"]["file"], stop["location"]["line"]) == (str(source), 3)
    assert (await agent.snap("continue"))["output"] == "4 compiled\n"


async def test_a_line_in_the_first_function_of_a_typescript_script_is_stopped_at(agent, write):
    source = write(
        "twice.ts",
        """
        function twice(n: number): number {
          const doubled = n * 2; // mark: first
          return doubled;
        }
        console.log(twice(2), twice(3));
        """,
    )
    stop = await agent.snap("launch", program=source, breakpoints=at(source, "first"))
    assert (stop["location"]["line"], values(stop)["n"]) == (line_of(source, "first"), "2")
    assert values(await agent.snap("continue"))["n"] == "3"


async def test_projects_tsx_is_found_from_any_working_folder(write):
    loader = write("node_modules/tsx/dist/loader.mjs", "")
    assert (await node.runnable(None, write("src/a.ts", ""), "node", {}))[1] == ["--import", loader.as_uri()]


@pytest.mark.parametrize(
    "failure", ["null.x;", "await null; null.x;", "Promise.reject(new TypeError('no'));"]
)
async def test_error_at_the_top_of_a_module_stops(agent, write, failure):
    program = write("a.mjs", f"try {{\n  JSON.parse('{{');\n}} catch {{}}\n{failure}\n")
    stop = await agent.snap("launch", program=program, stop_on_entry=False)
    assert (stop["location"]["line"], stop["exception"]["type"]) == (4, "TypeError")


async def test_failing_test_stops_at_its_assertion_and_not_at_expected_errors(agent, write, tmp_path):
    file = write(
        "sums.test.js",
        """
        const { describe, it } = require("node:test");
        const assert = require("node:assert");
        describe("sums", () => {
          it("is skipped", () => assert.fail());
          it("adds (x)", () => {
            try {
              JSON.parse("{");
            } catch {}
            assert.throws(() => {
              throw new Error("expected");
            });
            const got = 2 - 2;
            assert.strictEqual(got, 4); // mark: assert
          });
        });
        """,
    )
    stop = await agent.snap("launch", test="sums.test.js::sums > adds (x)", cwd=tmp_path)
    assert (stop["location"]["line"], values(stop)["got"]) == (line_of(file, "assert"), "0")


async def test_children_and_workers_inherit_breakpoints(agent, write):
    program = write(
        "family.js",
        """
        const { Worker, isMainThread } = require("worker_threads");
        function work(who) {
          console.log(who); // mark: work
        }
        if (!isMainThread) work("worker");
        else if (process.argv[2]) work("child");
        else {
          require("child_process").execFileSync(process.execPath, [__filename, "child"]);
          new Worker(__filename);
        }
        """,
    )
    assert (
        values(await agent.snap("launch", program=program, breakpoints=at(program, "work")))["who"]
        == "'child'"
    )
    assert values(await agent.snap("continue"))["who"] == "'worker'"
    assert (await agent.snap("continue"))["exit_code"] == 0


async def test_disconnect_does_not_let_a_stopped_program_run_on(agent, write, tmp_path):
    await agent("launch", program=write("a.js", 'require("fs").writeFileSync("ran", "");\n'), cwd=tmp_path)
    await agent("disconnect")
    assert not (tmp_path / "ran").exists()


async def test_attach_to_an_inspector_port(agent):
    echo, address = PROGRAMS / "js" / "echo.js", f"127.0.0.1:{free_port()}"
    async with running(shutil.which("node"), f"--inspect={address}", echo) as process:
        await agent("attach", connect=address)
        await agent("breakpoints", add=at(echo, "answer"))
        process.stdin.write(b"5\n")
        assert values(await agent.snap("wait"))["number"] == "5"
        await agent("disconnect")
        assert await process.stdout.readline() == b"10\n"
        assert await answers(process) == "14"
