"""Results as text. Each key of a result has one way of being written, whichever action gave it."""

import json
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

Data = dict[str, Any]
Section = Callable[[Any, Data], Iterable[str]]
"""Takes a key's value and the object that holds it, and gives lines."""

SECTIONS: dict[str, Section] = {}
_SOURCE_CHARS = 200
_ROW_CHARS = 160


def section(*keys: str) -> Callable[[Section], Section]:
    def add(write: Section) -> Section:
        SECTIONS.update(dict.fromkeys(keys, write))
        return write

    return add


def shown_elsewhere(*keys: str) -> None:
    """Names keys that another key's section writes."""
    SECTIONS.update(dict.fromkeys(keys, lambda value, holder: ()))


def render(result: Data) -> str:
    snapshot = result.get("snapshot")
    own = {key: value for key, value in result.items() if key != "snapshot"}
    if snapshot is None:
        return "\n".join(sections(own)) or "done"
    failure = {"error": own.pop("error")} if "error" in own else {}
    details = {
        key: value for key, value in snapshot.items() if key not in _HEADING and key not in own and value
    }
    news = {key: details.pop(key) for key in ("output_skipped", "output", "notes") if key in details}
    if "error" in snapshot:
        snapshot = {**snapshot, "detail": None}
    if snapshot.get("error") == failure.get("error"):
        details.pop("error", None)
    parts = (sections(failure), [heading(snapshot)], sections(details), sections(own), sections(news))
    return "\n".join(line for part in parts for line in part)


def sections(data: Data) -> Iterator[str]:
    for key, value in data.items():
        if key in SECTIONS:
            yield from SECTIONS[key](value, data)
        elif isinstance(value, list):
            yield from titled(key.replace("_", " "), [plain(item) for item in value] or ["none"])
        elif value is not None:
            yield f"{key.replace('_', ' ')}: {plain(value)}"


def plain(value: object) -> str:
    if isinstance(value, dict):
        return "  ".join(f"{key}={plain(item)}" for key, item in value.items() if item is not None)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def titled(title: str, lines: Sequence[str]) -> list[str]:
    return [f"{title}: {lines[0]}"] if len(lines) == 1 else [f"{title}:", *(f"  {line}" for line in lines)]


def rows(title: str, items: Iterable[str]) -> list[str]:
    """Short items, several to a line."""
    lines = [f"{title}:"]
    for index, item in enumerate(items):
        if index and len(lines[-1]) + len(item) > _ROW_CHARS:
            lines.append(f"  {item}")
        else:
            lines[-1] += f"{'  ' if index else ' '}{item}"
    return lines


_HEADING = {"session_id", "adapter", "state", "stop_reason", "location", "thread_id", "exit_code", "detail"}
_HEADING |= {"capabilities", "breakpoint_ids", "moment"}


def heading(state: Data) -> str:
    line = f"{state['session_id']} {state['adapter']} {state['state']}"
    if state["stop_reason"]:
        line += f" ({state['stop_reason']})"
    if state["location"]:
        function = state["location"]["function"]
        line += f" at {place(state['location'])}" + (f" in {function}" if function else "")
    if "moment" in state:
        line += f" [moment={state['moment']}]"
    return line + (f": {state['detail']}" if state.get("detail") else "")


def place(where: Data) -> str:
    return f"{where['file']}:{where['line']}" if where.get("file") else where.get("address") or "?"


def value_of(variable: Data) -> str:
    if "error" in variable:
        return f"<{variable['error']}>"
    reference = f" [ref={variable['variables_ref']}]" if variable.get("variables_ref") else ""
    return f"{variable['value'] or variable.get('type', '')}{reference}"


def _frame(frame: Data) -> str:
    source = f" [source_reference={frame['source_reference']}]" if "source_reference" in frame else ""
    return f"{frame['name']} {place(frame)} [frame={frame['id']}]{source}"


@section("changed_only")
def _unchanged(value: bool, holder: Data) -> Iterable[str]:
    return [] if holder.get("locals") else ["changed: none visible"]


shown_elsewhere("more_locals", "thread_count", "type", "variables_ref", "expression")
shown_elsewhere("total", "start", "offset", "next_offset", "name")


