"""The values that suspects saw, from one further run of the failing test and one of a passing test."""

import asyncio
import time
from collections.abc import Sequence

from haltpoint.core.errors import HaltpointError
from haltpoint.core.locations import Location
from haltpoint.evidence import debugged, probed
from haltpoint.evidence.compare.suspects.blocks.covered import Covered
from haltpoint.evidence.compare.suspects.spectra import Place, Spectrum, Values
from haltpoint.evidence.findings import Site
from haltpoint.evidence.questions import ValuesQuestion
from haltpoint.inside.masking import mask_value

_MAX_PASSES = 2000
_LEAST_SECONDS, _SPARE_SECONDS = 1.0, 3.0


async def add_values(covered: Covered, places: Sequence[Place]) -> None:
    """Fills in `values` of the failing run, and of the passing run that is most like it at those places."""
    failing, *passing = covered.spectra
    until = time.monotonic() + max(covered.trials.seconds_left, 0) + _SPARE_SECONDS
    if busy := sum(failing.counts.get(each, 0) > _MAX_PASSES for each in places):
        covered.notes.append(f"No values were read for {busy} that ran over {_MAX_PASSES} times.")

    def likeness(other: Spectrum) -> tuple[int, int, int]:
        same = sum(other.counts.get(place) == count for place, count in failing.counts.items())
        return sum(each in other.counts for each in places), len(other.steps & failing.steps), same

    for spectrum in [failing, *sorted(passing, key=likeness, reverse=True)[:1]]:
        traced = [each for each in places if 0 < spectrum.counts.get(each, 0) <= _MAX_PASSES]
        if traced and (why_not := await _trace(covered, spectrum, traced, until)):
            covered.notes.append(
                f"No values of the {'passing' if spectrum.passed else 'failing'} run: {why_not}"
            )
            return


async def _trace(covered: Covered, spectrum: Spectrum, places: Sequence[Place], until: float) -> str | None:
    """Returns why there are no values, if there are none."""
    inquiry = covered.inquiry(covered.targets[covered.spectra.index(spectrum)], until - time.monotonic())
    too_late = "time ran out. Allow more timeout_ms."
    if inquiry.seconds < _LEAST_SECONDS:
        return too_late
    question = ValuesQuestion([Location(file=file, line=line) for file, line in places], (), None, None)
    gather = probed.trace_values if inquiry.plan.language.collector else debugged.trace_values
    try:
        async with asyncio.timeout(inquiry.seconds):
            evidence = await gather(inquiry, question)
    except HaltpointError as error:
        return str(error)
    except TimeoutError:
        return too_late
    covered.trials.count += 1
    # A debugger moves a breakpoint from a line with no code of its own.
    found = zip(places, evidence.sites, strict=True)
    redact = inquiry.settings.redact_secrets
    spectrum.values = {
        place: passes
        for place, site in found
        if place.line <= (site.line or 0) <= covered.statements[place].end_line
        and (passes := _passes(site, redact))
    }
    return too_late if evidence.timed_out and not spectrum.values else None


def _passes(site: Site, redact: bool) -> list[Values]:
    """Every pass where there were few, and otherwise the first and the last."""
    known = [each for each in site.values if each.count == site.hits and not each.errors]
    is_whole = all(len(each.all or ()) == site.hits for each in known)
    columns = {e.name: e.all if is_whole and e.all else [e.first, e.last][: site.hits] for e in known}
    return [
        {
            name: mask_value(name, text) if redact else text
            for name, text in zip(columns, row, strict=True)
            if text
        }
        for row in zip(*columns.values(), strict=True)
    ]
