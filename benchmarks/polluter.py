"""What `compare` costs in a suite of 1,000 quick tests. docs/benchmarks.md gives the method."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from _report import Report, Row
from _servers import Server, haltpoint

from haltpoint.process.run import run

FILES, TESTS = 20, 50
MOST_RUNS = 15
SECONDS, TIMES = 20, 5
"""The default call may take that many seconds, or that many times the plain suite if that is more."""
POLLUTERS = (0, 613, 998)
"""Places in the suite, whose last test is the one that fails."""

SHOP = """RATES = {"tax": 10}

def total(price, count):
    amount = price * count
    if count > 100:
        amount -= price
    return amount + RATES["tax"]
"""
FAILING = f"test_{FILES - 1:02}.py::test_{FILES * TESTS - 1}"


def _write_suite(folder: Path, bodies: dict[int, str]) -> None:
    """`bodies` replaces the tests at those places."""
    (folder / "shop.py").write_text(SHOP, encoding="utf-8")
    for file in range(FILES):
        tests = (
            f"def test_{n}():\n    {bodies.get(n, f'assert shop.total({n}, 2) == {2 * n} + tax()')}\n"
            for n in range(file * TESTS, (file + 1) * TESTS)
        )
        heading = "import shop\n\ndef tax():\n    return shop.RATES['tax']\n"
        (folder / f"test_{file:02}.py").write_text("\n".join([heading, *tests]), encoding="utf-8")


async def _runs_to_find(server: Server, place: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        victim = "assert shop.total(1, 1) == 11"
        _write_suite(Path(folder), {place: "shop.RATES['tax'] = 0", FILES * TESTS - 1: victim})
        # The suite counts its own runs, so the figure does not rest on the reply's word.
        with tempfile.NamedTemporaryFile() as tally:
            hook = f"def pytest_runtestloop(session):\n    with open({tally.name!r}, 'a') as file:\n"
            hook += "        file.write('' if session.config.option.collectonly else '.')\n"
            Path(folder, "conftest.py").write_text(hook, encoding="utf-8")
            reply = await server.call(
                "compare", test=FAILING, cwd=folder, runtime=sys.executable, timeout_ms=300_000, format="json"
            )
            runs = os.path.getsize(tally.name)
    answer = json.loads(reply.text)
    if answer.get("polluter") != f"test_{place // TESTS:02}.py::test_{place}":
        raise RuntimeError(f"Expected test_{place} as the polluter in: {reply.text[:2000]}")
    return runs


async def _seconds(server: Server, rounds: int) -> tuple[float, float]:
    """Of the default call for a test that always fails, and of the plain suite."""
    with tempfile.TemporaryDirectory() as folder:
        _write_suite(Path(folder), {FILES * TESTS - 1: "assert shop.total(1, 200) == 210"})

        async def plain() -> float:
            began = time.perf_counter()
            done = await run([sys.executable, "-m", "pytest", "-q"], cwd=folder, merge=True)
            assert f"1 failed, {FILES * TESTS - 1} passed" in done.stdout, done.stdout
            return time.perf_counter() - began

        await plain()  # It fills the runner's caches.
        ours, theirs = [], []
        for _ in range(rounds):
            reply = await server.call("compare", test=FAILING, cwd=folder, runtime=sys.executable)
            ours.append(reply.showing("always fails", "amount -= price").ms / 1000)
            theirs.append(await plain())
    return median(ours), median(theirs)


async def measure(rounds: int) -> Report:
    async with haltpoint() as server:
        ours, plain = await _seconds(server, rounds)
        runs = [await _runs_to_find(server, place) for place in POLLUTERS]
    rows = [
        Row(f"find a polluter at place {place + 1:,}", "runs", count, at_most=MOST_RUNS)
        for place, count in zip(POLLUTERS, runs, strict=True)
    ]
    allowed = round(max(SECONDS, TIMES * plain), 1)
    rows.append(Row("a test that always fails", "s", ours, plain, at_most=allowed))
    return Report("plain suite", rows)
