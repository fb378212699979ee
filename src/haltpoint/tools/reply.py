"""Turns a result into the reply, as text or JSON.

Masking and cutting work on the result's JSON, so that both forms lose the same. Masking comes first, since
half of a secret is not recognised. Text is written from the typed result, read back if its JSON has changed.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from haltpoint.core.data import dataclass
from haltpoint.core.results import Json, Result, from_json, result_type, to_json
from haltpoint.core.settings import Settings
from haltpoint.inside.masking import mask_all
from haltpoint.session.results import Snapshot
from haltpoint.tools.definition import Rest
from haltpoint.tools.results import Facts, Failure
from haltpoint.tools.snapshot_text import render

MAX_LINES = 250
_SHORTEST = 40
_MAX_CUTS = 200
_SURROGATE = re.compile("[\ud800-\udfff]")  # which cannot be sent
_KEEP_END = ("output", "entries", "changes")
_ACTION_FOR = {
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
"""The action that gives all of each part of a snapshot."""

_Path = tuple[Any, ...]


@dataclass(frozen=True)
class Reply:
    text: str
    data: Json | None = None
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


def make_reply(
    result: Result,
    rest: Mapping[str, Rest],
    as_json: bool,
    settings: Settings,
    snapshot: Snapshot | None = None,
    remarks: Sequence[str] = (),
) -> Reply:
    whole = to_json(result) | ({"snapshot": to_json(snapshot)} if snapshot else {})
    whole |= {"remarks": list(remarks)} if remarks else {}
    code = result.error.code if isinstance(result, Failure) else None
    budget = settings.max_result_chars
    cutter = _Cutter(whole, rest, as_json, settings.redact_secrets)
    data = cutter.data
    data |= {key: to_json(whole[key]) for key in result.unmasked_keys}
    for _ in range(_MAX_CUTS):
        if as_json:
            text = _dump(data)
        else:
            text = render(result, snapshot, remarks) if data == whole else text_of(data, type(result))
            text = text.encode("utf-8", "backslashreplace").decode("utf-8")
        share = min(budget / max(len(text), 1), MAX_LINES / (text.count("\n") + 1))
        if share >= 1:
            return Reply(text, json.loads(text) if as_json else None, code, None, result.shows_fault)
        if not cutter.cut(len(_dump(data)) * (1 - share)):
            break
    note = "… cut to max_result_chars"
    if not as_json:
        return Reply(text[: max(budget - len(note), 0)] + note, None, code, None, result.shows_fault)
    least: Json = {"error": {"code": code, "message": note}} if code else {}
    if snapshot:
        least["snapshot"] = {"session_id": snapshot.status.session_id, "state": snapshot.status.state}
    least["cut"] = [note]
    return Reply(_dump(least), least, code, None, result.shows_fault)


def text_of(data: Json, kind: type[Result] | None = None) -> str:
    """The text of a reply that is given as JSON. Without `kind`, it is that of the type that fits."""
    own = {key: value for key, value in data.items() if key not in ("snapshot", "cut", "remarks")}
    snapshot = from_json(Snapshot, data["snapshot"]) if data.get("snapshot") else None
    notes = [*data.get("remarks", ()), *data.get("cut", ())]
    return render(from_json(kind or result_type(own) or Facts, own), snapshot, notes)


def make_list_reply(items: list[Any], rest: Rest, settings: Settings) -> Reply:
    """A bare JSON list, as much of it as fits."""
    shown, room = [], settings.max_result_chars - 100
    for item in mask_all(items) if settings.redact_secrets else items:
        room -= len(_dump(item)) + 1
        if room < 0:
            break
        shown.append(item)
    return Reply(_dump(shown), notice=_as_keys(rest(len(shown)))["more"])


def _as_keys(rest: Json | str | None) -> Json:
    return rest if isinstance(rest, dict) else {"more": rest}


def _dump(data: object) -> str:
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return text if text.isascii() else _SURROGATE.sub(lambda found: f"\\\\u{ord(found[0]):04x}", text)


class _Cutter:
    """A masked copy of a reply's JSON, which it shortens step by step."""

    def __init__(self, data: Json, rest: Mapping[str, Rest], as_json: bool, redact: bool) -> None:
        self._masked_copy = mask_all if redact else to_json
        self.data: Json = self._masked_copy(data)
        self._rest = rest
        self._as_json = as_json
        self._notes: dict[str, str] = {}
        self._full_sizes: dict[_Path, int] = {}

    def cut(self, excess: float) -> bool:
        """Shortens the largest list or text, and says so in the data. False if nothing can be shortened."""
        found = [each for each in _cuttable(self.data, ()) if self._as_json or each[1][-1] != "capabilities"]
        if not found:
            return False
        weight, path, parent = max(found, key=lambda each: each[0])
        key = path[-1]
        value = parent[key]
        keep = int(len(value) * max(1 - (excess + 20) / weight, 0.5 if weight < 2 * excess + 40 else 0))
        keep = max(min(keep, len(value) - 1), _SHORTEST if isinstance(value, str) else 1)
        total = self._full_sizes.setdefault(path, len(value))
        is_paged = len(path) == 1 and key in self._rest
        from_end = key in _KEEP_END and not (is_paged and key == "output")
        parent[key] = value[-keep:] if from_end else value[:keep]
        if is_paged:
            self.data.update(self._masked_copy(_as_keys(self._rest[key](keep))))
            return True
        if isinstance(value, str):
            parent[key] = "…" + value[1 - keep :] if from_end else value[: keep - 1] + "…"
        name, action = (path[1], _ACTION_FOR.get(path[1])) if path[0] == "snapshot" else (path[0], None)
        unit = "chars" if isinstance(value, str) else "items"
        advice = f"call {action}" if action else "ask for a part of it"
        self._notes[name] = f"{name}: {total - keep} {unit} left out; {advice}"
        self.data["cut"] = list(self._notes.values())
        return True


def _cuttable(parent: Any, path: _Path) -> Iterator[tuple[int, _Path, Any]]:
    """Each list or text that could be shorter, with its size, its path and its parent."""
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        if key in ("cut", "more"):
            continue
        if isinstance(value, str) and len(value) > _SHORTEST:
            yield len(_dump(value)), (*path, key), parent
        elif isinstance(value, list) and len(value) > 1:
            weights = [len(_dump(item)) for item in value]
            if max(weights) * 2 > sum(weights) > 2000:  # One item is to blame.
                yield from _cuttable(value, (*path, key))
            else:
                yield sum(weights), (*path, key), parent
        elif isinstance(value, list | dict):
            yield from _cuttable(value, (*path, key))