@section("error")
def _error(error: Data, holder: Data) -> Iterator[str]:
    yield error["message"]


@section("message", "help")
def _message(text: str, holder: Data) -> Iterator[str]:
    yield text


@section("more")
def _more(text: str | None, holder: Data) -> Iterable[str]:
    return [f"… {text}"] if text else []


@section("cut", "notes")
def _notes(notes: list[str], holder: Data) -> Iterable[str]:
    return [f"note: {note}" for note in notes]


@section("capabilities")
def _capabilities(names: list[str], holder: Data) -> Iterable[str]:
    return [f"can: {' '.join(names)}"] if names else []


@section("source")
def source(lines: list[Data], holder: Data) -> Iterator[str]:
    width = max((len(str(line["line"])) for line in lines), default=0)
    texts = textwrap.dedent("\n".join(line["text"].expandtabs(4) for line in lines)).split("\n")
    for line, text in zip(lines, texts, strict=False):
        text = text if len(text) <= _SOURCE_CHARS else text[:_SOURCE_CHARS] + "…"
        yield f"{'>' if line.get('current') else ' '} {line['line']:>{width}} {text}".rstrip()


@section("locals")
def _locals(variables: list[Data], holder: Data) -> Iterable[str]:
    items = [f"{each['name']}={value_of(each)}" for each in variables]
    if holder.get("more_locals"):
        items.append(f"… {holder['more_locals']} more: call variables")
    return rows("changed" if holder.get("changed_only") else "locals", items) if items else []


@section("watches")
def _watches(watches: list[Data], holder: Data) -> Iterable[str]:
    values = [f" = {value_of(each)}" if "value" in each or "error" in each else "" for each in watches]
    items = [f"{each['id']} {each['expression']}{value}" for each, value in zip(watches, values, strict=True)]
    return rows("watches", items or ["none"])


@section("called_from")
def _called_from(frames: list[Data], holder: Data) -> Iterator[str]:
    gaps = [
        each["index"] > before["index"] + 1
        for before, each in zip([{"index": 0}, *frames], frames, strict=False)
    ]
    yield "called from: " + " < ".join(
        "… " * gap + _frame(each) for gap, each in zip(gaps, frames, strict=True)
    )


@section("frames")
def _frames(frames: list[Data], holder: Data) -> Iterator[str]:
    for frame in frames:
        yield f"#{frame['index']} {_frame(frame)}"
        if frame.get("folded"):
            yield f"   … {frame['folded']} frame{'s' * (frame['folded'] != 1)} folded: {frame['folded_kind']}"
    if not frames:
        yield "no frames"


def _whereabouts(thread: Data) -> str:
    where = thread.get("location")
    inside = f" (in {thread['inside']})" if thread.get("inside") else ""
    return f": {where['function']} {place(where)}{inside}" if where else ""


@section("threads")
def _threads(threads: list[Data], holder: Data) -> Iterator[str]:
    yield "threads:"
    alike: dict[object, list[Data]] = {}
    for thread in threads:
        stands_alone = thread.get("current") or thread.get("frames") or not thread.get("location")
        alike.setdefault(thread["id"] if stands_alone else _whereabouts(thread), []).append(thread)
    for thread, *others in alike.values():
        names = ", ".join(f"{each['id']} {each['name']}" for each in (thread, *others))
        line = f"{'*' if thread.get('current') else ' '} {names}"
        yield line if thread.get("frames") else line + _whereabouts(thread)
        if thread.get("frames"):
            yield from (f"    {text}" for text in _frames(thread["frames"], thread))
    if (left := holder.get("thread_count", 0) - len(threads)) > 0:
        yield f"  … {left} more: call threads"


@section("exception")
def exception(error: Data, holder: Data) -> Iterator[str]:
    yield error["type"] + (f": {error['message']}" if error["message"] else "")
    yield from (f"  caused by {cause}" for cause in error.get("causes", ()))


@section("variables")
def _variables(variables: list[Data], holder: Data) -> Iterable[str]:
    indent = "  " if "value" in holder else ""
    return [f"{indent}{each['name']} = {value_of(each)}" for each in variables] or ["no variables"]


