"""Orders the statements of a failing run by how likely each is to be the fault, alike for every language."""

import math
from collections.abc import Mapping, Sequence

from haltpoint.evidence.compare.suspects.spectra import Experiment, Place, Spectrum, Statement


def rank(
    runs: Sequence[Spectrum], statements: Mapping[Place, Statement], experiments: Sequence[Experiment] = ()
) -> list[Statement]:
    """Those of `statements` that a failing run ran, likeliest first."""
    failing = [each for each in runs if not each.passed]
    cured = {each.place for each in experiments}

    def key(statement: Statement) -> tuple[bool, bool, float, int]:
        place = statement.place
        ran = [each.passed for each in runs if place in each.counts]
        ochiai = ran.count(False) / math.sqrt(len(failing) * len(ran))
        return not statement.is_test, place in cured, ochiai, failing[0].last.get(place, 0)

    places = {place for each in failing for place in each.counts if place in statements}
    return sorted((statements[each] for each in sorted(places)), key=key, reverse=True)
