"""Passes suspicion on to related statements.

Missing code shows only in what is around it, and a wrong value only where it is used. The relations are
read from the statements' text, which is near enough for a ranking and serves every language.
"""

import re
from collections import defaultdict
from collections.abc import Mapping

from haltpoint.evidence.compare.suspects.spectra import Place, Statement

_FROM_NEXT, _FROM_FUNCTION = 0.3, 0.4
_TO_WRITER, _TO_CONSTANT = 0.85, 0.8
_WRITE = re.compile(
    r"(?:(?:const|let|var) )?([\w., ]+?)(?:\[.*\]|: [^=]+)? ?[-+*/|&:]{0,2}=(?!=)"
    r"|([\w.]+)\.(?:append|extend|insert|add|update|push|pop)\("
)
_NAME = re.compile(r"(?<![\w.])(?:self\.|this\.)?\w+")
_READ_CHARS = 400

Scores = dict[Place, float]


def with_neighbours(scores: Scores, statements: Mapping[Place, Statement]) -> Scores:
    """The new scores, with those of constants added. `scores` is in the order of the source."""
    functions = defaultdict[tuple[str, str], list[Place]](list)
    for place in scores:
        functions[place.file, statements[place].function].append(place)
    spread, readers = Scores(), _of_readers(scores, statements)
    for own in functions.values():
        best = max(scores[each] for each in own)
        for index, place in enumerate(own):
            around = [*own[max(index - 1, 0) : index + 2], Place(place.file, statements[place].parent or 0)]
            spread[place] = (
                max(scores[place], _TO_WRITER * readers.get(place, 0))
                + _FROM_NEXT * max(scores.get(each, 0) for each in around)
                + _FROM_FUNCTION * best
            )
    for place in scores:
        for constant in (Place(place.file, line) for line in statements[place].constants):
            if constant in statements:
                spread[constant] = max(spread.get(constant, 0), _TO_CONSTANT * spread[place])
    return spread


def _of_readers(scores: Scores, statements: Mapping[Place, Statement]) -> Scores:
    """For each statement that writes a variable, the best score among those that name it."""

    def variable(place: Place, name: str) -> tuple[str, str, str]:
        return place.file, "" if "." in name else statements[place].function, name.strip()

    named = defaultdict[tuple[str, str, str], float](float)
    for place, score in scores.items():
        for name in _NAME.findall(statements[place].source[:_READ_CHARS]):
            named[variable(place, name)] = max(named[variable(place, name)], score)
    return {
        place: max(named[variable(place, name)] for name in (found[1] or found[2]).split(","))
        for place in scores
        if (found := _WRITE.match(statements[place].source[:_READ_CHARS]))
    }
