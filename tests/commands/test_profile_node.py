"""Profiles of Node's programs."""

import subprocess

import psutil
import pytest

from tests.support import needs

pytestmark = pytest.mark.anyio


@pytest.fixture
def run(ask, write):
    needs.program("node")

    async def on(source, **given):
        return await ask("profile", program=write("app.js", source), **given)

    return on


def marked(answer, name):
    """The hot line that has a mark."""
    return next(each for each in answer["hot"] if f"mark: {name}" in each.get("source", ""))


async def test_a_regex_that_never_ends_is_found_at_the_timeout(run):
    source = """
        function check(text) {
          const whole = text + "!";
          return /^(a+)+$/.test(whole); // mark: regex
        }
        check("a".repeat(60));
        """
    answer = await run(source, timeout_ms=1500)
    assert marked(answer, "regex") is answer["hot"][0]


async def test_a_killed_worker_is_seen_and_waiting_for_it_is_no_computing(run):
    source = """
        const { Worker, isMainThread, parentPort } = require("node:worker_threads");
        function spin() {
          parentPort.postMessage("ready");
          for (let n = 0; ; ) n += Math.sqrt(n + 1); // mark: spin
        }
        function stop(worker) {
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400); // mark: wait
          worker.terminate().then(() => process.exit(0));
        }
        if (!isMainThread) spin();
        const worker = new Worker(__filename).on("message", () => stop(worker));
        """
    answer = await run(source)
    assert answer["exit_code"] == 0
    assert not marked(answer, "spin").get("waiting")
    assert all(each.get("waiting") for each in answer["hot"] if "mark: wait" in each.get("source", ""))
    assert not answer.get("unseen") and not answer.get("output")


async def test_busy_workers_end_when_they_are_told_to(ask, write):
    source = """
        const { Worker, isMainThread, parentPort } = require("node:worker_threads");
        if (!isMainThread) for (parentPort.postMessage("ready"); ; );
        const started = () => new Promise((done) => {
          const worker = new Worker(__filename).once("message", () => done(worker));
        });
        (async () => {
          for (let n = 0; n < 15; n++) await (await started()).terminate();
          await started();
          process.exit(0);
        })();
        """
    # On one core, the end comes while the worker still writes its report.
    one_core = [needs.program("taskset"), "-c", str(psutil.Process().cpu_affinity()[0])]
    answer = await ask("profile", command=[*one_core, needs.program("node"), write("app.js", source)])
    assert answer["exit_code"] == 0


async def test_what_stayed_has_its_line_and_its_holder_and_garbage_is_left_out(run):
    source = """
        const seen = new Map();
        class Order { lines = new Array(100).fill(0); }
        function total() {
          return new Array(1000).fill(0).length;
        }
        function handle(id) {
          total();
          seen.set(id, new Order());
        }
        for (let id = 0; id < 5000; id++) handle(id);
        """
    answer = await run(source, what="memory")
    assert answer["hot"][0]["kept_by"] == "seen -> Map[5,000] -> Order"
    assert "total" not in [each["function"] for each in answer["hot"]]


async def test_a_running_process_is_profiled_and_its_inspector_closed_again(ask, write):
    source = """
        function spin() {
          console.log("ready");
          for (let n = 0; ; ) n += Math.sqrt(n + 1); // mark: spin
        }
        spin();
        """
    needs.program("node")
    command = ["node", "--inspect-port=0", write("app.js", source)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            process.stdout.readline()
            answer = await ask("profile", process_id=process.pid, timeout_ms=1000)
            assert marked(answer, "spin")["share"] > 0.5
            assert "worker threads" in str(answer["unseen"])
            assert not psutil.Process(process.pid).net_connections("tcp")
        finally:
            process.kill()
