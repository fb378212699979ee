"""Gathers the evidence for the kind of failure that was found, and words the verdict."""

import contextlib

from haltpoint.core.sources import source_lines
from haltpoint.evidence.compare import kinds, suspects
from haltpoint.evidence.compare.expectation import expected_and_actual
from haltpoint.evidence.compare.flakiness import Repeats
from haltpoint.evidence.compare.kinds import Findings
from haltpoint.evidence.compare.order import Dependence
from haltpoint.evidence.compare.question import CompareQuestion
from haltpoint.evidence.compare.results import DETAILED, MOST_SUSPECTS, Comparison, Ranking
from haltpoint.evidence.compare.trial import Trial
from haltpoint.evidence.compare.trials import OutOfTime, Trials
from haltpoint.evidence.questions import Inquiry
from haltpoint.runners.base import Disturbance
from haltpoint.session.excerpts import shorten_message
from haltpoint.session.placing import Sources

_MESSAGE_CHARS, _VALUE_CHARS, _OUTPUT_CHARS = 500, 250, 600
_MORE_TIME = "Pass a larger timeout_ms."


async def compare(inquiry: Inquiry, question: CompareQuestion) -> Comparison:
    async with Trials(inquiry) as trials:
        found = await kinds.decide(trials, question)
        result = Comparison(
            verdict="", test=trials.test, runs=0, total_runs=0, suspects=[], exit_code=0, output=""
        )
        _add_failure(result, trials, found)
        if found.polluted_by or found.needs:
            _add_order(result, trials, found)
        elif found.alone.is_mixed or found.cause or (found.together.failed and found.alone.count):
            await _add_flakiness(result, trials, question, found)
        elif found.alone.failed or found.together.failed or (found.good_run and not trials.test):
            await _add_steady_failure(result, trials, question, found)
        else:
            result.verdict = f"passes: {_subject(trials)} failed in none of {trials.count} runs"
    if question.passing and not (result.suspects or result.basis):
        trials.notes.append("passing had no effect, since no statements were ranked.")
    result.total_runs, result.runs = trials.count, result.runs or trials.count
    result.notes = list(dict.fromkeys([*found.first.notes, *trials.notes]))
    show_path = Sources(inquiry.plan).show_path
    for suspect in result.suspects:
        suspect.file = show_path(suspect.file)
    for change in result.state:
        change.file = change.file and show_path(change.file)
    return result


def _subject(trials: Trials) -> str:
    return trials.test or trials.asked.label


def _short(trials: Trials, text: str, chars: int) -> str:
    return shorten_message(text, chars, trials.inquiry.settings.redact_secrets)


def _tail(trial: Trial) -> str:
    text = trial.output.strip()
    return text if len(text) <= _OUTPUT_CHARS else "…\n" + text[-_OUTPUT_CHARS:].partition("\n")[2]


def _add_failure(result: Comparison, trials: Trials, found: Findings) -> None:
    failing = (each for each in trials.history if each.has_failed(trials.test) and each is not found.good_run)
    trial = next(failing, found.first)
    result.exit_code, result.output = trial.exit_code, _tail(trial)
    failure = trial.failure_of(trials.test)
    if failure.message and trial.has_failed(trials.test):
        lines = source_lines(trial.target.cwd / failure.file) if failure.file and failure.line else []
        source = "".join(lines[(failure.line or 1) - 1 :][:1])
        result.message = _short(trials, failure.message, _MESSAGE_CHARS)
        expected, actual = expected_and_actual(failure.message, source)
        if expected is not None and actual is not None:
            result.expected, result.actual = (_short(trials, e, _VALUE_CHARS) for e in (expected, actual))


def _add_order(result: Comparison, trials: Trials, found: Findings) -> None:
    dependence = found.polluted_by or found.needs
    assert dependence
    names, subject = [trials.name_of(each) for each in dependence.tests], _subject(trials)
    others = _listed(trials, dependence)
    if found.needs:
        result.verdict = f"depends on order: {subject} fails alone, and passes after {others}"
        result.needs = names if dependence.is_narrowed else ()
        return
    result.verdict = f"depends on order: {subject} passes alone, and fails after {others}"
    result.command = dependence.command
    if dependence.under.cause:
        trials.notes.append(f"That order came from {dependence.under.cause}.")
    if dependence.is_narrowed:
        result.polluter, result.polluters = names[-1], names if len(names) > 1 else ()
        result.state = dependence.state


def _listed(trials: Trials, dependence: Dependence) -> str:
    names = [f"{'loading ' * (trials.loading(e) == e)}{trials.name_of(e)}" for e in dependence.tests]
    if dependence.is_narrowed:
        return " and ".join(names) + (" together" if len(names) > 1 else "")
    return names[0] if len(names) == 1 else f"{len(names)} others, from {names[0]} to {names[-1]}"


def _tally(repeats: Repeats) -> str:
    return f"{len(repeats.failed)} of {repeats.count} run{'s' * (repeats.count != 1)}"


async def _add_flakiness(
    result: Comparison, trials: Trials, question: CompareQuestion, found: Findings
) -> None:
    alone, together, cause, subject = found.alone, found.together, found.cause, _subject(trials)
    if together.failed:
        kind = "flaky" if together.passed else "depends on order"
        result.verdict = (
            f"{kind}: {subject} failed in {_tally(together)} with other tests, and in {_tally(alone)} alone; "
            "no test that runs before it was found to decide that"
        )
        result.failures, result.runs = len(together.failed), together.count
        return
    result.verdict = f"flaky: {subject} failed in {_tally(alone)}"
    result.failures, result.runs = len(alone.failed), alone.count
    trials.passing, trials.is_flaky = Disturbance(), True
    if cause:
        result.verdict += f", and in all {cause.runs} with one setting of {cause.failing.cause}"
        result.command, trials.failing = cause.command, cause.failing
        trials.passing = cause.passing or trials.passing
        trials.is_flaky = bool(alone.failed) and not cause.passing
    else:
        trials.notes.append("No seed, time zone or thread setting that was tried made it fail every time.")
    await _add_suspects(result, trials, question)


async def _add_steady_failure(
    result: Comparison, trials: Trials, question: CompareQuestion, found: Findings
) -> None:
    subject, good, repeats = _subject(trials), found.good_run, found.alone
    if not repeats.count:
        repeats = found.together
        trials.notes.append(f"No time was left to run it alone. {_MORE_TIME}")
    result.verdict = f"always fails: {subject} failed in {_tally(repeats)}"
    if good and not repeats.failed:
        result.verdict = f"always fails, by your word: {subject} exits with 0"
        if good.output == found.first.output:
            result.verdict = f"passes: {subject} exits with 0, and prints the same in both runs"
            return
    if good and good.has_failed(trials.test) is not False:
        trials.notes.append("The run that was meant to pass failed too, so it is no basis for comparison.")
        trials.passing = None
    if trials.asked.test and not found.first.ran:
        result.basis = "no test ran"
    else:
        await _add_suspects(result, trials, question)


async def _add_suspects(result: Comparison, trials: Trials, question: CompareQuestion) -> None:
    ranking = Ranking(basis=f"time ran out. {_MORE_TIME}")
    with contextlib.suppress(OutOfTime):
        ranking = await suspects.find(trials, question)
    result.suspects, result.basis = list(ranking.suspects[:MOST_SUSPECTS]), ranking.basis
    trials.notes += ranking.notes
    for each in result.suspects[DETAILED:]:
        each.values = each.passing_values = None
