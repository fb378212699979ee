"""Writes the results of the evidence tools as text."""

from collections.abc import Iterable, Iterator, Sequence

from haltpoint.core.claims import ALIKE, UNCHANGED, Claims, is_cut
from haltpoint.core.results import Json
from haltpoint.evidence.results import (
    Callee,
    CallTraceResult,
    Diagnosis,
    DumpFacts,
    Frame,
    Local,
    RunOutcome,
    SlowLine,
    Step,
    Tally,
    TraceResult,
    ValueSummary,
    ValueTraceResult,
)
from haltpoint.process.system import describe_exit
from haltpoint.tools.definition import Rest
from haltpoint.tools.text import (
    counted,
    dedented,
    note_lines,
    output_lines,
    place,
    rows,
    source_lines,
    unseen_lines,
    write,
)

_STEP_CHARS, _COMMON_CHARS, _INLINE_CALLS = 100, 60, 4
_LISTED_CHARS = 1200


@write.register
def _diagnosis(result: Diagnosis) -> Iterator[str]:
    yield result.verdict
    yield from _frames(result.frames)
    for stack in result.related:
        yield f"-- {stack.title}"
        yield from _frames(stack.frames)
    if result.kind not in ("exit", "crash") and result.run.exit_code is not None:
        yield describe_exit(result.run.exit_code)
    if result.kind == "exit":  # Other verdicts rest on what was seen.
        yield from unseen_lines(result.run.unseen, [result.verdict, *result.run.notes])
    yield from outcome_lines(result.run)
    if result.dump:
        yield from _dump(result.dump, has_values=any(each.locals for each in result.frames))
    if result.next:
        yield f"next: {result.next}"


@write.register
def _value_trace(result: ValueTraceResult) -> Iterator[str]:
    claims = Claims(result.run.unseen)
    yield result.verdict
    for location in result.locations if len(result.locations) > 1 else ():
        yield f"{location.name}: {location.hits} hits" + (f"; {location.message}" if location.message else "")
        yield from (f"  {_summary(each, claims)}" for each in result.values if each.location == location.name)
    yield from (_summary(each, claims) for each in result.values if each.location is None)
    if (expect := result.expect) and expect.hit is not None:
        outcome = "is false" if expect.error is None else f"raised {expect.error}"
        yield f"-- hit {expect.hit}: `{expect.condition}` {outcome}"
        yield from _frames(expect.frames or ())
    yield from _ending(result, [result.verdict, *(each.message for each in result.locations)])


@write.register
def _call_trace(result: CallTraceResult) -> Iterator[str]:
    yield result.verdict
    if traced := result.traced:
        caller = f", from {_frame_name(traced.caller)}" if traced.caller else ""
        yield f"{place(traced.function)}, {traced.call}{caller}"
        yield from _values("arguments", traced.arguments, indent="")
    yield from _steps(result.steps)
    if result.slow_lines:
        yield f"slowest lines, with the cost of tracing: {', '.join(map(_slow_line, result.slow_lines))}"
    yield from _ending(result, [result.verdict])


def _slow_line(slow: SlowLine) -> str:
    passes = f" in {slow['passes']} passes" if slow["passes"] > 1 else ""
    return f"{slow['line']} ({slow['seconds']:g} s{passes})"


def _ending(result: TraceResult, said: Iterable[str | None]) -> Iterator[str]:
    yield from unseen_lines(result.run.unseen, [*said, result.ended, *result.run.notes])
    yield f"ended: {result.ended}"
    yield from outcome_lines(result.run)


def outcome_lines(run: RunOutcome) -> Iterator[str]:
    if run.tests:
        yield f"tests: {run.tests}"
    for each in run.failed_requests or ():
        times = f" ×{each.count}" if each.count > 1 else ""
        yield f"failed request: {each.method} {each.url} → {each.error}{times}"
    yield from output_lines(run.output)
    if client := run.client:
        yield f"client: {describe_exit(client.exit_code)}" + (f"\n{client.output}" if client.output else "")
    yield from note_lines(run.notes)


def _values(title: str, values: Sequence[Local] | None, indent: str = "  ") -> list[str]:
    items = [f"{each.name}{' ' if each.name == '…' else '='}{each.value}" for each in values or ()]
    return [indent + line for line in rows(title, items)] if items else []


def _frame_name(frame: Frame) -> str:
    return f"{frame.name} {place(frame, frame.address)}"


def _frames(frames: Iterable[Frame]) -> Iterator[str]:
    for frame in frames:
        yield _frame_name(frame)
        yield from source_lines(frame.source or ())
        if frame.changing is None:
            yield from _values("with", frame.locals)
        else:
            yield from _values(UNCHANGED, [each for each in frame.locals or () if not is_cut(each.value)])
            yield from _values(ALIKE, [each for each in frame.locals or () if is_cut(each.value)])
        yield from _values("changes", frame.changing)
        if frame.difference:
            yield f"  first difference: {frame.difference}"
        if frame.folded:
            yield f"… {counted(frame.folded, 'frame')} folded: {frame.folded_kind}"


def _dump(dump: DumpFacts, has_values: bool) -> Iterator[str]:
    process = f" (pid {dump.process_id})" if dump.process_id else ""
    yield (
        f"{dump.bitness}-bit {dump.system} {dump.kind} of {dump.program}{process}; "
        f"threads: {dump.threads}, modules: {dump.modules}"
    )
    if fault := dump.exception:
        has_parameters = fault["parameters"] and dump.system != "linux"
        parameters = f", parameters {' '.join(fault['parameters'])}" if has_parameters else ""
        yield f"{fault['name']} in thread {fault['thread']}{parameters}"
    if found := dict(dump.analysis or {}):
        arguments = found.pop("arguments", ())
        yield "!analyze: " + "; ".join(f"{name} {text}" for name, text in found.items())
        yield from (f"  parameter {number}: {text}" for number, text in enumerate(arguments, 1))
    if dump.rip:
        yield f"pc {dump.rip} {dump.symbol}: {dump.instruction}"
    # Values say more than registers, where there are any.
    if fault and dump.registers is not None and not has_values:
        yield from rows("registers", [f"{name}={value}" for name, value in dump.registers.items()])


