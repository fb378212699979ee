"""Turns ranked statements into the suspects of a reply, alike for every language."""

from collections.abc import Mapping, Sequence

from haltpoint.evidence.compare.results import DETAILED, MOST_SUSPECTS, Ranking, Suspect
from haltpoint.evidence.compare.suspects import ranking
from haltpoint.evidence.compare.suspects.spectra import Experiment, Place, Spectrum, Statement, Values
from haltpoint.evidence.results import Local
from haltpoint.inside.masking import mask

_SOURCE_CHARS = 200


def present(
    runs: Sequence[Spectrum],
    statements: Mapping[Place, Statement],
    experiments: Sequence[Experiment] = (),
    notes: Sequence[str] = (),
) -> Ranking:
    failing = next(each for each in runs if not each.passed)
    passing = ranking.nearest(runs, len(runs))
    suspects: list[Suspect] = []
    for statement in ranking.rank(runs, statements, experiments)[:MOST_SUSPECTS]:
        place, source = statement.place, statement.source
        suspect = Suspect(
            file=place.file,
            line=place.line,
            end_line=statement.end_line,
            function=statement.function,
            source=source if len(source) <= _SOURCE_CHARS else mask(source)[: _SOURCE_CHARS - 1] + "…",
        )
        if len(suspects) < DETAILED:
            suspect.values, suspect.passing_values = _values(place, failing, passing)
            suspect.evidence = None if statement.is_test else _evidence(place, failing, passing, experiments)
        suspects.append(suspect)
    return Ranking(suspects=suspects, basis=_basis(failing, passing), notes=notes)


def _basis(failing: Spectrum, passing: Sequence[Spectrum]) -> str:
    if not passing:
        return "with no passing test to compare, so the order is rough"
    if passing[0].name == failing.name:
        return "against a passing run"
    if len(passing) == 1:
        return f"against the passing test {passing[0].name}"
    return f"against {len(passing)} passing tests, the nearest being {passing[0].name}"


def _values(
    place: Place, failing: Spectrum, passing: Sequence[Spectrum]
) -> tuple[list[Local], list[Local] | None]:
    """Those of the last pass that no passing run had, and what differs in a run that went the same way."""
    usual = [seen for run in passing for seen in run.values.get(place, ())]
    passes: Sequence[Values] = failing.values.get(place) or [{}]
    own = next((each for each in reversed(passes) if each not in usual), passes[-1])
    alike = (run for run in passing if run.values.get(place) and _ways(place, run) == _ways(place, failing))
    other = next((run.values[place][-1] for run in alike), {})
    differing = {name: value for name, value in other.items() if own.get(name, value) != value}
    return _locals(own), _locals(differing) or None


def _ways(place: Place, run: Spectrum) -> set[int]:
    return {way for origin, way in run.steps if origin == place}


def _locals(values: Values) -> list[Local]:
    return [Local(name=name, value=value) for name, value in values.items()]


def _evidence(
    place: Place, failing: Spectrum, passing: Sequence[Spectrum], experiments: Sequence[Experiment]
) -> str | None:
    own = [each for each in experiments if each.place == place]
    if best := min(own, key=lambda each: (each.broken / (each.tried or 1), -each.tried), default=None):
        if best.broken:
            return f"passes if {best.change}, but {best.broken} of {best.tried} others fail"
        return f"passes if {best.change}" + (f"; others still pass: {best.tried}" if best.tried else "")
    if place not in failing.counts:
        return "a suspect names it"
    return "only the failure ran it" if passing and all(place not in e.counts for e in passing) else None
