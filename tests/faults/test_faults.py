"""A seeded few of the cases of `benchmarks/faults.py`, with no limit on time but that of a hang."""

import dataclasses
import random

import pytest

from benchmarks.faults_harness.cases import HARMS, STATES, VICTIMS, chosen, every_case
from benchmarks.faults_harness.disks import DiskCase, run_on_disk
from benchmarks.faults_harness.subjects import SUBJECTS
from benchmarks.faults_harness.trial import UNTIMED, Bench
from tests.support import needs

pytestmark = pytest.mark.anyio

SEED = 1
CASES = {case.name: case for case in every_case()}


def few():
    """Each harm to each victim, with adapters and states in turn."""
    adapters, states = list(SUBJECTS), list(STATES)
    for each in (adapters, states):
        random.Random(SEED).shuffle(each)
    pairs = [(harm, victim) for harm in HARMS for victim in VICTIMS]
    for number, (harm, victim) in enumerate(pairs):
        state = states[number % len(states)]
        names = (f"{adapter}/launched/{state}/{harm}/{victim}" for adapter in (adapters * 3)[number:])
        yield next(name for name in names if name in CASES)


def require(adapter, is_attached=False):
    """The harness only looks for its programs, and would not notice that one is too old or broken."""
    if adapter != "replay":
        needs.debugger(adapter)
    for compiler in SUBJECTS[adapter].compiler[:1]:
        needs.program(compiler)
    if is_attached:
        needs.attaching()


async def run(name, folder, prelude="", limits=UNTIMED):
    require(CASES[name].adapter, CASES[name].mode == "attached")
    async with Bench(folder, prelude) as bench:
        return await bench.run(CASES[name], SEED, limits)


def test_the_long_run_has_every_fault_in_every_state_on_every_adapter():
    def kinds(cases):
        return {dataclasses.replace(case, mode="") for case in cases}

    assert kinds(chosen(SEED, 520)) == kinds(every_case())
    assert len(set(chosen(SEED, 520))) == 520
    assert chosen(SEED, 520) == chosen(SEED, 520) != chosen(SEED + 1, 520)


@pytest.mark.parametrize(
    "name",
    [
        *few(),
        "gdb/attached/stopped/kill/program",
        "dlv/launched/stopped/kill/program",
        "gdb/attached/stopped/freeze/adapter",
        "rdbg/attached/stopped/kill/adapter",
        "jdi/attached/stopped/kill/adapter",
    ],
)
async def test_every_promise_holds_through_a_fault(name, folder):
    outcome = await run(name, folder)
    assert outcome.failures == {}, "\n".join(outcome.story)
    assert outcome.landed or CASES[name].state in ("starting", "ending")


@pytest.mark.parametrize(
    "case",
    [DiskCase("debugpy", "full-home"), DiskCase("gdb", "full-temp"), DiskCase("replay", "read-only-home")],
    ids=lambda case: case.name,
)
async def test_debugging_goes_on_and_the_ledger_is_kept_on_a_bad_disk(case, folder):
    require(case.adapter)
    assert (await run_on_disk(case, folder)).failures == {}


BREAKAGES = {
    "deadline": (
        "debugpy/launched/stopped/garble/program",
        """
import asyncio
from haltpoint.session.session import Session
end = Session.end
Session.end = lambda *given, **named: asyncio.gather(end(*given, **named), asyncio.sleep(2))
""",
    ),
    "server": (
        "debugpy/launched/stopped/garble/program",
        "from haltpoint.session import control; control.resume = None",
    ),
    "others": (
        "debugpy/launched/stopped/garble/program",
        "from haltpoint.session.registry import Registry as R; R.forget = lambda r, _: r._sessions.clear()",
    ),
    "account": (
        "debugpy/launched/stopped/kill/program",
        "from haltpoint.session.debuggee import Debuggee; Debuggee.finish = lambda *_: None",
    ),
    "left": (
        "debugpy/launched/running/kill/client",
        "from haltpoint.process.base import Process; Process.end = Process.detach_and_end = Process.release",
    ),
    "attached": (
        "gdb/attached/stopped/kill/client",
        """
import os
from haltpoint.session.run import Run
end = Run.end
Run.end = lambda run, **named: os.kill(run.plan.target.process_id, 9) or end(run, **named)
""",
    ),
    "ledger": (
        "debugpy/launched/stopped/garble/program",
        """
from haltpoint.session import ledger
ledger.MAX_FILE_BYTES = ledger.OLD_FILES_KEPT = 1
""",
    ),
}
"""For each check, a case and a way to break the server that the check must notice."""


@pytest.mark.parametrize("check", BREAKAGES)
async def test_each_check_notices_a_broken_server(check, folder):
    name, prelude = BREAKAGES[check]
    # A slower machine only makes these fail more surely.
    tight = {"deadline": {"overrun": 0.5}, "left": {"left": 0.5}, "account": {"recovery": 1}}.get(check, {})
    assert check in (await run(name, folder, prelude, dataclasses.replace(UNTIMED, **tight))).failures


async def test_the_disk_check_notices_a_server_that_needs_its_temporary_folder(folder):
    prelude = "from haltpoint.process import scratch; scratch.ROOM_BYTES = 0"
    assert "debugging" in (await run_on_disk(DiskCase("replay", "full-temp"), folder, prelude)).failures
