"""A report's stacks, cut down to the user's frames."""

import contextlib
import functools
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame
from haltpoint.core.sanitizers import MAX_FRAMES, Report, ReportedFrame, ReportedStack
from haltpoint.core.sources import find_source, search_source
from haltpoint.evidence.questions import Inquiry
from haltpoint.evidence.results import Frame
from haltpoint.languages.registry import of_file, outline
from haltpoint.process.addresses import symbols_at

_RUNTIME = re.compile(
    r"libsanitizer|compiler-rt|sysdeps/|csu/|nptl/|^_start$|^__libc_|^__interceptor_|^__\w+san\b"
    r"|\blib(?:[alt]san|ubsan|c|stdc\+\+|pthread|clang_rt[\w.-]*)\.(?:so|dylib)"
)
_MAX_MODULES, _MAX_OFFSETS, _MAX_SEARCHES, _MAX_SHOWN, _WITH_SOURCE = 4, 500, 40, 5, 2


class Placer:
    """Finds the files that reports name, which may be relative to a build or have lost a prefix."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry, self._searches = inquiry, 0
        self._find = functools.cache(self._search)

    async def add_lines(self, reports: Sequence[Report]) -> None:
        """Names the frames that a report gives only as offsets."""
        stacks = [stack for report in reports for stack in report.stacks]
        wanted: dict[str, dict[str, None]] = defaultdict(dict)
        for frame in (frame for stack in stacks for frame in stack.frames):
            if frame.module and frame.offset and not frame.line and not _RUNTIME.search(frame.module):
                wanted[frame.module][frame.offset] = None
        files = {module: file for module in wanted if (file := self._find(module))}
        known = {
            module: await symbols_at(files[module], list(wanted[module])[:_MAX_OFFSETS])
            for module in sorted(files, key=lambda e: not self._inquiry.is_users(str(files[e])))[
                :_MAX_MODULES
            ]
        }

        def named(frame: ReportedFrame) -> list[ReportedFrame]:
            symbols = known.get(frame.module or "", {}).get(int(frame.offset or "0", 16), [])
            return [ReportedFrame(*each, frame.module, frame.offset) for each in symbols] or [frame]

        for stack in stacks:
            stack.frames = [each for frame in stack.frames for each in named(frame)]

    def frames(self, stack: ReportedStack) -> list[Frame]:
        """The user's frames, the first with source. If it has none, its first few, without."""
        own = [(each, file) for each in stack.frames if (file := self._own_file(each))]
        runs = [list(alike) for _, alike in groupby(own, lambda each: (each[1], each[0].line))]
        shown = []
        for (frame, file), *repeats in runs[:_MAX_SHOWN]:
            code, line = outline(file), frame.line or 0
            function, statement = code.function_at(line), code.statement(line)
            name = _short(frame.name) or (function.name if function else None) or "?"
            shown.append(Frame(name, str(file), line))
            if len(shown) <= _WITH_SOURCE:
                shown[-1].locals = []
                shown[-1].first_line, shown[-1].last_line = statement.first, statement.last
            if len(repeats) > 1:
                shown[-1].folded, shown[-1].folded_kind = len(repeats), "recursive"
        if more := sum(map(len, runs[_MAX_SHOWN:])):
            shown[-1].folded, shown[-1].folded_kind = shown[-1].folded + more, "callers"
        if shown and shown[-1].folded and len(stack.frames) >= MAX_FRAMES:
            shown[-1].folded_kind += ", and more that were not read"
        return shown or [_bare(each) for each in stack.frames if not _is_runtime(each)][:3]

    def _own_file(self, frame: ReportedFrame) -> Path | None:
        file = self._find(frame.file) if frame.file and frame.line and not _is_runtime(frame) else None
        if file is None:
            return None
        language = of_file(str(file))
        if language is None or self._inquiry.is_users(str(file)):
            return file if self._inquiry.is_users(str(file)) else None
        # The sources of a build in its own folder lie outside that folder.
        asked = StackFrame(id=0, thread_id=0, name=frame.name, file=str(file), line=frame.line or 0)
        plan = self._inquiry.plan
        return None if language(plan.target, plan.root, plan.is_remote).is_library(asked) else file

    def _search(self, written: str) -> Path | None:
        plan = self._inquiry.plan
        program = plan.target.program
        folders = [plan.target.cwd, plan.root, *([program.parent] if program else [])]
        if found := find_source(written, folders):
            return found
        self._searches += 1
        if self._searches > _MAX_SEARCHES or os.path.isabs(written):
            return None
        with contextlib.suppress(BadRequest):
            return search_source(re.sub(r"^(\.\.?/)+", "", written), plan.root)
        return None


def _is_runtime(frame: ReportedFrame) -> bool:
    return any(_RUNTIME.search(each or "") for each in (frame.name, frame.file, frame.module))


def _short(name: str) -> str:
    """Without a C++ function's parameters."""
    return re.sub(r"(?<=[\w>])(?<!operator)\([^()]*\)(?: const)?$", "", name)[:120]


def _bare(frame: ReportedFrame) -> Frame:
    address = f"{os.path.basename(frame.module)}+{frame.offset}" if frame.module and not frame.file else None
    return Frame(_short(frame.name) or "?", frame.file, frame.line, address=address)
