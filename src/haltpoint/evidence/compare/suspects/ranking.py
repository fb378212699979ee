"""Orders the statements of a failing run by how likely each is to be the fault, alike for every language.

Each signal gives a statement a score from 0 to 1. `benchmarks/suspects.py` measures the weights.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from haltpoint.evidence.compare.suspects.neighbours import with_neighbours
from haltpoint.evidence.compare.suspects.spectra import Experiment, Place, Spectrum, Statement, Values

NEAREST = 8
"""How many passing runs are worth reading values from."""
_CLOSEST, _SHARPNESS = 3, 4
_AMONG_CLOSEST, _CURED, _STRANGE, _LATE, _SELDOM = 0.5, 1.0, 0.15, 0.1, 0.1


def rank(
    runs: Sequence[Spectrum], statements: Mapping[Place, Statement], experiments: Sequence[Experiment] = ()
) -> list[Statement]:
    """Those of `statements` that a failing run ran or read, likeliest first."""
    failing = next(each for each in runs if not each.passed)
    places = sorted(failing.counts.keys() & statements.keys())
    passing = nearest(runs, len(runs))
    everyone, closest = _rarity(failing, passing), _rarity(failing, passing[:_CLOSEST])
    cures = _cures(experiments)
    order = sorted(places, key=lambda each: failing.last.get(each, 0))
    late = {place: index / len(order) for index, place in enumerate(order)} if failing.last else {}
    scores = {
        place: everyone[place]
        + _AMONG_CLOSEST * closest[place]
        + _CURED * cures.get(place, 0)
        + _STRANGE * _is_strange(place, failing, passing[:NEAREST])
        + _LATE * late.get(place, 0)
        + _SELDOM / math.sqrt(failing.counts[place])
        for place in places
    }
    scores = with_neighbours(scores, statements)
    ranked = sorted(scores, key=lambda each: (statements[each].is_test, -scores[each]))
    return [statements[each] for each in ranked]


def nearest(runs: Sequence[Spectrum], count: int) -> list[Spectrum]:
    """The passing runs that are most like the failing one, the likest first."""
    failing = next(each for each in runs if not each.passed)
    passing = [each for each in runs if each.passed]
    return sorted(passing, key=lambda each: -_likeness(failing, each))[:count]


def _likeness(one: Spectrum, other: Spectrum) -> float:
    shared = len(one.counts.keys() & other.counts.keys()) + len(one.steps & other.steps)
    total = len(one.counts) + len(other.counts) + len(one.steps) + len(other.steps)
    return 2 * shared / (total or 1)


def _rarity(failing: Spectrum, passing: Sequence[Spectrum]) -> dict[Place, float]:
    """Ochiai's measure, of each statement or of its rarest way onwards. A liker run counts for more."""
    likeness = [_likeness(failing, each) for each in passing]
    weights = [(each / (max(likeness) or 1)) ** _SHARPNESS for each in likeness]
    ran = defaultdict[object, float](float)
    for run, weight in zip(passing, weights, strict=True):
        for each in (*run.counts, *(run.steps & failing.steps)):
            ran[each] += weight
    scores = {place: 1 / math.sqrt(1 + ran[place]) for place in failing.counts}
    for step in failing.steps:
        scores[step[0]] = max(scores.get(step[0], 0), 1 / math.sqrt(1 + ran[step]))
    return scores


def _cures(experiments: Sequence[Experiment]) -> dict[Place, float]:
    """The share of passing tests that a change keeps, drawn towards a half where few were tried."""
    scores = defaultdict[Place, float](float)
    for each in experiments:
        scores[each.place] = max(scores[each.place], (each.tried - each.broken + 1) / (each.tried + 2))
    return scores


def _is_strange(place: Place, failing: Spectrum, passing: Sequence[Spectrum]) -> bool:
    """Whether the statement saw a kind of value that it saw in no passing run."""
    usual = {kind for run in passing for seen in run.values.get(place, ()) for kind in _kinds(seen)}
    names = {name for name, _ in usual}
    own = {kind for seen in failing.values.get(place, ()) for kind in _kinds(seen)}
    return any(name in names for name, _ in own - usual)


def _kinds(values: Values) -> set[tuple[str, str]]:
    return {(name, _kind(text)) for name, text in values.items()}


def _kind(text: str) -> str:
    """What code tends to tell apart: types, signs, zero, constants, and empty or single contents."""
    if re.fullmatch(r"-?\d[\d.e+-]*", text):
        return re.sub(r"[1-9]\d*", "1", text)
    if len(text) <= 2 or text.isalpha():
        return text
    if text[0] in "[({":
        return text[0] + ("," if ", " in text else "")
    if text[0] in "'\"":
        return "text" if text.isascii() else "unicode"
    return re.split(r"[ (\[{]", text)[0]
