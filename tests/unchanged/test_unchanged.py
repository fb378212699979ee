"""A seeded few of the runs of `benchmarks/unchanged.py`."""

import random

import pytest

from benchmarks.unchanged_harness import summary
from benchmarks.unchanged_harness.bench import judge_all
from benchmarks.unchanged_harness.environments import Unusable, interpreter
from benchmarks.unchanged_harness.subjects import MODULES, SLEEPING, SPAWNING, VERSIONS, every_subject
from benchmarks.unchanged_harness.tools import TOOLS
from tests.support import needs

pytestmark = pytest.mark.anyio

SEED = 1
SUBJECTS = {subject.name: subject for subject in every_subject()}


def few():
    quick = [module for module in MODULES if module not in (*SLEEPING, *SPAWNING, "gc", "import")]
    for version, module in zip(VERSIONS, random.Random(SEED).sample(quick, len(VERSIONS)), strict=True):
        yield f"{version}/test_{module}"
    yield from ("python/blinker", "node/secure-json-parse")


@pytest.mark.parametrize("name", list(few()))
async def test_a_suite_is_unchanged_by_every_tool_and_no_claim_is_false(name):
    needs.linux()
    needs.variable("HALTPOINT_CI_TOOLS", "the folder for fetched suites")
    tools = TOOLS
    if name.startswith("node/"):
        needs.program("node")
        tools = [tool for tool in TOOLS if tool.name != "debug"]  # js-debug takes 10 s or more on a suite.
    else:
        try:
            interpreter(next((each for each in VERSIONS if name.startswith(each)), VERSIONS[0]))
        except Unusable as why:  # .ci/install-debuggers cannot get one, so even CI may lack it.
            pytest.skip(str(why))
    verdicts = await judge_all([SUBJECTS[name]], tools, SEED)
    if verdicts[0].skipped:
        needs.unusable(verdicts[0].skipped)
    for verdict in verdicts:
        assert not verdict.faults, summary.explanation(verdict)
    assert all(each.tests for each in verdicts)
    assert all(each.hits for each in verdicts if each.tool in ("trace_values", "debug"))
