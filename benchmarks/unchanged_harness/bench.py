"""Runs subjects under tools, and keeps the plain runs for the next time."""

import asyncio
import contextlib
import json
import os
import random
import signal
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from mcp import Client

from . import environments, judging
from .environments import Unusable
from .judging import Difference, Verdict
from .reached import Place
from .reports import Outcome, Result
from .subjects import Subject
from .suites import SECONDS, Suite
from .tools import Run, Seen, Tool, ToolFailed, server

RERUNS = 2
"""Further plain runs of a suite in which something changed."""
_SLEEPERS_PER_CORE = 2


class Trial:
    """One subject's runs. Each takes one of the slots, and a folder of its own."""

    def __init__(self, subject: Subject, suite: Suite, slots: asyncio.Semaphore) -> None:
        self.subject, self.suite, self._slots = subject, suite, slots
        self._plain: list[Outcome] = []
        self._places: list[Place] = []
        self._places_again: list[Place] | None = None
        self._rerunning = asyncio.Lock()

    async def load_baseline(self, fresh: bool) -> None:
        kept = environments.cache() / "plain" / f"{self._key()}.json"
        if fresh or not kept.exists():
            async with asyncio.TaskGroup() as group:
                plain, places = group.create_task(self._run_plainly()), group.create_task(self._measure())
            if not any(each.status == "passed" for each in plain.result().tests.values()):
                raise Unusable(f"no test passed plainly: {plain.result().output[-300:]}")
            kept.parent.mkdir(parents=True, exist_ok=True)
            written = kept.with_suffix(f".{os.getpid()}")
            written.write_text(json.dumps([plain.result(), places.result()], default=vars), "utf-8")
            written.replace(kept)
        outcome, found = json.loads(kept.read_text("utf-8"))
        tests = {name: Result(**result) for name, result in outcome["tests"].items()}
        self._plain = [Outcome(**outcome | {"tests": tests})]
        self._places = [Place(**place) for place in found]

    async def judge(self, tool: Tool, client: Client, seed: int) -> Verdict:
        verdict = Verdict(self.subject.name, tool.name)
        chance = random.Random(f"{seed} {self.subject.name} {tool.name}")
        failure = None
        async with self._folder() as folder:
            run = Run(client, self.suite, self.suite.target(folder), self._places, chance)
            began = time.monotonic()
            try:
                seen = await tool.watch(run)
            except ToolFailed as error:
                seen, failure = Seen(None, ""), Difference("call", str(error))
            if seen.exit_code is None and time.monotonic() - began >= SECONDS:
                failure = Difference("call", f"it ran out of its {SECONDS} s{_since_last_result(folder)}")
            watched = self.suite.outcome(folder, seen.exit_code, seen.output)
        verdict.story, verdict.hits = run.story, seen.hits
        async with self._rerunning:
            judging.compare(verdict, self._plain, watched)
            while verdict.faults and not failure and len(self._plain) <= RERUNS:
                self._plain.append(await self._run_plainly())
                judging.compare(verdict, self._plain, watched)
            await self._check_claims(verdict, seen)
        verdict.false_claims += judging.false_all_clear(seen.verdict, watched)
        if failure:
            verdict.whole_run = [failure]
        return verdict

    async def _check_claims(self, verdict: Verdict, seen: Seen) -> None:
        for miss in seen.misses:
            verdict.nevers += judging.is_never(miss)
            if not judging.is_contradicted(miss, self._places):
                continue
            if self._places_again is None:
                self._places_again = await self._measure()
            difference = Difference(str(miss.place), f'coverage saw it run, and the reply has "{miss.words}"')
            if not judging.is_contradicted(miss, self._places_again):
                verdict.flaky.append(difference)
            else:
                (verdict.false_claims if judging.is_never(miss) else verdict.admitted).append(difference)

    def _key(self) -> str:
        """It changes with the suite, its runtime, or the code that makes and reads a plain run."""
        here = Path(__file__).parent
        code = [here / "reports.py", here / "reached.py", here / "suites.py", *here.glob("programs/*.py")]
        suite = vars(self.suite) | {"read": self.suite.read.__name__}
        runtime = self.suite.is_python or environments.node_version()
        return environments.digest(suite, runtime, sorted(path.read_bytes() for path in code))

    async def _run_plainly(self) -> Outcome:
        async with self._folder() as folder:
            return await self.suite.run_plainly(folder)

    async def _measure(self) -> list[Place]:
        async with self._folder() as folder:
            return await self.suite.measure_coverage(folder)

    @contextlib.asynccontextmanager
    async def _folder(self) -> AsyncIterator[Path]:
        async with self._slots:
            with tempfile.TemporaryDirectory(prefix="unchanged-", ignore_cleanup_errors=True) as folder:
                yield Path(folder).resolve()


def _since_last_result(folder: Path) -> str:
    """It tells a hang from a slow run, for a suite that reports each test as it ends."""
    report = folder / "report"
    return f", {time.time() - report.stat().st_mtime:.0f} s after its last result" if report.exists() else ""


async def judge_all(
    subjects: Sequence[Subject],
    tools: Sequence[Tool],
    seed: int,
    fresh: bool = False,
    tell: Callable[[Verdict], None] = lambda verdict: None,
) -> list[Verdict]:
    """`tell` gets each verdict as it comes."""
    # A shell's background job ignores these, and so would the plain runs. A handler is not inherited.
    for name in ("SIGINT", "SIGQUIT"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda number, frame: None)
    cores = os.cpu_count() or 1
    busy, sleeping = asyncio.Semaphore(cores + 1), asyncio.Semaphore(cores * _SLEEPERS_PER_CORE)
    # Without this, every plain run would come before the first verdict.
    under_way = asyncio.Semaphore(cores)

    async def judge_one(trial: Trial, tool: Tool, client: Client) -> Verdict:
        verdict = await trial.judge(tool, client, seed)
        tell(verdict)
        return verdict

    async def judge_subject(subject: Subject, client: Client) -> list[Verdict]:
        verdicts = []
        async with contextlib.nullcontext() if subject.mostly_sleeps else under_way:
            try:
                suite = await asyncio.to_thread(subject.prepare)
                trial = Trial(subject, suite, sleeping if subject.mostly_sleeps else busy)
                await trial.load_baseline(fresh)
                fitting = [tool for tool in tools if suite.is_python or not tool.is_for_python_only]
                verdicts = await asyncio.gather(*(judge_one(trial, tool, client) for tool in fitting))
            except* Unusable as errors:
                verdicts = [Verdict(subject.name, "", skipped=str(errors.exceptions[0]))]
                tell(verdicts[0])
        return verdicts

    async with server() as client:
        groups = await asyncio.gather(*(judge_subject(subject, client) for subject in subjects))
    return [verdict for group in groups for verdict in group]
