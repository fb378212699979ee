"""One of the cases of `benchmarks/faults.py 'page/*'`."""

import pytest

from benchmarks.faults_harness.pages import PageCase, run_on_page
from benchmarks.faults_harness.trial import UNTIMED
from tests.support import needs

pytestmark = pytest.mark.anyio


async def test_a_killed_browser_is_reported_and_leaves_nothing(folder):
    needs.browser()
    outcome = await run_on_page(PageCase("launched", "stopped", "browser"), folder, 1, UNTIMED)
    assert outcome.landed
    assert outcome.failures == {}, "\n".join(outcome.story)
