"""Suspects for the languages whose runtime or compiler has block coverage."""

import time

from haltpoint.evidence.compare.question import CompareQuestion
from haltpoint.evidence.compare.results import DETAILED, Ranking
from haltpoint.evidence.compare.suspects.blocks import built, collected
from haltpoint.evidence.compare.suspects.blocks.covered import Covered
from haltpoint.evidence.compare.suspects.blocks.values import add_values
from haltpoint.evidence.compare.suspects.presenting import present
from haltpoint.evidence.compare.suspects.ranking import rank
from haltpoint.evidence.compare.trials import Trials
from haltpoint.languages.coverage import BuiltCoverage

_SHARE_FOR_TESTS = 0.5
_TRACED = DETAILED + 4
"""Values move a statement up, and its neighbours with it."""


async def find(trials: Trials, question: CompareQuestion) -> Ranking:
    asked = trials.target if trials.inquiry.plan.setup else trials.asked
    deadline = time.monotonic() + _SHARE_FOR_TESTS * trials.seconds_left
    covered = Covered(trials, question, asked, deadline, question.packages)
    await (built if isinstance(covered.coverage, BuiltCoverage) else collected).gather(covered)
    if not covered.statements:
        return Ranking(basis=covered.obstacle, notes=covered.notes)
    if covered.packages and not question.packages:
        covered.notes.append(
            f"The test ran none of the project's code, so packages is {', '.join(covered.packages)}."
        )
    await add_values(covered, [each.place for each in rank(covered.spectra, covered.statements)[:_TRACED]])
    return present(covered.spectra, covered.statements, notes=list(dict.fromkeys(covered.notes)))
