"""The traces of a program's probed processes, put together as if it had been one."""

import os
import re
from collections import Counter
from collections.abc import Sequence

from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.claims import Claim, Claims
from haltpoint.core.results import Json, from_json
from haltpoint.evidence.findings import CallTrace, Evidence, Site
from haltpoint.evidence.probed.run import ProbeRun
from haltpoint.session import unbound, unwatched
from haltpoint.session.breakpoints import Breakpoint


def sites_of(run: ProbeRun, asked: Sequence[Breakpoint], evidence: Evidence) -> list[Site]:
    evidence.unseen.add(*_lost_reports(run))
    merged: dict[tuple[int, str, int], Json] = {}
    for process in run.processes:
        for site in process.trace.get("sites", ()):
            key = (site["index"], os.path.realpath(site["file"]), site["line"])
            merged[key] = _joined(merged[key], site) if key in merged else site
    seen = {key[0] for key in merged}
    if any(not place.file and index not in seen for index, place in enumerate(asked)):
        evidence.unseen.add(*other_programs(run))
    claims = evidence.claims
    sites = []
    for index, place in enumerate(asked):
        found = [_explained(site, place, claims) for key, site in merged.items() if key[0] == index]
        if any(
            run.inquiry.is_users(each.file) for each in found
        ):  # Another process may know only a library's.
            found = [each for each in found if each.passes or run.inquiry.is_users(each.file)]
        line = found[0].line if found and place.file else place.line
        if line != place.asked_line:
            evidence.notes.append(f"Line {place.asked_line} has no code, so line {line} was traced.")
        why = claims.say(Claim.NOT_LOADED if place.file else Claim.NONE_LOADED)
        if not found and (hint := _hint(run, place)):
            why += f"; {hint}"
        sites += found or [
            Site(str(place.file) if place.file else None, place.line, place.location.function, why_not=why)
        ]
    return sites


def other_programs(run: ProbeRun) -> list[BlindSpot]:
    """Where a function that no probed process has loaded may have run."""
    entered = {each.process_id for each in run.processes}
    is_command = run.plan.follows_command
    return unwatched.other_programs(run.resources.tree, entered, run.plan.root) if is_command else []


def _lost_reports(run: ProbeRun) -> list[BlindSpot]:
    """A collector that sums up inside the program loses its latest passes if that is killed."""
    summing = (each for each in run.processes if not (each.outlined or each.may_be_silent))
    return [
        BlindSpot(
            "end", f"{f'process {each.process_id}' if each.is_child else 'it'} ended before its last report"
        )
        for each in summing
        if not (each.has_said_end or each.hang or each.crash or each.is_silent)
    ]


def _hint(run: ProbeRun, place: Breakpoint) -> str | None:
    if place.file:
        return unbound.other_copy(place.file, run.plan)
    return unbound.nearest_functions(place.location.function or "", run.plan)


def _explained(sent: Json, place: Breakpoint, claims: Claims) -> Site:
    site = from_json(Site, sent)
    if name := sent.get("within"):
        calls = sent.get("entries", 0)
        ran = claims.say(Claim.NOT_GOT_TO, name, f"{calls} time{'' if calls == 1 else 's'}")
        site.why_not = ran if calls else claims.say(Claim.NOT_CALLED, name)
    elif place.location.function:
        site.why_not = site.why_not or claims.say(Claim.NOT_CALLED, "it")
    return site


def _joined(first: Json, then: Json) -> Json:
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


def _joined_summary(first: Json, then: Json) -> Json:
    def added(one: Json | None, other: Json | None) -> Json | None:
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


def traces_of(run: ProbeRun, evidence: Evidence) -> list[CallTrace]:
    evidence.unseen.add(*_lost_reports(run))
    merged: dict[tuple[str, int], Json] = {}
    for process in run.processes:
        for trace in process.trace.get("lives", ()):
            known = merged.get((trace["file"], trace["line"]), {"calls": 0, "matches": 0})
            counts = {key: known[key] + trace[key] for key in ("calls", "matches")}
            merged[trace["file"], trace["line"]] = (known if "arguments" in known else trace) | counts
    for trace in merged.values():
        if trace.get("unfollowed"):
            evidence.notes.append(
                f"Time allowed following only its first {trace['lines_run']} lines. Allow more timeout_ms."
            )
    return [from_json(CallTrace, each) for each in merged.values()]
