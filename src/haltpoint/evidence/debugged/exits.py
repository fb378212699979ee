"""Where a program asks to end with a failing code."""

from haltpoint.core.locations import Location
from haltpoint.evidence.debugged import frames
from haltpoint.evidence.debugged.run import WatchedRun
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Frame
from haltpoint.process.system import describe_exit
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.reading import Reader
from haltpoint.session.stops import Stop


class ExitStops:
    def __init__(self, run: WatchedRun) -> None:
        self._run, plan = run, run.session.plan
        name = None if plan.runner else plan.language.failures.exit_function
        self._places = (
            run.session.breakpoints.change([Breakpoint(location=Location(function=name))], ()) if name else []
        )
        run.idle_breakpoints = [*run.idle_breakpoints, *self._places]
        self._frames: list[Frame] = []

    async def note(self, reader: Reader, stop: Stop) -> bool:
        """False for a stop that is not at the exit."""
        if not any(each in self._places for each in stop.breakpoints):
            return False
        stack, _ = await reader.debuggee.stack(stop.thread_id, frames.DEEPEST)
        own = next((n for n, each in enumerate(stack) if not reader.language.is_library(each)), None)
        if own is not None and not self._frames:
            self._frames = await frames.stack(reader, stack, start=own)
        return True

    def add_finding(self) -> None:
        evidence = self._run.evidence
        if self._frames and evidence.exit_code and evidence.exit_code > 0:
            title = f"{describe_exit(evidence.exit_code)}, at its own request"
            evidence.findings.append(Finding("exit", title, self._frames))
