"""Questions and reports for a collector that cannot read source. What needs the syntax is done here."""

import re
from collections.abc import Sequence
from typing import Any

from haltpoint.core.results import Json
from haltpoint.evidence.functions import Definition
from haltpoint.inside.folding import fold
from haltpoint.inside.masking import mask_value
from haltpoint.inside.probe import branches, timing
from haltpoint.inside.probe.captured import LIMIT, Shown
from haltpoint.inside.probe.rounds import Rounds
from haltpoint.inside.probe.summary import BATCH, Raised, Summary
from haltpoint.languages.registry import outline
from haltpoint.languages.rules.values import MEMBER_CHARS, VALUE_CHARS

_MAX_FRAMES, _TOP_VALUES, _OTHER_VALUES, _MAX_CALLS = 10, 14, 6, 4
_NIL = ("undefined", "null")


def line_place(file: str, line: int) -> Json:
    code = outline(file)
    line = code.next_code(line)
    paths = [each for each in code.statement(line).used if each[1:] or each[0] not in code.grammar.builtins]
    return {"file": file, "line": line, "paths": paths}


def function_place(found: Definition, among: Sequence[Definition]) -> Json:
    function, code = found.function, outline(found.file)
    lines = range(function.first, function.last + 1)
    words = re.findall(r"[\w$]+", code.lines(function.first, function.body[0]).text)
    parameters = [each for each in dict.fromkeys(words) if each in function.parameters]
    is_method = code.lines(function.first, function.last).has("this")
    return {
        "file": str(found.file),
        "line": function.body[0],
        "column": function.body[1],
        "first": function.first,
        "function": found.name(among) or found.place,
        "paths": [[each] for each in parameters],
        "outline": {
            "parameters": [*parameters, "this"],
            "isMethod": is_method,
            "suspends": function.is_async or function.is_generator,
            "mayRethrow": code.lines(function.first, function.last).has("finally"),
            "suspendingLines": [n for n in lines if any(map(code.statement(n).has, ("await", "yield")))],
        },
    }


