"""The tool that says why a test fails when others pass."""

from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.target import Launch, is_page
from haltpoint.evidence.compare.question import CompareQuestion
from haltpoint.evidence.compare.results import Comparison
from haltpoint.evidence.questions import LONGEST_SECONDS, WRAP_UP_SECONDS, Inquiry
from haltpoint.tools import compare_text, unused  # noqa: F401 (it registers the text)
from haltpoint.tools.definition import Call, Tool
from haltpoint.tools.dispatch import FORMAT, TIMEOUT
from haltpoint.tools.parameters import Count, Words
from haltpoint.tools.targets import TargetParameters

MAX_RUNS = 1000

COMPARE = Tool(
    "compare",
    "Why does this test fail when others pass? For a wrong value, a failure only in the suite, or a flaky "
    "test. Reruns tests, then gives suspect lines with values, the polluting test, or a command that "
    "always fails.",
    glossary={
        "passing": "Test ids; default: chosen for you",
        "passing_args": "A program's good run",
        "packages": "Installed ones to suspect too",
        "runs": "Most repeats; default 20",
    },
    common={each.name: each for each in (TIMEOUT, FORMAT)},
)


@COMPARE.action(wait_ms=int(LONGEST_SECONDS * 1000), test="tests/test_cart.py::test_total")
async def compare(
    call: Call,
    what: TargetParameters,
    passing: list[str] | None = None,
    passing_args: Words | None = None,
    passing_env: dict[str, str | None] | None = None,
    packages: list[str] | None = None,
    runs: Count = 20,
) -> Comparison:
    """Rerun a failing test, and say whether it always fails, depends on order or is flaky, and why."""
    plan = what.plan(call.settings)
    if is_page(plan.target):
        raise NotSupported(
            "compare reruns tests, and takes no page. For a url, call diagnose or trace_values."
        )
    if not isinstance(plan.target, Launch) or plan.is_remote or plan.target.path_map:
        raise NotSupported("compare reruns tests on this machine. Pass test, command or program.")
    if passing and not (plan.target.test or plan.target.command or plan.runner):
        raise BadRequest("passing names tests. For a program, pass passing_args or passing_env.")
    if passing_args is not None and plan.target.test:
        raise BadRequest("passing_args is for a program. For a test, pass passing or passing_env.")
    unused.by_plan(call, what, plan)
    call.unused("in compare, which runs no debugger", adapter=what.adapter)
    question = CompareQuestion(
        passing or (), passing_args, passing_env, packages or (), call.capped("runs", runs, MAX_RUNS)
    )
    call.allow(WRAP_UP_SECONDS + 2)
    inquiry = Inquiry(
        plan, call.settings, call.seconds, call.deadline, call.report, (), not call.has_own_timeout
    )
    from haltpoint.evidence.compare import answer

    return await answer.compare(inquiry, question)
