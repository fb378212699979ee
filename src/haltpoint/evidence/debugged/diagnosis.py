"""Why a program fails or hangs."""

from haltpoint.evidence.debugged import failures, gtest, waits
from haltpoint.evidence.debugged.watch import watching
from haltpoint.evidence.shapes import Evidence, Finding, Inquiry
from haltpoint.session.reading import Reader


async def diagnose(inquiry: Inquiry) -> Evidence:
    async with watching(gtest.stopping_at_failures(inquiry)) as watch:
        if inquiry.client:
            watch.stop_on_caught()
        await watch.start()
        if not inquiry.target.attaching:
            await watch.run_out()
    return watch.evidence


async def describe_stopped(reader: Reader) -> list[Finding]:
    """What a stopped process died of, or else what its threads wait for. It is not moved."""
    stop = reader.debuggee.stop
    if stop and stop.reason == "exception":
        return [(await failures.examine(reader, stop)).finding]
    return [await waits.explain(reader, await waits.survey(reader))]