@section("value")
def _value(value: str, holder: Data) -> Iterator[str]:
    yield f"{holder.get('expression') or holder.get('name')} = {value_of(holder)}"


@section("scopes")
def _scopes(scopes: list[Data], holder: Data) -> Iterable[str]:
    return rows("scopes", (f"{each['name']} [ref={each.get('variables_ref', 0)}]" for each in scopes))


@section("output")
def _output(text: str, holder: Data) -> Iterable[str]:
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    if "offset" in holder:
        return [
            f"output {holder['offset']}-{holder['next_offset']} of {holder['total']}:",
            *filter(None, ["\n".join(lines)]),
        ]
    if not text:
        return []
    return [f"output: {lines[0]}"] if len(lines) == 1 else ["output:", *lines]


@section("output_skipped")
def _output_skipped(skipped: Data, holder: Data) -> Iterator[str]:
    yield f"… {skipped['chars']} chars of output skipped: call output offset={skipped['offset']}"


def _breakpoint(each: Data) -> str:
    words = [each["id"], place(each) if "file" in each else each.get("function") or each["name"]]
    for key, form in (
        ("access_type", "on {}"),
        ("moved_from", "(moved from line {})"),
        ("condition", "if {}"),
        ("hit_condition", "hit {}"),
        ("log_message", "logs {!r}"),
        ("hits", "hits={}"),
        ("message", "- {}"),
    ):
        if each.get(key):
            words.append(form.format(each[key]))
    return " ".join(words)


@section("breakpoints")
def _breakpoints(listed: list[Data], holder: Data) -> Iterable[str]:
    return titled("breakpoints", [_breakpoint(each) for each in listed] or ["none"])


@section("never_fired")
def _never_fired(listed: list[Data], holder: Data) -> Iterable[str]:
    return titled("never fired", [_breakpoint(each) for each in listed])


@section("also_stopped", "filters", "completions")
def _words(words: list[Any], holder: Data) -> Iterator[str]:
    title = next(key for key, value in holder.items() if value is words).replace("_", " ")
    yield f"{title}: {', '.join(word if isinstance(word, str) else word['name'] for word in words) or 'none'}"


@section("sessions")
def _sessions(sessions: list[Data], holder: Data) -> Iterator[str]:
    for session in sessions:
        yield f"{heading(session)} - {session['target']}"
        yield from (f"  {heading(child)} - pid {child['process_id']}" for child in session["children"])
        yield from (f"  {line}" for line in _capabilities(session["capabilities"], session))
    if not sessions:
        yield "no sessions"


@section("entries")
def _entries(entries: list[Data], holder: Data) -> Iterator[str]:
    for entry in entries:
        details = {
            key: value
            for key, value in entry.items()
            if key not in ("time", "server_id", "session_id", "kind")
        }
        where = f"{entry['server_id']}/{entry['session_id'] or '-'}"
        yield f"{entry['time'][:19]}Z {where} {entry['kind']} {plain(details)}".rstrip()
    if not entries:
        yield "no entries"


shown_elsewhere("address", "unreadable_bytes")


@section("data")
def _hex_dump(digits: str, holder: Data) -> Iterator[str]:
    data, start = bytes.fromhex(digits[: len(digits.rstrip("…")) // 2 * 2]), int(holder["address"], 0)
    for at in range(0, len(data), 16):
        row = data[at : at + 16]
        yield f"{start + at:#x}  {row.hex(' '):47}  {''.join(chr(b) if 32 <= b < 127 else '.' for b in row)}"
    if holder.get("unreadable_bytes"):
        yield f"… the next {holder['unreadable_bytes']} bytes cannot be read"


@section("instructions")
def _instructions(instructions: list[Data], holder: Data) -> Iterator[str]:
    symbol = line = None
    for each in instructions:
        if each.get("symbol") not in (None, symbol):
            yield f"{(symbol := each['symbol'])}:"
        comment = f"  ; line {(line := each['line'])}" if each.get("line") not in (None, line) else ""
        yield f"{'>' if each.get('current') else ' '} {each['address']}  {each['instruction']}{comment}"
