"""What the ranking needs, for the languages whose runtime or compiler has block coverage."""

import time
from collections.abc import Sequence

from haltpoint.core.target import Launch
from haltpoint.evidence.compare.blocks import built, collected
from haltpoint.evidence.compare.blocks.covered import Covered
from haltpoint.evidence.compare.blocks.values import add_values
from haltpoint.evidence.questions import Inquiry
from haltpoint.languages.coverage import BuiltCoverage

__all__ = ["Covered", "add_values", "gather"]


async def gather(
    inquiry: Inquiry, passing: Sequence[Launch], packages: Sequence[str], seconds: float
) -> Covered:
    """The failing run and passing ones. With no `passing`, they are looked for during `seconds`.

    `spectra` is empty if the failing run gave no coverage, and `notes` then says why.
    """
    coverage = inquiry.plan.language.coverage
    assert coverage
    covered = Covered(inquiry, coverage, min(time.monotonic() + seconds, inquiry.latest), packages)
    await (built if isinstance(coverage, BuiltCoverage) else collected).gather(covered, passing)
    return covered
