"""One of the cases in which an editor is the victim."""

import pytest

from benchmarks.faults_harness.editors import EditorCase, run_with_editor
from benchmarks.faults_harness.trial import UNTIMED

pytestmark = pytest.mark.anyio


async def test_the_agent_carries_on_when_an_editor_is_killed_in_its_own_step(folder):
    outcome = await run_with_editor(
        EditorCase("debugpy", "controlled", "mid-step", "kill"), folder, 1, UNTIMED
    )
    assert outcome.failures == {}, "\n".join(outcome.story)
    assert outcome.landed
