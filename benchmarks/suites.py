"""What `diagnose` costs a passing test suite of about ten seconds. docs/benchmarks.md gives the method."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from _report import Report, Row, Unavailable
from _servers import haltpoint, tools_folder

from haltpoint.process.run import run

FILES, TESTS = 8, 16
LIMITS = {"pytest": 115, "vitest": 130, "jest": 130, "go test": 130}
"""As percentages of the plain run."""

# Each test computes a fixed sum for about half of its time, expects one error, and then sleeps.
PYTHON = """import time, pytest
@pytest.mark.parametrize("n", range(TESTS))
def test_sum(n):
    assert sum(i * n % 7 for i in range(300_000)) >= 0
    with pytest.raises(ValueError):
        int("x")
    time.sleep(0.025)
"""
JAVASCRIPT = """for (let n = 0; n < TESTS; n++) test(`sum ${n}`, async () => {
  let sum = 0;
  for (let i = 0; i < 6_000_000; i++) sum += (i * n) % 7;
  expect(sum).toBeGreaterThanOrEqual(0);
  expect(() => JSON.parse("x")).toThrow();
  await new Promise((done) => setTimeout(done, 25));
});
"""
GO = """package suite
import ("strconv"; "testing"; "time")
func TestSum(t *testing.T) {
    for n := 0; n < TESTS; n++ { t.Run(strconv.Itoa(n), func(t *testing.T) {
        sum := 0
        for i := 0; i < 12_000_000; i++ { sum += i * n % 7 }
        if _, err := strconv.Atoi("x"); sum < 0 || err == nil { t.Fail() }
        time.Sleep(25 * time.Millisecond)
    }) }
}
"""


def _write_suites(folder: Path) -> dict[str, list[str]]:
    """Each runner's command."""
    modules, go = tools_folder() / "runners" / "node_modules", shutil.which("go")
    if not (modules.is_dir() and go and shutil.which("node")):
        raise Unavailable(
            "go, node or the test runners are missing. Run .ci/install-debuggers, and source its env."
        )
    (folder / "node_modules").symlink_to(modules)
    (folder / "package.json").write_text("{}", encoding="utf-8")
    (folder / "go.mod").write_text("module example.test/suite\n", encoding="utf-8")
    for n in range(FILES):
        (folder / f"p{n}").mkdir()
        for name, text in {f"test_{n}.py": PYTHON, f"s{n}.test.js": JAVASCRIPT, "s_test.go": GO}.items():
            (folder / f"p{n}" / name).write_text(text.replace("TESTS", str(TESTS)), encoding="utf-8")
    return {
        "pytest": [sys.executable, "-m", "pytest", "-q", *(f"p{n}" for n in range(FILES))],
        "vitest": [str(modules / ".bin" / "vitest"), "run", "--globals", "--maxWorkers=1"],
        "jest": [str(modules / ".bin" / "jest"), "--runInBand"],
        "go test": [go, "test", "-count=1", "-p=1", "./..."],
    }


async def measure(rounds: int) -> Report:
    rows, notes = [], []
    with tempfile.TemporaryDirectory() as folder:
        commands = _write_suites(Path(os.path.realpath(folder)))
        async with haltpoint() as server:

            async def plain(command: list[str]) -> float:
                began = time.perf_counter()
                done = await run(command, cwd=folder, merge=True)
                assert done.code == 0, done.stdout
                return (time.perf_counter() - began) * 1000

            for name, command in commands.items():
                print(name, file=sys.stderr, flush=True)
                await plain(command)  # It fills the runner's caches.
                pairs = []
                for _ in range(rounds):
                    reply = await server.call("diagnose", command=command, cwd=folder)
                    passed = FILES * TESTS + (FILES if name == "go test" else 0)
                    pairs.append((reply.showing("exit code 0", f"{passed} passed").ms, await plain(command)))
                percent = 100 * median(ours / theirs for ours, theirs in pairs)
                rows.append(Row(f"diagnose under {name}, of plain", "%", percent, at_most=LIMITS[name]))
                notes.append(f"{name} {median(theirs for _, theirs in pairs) / 1000:.1f} s")
    return Report("plain", rows, [f"The plain runs took: {', '.join(notes)}."])