def _summary(summary: ValueSummary, claims: Claims) -> str:
    def since(tally: Tally) -> str:
        return f"×{tally.count} from hit {tally.first_hit}"

    parts = list(_seen_values(summary, claims))
    if len(summary.types) > 1:
        types = (f"{str(each.name).removesuffix('Type')} {since(each)}" for each in summary.types)
        parts.append(f"types {', '.join(types)}")
    if summary.nan:
        parts.append(f"NaN {since(summary.nan)}")
    if summary.errors:
        parts.append(f"{summary.errors.message} {since(summary.errors)}")
    if summary.undescribed:
        parts.append(f"{summary.undescribed} were counted by type only")
    return f"{summary.name}: {'; '.join(parts)}"


def _seen_values(summary: ValueSummary, claims: Claims) -> Iterator[str]:
    first = summary.first or ""
    if summary.distinct == 1 and not (summary.nan or summary.errors):
        yield first if summary.count == 1 else claims.always(first)
    elif summary.distinct == 1 and not summary.nan:
        yield f"{first} ×{summary.commonest[0].count}"
    elif summary.all is not None and not summary.errors and sum(map(len, summary.all)) < _LISTED_CHARS:
        yield ", ".join(summary.all)
    elif summary.first is not None:
        seen = f" (seen at hit {summary.last_hit})" if summary.last_hit else ""
        yield f"first {first}, last {summary.last}{seen}"
        if summary.min is not None:
            yield f"range {summary.min} to {summary.max}"
        if len(set(summary.sizes)) > 1:
            yield "size {} to {}".format(*summary.sizes)
        if summary.distinct is not None:
            yield f"{summary.distinct} distinct" + (
                " as far as shown" if is_cut(f"{first}{summary.last}") else ""
            )
        is_long = any(len(each.value or "") > _COMMON_CHARS for each in summary.commonest)
        listed = summary.commonest[: 1 if is_long else None]
        if common := ", ".join(f"{each.value} ×{each.count}" for each in listed):
            yield f"commonest {common}" + (" (at least)" if summary.distinct is None else "")


def _steps(steps: Sequence[Step]) -> Iterator[str]:
    for step, text in zip(steps, dedented(step.get("text", "") for step in steps), strict=False):
        if "folded_rounds" in step:
            first, last = step["folded_rounds"]
            yield f"… round{f's {first} to' if last > first else ''} {last} of line {step['line']} folded"
        elif "left_out" in step:
            yield f"… {step['left_out']} steps left out: trace a callee, or use trace_values"
        else:
            indent, code = " " * ((len(text) - len(text.lstrip())) // 2), text.strip()
            code = code if len(code) <= _STEP_CHARS else code[:_STEP_CHARS] + "…"
            calls = step.get("calls", [])
            is_tree = len(calls) > _INLINE_CALLS or any("calls" in each for each in calls)
            effects = "  ".join(_effects(step, with_calls=not is_tree))
            effects = effects.partition("\n")[0] if is_tree else effects
            yield f"{step['line']} {indent}{code}" + (f"  => {effects}" if effects else "")
            yield from _tree(step, " " * len(f"{step['line']} {indent}  ")) if is_tree else ()


def _tree(holder: Step | Callee, indent: str) -> Iterator[str]:
    for call in holder.get("calls", ()):
        yield indent + _call(call)
        yield from _tree(call, f"{indent}  ") if "calls" in call else ()
    if "more_calls" in holder:
        yield f"{indent}… {counted(holder['more_calls'], 'more call')}"


def _call(call: Callee) -> str:
    if "folded" in call:
        return f"… {counted(call['folded'], 'more call')} of {call['name']}"
    returned = f" -> {call['result']}" if "result" in call else ""
    text = f"{call['name']}({call['arguments']})" + (
        f" raised {call['raised']}" if "raised" in call else returned
    )
    text += f" [took {call['seconds']:g} s]" if "seconds" in call else ""
    text += f" ×{call['times']}" if "times" in call else ""
    text += (
        f" [{counted(call['more_calls'], 'call')} inside]"
        if "more_calls" in call and "calls" not in call
        else ""
    )
    return text + (" [not all followed]" if "unfollowed" in call else "")


def _effects(step: Step, with_calls: bool) -> Iterator[str]:
    if "round" in step:
        yield f"[round {step['round']}]"
    if step.get("unseen_rounds"):
        yield "[all later rounds]"
    yield from map(_call, step.get("calls", ()) if with_calls else ())
    if "more_calls" in step and with_calls:
        yield f"… {step['more_calls']} more calls"
    yield from (f"{each['name']}={each['value']}" for each in step.get("changed", ()))
    yield from (f"{key} {step.get(key)}" for key in ("yielded", "raised") if key in step)


def both_ends(steps: Sequence[Step]) -> Rest:
    """Cuts steps from the middle, since a call's end matters as much as its start."""

    def rest(kept: int) -> Json:
        head, tail = (kept - 1) // 2, max(kept - 1, 0) - (kept - 1) // 2
        left_out = sum(step.get("left_out", 1) for step in steps[head : len(steps) - tail])
        return {"steps": [*steps[:head], {"left_out": left_out}, *steps[len(steps) - tail :]]}

    return rest
