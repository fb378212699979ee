"""The tools that answer a whole question in one call."""

from collections.abc import Awaitable, Callable

from haltpoint.adapters.registry import is_declared
from haltpoint.core.errors import BadRequest, NotSupported, OverLimit
from haltpoint.core.locations import parse_location
from haltpoint.core.settings import Settings
from haltpoint.core.target import Attach, Launch, command_of, is_page, is_served
from haltpoint.evidence import (
    answers,
    debugged,
    functions,
    probed,
    sanitized,
    serving,
    tested,
    thread_dumps,
)
from haltpoint.evidence.call_trees import MAX_DEPTH
from haltpoint.evidence.findings import Evidence
from haltpoint.evidence.questions import (
    LONGEST_SECONDS,
    START_SECONDS,
    WRAP_UP_SECONDS,
    CallQuestion,
    Inquiry,
    ValuesQuestion,
)
from haltpoint.evidence.results import CallTraceResult, Diagnosis, ValueTraceResult
from haltpoint.plan import Plan
from haltpoint.process.running import find_process
from haltpoint.tools import evidence_text, next_calls, targets, unused
from haltpoint.tools.definition import Call, Tool
from haltpoint.tools.dispatch import FORMAT, TIMEOUT
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.targets import TargetParameters, only_one, working_folder

MAX_LOCATIONS, MAX_EXPRESSIONS = 20, 20
_COMMON = {each.name: each for each in (TIMEOUT, FORMAT)}
_CLIENT = {"client": "For a server: a command, e.g. curl URL, run once it listens; the run ends with it"}

DIAGNOSE = Tool(
    "diagnose",
    "Why does it crash, hang or fail its tests? Runs the program once and gives a verdict, with the frames "
    "that matter, their source and their values. Start here. Pass the command that fails, or program, module "
    "or test; process_id for one that is already running, or dump for a core file or minidump.",
    glossary={**targets.GLOSSARY, "timeout_ms": "Default: a hang after 10 s without progress", **_CLIENT},
    common=_COMMON,
)
TRACE_VALUES = Tool(
    "trace_values",
    "When did a value go wrong? Runs the program once and sums up expressions over every hit of a line: "
    "first, last, range, commonest, None, NaN, changes of type. With expect, gives the first hit that breaks "
    "it, with locals and stack. Use it instead of adding prints.",
    glossary={
        "at": "Each file:line, file:/statement text/ or function",
        "expressions": "Evaluated before the line runs; default: its names",
        "when": "Count only hits where this holds",
        "expect": "A condition that should always hold",
        **_CLIENT,
    },
    common=_COMMON,
)
TRACE_CALL = Tool(
    "trace_call",
    "What did this call do? Runs the program once and shows one call of a function: its arguments, each line "
    "with the values that it changed, callees' results, loops folded, and what it returned or raised.",
    glossary={
        "function": "Bare or qualified name; may be in a library",
        "when": "A condition on its arguments",
        "call": "The nth match; default 1",
        "depth": "Levels of callees, as a tree; try 4 on a test function",
        "packages": "Libraries to descend into",
        **_CLIENT,
    },
    common=_COMMON,
)


def _inquiry(call: Call, plan: Plan, client: str | None) -> Inquiry:
    target = plan.target
    if client is not None and is_page(target):
        raise BadRequest("client is for a server that this call starts. To act on a page, pass script.")
    if client is not None and (not isinstance(target, Launch) or target.path_map or plan.is_remote):
        raise NotSupported("client is for a program that this call starts on this machine. Leave it out.")
    extra = max((START_SECONDS if call.has_own_timeout else LONGEST_SECONDS) - call.seconds, 0)
    call.allow(extra + WRAP_UP_SECONDS + 3)
    command = serving.client_command(client, target)
    return Inquiry(
        plan,
        call.settings,
        call.seconds,
        call.deadline + extra,
        call.report,
        command,
        not call.has_own_timeout,
    )


def _has_collector(plan: Plan, settings: Settings, is_trace: bool = False) -> bool:
    """Whether evidence comes from inside the program. An adapter declared under its own name is used."""
    is_here = not (plan.is_remote or is_served(plan.target))
    collector, target = plan.language.collector, plan.target
    if not (collector and is_here and plan.adapter_name in plan.language.adapters):
        return False
    if collector.serves_programs or plan.follows_command:
        return True
    declared = is_declared(plan.adapter_name, settings)
    has_debugger = declared or plan.adapter.is_installed(settings)
    return (
        isinstance(target, Launch)
        and bool(target.test or not has_debugger or (is_trace and not declared))
        and not (target.adapter and has_debugger)
    )


def _plan(call: Call, what: TargetParameters) -> Plan:
    plan = what.plan(call.settings)
    unused.by_plan(call, what, plan)
    if _has_collector(plan, call.settings):
        unused.by_collector(call, what, plan)
    return plan


