"""Gives lines to the frames of V8's profiles, which name only functions."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from haltpoint.core.profiles import Site
from haltpoint.core.results import Json
from haltpoint.core.sources import source_lines
from haltpoint.languages.javascript import JavaScript

LEAF = -1
"""In place of a callee: the function itself was running."""
_COMMENT = re.compile(r"\s*(//|/?\*)")


class Frame:
    def __init__(self, name: str, file: str, first: int) -> None:
        self.name, self.file, self.first = name, file, first
        self.is_top_level = not name and first <= 1

    def at(self, line: int) -> Site:
        return Site(self.name or ("(top level)" if self.is_top_level else "(anonymous)"), self.file, line)

    @cached_property
    def lines(self) -> dict[int, str]:
        """Its source, less comments and the bodies of the functions within it."""
        text = source_lines(self.file) if self.file else []
        if not text or not (self.first or self.is_top_level):
            return {}
        code = JavaScript.outline(self.file)
        own = None if self.is_top_level else code.function_at(self.first)
        first, last = (own.first, own.last) if own else (1, len(text))
        nested = filter(code.grammar.is_function, code.lines(first, last).nodes)
        inner = {
            line
            for each in nested
            if not own or each.first > first
            for line in range(each.first + 1, each.last + (each.last > each.first))
        }
        numbers = (each for each in range(first, last + 1) if each not in inner)
        return {each: text[each - 1] for each in numbers if not _COMMENT.match(text[each - 1])}

    def is_header(self, line: int) -> bool:
        """V8 charges a function's first line with its entry, and with whatever it cannot place."""
        text = source_lines(self.file) if self.file and line == self.first and not self.is_top_level else []
        return 0 < line <= len(text) and bool(re.search(r"([{(,]|=>)\s*(//.*)?$", text[line - 1]))

    def matching(self, pattern: str) -> list[int]:
        return [at for at, text in self.lines.items() if re.search(pattern, text) and not self.is_header(at)]


class Frames:
    """Those of one thread's report."""

    def __init__(self, report: Json) -> None:
        self.all = [Frame(*each) for each in report["frames"]]
        self._seen: dict[tuple[int, int], Counter[int]] = defaultdict(Counter)
        for caller, callee, line, count in report["sightings"]:
            if not self.all[caller].is_header(line):
                self._seen[caller, callee][line] += count
        self._wanted = set(report["wanted"])

    def is_wanted(self, frame: int) -> bool:
        return frame in self._wanted

    def can_run(self, frame: int, line: int) -> bool:
        """V8 may give a function the line of another that was inlined into it."""
        own = self.all[frame].lines if self.is_wanted(frame) else {}
        if line == 1 and self.all[frame].is_top_level and len(own) > 1:
            return False
        return not self.all[frame].is_header(line) and (not own or min(own) <= line <= max(own))

    def lines(self, caller: int, callee: int) -> Counter[int]:
        """How often each line was seen to make a call. Failing that, the only line that names the callee."""
        seen = self._seen[caller, callee]
        if not seen:
            name = re.split(r"[. ]", self.all[callee].name)[-1] if callee != LEAF else ""
            call = rf"(?<![\w$])(?<!function ){re.escape(name)}\s*\("
            named = self.all[caller].matching(call) if name and self.is_wanted(caller) else []
            seen[named[0] if len(named) == 1 else 0] = 1
        return seen

    def callee(self, calls: Sequence[int], depth: int) -> int:
        """The next frame that has a source. Stack traces and profiles differ on the built-in ones between."""
        return next(
            (each for each in calls[depth + 1 :] if self.all[each].first or self.all[each].file), LEAF
        )

    def sites(self, calls: Sequence[int]) -> list[Site]:
        """Each caller at the line from which it most often calls the next. The innermost has no line."""
        found = []
        for depth, each in enumerate(calls):
            callee = self.callee(calls, depth) if self.all[each].file else LEAF
            line = 0 if callee == LEAF else self.lines(each, callee).most_common(1)[0][0]
            found.append(self.all[each].at(line))
        return found
