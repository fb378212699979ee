"""Why a breakpoint has not bound, and what would bind it."""

import contextlib
import difflib
import re
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from haltpoint.core.sources import project_files, same_file, source_lines
from haltpoint.core.target import is_page, local_process, relative
from haltpoint.languages import registry
from haltpoint.languages.base import Language, Unbound
from haltpoint.plan import Plan
from haltpoint.process.running import executable_of
from haltpoint.session.breakpoints import Breakpoint

_SEARCH_SECONDS = 0.3
_NAME = re.compile(r"[A-Za-z_]\w*")
_QUOTED = re.compile(r"""["'`](\w+)["'`]""")
_NEAREST = 3


def explain(breakpoints: Iterable[Breakpoint], plan: Plan, loaded: Collection[str]) -> None:
    """Sets the cause of each that needs one. `plan` is the prepared one, whose build must still be there."""
    for each in breakpoints:
        progress = each.progress
        if each.trap or each.data_id or progress.hits or progress.reached or progress.is_explained:
            continue
        with contextlib.suppress(OSError):
            if each.file is None:
                progress.cause = _of_function(each, plan)
            elif progress.loaded is False or not progress.verified:
                progress.cause = _of_line(each, each.file, plan, loaded)


def other_copy(file: Path, plan: Plan, loaded: Collection[str] = ()) -> str | None:
    """What to say if the program has loaded another copy of a file, or its environment has one."""
    alike = (Path(each) for each in loaded if Path(each).name == file.name and not same_file(each, file))
    if is_page(plan.target):  # The others are addresses.
        alike = (each for each in alike if each.is_file())
    if copy := next((each for each in alike if _is_copy(each, file)), None):
        return f"it loaded {relative(copy, plan.root)}. Break there, or have it load this copy"
    language, runtime = registry.of_file(file), plan.target.runtime
    copy = language.installed_copy(file, Path(runtime)) if language and runtime else None
    if copy and not same_file(copy, file):
        return f"its environment has its own copy. To stop there, use {relative(copy, plan.root)}"
    return None


def _is_copy(one: Path, other: Path) -> bool:
    lines = [{line.strip() for line in source_lines(each)} - {""} for each in (one, other)]
    return one.parent.name == other.parent.name or 2 * len(lines[0] & lines[1]) > max(map(len, lines))


def _language(plan: Plan, file: Path | None) -> Language:
    own = registry.of_file(file or "")
    kind = own if own and (plan.follows_command or own in registry.served_by(plan.adapter)) else plan.language
    kind = plan.language if issubclass(plan.language, kind) else kind
    return kind(plan.target, plan.root, plan.is_remote)


def _asked(breakpoint: Breakpoint, plan: Plan, loaded: Collection[str] = ()) -> Unbound:
    process_id = local_process(plan.target)
    program = plan.target.program or (executable_of(process_id) if process_id else None)
    is_known = not (plan.is_remote or plan.later)
    return Unbound(breakpoint.file, breakpoint.progress.message, program if is_known else None, loaded)


def _of_line(breakpoint: Breakpoint, file: Path, plan: Plan, loaded: Collection[str]) -> str | None:
    is_loaded = any(Path(each).name == file.name and same_file(each, file) for each in loaded)
    if not is_loaded and (copy := other_copy(file, plan, loaded)):
        return copy
    named = set(_NAME.findall(breakpoint.condition or "")) & set(_QUOTED.findall(breakpoint.progress.message))
    if breakpoint.progress.verified or named:  # The debugger's own words on a condition say more.
        return None
    if is_loaded:
        return "the file is loaded, but has no code at this line. Choose a statement's line"
    if own := _language(plan, file).why_unbound(_asked(breakpoint, plan, loaded)):
        return own
    said = breakpoint.progress.message.rstrip(".") or "no loaded code matches it"
    return f"{said}. It binds when code of this line is loaded"


def _of_function(breakpoint: Breakpoint, plan: Plan) -> str | None:
    name, progress = breakpoint.location.function or "", breakpoint.progress
    nearest = nearest_functions(name, plan)
    if progress.verified:
        return nearest
    said = progress.message.rstrip(".") or "no loaded code matches it"
    if nearest:
        return f"{said}; {nearest}"
    own = _language(plan, None).why_unbound(_asked(breakpoint, plan))
    return own or (
        f"{said}. It binds when a function of that name is loaded; an unused or inlined one may have no code"
    )


def nearest_functions(name: str, plan: Plan) -> str | None:
    """A question that names the project's likeliest functions, unless one has that very name."""
    bare = next(reversed(_NAME.findall(name.partition("(")[0] or name)), "")
    languages = plan.followed(()) if plan.follows_command else registry.served_by(plan.adapter)
    files: dict[str, list[Path]] = {}
    deadline = time.monotonic() + _SEARCH_SECONDS
    for file in (each for each in project_files(plan.root) if registry.of_file(each) in languages):
        if time.monotonic() > deadline:
            return None
        for word in set(_NAME.findall("\n".join(source_lines(file)))):
            files.setdefault(word, []).append(file)

    def is_defined(word: str) -> bool:
        return any((kind := registry.of_file(e)) and kind.defines(e, word) for e in files.get(word, ())[:20])

    if is_defined(bare):
        return None
    found = list(filter(is_defined, difflib.get_close_matches(bare[:100], files, n=10, cutoff=0.75)))
    return f"did you mean {' or '.join(found[:_NEAREST])}?" if found else None
