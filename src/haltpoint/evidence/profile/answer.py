"""Turns a run's profiles into the reply."""

from pathlib import Path

from haltpoint.core.frames import StackFrame
from haltpoint.core.profiles import Site
from haltpoint.evidence import answers
from haltpoint.evidence.profile.charging import charge, main_callee
from haltpoint.evidence.profile.results import HotLine, ProfileResult
from haltpoint.evidence.profile.run import ProfileRun


def answer(run: ProfileRun, save: Path | None) -> ProfileResult:
    hot, show = [], run.evidence.show_path
    for language, profile in run.profiled:

        def is_own(site: Site) -> bool:
            frame = StackFrame(id=0, thread_id=0, name=site.function, file=site.file or None, line=site.line)
            return run.inquiry.is_users(site.file) and not language.is_library(frame)  # noqa: B023

        total = sum(each.seconds for each in profile.time)
        for spent in charge(profile.time, lambda each: each.seconds, is_own)[:6]:
            name, file, line = spent.site
            hot.append(HotLine(show(file), line, name, spent.amount / total, inside=main_callee(spent)))
        total = sum(each.bytes for each in profile.kept)
        for kept in charge(profile.kept, lambda each: each.bytes, is_own)[:6]:
            name, file, line = kept.site
            hot.append(HotLine(show(file), line, name, kept.amount / total, bytes=int(kept.amount)))
            hot[-1].kept_by = kept.items[0].kept_by
    verdict = (
        f"{hot[0].share:.0%} in `{hot[0].function}` at {hot[0].file}:{hot[0].line}" if hot else "nothing"
    )
    summary = f"{len(run.profiled)} processes, {sum(each.profile.samples for each in run.profiled)} samples"
    outcome = answers.run_outcome(run.evidence, 300)
    return ProfileResult(
        verdict, run.what, bool(hot), hot, summary, run.seconds, run.evidence.timed_out, outcome
    )
