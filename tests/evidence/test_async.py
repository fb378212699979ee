"""Pending awaits, dead tasks and `await` in expressions, for asyncio and Node."""

import sys
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.agent import at, holds, running, values

pytestmark = pytest.mark.anyio

DEAD_WORKER = """
    import asyncio
    async def jobs(queue):
        while True:
            yield await queue.get()
    async def worker(queue):
        async for job in jobs(queue):
            share = 100 // job["parts"]
            queue.task_done()
    async def main():
        queue = asyncio.Queue()
        workers = [asyncio.create_task(worker(queue), name=f"worker-{name}") for name in "ab"]
        queue.put_nowait({"parts": 0})
        await asyncio.sleep(0)
        print("ready", flush=True)
        await queue.join()
    asyncio.run(main())
    """
STUCK_JS = """
    async function take(id) {
      const job = { id };
      await new Promise(() => {});
    }
    async function work(id) {
      if (id === 2) throw new RangeError("no such job");
      await take(id);
    }
    async function main() {
      const all = [1, 2].map(work);
      await Promise.allSettled(all);
    }
    main();
    """
LIBRARY = """
    export const RATE = 3;
    export function tax(n: number) { return n * RATE; }
    export default function fee(n: number) { return n + 100; }
    export async function price(n: number) { return { n: n * 2 }; }
    """
TOTAL = """
    import fee, { RATE, tax as taxed, price } from "./lib";
    export function total(n: number) {
      const order = { id: n, customer: { name: "Ann" }, items: [{ sku: "a" }] };
      return fee(taxed(n)) + RATE + price.length + order.id; // mark: sum
    }
    """


def related(answer, words):
    found = [each for each in answer["related"] if words in each["title"]]
    assert found, answer
    return found[0]


def check_dead_worker(answer):
    assert answer["verdict"].startswith("blocked: task Task-1 waits in queue.join()")
    assert (
        values(related(answer, "task worker-a died of ZeroDivisionError")["frames"][0])["job"]
        == "{'parts': 0}"
    )
    assert [each["name"] for each in related(answer, "task worker-b waits")["frames"]] == ["jobs", "worker"]


async def test_a_hang_shows_the_task_that_died(agent, write):
    check_dead_worker(await agent("@diagnose", program=write("app.py", DEAD_WORKER), timeout_ms=1500))


async def test_a_running_process_shows_the_task_that_died(agent, write):
    needs.attaching_to_python()
    async with running(sys.executable, write("app.py", DEAD_WORKER)) as process:
        check_dead_worker(await agent("@diagnose", process_id=process.pid))


async def test_pause_shows_pending_and_dead_tasks(agent, write):
    await agent("launch", program=write("app.py", DEAD_WORKER), stop_on_entry=False, timeout_ms=100)
    await agent.read_until("ready")
    text = await agent.text("pause")
    assert "task worker-a died of ZeroDivisionError" in text
    assert "job={'parts': 0}" in text
    assert "task worker-b waits at jobs app.py:4" in text


async def test_python_evaluates_await_without_moving_the_programs_tasks(agent, write):
    source = """
        import asyncio
        async def price(n):
            await asyncio.sleep(0.01)
            return n * 2
        async def consume(queue, seen):
            seen.append(await queue.get())
        async def main():
            queue, empty, seen = asyncio.Queue(), asyncio.Queue(), []
            task = asyncio.create_task(consume(queue, seen))
            got = await price(1)
            empty.put_nowait(5)  # mark: stop
            await task
            print(got, seen, await empty.get())
        asyncio.run(main())
        """
    program = write("app.py", source)
    await agent("launch", program=program, breakpoints=[at(program, "stop")])
    assert await agent.value("await asyncio.gather(price(5), price(6))") == "[10, 12]"
    for stuck in ("empty.get()", "task", "asyncio.gather(task, empty.get())"):
        assert "event loop" in (await agent.raw("evaluate", expression=f"await {stuck}")).content[0].text
    assert await agent.value("await queue.put(7), await price(0), seen") == "(None, 0, [])"
    await agent("evaluate", expression="got = await price(50)", context="repl")
    holds(await agent.snap("continue"), exit_code=0)
    assert (await agent("output", offset=0))["output"].strip() == "100 [7] 5"


async def test_python_evaluates_await_where_no_loop_runs(agent, write):
    source = """
        import asyncio
        async def price(n):
            return await asyncio.sleep(0.01, n * 2)
        print(1)  # mark: stop
        """
    program = write("app.py", source)
    await agent("launch", program=program, breakpoints=[at(program, "stop")])
    assert await agent.value("await price(5)") == "10"


