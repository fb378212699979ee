"""The answers of the evidence tools, as text."""

import textwrap
from collections.abc import Iterable, Iterator

from haltpoint.inside.masking import mask_data
from haltpoint.process.system import describe_exit
from haltpoint.tools.definition import Rest, Result
from haltpoint.tools.text import SECTIONS, Data, place, rows, section, shown_elsewhere, source

_STEP_CHARS, _COMMON_CHARS = 100, 60

shown_elsewhere("kind", "hits", "call", "caller", "arguments", "returned", "raised")
_stack_trace = SECTIONS["frames"]


@section("verdict")
def _verdict(text: str, holder: Data) -> Iterator[str]:
    yield text


@section("exit_code")
def _exit_code(code: int | None, holder: Data) -> Iterable[str]:
    is_said = "ended" in holder or holder.get("kind") in ("exit", "crash")
    return [] if is_said or code is None else [describe_exit(code)]


@section("client")
def _client(client: Data, holder: Data) -> Iterator[str]:
    said = client["output"]
    yield f"client: {describe_exit(client['exit_code'])}" + (f"\n{said}" if said else "")


@section("frames")
def _frames(frames: list[Data], holder: Data) -> Iterable[str]:
    return _evidence_frames(frames) if "verdict" in holder else _stack_trace(frames, holder)


def _pairs(title: str, values: Iterable[Data]) -> list[str]:
    items = [f"{each['name']}{' ' if each['name'] == '…' else '='}{each['value']}" for each in values]
    return [f"  {line}" for line in rows(title, items)] if items else []


def _evidence_frames(frames: list[Data]) -> Iterator[str]:
    for frame in frames:
        yield f"{frame['name']} {place(frame)}"
        yield from source(frame.get("source", []), frame)
        yield from _pairs("never changes" if "changing" in frame else "with", frame.get("locals", ()))
        yield from _pairs("changes", frame.get("changing", ()))
        if frame.get("folded"):
            yield f"… {frame['folded']} frame{'s' * (frame['folded'] > 1)} folded: {frame['folded_kind']}"


@section("dump")
def _dump(dump: Data, holder: Data) -> Iterator[str]:
    process = f" (pid {dump['process_id']})" if dump["process_id"] else ""
    yield (
        f"{dump['bitness']}-bit {dump['system']} {dump['kind']} of {dump['program']}{process}; "
        f"threads: {dump['threads']}, modules: {dump['modules']}"
    )
    if fault := dump["exception"]:
        parameters = f", parameters {' '.join(fault['parameters'])}" if fault["parameters"] else ""
        yield f"{fault['name']} in thread {fault['thread']}" + parameters * (dump["system"] != "linux")
    if found := dict(dump.get("analysis") or {}):
        arguments = found.pop("arguments", ())
        yield "!analyze: " + "; ".join(f"{name} {text}" for name, text in found.items())
        yield from (f"  parameter {number}: {text}" for number, text in enumerate(arguments, 1))
    if "rip" in dump:
        yield f"pc {dump['rip']} {dump['symbol']}: {dump['instruction']}"
    # Values say more than registers, where there are any.
    if fault and "registers" in dump and not any(each.get("locals") for each in holder["frames"]):
        yield from rows("registers", [f"{name}={value}" for name, value in dump["registers"].items()])


@section("related")
def _related(stacks: list[Data], holder: Data) -> Iterator[str]:
    for stack in stacks:
        yield f"-- {stack['title']}"
        yield from _evidence_frames(stack["frames"])


@section("locations")
def _locations(locations: list[Data], holder: Data) -> Iterator[str]:
    for location in locations if len(locations) > 1 else ():
        yield f"{location['name']}: {location['hits']} hits" + (
            f"; {location['message']}" if "message" in location else ""
        )
        yield from (
            f"  {_summary(each)}" for each in holder["values"] if each["location"] == location["name"]
        )


@section("values")
def _values(summaries: list[Data], holder: Data) -> Iterable[str]:
    return [_summary(each) for each in summaries if "location" not in each]


