"""Turns a run's profiles into the reply."""

import dataclasses
from pathlib import Path

from haltpoint.core.blind_spots import Unseen
from haltpoint.core.target import Launch, relative
from haltpoint.evidence import answers
from haltpoint.evidence.profile import memory, speedscope, timing
from haltpoint.evidence.profile.lines import Ranking
from haltpoint.evidence.profile.owners import Owners
from haltpoint.evidence.profile.results import ProfileResult
from haltpoint.evidence.profile.run import ProfileRun
from haltpoint.inside.masking import mask
from haltpoint.process.system import describe_exit

_NOTHING = "nothing was profiled: no process under the command reported. Pass the program itself"
_BUILT_WITHOUT = "nothing was profiled: make the call in the note instead"
_NOT_YET = (
    "nothing was profiled: no process under the command had reported by the end. "
    "If it was still starting, raise timeout_ms; else pass the program itself"
)
_OUTPUT_CHARS, _FAILED_OUTPUT_CHARS, _CLIENT_CHARS = 200, 700, 150


def answer(run: ProfileRun, save: Path | None) -> ProfileResult:
    evidence, profiles = run.evidence, [each.profile for each in run.profiled]
    owners = Owners(run.inquiry, run.profiled, run.packages)
    if profiles:
        serves = bool(evidence.server or run.inquiry.client)
        if run.what == "time":
            ranking = timing.rank(profiles, owners, run.seconds, serves)
        else:
            ranking = memory.rank(profiles, owners, run.seconds, serves, evidence.exit_code == 0)
    else:
        nothing = _NOT_YET if evidence.timed_out and not run.inquiry.client else _NOTHING
        nothing = _BUILT_WITHOUT if run.has_missed_toolchain else nothing
        ranking = Ranking(
            nothing if run.plan.follows_command else "nothing was profiled",
            False,
            [],
            f"ran {run.seconds:.1f} s",
        )
    if owners.chosen and ranking.hot:
        names = ", ".join(owners.chosen)
        evidence.notes.append(
            f"Little of the project's own code ran, so the lines of {names} are ranked too."
        )
    if unmet := owners.unmet() if profiles else []:
        evidence.notes.append(f"packages: nothing was seen in {', '.join(unmet)}.")
    verdict = ranking.verdict
    has_failed = bool(evidence.exit_code)
    if evidence.exit_code:
        failed = f"the program failed ({describe_exit(evidence.exit_code)})"
        early = f"{failed} after {run.seconds:.1f} s. For the cause, call diagnose"
        verdict = f"{verdict}; {failed}" if ranking.hot or run.seconds > 3 else early
    saved = _save(run, save) if save else None
    outcome = answers.run_outcome(
        evidence, _FAILED_OUTPUT_CHARS if has_failed and not ranking.hot else _OUTPUT_CHARS
    )
    # Preparing a program warns of breakpoints, of which there are none here.
    outcome.unseen = [Unseen(each.kind, each.text) for each in evidence.unseen if "a stop" not in each.text]
    if outcome.client and len(outcome.client.output) > _CLIENT_CHARS:
        outcome.client.output = f"…{outcome.client.output[-_CLIENT_CHARS:]}"
    return ProfileResult(
        verdict,
        run.what,
        ranking.stands_out,
        ranking.hot,
        "; ".join(filter(None, [ranking.summary, _ending(run)])),
        round(run.seconds, 2),
        evidence.timed_out,
        outcome,
        ranking.set_up,
        [*run.packages, *owners.chosen],
        saved,
    )


def _ending(run: ProfileRun) -> str:
    evidence = run.evidence
    if evidence.exit_code is not None:
        return describe_exit(evidence.exit_code)
    if not isinstance(run.plan.target, Launch):
        return "the process runs on" if evidence.timed_out else "the process has ended"
    if run.awaits_input:
        return "cut short, as it waited for input: pass stdin"
    return "cut short at timeout_ms" if evidence.timed_out else "ended after its client"


def _save(run: ProfileRun, file: Path) -> str | None:
    """A failure here must not cost the caller the reply."""
    hide = mask if run.inquiry.settings.redact_secrets else str
    profiles = [dataclasses.replace(each, label=hide(each.label)) for _, each in run.profiled]
    if not any(each.time or each.kept for each in profiles):
        run.evidence.notes.append("Nothing was saved, as the profile is empty.")
        return None
    try:
        speedscope.write(file, hide(run.inquiry.plan.label), run.what, profiles)
    except OSError as error:
        run.evidence.notes.append(f"Could not save {file}: {error.strerror or error}.")
        return None
    return relative(file, run.plan.root)