class Reports:
    """Turns one process's raw messages into the trace that a collector with the source would send."""

    def __init__(self, redact: bool) -> None:
        self._redact = redact
        self._sites: dict[int, Json] = {}
        self._summaries: dict[int, list[Summary]] = {}
        self._calls: dict[tuple[str, int], Json] = {}
        self._steps: list[Json] = []

    def receive(self, message: Json) -> None:
        if site := message.get("site"):
            counts = dict.fromkeys(("hits", "passes", "failures", "when_errors"), 0)
            self._sites[site["number"]] = counts | site
            self._summaries[site["number"]] = [Summary(name) for name in site.get("names", ())]
        elif hit := message.get("hit"):
            self._count(*hit)
        elif broken := message.get("broken"):
            site = self._sites[broken["number"]]
            frames = self.frames(broken["frames"])[:3]
            site["first_failure"] = {"hit": site["hits"], "frames": frames, "error": site.get("error")}
        elif call := message.get("call"):
            known = self._calls.setdefault((call["file"], call["line"]), {"calls": 0, "matches": 0})
            known["calls"] += "counted" in call
            known["matches"] += call.get("counted", 0)
            known.update(call)
        elif step := message.get("step"):
            self._steps.append(step)

    def _count(self, number: int, admitted: bool | str, held: bool | str, *values: Any) -> None:
        site = self._sites[number]
        site["passes"] += 1
        if isinstance(admitted, str):
            site["when_errors"] += 1
            site.setdefault("when_error", admitted)
        elif admitted:
            site["hits"] += 1
            if held is not True:
                site["failures"], site["error"] = site["failures"] + 1, held or None
            for summary, value in zip(self._summaries[number], values, strict=True):
                summary.append(self._captured(summary.name, value))
                if site["hits"] % BATCH == 0:
                    summary.digest()

    def _captured(self, name: str, value: Any) -> object:
        if not isinstance(value, list):
            return Raised(value) if isinstance(value, str) else value
        kind, text, size = value
        return (
            float(text)
            if kind == "number"
            else Shown("NoneType" if kind == "null" else kind, self._short(name, text, LIMIT), size)
        )

    def _short(self, name: str, text: str, limit: int = VALUE_CHARS) -> str:
        text = (mask_value(name, text) if self._redact else text).replace("\n", " ")
        return text if len(text) <= limit else f"{text[:limit]}…"

    def _values(self, values: Sequence[Json]) -> list[Json]:
        return [{"name": each["name"], "value": self._short(each["name"], each["value"])} for each in values]

    def frames(self, sent: Sequence[Json]) -> list[Json]:
        """Folded, each with the values that its statement uses. The first also has its other locals."""
        shown: list[Json] = []
        entries = fold(sent, lambda each: (each["name"], each["line"]), lambda each: False, limit=_MAX_FRAMES)
        for index, folded, kind in entries:
            frame = {**sent[index], "folded": folded, "folded_kind": kind}
            if "locals" in frame:
                frame |= self._detail(frame, is_top=not any("locals" in each for each in shown))
            shown.append(frame)
        return shown

    def _detail(self, frame: Json, is_top: bool) -> Json:
        code = outline(frame["file"])
        statement, declared = code.statement(frame["line"]), code.before(frame["line"]).names
        own = {
            e["name"]: e["value"]
            for e in frame["locals"]
            if e["value"] != "undefined" or e["name"] in declared
        }
        changing = {each["name"] for each in frame.get("changing", ())}
        known = {e["name"]: e["value"] for e in frame.get("nearby", ()) if not changing} | own
        used: list[str] = []
        for path in statement.used:
            chain = [name for size in range(len(path)) if (name := "".join(path[: size + 1])) in known]
            used += chain[-2 if chain and known[chain[-1]] in _NIL else -1 :]
        names = list(dict.fromkeys([*used, *(own if is_top else ())]))
        room = _TOP_VALUES if is_top else _OTHER_VALUES
        values = self._values([{"name": name, "value": known[name]} for name in names[:room]])
        values += [{"name": "…", "value": f"{len(names) - room} more"}] if len(names) > room else []
        extent = {"first_line": statement.first, "last_line": statement.last}
        return {"locals": values, **extent} | (
            {"changing": self._values(frame["changing"])} if "changing" in frame else {}
        )

    def trace(self) -> Json:
        sites = [
            {**site, "values": [e.report() for e in self._summaries[n]]} for n, site in self._sites.items()
        ]
        calls = [self._followed(each) if "arguments" in each else each for each in self._calls.values()]
        return {"sites": sites, "lives": calls}

    def _followed(self, call: Json) -> Json:
        code = outline(call["file"])
        function = code.function_at(call["line"])
        rounds, step = (
            Rounds(code.loops(call["line"] + 1, function.last) if function else {}),
            dict[str, Any](),
        )
        running: list[Json] = []
        starts: list[float] = []
        times, step_began = timing.LineTimes(), 0.0

        def time_step(now: float) -> None:
            if step and not code.statement(step["line"]).has("yield"):  # That time is the caller's.
                times.add(step["line"], now - step_began)

        for each in self._steps:
            if callee := each.get("callee"):
                if len(step.setdefault("calls", [])) < _MAX_CALLS:
                    step["calls"].append(self._callee(callee))
                    timing.note_time(step["calls"][-1], each["at"] - callee["began"])
                continue
            if callee := each.get("began"):
                starts.append(each["at"])
                running.append(self._callee(callee))
                branches.add([step, *running][-2], running[-1])
                continue
            if "ended" in each:
                running[-1] |= self._ends(running[-1]["name"], each["ended"])
                timing.note_time(running.pop(), each["at"] - starts.pop())
                continue
            changed: Json = {
                value["name"]: value for value in (*step.get("changed", ()), *self._values(each["changed"]))
            }
            step |= {"changed": list(changed.values())} if changed else {}
            step |= (
                {"raised": self._short("", each["raised"])}
                if each.get("raised") and "calls" not in step
                else {}
            )
            statement = code.statement(each["line"]) if each["line"] else None
            if statement and not statement.is_empty and statement.first != step.get("line"):
                time_step(each["at"])
                step_began = each["at"]
                rounds.add(step := {"line": statement.first})
        time_step(self._steps[-1]["at"] if self._steps else 0)
        for callee in running:  # The process has ended inside them.
            callee |= {"unfollowed": True}
        ends = {key: self._short(call["name"], call[key]) for key in ("returned", "raised") if call.get(key)}
        seen = {"steps": rounds.steps(), "slow_lines": times.slowest()}
        return call | ends | seen | {"arguments": self._values(call["arguments"])}

    def _callee(self, callee: Json) -> Json:
        function = outline(callee["file"]).function_at(callee["line"]) if callee["line"] else None
        given = [each for each in callee["given"] if function is None or each["name"] in function.parameters]
        arguments = ", ".join(self._short(each["name"], each["value"], MEMBER_CHARS) for each in given)
        return {"name": callee["name"], "arguments": arguments, **self._ends(callee["name"], callee)}

    def _ends(self, name: str, sent: Json) -> Json:
        ends: Json = {key: self._short(name, sent[key], LIMIT) for key in ("result", "raised") if key in sent}
        return ends | ({"unfollowed": True} if "unfollowed" in sent else {})