@DIAGNOSE.action(wait_ms=10_000, program="app.py")
async def diagnose(
    call: Call,
    what: TargetParameters,
    process_id: Index | None = None,
    dump: str | None = None,
    symbol_paths: list[str] | None = None,
    client: str | None = None,
) -> Diagnosis:
    """Run a program, or look into a running one or a dump, and say why it fails or hangs."""
    if dump is not None:
        from haltpoint.evidence import dumped
        from haltpoint.machine import dumps

        ways = {
            "module": what.module,
            "test": what.test,
            "command": what.command,
            "launch_config": what.launch_config,
        }
        only_one({"dump": dump, "process_id": process_id, **ways, "args": what.args or None})
        unused.without_start(call, what, "a dump")
        target = targets.dump_at(dump, what.cwd, what.program, symbol_paths, **what.debugger())
        return await dumped.diagnosis(_inquiry(call, await dumps.plan_for(target, call.settings), client))
    if symbol_paths:
        raise BadRequest("symbol_paths is for a dump. Leave it out, or pass dump.")
    if process_id is None:
        plan = _plan(call, what)
    else:
        only_one(
            {
                "process_id": process_id,
                "module": what.module,
                "test": what.test,
                "command": what.command,
                "args": what.args,
            }
        )
        cwd = working_folder(what.cwd)
        program = targets.existing_file(what.program, cwd) if what.program else None
        running = Attach(cwd=cwd, process_id=find_process(process_id), program=program, **what.debugger())
        plan = targets.plan_for(running, None, call.settings)
        unused.without_start(call, what, "a running process")
        call.unused("beside process_id", launch_config=what.launch_config)
        if dumper := None if plan.is_remote else plan.new_language().thread_dumper(running):
            unused.by_collector(call, what, plan)
            inquiry = _inquiry(call, plan, client)
            return answers.diagnosis(inquiry, await thread_dumps.diagnose(inquiry, dumper))
        if _has_collector(plan, call.settings):
            unused.by_collector(call, what, plan)
    inquiry = _inquiry(call, plan, client)
    gather: Callable[[Inquiry], Awaitable[Evidence]]
    if _has_collector(plan, call.settings):
        gather = probed.diagnose
    elif plan.runner and command_of(plan.target) and not client:
        gather = tested.diagnose
    else:
        gather = debugged.diagnose
    evidence = await gather(inquiry)
    await sanitized.add_reports(inquiry, evidence)
    answer = answers.diagnosis(inquiry, evidence)
    answer.next = next_calls.after_diagnosis(what, plan, evidence, process_id, client)
    return answer


@TRACE_VALUES.action(wait_ms=30_000, program="app.py", at=["app.py:14"], expect="fee >= 0")
async def trace_values(
    call: Call,
    what: TargetParameters,
    at: list[str],
    expressions: list[str] | None = None,
    when: str | None = None,
    expect: str | None = None,
    client: str | None = None,
) -> ValueTraceResult:
    """Run a program, and sum up the values at some lines."""
    only_one({"at": at or None})
    if len(at) > MAX_LOCATIONS or len(expressions or ()) > MAX_EXPRESSIONS:
        raise OverLimit(
            f"A trace takes {MAX_LOCATIONS} locations and {MAX_EXPRESSIONS} expressions. Pass fewer."
        )
    locations = [parse_location(each) for each in dict.fromkeys(at)]
    question = ValuesQuestion(locations, list(dict.fromkeys(expressions or ())), when, expect)
    inquiry = _inquiry(call, _plan(call, what).tracing(each.file for each in locations), client)
    gather = (
        probed.trace_values
        if _has_collector(inquiry.plan, inquiry.settings, is_trace=True)
        else debugged.trace_values
    )
    return answers.value_trace(inquiry, question, await gather(inquiry, question))


@TRACE_CALL.action(wait_ms=30_000, program="app.py", function="Cart.total", when="len(orders) > 2")
async def trace_call(
    asked: Call,
    what: TargetParameters,
    function: str,
    when: str | None = None,
    call: Count = 1,
    client: str | None = None,
    depth: Count = 1,
    packages: list[str] | None = None,
) -> CallTraceResult:
    """Run a program, and show the whole life of one call."""
    if packages and depth == 1:
        raise BadRequest("packages says whose callees to show. Pass a depth of 2 or more with it.")
    depth = asked.capped("depth", depth, MAX_DEPTH)
    question = CallQuestion(function.strip().removesuffix("()"), when, call, depth, packages or ())
    inquiry = _inquiry(asked, functions.plan_for(_plan(asked, what), question.function), client)
    gather = (
        probed.trace_call
        if _has_collector(inquiry.plan, inquiry.settings, is_trace=True)
        else debugged.trace_call
    )
    answer = answers.call_trace(inquiry, question, await gather(inquiry, question))
    asked.rest["steps"] = evidence_text.both_ends(answer.steps)
    return answer
