"""Orders the statements of a failing run by how likely each is to be the fault, alike for every language."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from haltpoint.evidence.compare.suspects.spectra import Experiment, Place, Spectrum, Statement, Values

W = dict(
    near=0.5,
    step=1.0,
    value=0.3,
    cure=1.0,
    late=0.15,
    spread=0.5,
    const=0.8,
    often=0.1,
    power=4,
    crowd=0.9,
    func=0.3,
    rough=0.3,
)
NEAREST = 8


def rank(
    runs: Sequence[Spectrum], statements: Mapping[Place, Statement], experiments: Sequence[Experiment] = ()
) -> list[Statement]:
    """Those of `statements` that a failing run ran or read, likeliest first."""
    failing = next(each for each in runs if not each.passed)
    places = sorted(failing.counts.keys() & statements.keys())
    passing = nearest(runs, len(runs))
    everyone, closest = _rarity(failing, passing), _rarity(failing, passing[:3])
    cures = _cures(experiments)
    order = sorted(places, key=lambda each: failing.last.get(each, 0))
    late = {place: index / len(order) for index, place in enumerate(order)} if failing.last else {}
    scores = {
        place: everyone[place]
        + W["near"] * closest[place]
        + W["value"] * _strangeness(place, failing, passing)
        + W["cure"] * cures.get(place, 0)
        + W["late"] * late.get(place, 0)
        + W["often"] / failing.counts[place] ** 0.5
        for place in places
    }
    scores = _with_neighbours(scores, statements)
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
    weights = [(each / (max(likeness) or 1)) ** W["power"] for each in likeness]
    ran = defaultdict[object, float](float)
    for run, weight in zip(passing, weights, strict=True):
        for each in (*run.counts, *(run.steps & failing.steps)):
            ran[each] += weight
    scores = {place: 1 / math.sqrt(1 + ran[place]) for place in failing.counts}
    for step in failing.steps:
        scores[step[0]] = max(scores.get(step[0], 0), W["step"] / math.sqrt(1 + ran[step]))
    return scores


def _cures(experiments: Sequence[Experiment]) -> dict[Place, float]:
    """A change tells more, the fewer passing tests it breaks."""
    scores = defaultdict[Place, float](float)
    for each in experiments:
        kept = (each.tried - each.broken + 0.5) / (each.tried + 1)
        scores[each.place] = max(scores[each.place], W["rough"] + (1 - W["rough"]) * kept)
    return scores


def _strangeness(place: Place, failing: Spectrum, passing: Sequence[Spectrum]) -> float:
    """1 if the statement saw a kind of value that it saw in no passing run."""
    usual = {kind for run in passing for seen in run.values.get(place, ()) for kind in _kinds(seen)}
    names = {name for name, _ in usual}
    own = {kind for seen in failing.values.get(place, ()) for kind in _kinds(seen)}
    return float(any(name in names for name, _ in own - usual))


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


def _with_neighbours(scores: dict[Place, float], statements: Mapping[Place, Statement]) -> dict[Place, float]:
    """Missing code shows only in what is around it, and a constant only in the statements that read it."""
    functions = defaultdict[tuple[str, str], list[Place]](list)
    for place in scores:
        functions[place.file, statements[place].function].append(place)
    spread = {}
    for own in functions.values():
        best = max(scores[each] for each in own)
        for index, place in enumerate(own):
            parent = Place(place.file, statements[place].parent or 0)
            around = [*own[max(index - 1, 0) : index + 2], parent]
            near = max(scores.get(each, 0) for each in around)
            spread[place] = scores[place] + W["spread"] * near + W["func"] * best
        for index, place in enumerate(sorted(own, key=lambda each: -spread[each])):
            spread[place] *= W["crowd"] ** math.log2(1 + index)
    for place in scores:
        for line in statements[place].constants:
            constant = Place(place.file, line)
            if constant in statements:
                spread[constant] = max(spread.get(constant, 0), W["const"] * spread[place])
    return spread