def _summary(summary: Data) -> str:
    def since(facts: Data) -> str:
        return f"×{facts['count']} from hit {facts['first_hit']}"

    parts = []
    if summary.get("distinct") == 1 and not {"nan", "errors"} & summary.keys():
        # Values are told apart by their texts, and a text that is cut may hide a difference.
        always = "alike as far as shown:" if "…" in summary["first"] else "always"
        parts.append(summary["first"] if summary["count"] == 1 else f"{always} {summary['first']}")
    elif summary.get("distinct") == 1 and "nan" not in summary:
        parts.append(f"{summary['first']} ×{summary['commonest'][0]['count']}")
    elif "all" in summary and "errors" not in summary and sum(map(len, summary["all"])) < 400:
        parts.append(", ".join(summary["all"]))
    elif "first" in summary:
        seen = f" (seen at hit {summary['last_hit']})" if "last_hit" in summary else ""
        parts.append(f"first {summary['first']}, last {summary['last']}{seen}")
        parts += [f"range {summary['min']} to {summary['max']}"] if "min" in summary else []
        parts += ["size {} to {}".format(*summary["sizes"])] if len(set(summary.get("sizes", ()))) > 1 else []
        parts += [f"{summary['distinct']} distinct"] if "distinct" in summary else []
        is_long = any(len(each["value"]) > _COMMON_CHARS for each in summary["commonest"])
        listed = summary["commonest"][: 1 if is_long else None]
        if common := ", ".join(f"{each['value']} ×{each['count']}" for each in listed):
            parts.append(f"commonest {common}" + ("" if "distinct" in summary else " (at least)"))
    if len(summary["types"]) > 1:
        parts.append(
            "types "
            + ", ".join(f"{each['name'].removesuffix('Type')} {since(each)}" for each in summary["types"])
        )
    parts += [f"NaN {since(summary['nan'])}"] if "nan" in summary else []
    parts += [f"{summary['errors']['message']} {since(summary['errors'])}"] if "errors" in summary else []
    parts += [f"{summary['undescribed']} were counted by type only"] if "undescribed" in summary else []
    return f"{summary['name']}: {'; '.join(parts)}"


@section("expect")
def _expect(expect: Data, holder: Data) -> Iterator[str]:
    if "hit" in expect:
        yield f"-- hit {expect['hit']}: `{expect['condition']}` " + (
            f"raised {expect['error']}" if "error" in expect else "is false"
        )
        yield from _evidence_frames(expect["frames"])


@section("function")
def _function(function: Data, holder: Data) -> Iterator[str]:
    caller = f", from {holder['caller']['name']} {place(holder['caller'])}" if holder["caller"] else ""
    yield f"{place(function)}, {holder['call']}{caller}"
    yield from (line[2:] for line in _pairs("arguments", holder["arguments"]))


@section("steps")
def _steps(steps: list[Data], holder: Data) -> Iterator[str]:
    texts = textwrap.dedent("\n".join(step.get("text", "").expandtabs(4) for step in steps)).split("\n")
    for step, text in zip(steps, texts, strict=False):
        if "folded_rounds" in step:
            first, last = step["folded_rounds"]
            yield f"… round{f's {first} to' if last > first else ''} {last} of line {step['line']} folded"
        elif "left_out" in step:
            yield f"… {step['left_out']} steps left out: trace a callee, or use trace_values"
        else:
            indent = len(text) - len(text.lstrip())
            code = " " * (indent // 2) + text.strip()[:_STEP_CHARS] + "…" * (len(text.strip()) > _STEP_CHARS)
            effects = "  ".join(_effects(step))
            yield f"{step['line']} {code}" + (f"  => {effects}" if effects else "")


def _effects(step: Data) -> Iterator[str]:
    if "round" in step:
        yield f"[round {step['round']}]"
    if step.get("unseen_rounds"):
        yield "[all later rounds]"
    for call in step.get("calls", ()):
        outcome = (
            f" raised {call['raised']}"
            if "raised" in call
            else f" -> {call['result']}"
            if "result" in call
            else ""
        )
        yield f"{call['name']}({call['arguments']}){outcome}"
    if "more_calls" in step:
        yield f"… {step['more_calls']} more calls"
    yield from (f"{each['name']}={each['value']}" for each in step.get("changed", ()))
    yield from (f"{key} {step[key]}" for key in ("yielded", "raised") if key in step)


def both_ends(steps: list[Data], redact: bool) -> Rest:
    """Cuts steps from the middle, since a call's end matters as much as its start."""

    def rest(kept: int) -> Result:
        head, tail = (kept - 1) // 2, max(kept - 1, 0) - (kept - 1) // 2
        left_out = sum(step.get("left_out", 1) for step in steps[head : len(steps) - tail])
        shown = [*steps[:head], {"left_out": left_out}, *steps[len(steps) - tail :]]
        return {"steps": mask_data(shown) if redact else shown}

    return rest
