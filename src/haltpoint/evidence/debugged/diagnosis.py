"""Why a program fails or hangs."""

from haltpoint.core.target import Launch
from haltpoint.evidence.debugged.run import watching
from haltpoint.evidence.findings import Evidence
from haltpoint.evidence.questions import Inquiry


async def diagnose(inquiry: Inquiry) -> Evidence:
    async with watching(inquiry) as run:
        # A server catches whatever a request raises.
        if inquiry.client and not inquiry.plan.language.failures.throws_often:
            run.session.breakpoints.filters = {"all": None, "uncaught": None}
        await run.start()
        while isinstance(inquiry.plan.target, Launch) and await run.next_hit():
            pass
    return run.evidence
