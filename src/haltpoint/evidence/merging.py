"""The traces of a program's probed processes, put together as if it had been one."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

from haltpoint.dap.types import Body
from haltpoint.evidence.probe_run import ProbeRun
from haltpoint.evidence.shapes import CallTrace, Site


def sites_of(run: ProbeRun, asked: Sequence[Body]) -> list[Site]:
    merged: dict[tuple[Any, ...], Body] = {}
    for process in run.processes:
        for site in process.latest.get("trace", {}).get("sites", ()):
            key = (site["index"], os.path.realpath(site["file"]), site["line"])
            merged[key] = _joined(merged[key], site) if key in merged else site
    sites: list[Any] = []
    for index, place in enumerate(asked):
        own = [_explained(site) for key, site in merged.items() if key[0] == index]
        why = "the program never loaded this file" if place["file"] else "no function of that name was loaded"
        absent = {
            "file": place["file"],
            "line": place["line"],
            "hits": 0,
            "passes": 0,
            "values": [],
            "why_not": why,
        }
        named = {"function": place["function"]} if place["function"] else {}
        sites += [{"why_not": "it was never called", **each} if named else each for each in own] or [
            absent | named
        ]
    return sites


def _explained(site: Body) -> Body:
    if "within" not in site:
        return site
    name, calls = site["within"], site.get("entries", 0)
    ran = f"{name} ran {calls} time{'s' * (calls != 1)} without getting to this line"
    return {**site, "why_not": ran if calls else f"{name} was never called"}


def _joined(first: Body, then: Body) -> Body:
    """Two processes' reports of one site, as if the second's hits had followed the first's."""
    joined = then | first
    for key in ("hits", "passes", "failures", "when_errors", "entries"):
        joined[key] = first.get(key, 0) + then.get(key, 0)
    if "first_failure" in then and "first_failure" not in first:
        joined["first_failure"] = {
            **then["first_failure"],
            "hit": first["hits"] + then["first_failure"]["hit"],
        }
    summaries = {each["name"]: each for each in first["values"] if each["count"]}
    for each in then["values"]:
        if each["count"]:
            known = summaries.get(each["name"])
            summaries[each["name"]] = _joined_summary(known, each) if known else each
    return joined | {"values": list(summaries.values())}


def _joined_summary(first: Body, then: Body) -> Body:
    def added(one: Body | None, other: Body | None) -> Body | None:
        other = other and {**other, "first_hit": other["first_hit"] + first["count"]}
        return {**one, "count": one["count"] + other["count"]} if one and other else one or other

    def number(text: str) -> float:
        return (
            float(text)
            if re.fullmatch(r"[-+.\de]+|-?inf", text)
            else float("-inf" if text[0] == "-" else "inf")
        )

    both = (first, then)
    counts: Counter[str] = Counter()
    for each in both:
        counts.update({item["value"]: item["count"] for item in each["commonest"]})
    kinds = [{kind["name"]: kind for kind in each["types"]} for each in both]
    sizes = [size for each in both for size in each.get("sizes", ())]
    listed = [*first["all"], *then["all"]] if "all" in first and "all" in then else []
    joined = {
        "name": first["name"],
        "count": first["count"] + then["count"],
        "first": first.get("first", then.get("first")),
        "last": then.get("last", first.get("last")),
        "all": listed if 0 < len(listed) <= 12 else None,
        "min": min((each["min"] for each in both if "min" in each), key=number, default=None),
        "max": max((each["max"] for each in both if "max" in each), key=number, default=None),
        "sizes": [min(sizes), max(sizes)] if sizes else None,
        "distinct": len(counts)
        if all(each.get("distinct") == len(each["commonest"]) for each in both)
        else None,
        "commonest": [{"value": value, "count": count} for value, count in counts.most_common(100)],
        "types": [added(kinds[0].get(name), kinds[1].get(name)) for name in kinds[0] | kinds[1]],
        "nan": added(first.get("nan"), then.get("nan")),
        "errors": added(first.get("errors"), then.get("errors")),
        "undescribed": sum(each.get("undescribed", 0) for each in both) or None,
    }
    return {key: value for key, value in joined.items() if value is not None}


def traces_of(run: ProbeRun, notes: list[str]) -> list[CallTrace]:
    merged: dict[tuple[str, int], Body] = {}
    for process in run.processes:
        for trace in process.latest.get("trace", {}).get("lives", ()):
            known = merged.get((trace["file"], trace["line"]), {"calls": 0, "matches": 0})
            counts = {key: known[key] + trace[key] for key in ("calls", "matches")}
            merged[trace["file"], trace["line"]] = (known if "arguments" in known else trace) | counts
    for trace in merged.values():
        if trace.get("unfollowed"):
            notes.append(
                f"Time allowed following only its first {trace['lines_run']} lines. Allow more timeout_ms."
            )
    return cast(list[CallTrace], list(merged.values()))
