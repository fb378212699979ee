"""Why a program fails or hangs."""

from haltpoint.core.sanitizers import NO_LEAK_CHECK
from haltpoint.core.target import Launch
from haltpoint.evidence.debugged import exits, sanitizers
from haltpoint.evidence.debugged.origins import Origins
from haltpoint.evidence.debugged.run import watching
from haltpoint.evidence.findings import Evidence
from haltpoint.evidence.questions import Inquiry


async def diagnose(inquiry: Inquiry, is_second_run: bool = False) -> Evidence:
    async with watching(inquiry) as run:
        # A server catches whatever a request raises, and so may the framework of a page.
        if run.page or (inquiry.client and not inquiry.plan.language.failures.throws_often):
            run.session.breakpoints.filters = {"all": None, "uncaught": None}
        elif inquiry.plan.language.failures.rethrows and not inquiry.plan.runner:
            run.origins = Origins(run.session)
        stops = sanitizers.ReportStops(run)
        exit_stops = exits.ExitStops(run)
        await run.start()
        while isinstance(inquiry.plan.target, Launch) and (hit := await run.next_hit()):
            if not await exit_stops.note(*hit):
                await stops.note(*hit)
    exit_stops.add_finding()
    run.evidence.notes[:] = [each for each in run.evidence.notes if each != NO_LEAK_CHECK]
    if not (is_second_run or stops.saw_memory_error):
        await sanitizers.check_leaks(inquiry, run.session.run.plan, run.evidence)
    return run.evidence
