"""The tests that the probed processes have run, and which of their failures bear on how the run ended."""

from collections import Counter
from collections.abc import Sequence

from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Launch
from haltpoint.evidence.findings import Evidence
from haltpoint.evidence.probed.messages import Failure, ProbedProcess
from haltpoint.evidence.probed.run import ProbeRun
from haltpoint.evidence.results import TestCounts
from haltpoint.runners.base import unknown_test

_CHILDREN_OF_TESTS = 2


def _is_under_a_test(process: ProbedProcess, processes: Sequence[ProbedProcess]) -> bool:
    """A test may start a runner of its own, whose tests are meant to fail."""
    return any(each.tests and each.process_id == process.parent_id for each in processes)


def outermost(processes: Sequence[ProbedProcess]) -> list[ProbedProcess]:
    return [each for each in processes if not _is_under_a_test(each, processes)]


def counts(processes: Sequence[ProbedProcess]) -> TestCounts | None:
    own = (each for each in processes if each.tests and not _is_under_a_test(each, processes))
    tally = Counter(
        "cancelled" if key in e.cancelled else status for e in own for key, status in e.tests.items()
    )
    return (
        TestCounts(tally["passed"], tally["failed"], tally["skipped"], tally.get("cancelled"))
        if tally
        else None
    )


def unended(processes: Sequence[ProbedProcess]) -> list[str]:
    """The tests that had begun and not ended."""
    own = (each for each in processes if each.is_in_a_test and not _is_under_a_test(each, processes))
    return [str(next(reversed(each.tests))).partition(" #")[0] for each in own]


def check_selection(run: ProbeRun, evidence: Evidence) -> None:
    """Raises BadRequest if the test id has selected nothing."""
    asked, runner, tests = run.inquiry.plan.target, run.plan.runner, evidence.tests
    if not (runner and isinstance(asked, Launch) and asked.test and run.exit_code is not None):
        return
    failures = [each for process in run.processes for each in process.failures if each.origin != "exit"]
    has_failed = any(
        each.frames and any(run.inquiry.is_users(e.file) for e in each.frames) for each in failures
    )
    if has_failed or (tests and tests.passed):
        return
    if not (tests or failures) and (why := runner.refusal(run.output.tail(4000)[1])):
        raise BadRequest(f"{runner.name} ran no test: {why}.")
    if runner.is_unknown(
        asked, run.exit_code, [each.name for each in failures], bool(tests and tests.unsuccessful)
    ):
        raise unknown_test(asked.test, runner.known_tests(asked))


def relevant(run: ProbeRun, evidence: Evidence) -> list[tuple[ProbedProcess, Failure]]:
    """Leaves out what the runner or the command has taken in its stride, such as a test that is retried."""
    has_passed, tests = run.exit_code == 0, evidence.tests
    kept: list[tuple[ProbedProcess, Failure]] = []
    children: list[tuple[ProbedProcess, Failure]] = []
    for process in run.processes:
        for failure in process.failures:
            origin = failure.origin
            if origin == "test":
                status = process.tests.get(failure.test_id or failure.name, "failed")
                has_failed_subtest = status == "passed" and not (has_passed or failure.test_id)
                is_failed = status in ("failed", "broken", "running") or has_failed_subtest
                is_kept = is_failed and not _is_under_a_test(process, run.processes)
            elif origin == "exit":
                is_own = not evidence.is_command or any(
                    run.inquiry.is_users(e.file) for e in failure.frames[:1]
                )
                is_kept = is_own and not (process.is_child or tests)
            elif origin == "handler":  # A runner may make it the failure of a test.
                is_kept = not (
                    has_passed
                    or any(e.origin == "test" and e.title == failure.title for e in process.failures)
                )
            elif origin == "printed":
                is_kept = not (has_passed or (tests and tests.unsuccessful))
            elif origin in ("log", "traceback"):
                is_kept = not (tests and has_passed)
            elif origin == "main" and process.is_child and (tests or evidence.is_command):
                is_kept = False
                children.append((process, failure))
            else:
                is_kept = True
            kept += [(process, failure)] if is_kept else []
    if children and (has_passed or (tests and tests.unsuccessful and len(children) > _CHILDREN_OF_TESTS)):
        first = children[0][1].title.partition("\n")[0][:200]
        evidence.notes.append(
            f"{len(children)} of its processes died of an exception, and it went on. The first: {first}"
        )
        return kept
    return [*children, *kept]
