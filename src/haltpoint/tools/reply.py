"""Turns a result into the reply: masked first, then cut to the budget, as text or JSON."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from haltpoint.core.settings import Settings
from haltpoint.inside.masking import mask_data
from haltpoint.tools.definition import Rest, Result
from haltpoint.tools.text import render

MAX_LINES = 250
_SHORTEST = 40
_MAX_CUTS = 200
_SURROGATE = re.compile("[\ud800-\udfff]")  # which cannot be sent
_TAILS = ("output", "entries", "changes")
_FULLER = {
    "locals": "variables",
    "watches": "list_watches",
    "output": "output",
    "frames": "stack_trace",
    "called_from": "stack_trace",
    "threads": "threads",
    "source": "source",
    "exception": "exception_info",
    "never_fired": "breakpoints",
    "capabilities": "sessions",
}


@dataclass(frozen=True)
class Reply:
    text: str
    data: Result | None = None
    """The same facts as an object, if JSON was asked for."""
    code: str | None = None
    """The error's, if it is one."""
    notice: str | None = None
    """For a second block, where the text has no place for it."""
    tells_of_fault: bool = False
    """It gives evidence that the program went wrong."""

    @property
    def is_error(self) -> bool:
        return self.code is not None


def make_reply(result: Result, rest: Mapping[str, Rest], as_json: bool, settings: Settings) -> Reply:
    data = mask_data(result) if settings.redact_secrets else json.loads(json.dumps(result))
    budget = settings.max_result_chars
    cuts: dict[str, str] = {}
    sizes: dict[tuple[Any, ...], int] = {}
    for _ in range(_MAX_CUTS):
        text = _dump(data) if as_json else render(data).encode("utf-8", "backslashreplace").decode("utf-8")
        lines = text.count("\n") + 1
        share = min(budget / max(len(text), 1), MAX_LINES / lines)
        if share >= 1:
            return Reply(
                text, json.loads(text) if as_json else None, _code(data), None, _tells_of_fault(data)
            )
        if not _cut(data, len(_dump(data)) * (1 - share), rest, cuts, sizes, as_json):
            break
    note = "… cut to max_result_chars"
    if not as_json:
        return Reply(text[: max(budget - len(note), 0)] + note, None, _code(data))
    state = {key: data["snapshot"][key] for key in ("session_id", "state")} if "snapshot" in data else None
    failure = {"code": data["error"]["code"], "message": note} if _code(data) else None
    least = {key: item for key, item in {"error": failure, "snapshot": state, "cut": [note]}.items() if item}
    return Reply(_dump(least), least, _code(data))


def make_list_reply(items: list[Any], rest: Rest, settings: Settings) -> Reply:
    """A bare JSON list, as much of it as fits."""
    shown, room = [], settings.max_result_chars - 100
    for item in mask_data(items) if settings.redact_secrets else items:
        room -= len(_dump(item)) + 1
        if room < 0:
            break
        shown.append(item)
    return Reply(_dump(shown), notice=rest(len(shown))["more"])


def _code(data: Result) -> str | None:
    return str(data["error"]["code"]) if isinstance(data.get("error"), dict) else None


def _tells_of_fault(data: Result) -> bool:
    is_diagnosed = "kind" in data and (data["kind"] != "exit" or bool(data["exit_code"]))
    return is_diagnosed or bool(data.get("expect", {}).get("failures"))


def _dump(data: object) -> str:
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return text if text.isascii() else _SURROGATE.sub(lambda found: f"\\\\u{ord(found[0]):04x}", text)


def _cut(
    data: Result,
    excess: float,
    rest: Mapping[str, Rest],
    cuts: dict[str, str],
    sizes: dict[tuple[Any, ...], int],
    as_json: bool,
) -> bool:
    """Shortens the largest list or text, and says so in the data. False if nothing can be shortened."""
    candidates = [each for each in _cuttable(data, ()) if as_json or each[1][-1] != "capabilities"]
    if not candidates:
        return False
    weight, path, holder = max(candidates, key=lambda each: each[0])
    value = holder[path[-1]]
    keep = int(len(value) * max(1 - (excess + 20) / weight, 0.5 if weight < 2 * excess + 40 else 0))
    keep = max(min(keep, len(value) - 1), _SHORTEST if isinstance(value, str) else 1)
    total = sizes.setdefault(path, len(value))
    is_paged = len(path) == 1 and path[0] in rest
    from_end = path[-1] in _TAILS and not (is_paged and path[0] == "output")
    holder[path[-1]] = value[-keep:] if from_end else value[:keep]
    if is_paged:
        data.update(rest[path[0]](keep))
        return True
    if isinstance(value, str):
        holder[path[-1]] = "…" + value[1 - keep :] if from_end else value[: keep - 1] + "…"
    name = path[1] if path[0] == "snapshot" else path[0]
    step = (
        f"; call {_FULLER[name]}" if path[0] == "snapshot" and name in _FULLER else "; ask for a part of it"
    )
    unit = "chars" if isinstance(value, str) else "items"
    cuts[name] = f"{name}: {total - keep} {unit} left out{step}"
    data["cut"] = list(cuts.values())
    return True


def _cuttable(holder: Any, path: tuple[Any, ...]) -> Iterator[tuple[int, tuple[Any, ...], Any]]:
    """Each list or text that could be shorter, with its size, its path and its holder."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if key in ("cut", "more"):
            continue
        if isinstance(value, str) and len(value) > _SHORTEST:
            yield len(_dump(value)), (*path, key), holder
        elif isinstance(value, list) and len(value) > 1:
            weights = [len(_dump(item)) for item in value]
            if max(weights) * 2 > sum(weights) > 2000:  # One item is to blame.
                yield from _cuttable(value, (*path, key))
            else:
                yield sum(weights), (*path, key), holder
        elif isinstance(value, list | dict):
            yield from _cuttable(value, (*path, key))
