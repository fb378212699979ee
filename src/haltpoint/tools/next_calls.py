"""The call to make next, where `diagnose` cannot point at the fault."""

import json
import os
import re

from haltpoint.core.results import Json
from haltpoint.evidence.findings import SLOW, Evidence, Finding
from haltpoint.plan import Plan
from haltpoint.tools.targets import TargetParameters, working_folder

_ASSERTION = re.compile(r"(?i)assert|expect(?:ed|ation|\()")
_OUT_OF_MEMORY = re.compile(r"MemoryError|out of memory|std::bad_alloc")


def after_diagnosis(
    what: TargetParameters, plan: Plan, evidence: Evidence, process_id: int | None, client: str | None
) -> str | None:
    given = {name: value for name, value in vars(what).items() if value and not name.startswith("adapter")}
    first = next(iter(evidence.findings), None)
    if first and first.kind == "failed test" and not evidence.growth:
        return _compare(what, given, first) if process_id is None else None
    if evidence.page or not (plan.follows_command or plan.language.profiler()):
        return None
    given |= {name: value for name, value in (("process_id", process_id), ("client", client)) if value}
    if first and first.title.startswith(SLOW):
        also = '; for the growth, add "what": "memory"' if evidence.growth else ""
        return _call("profile", given) + also
    if evidence.growth or (first and _OUT_OF_MEMORY.search(first.title)):
        return _call("profile", given | {"what": "memory"})
    return None


def _compare(what: TargetParameters, given: Json, failure: Finding) -> str | None:
    """For a failed assertion. None for another error, whose own stack is the lead."""
    if re.search(r"\w(Error|Exception)\b|panic: ", failure.title) and not _ASSERTION.search(failure.title):
        return None
    file, separator, _ = (failure.test or "").partition("::")
    if what.test and separator and os.path.isfile(working_folder(what.cwd) / file):
        given["test"] = failure.test
    return _call("compare", given)


def _call(tool: str, arguments: Json) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}"
