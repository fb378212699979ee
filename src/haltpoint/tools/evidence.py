"""The tools that answer a whole question in one call."""

from haltpoint.adapters import catalog
from haltpoint.core.errors import BadRequest, NotSupported, OverLimit
from haltpoint.core.locations import parse_location
from haltpoint.core.target import Target
from haltpoint.evidence import answers, debugged, dumped, probed, serving
from haltpoint.evidence.shapes import (
    START_SECONDS,
    WRAP_UP_SECONDS,
    CallQuestion,
    Gatherer,
    Inquiry,
    ValuesQuestion,
)
from haltpoint.machine import dumps
from haltpoint.process.running import find_process
from haltpoint.tools import evidence_text, targets
from haltpoint.tools.definition import Call, Result, Tool
from haltpoint.tools.dispatch import FORMAT, TIMEOUT
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.targets import TargetParameters, only_one, working_folder

MAX_LOCATIONS, MAX_EXPRESSIONS = 20, 20
_COMMON = {each.name: each for each in (TIMEOUT, FORMAT)}
_CLIENT = {"client": "For a server: a command, e.g. curl URL, run once it listens; the run ends with it"}

DIAGNOSE = Tool(
    "diagnose",
    "Why does it crash, hang or fail its tests? Runs the program once and gives a verdict, with the frames "
    "that matter, their source and their values. Start here. Pass program, module or test, process_id "
    "for one that is already running, or dump for a core file or minidump.",
    glossary={**targets.GLOSSARY, "timeout_ms": "Default 10000; then it counts as a hang", **_CLIENT},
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
        **_CLIENT,
    },
    common=_COMMON,
)


def _begin(call: Call, target: Target, client: str | None = None) -> tuple[Gatherer, Inquiry]:
    if client is not None and (
        target.attaching or target.dump or targets.is_elsewhere(target, call.settings)
    ):
        raise NotSupported("client is for a program that this call starts on this machine. Leave it out.")
    extra = max(START_SECONDS - call.seconds, 0)
    call.allow(extra + WRAP_UP_SECONDS + 3)
    inquiry = Inquiry(target, call.settings, call.seconds, call.deadline + extra, call.report)
    inquiry.client = serving.client_command(client, target)
    own = call.settings.adapters.get("debugpy")
    is_here = not (target.connect or (own and own.is_remote))
    return probed if is_here and catalog.choose(target, call.settings) == "debugpy" else debugged, inquiry


@DIAGNOSE.action(wait_ms=10_000, program="app.py")
async def diagnose(
    call: Call,
    what: TargetParameters,
    process_id: Index | None = None,
    dump: str | None = None,
    symbol_paths: list[str] | None = None,
    client: str | None = None,
) -> Result:
    """Run a program, or look into a running one or a dump, and say why it fails or hangs."""
    if dump is not None:
        ways = {"module": what.module, "test": what.test, "launch_config": what.launch_config}
        only_one({"dump": dump, "process_id": process_id, **ways, "args": what.args or None})
        cwd = working_folder(what.cwd)
        target = Target(
            cwd=cwd,
            dump=targets.existing_file(dump, cwd),
            program=targets.existing_file(what.program, cwd) if what.program else None,
            symbol_paths=tuple(symbol_paths or ()),
            path_map=targets.folder_map(what.path_map, cwd),
            adapter=what.adapter,
            adapter_args=what.adapter_args or {},
        )
        return await dumped.diagnosis(_begin(call, await dumps.prepared(target, call.settings), client)[1])
    if symbol_paths:
        raise BadRequest("symbol_paths is for a dump. Leave it out, or pass dump.")
    if process_id is None:
        target = what.target(call.settings)
    else:
        only_one({"process_id": process_id, "module": what.module, "test": what.test, "args": what.args})
        cwd = working_folder(what.cwd)
        program = targets.existing_file(what.program, cwd) if what.program else None
        target = Target(
            cwd=cwd,
            attaching=True,
            process_id=find_process(process_id),
            program=program,
            adapter=what.adapter,
        )
    gatherer, inquiry = _begin(call, target, client)
    return answers.diagnosis(inquiry, await gatherer.diagnose(inquiry))


@TRACE_VALUES.action(wait_ms=30_000, program="app.py", at=["app.py:14"], expect="fee >= 0")
async def trace_values(
    call: Call,
    what: TargetParameters,
    at: list[str],
    expressions: list[str] | None = None,
    when: str | None = None,
    expect: str | None = None,
    client: str | None = None,
) -> Result:
    """Run a program, and sum up the values at some lines."""
    only_one({"at": at or None})
    if len(at) > MAX_LOCATIONS or len(expressions or ()) > MAX_EXPRESSIONS:
        raise OverLimit(
            f"A trace takes {MAX_LOCATIONS} locations and {MAX_EXPRESSIONS} expressions. Pass fewer."
        )
    locations = [parse_location(each) for each in dict.fromkeys(at)]
    question = ValuesQuestion(locations, list(dict.fromkeys(expressions or ())), when, expect)
    gatherer, inquiry = _begin(call, what.target(call.settings), client)
    return answers.value_trace(inquiry, question, await gatherer.trace_values(inquiry, question))


@TRACE_CALL.action(wait_ms=30_000, program="app.py", function="Cart.total", when="len(orders) > 2")
async def trace_call(
    asked: Call,
    what: TargetParameters,
    function: str,
    when: str | None = None,
    call: Count = 1,
    client: str | None = None,
) -> Result:
    """Run a program, and show the whole life of one call."""
    question = CallQuestion(function.strip().removesuffix("()"), when, call)
    gatherer, inquiry = _begin(asked, what.target(asked.settings), client)
    answer = answers.call_trace(inquiry, question, await gatherer.trace_call(inquiry, question))
    asked.rest["steps"] = evidence_text.both_ends(answer["steps"], asked.settings.redact_secrets)
    return answer