@pytest.mark.parametrize(
    ("trigger", "through"),
    [
        ("Item()", "the finalizer Item.__del__"),
        ("signal.raise_signal(signal.SIGINT)", "the signal handler on_signal"),
    ],
)
async def test_a_lock_taken_twice_names_the_way_back_in(agent, write, trigger, through):
    source = f"""
        import signal, threading
        lock = threading.Lock()
        def write():
            with lock:
                pass
        def log():
            write()
        def on_signal(*_):
            log()
        class Item:
            def __del__(self):
                log()
        def update():
            with lock:
                {trigger}
        signal.signal(signal.SIGINT, on_signal)
        update()
        """
    answer = await agent("@diagnose", program=write("app.py", source), timeout_ms=1000)
    assert f"came back in through {through}, which ran inside update at app.py:15" in answer["verdict"]
    assert [each["name"] for each in answer["frames"]][3] == "update"


@pytest.fixture(params=["js-debug", "collector"])
def diagnose_js(request, agent, write, tmp_path):
    needs.program("node")
    if request.param == "js-debug":
        needs.debugger("js-debug")

    async def on(source, **given):
        program = write("app.js", source)
        target = {"program": program} if request.param == "js-debug" else {"command": "node app.js"}
        return await agent("@diagnose", cwd=tmp_path, **target, **given)

    return on


def check_stuck(answer):
    assert [each["name"] for each in answer["frames"]] == ["take", "work", "main"], answer
    assert values(answer["frames"][0])["job"] == "{id: 1}"
    assert related(answer, "rejected with RangeError: no such job")["frames"][0]["line"] == 6


async def test_node_shows_what_awaited_when_the_loop_emptied(diagnose_js):
    answer = await diagnose_js(STUCK_JS)
    verdict = "exit code 0: take was still awaiting at app.js:3 when the event loop emptied"
    holds(answer, verdict=verdict, kind="exit", exit_code=0)
    check_stuck(answer)


async def test_node_shows_what_awaits_in_a_hang(diagnose_js):
    answer = await diagnose_js(STUCK_JS + "setTimeout(() => {}, 1e8);", timeout_ms=3000)
    assert answer["verdict"].startswith("blocked: take was still awaiting at app.js:3")
    check_stuck(answer)


async def test_a_promise_that_nothing_awaits_is_not_reported(diagnose_js):
    source = """
        const never = new Promise(() => {});
        async function* numbers() { yield 1; yield 2; }
        (async () => { await Promise.race([never, 1]); await (globalThis.kept = numbers()).next(); })();
        """
    answer = await diagnose_js(source)
    assert "no exception" in answer["verdict"]


@pytest.fixture
def typescript(write, tmp_path):
    """A CommonJS package with tsx and vitest. Gives the place to stop at."""
    runners = Path(needs.variable("HALTPOINT_TEST_RUNNERS", "the set of test runners"))
    needs.link(tmp_path / "node_modules", runners / "node_modules")
    write("package.json", "{}")
    write("lib.ts", LIBRARY)
    return at(write("total.ts", TOTAL), "sum")


async def test_tsx_in_a_commonjs_package_gives_values(agent, write, typescript):
    needs.debugger("js-debug")
    source = "function row(order: any) {\n  return order.customer.name;\n}\nrow({ id: 2 });\n"
    answer = await agent("@diagnose", program=write("app.ts", source), timeout_ms=100_000)
    assert values(answer["frames"][0]) == {"order": "{id: 2}", "order.customer": "undefined"}


async def test_imports_await_and_nested_values_at_a_stop(agent, write, typescript):
    needs.debugger("js-debug")
    program = write("app.ts", 'import { total } from "./total";\nfor (const n of [1, 2, 3]) total(n);\n')
    await agent("launch", program=program, stop_on_entry=True)
    file, _, line = typescript.rpartition(":")
    await agent("set_breakpoints", file=file, lines=[int(line)], condition="taxed(n) === 2 * RATE")
    order = "{id: 2, customer: {name: 'Ann'}, items: [{sku: 'a'}]}"
    assert values(await agent.snap("continue")) == {"n": "2", "order": order}
    assert await agent.value("order") == order
    assert await agent.value("fee(n)") == "102"
    assert await agent.value("(await price(4)).n + await 1") == "9"
    for stuck, said in (
        ("price(1).then(String)", "is pending"),
        ("Promise.reject(Error('no'))", "Error: no"),
    ):
        assert said in (await agent.raw("evaluate", expression=f"await {stuck}")).content[0].text
    holds(await agent.snap("continue"), exit_code=0)


async def test_a_trace_under_vitest_takes_imported_names(agent, write, typescript, tmp_path):
    source = """
        import { test } from "vitest";
        import { total } from "./total";
        test("sums", () => [1, 2, 3].forEach(total));
        """
    write("total.test.ts", source)
    asked = {"at": typescript, "expressions": ["fee(n)"], "when": "n < RATE"}
    assert "fee(n): 101, 102" in await agent.text(
        "@trace_values", test="total.test.ts", cwd=tmp_path, **asked
    )
