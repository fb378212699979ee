"""Finding files by name and by content, leaving out what git would ignore."""

import contextlib
import fnmatch
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from haltpoint.core.errors import BadRequest, HaltpointError, OverLimit
from haltpoint.workspace import excerpts, files
from haltpoint.workspace.roots import is_within, shown

MAX_GLOB_CHARS, MAX_ALTERNATIVES = 500, 64
_SHOWN_CHARS = 200
_ALWAYS_SKIPPED = (".git", ".hg", ".svn")
_END = "\x01"
_MAX_STARS = 6  # pathspec's expressions backtrack, in time that is exponential in this.

Rules = tuple[tuple[Path, GitIgnoreSpec], ...]


@dataclass
class Search:
    roots: list[Path]
    deadline: float
    glob: str | None = None
    redact: bool = True
    timed_out: bool = False
    skipped: list[str] = field(default_factory=list)
    """The paths that could not be searched, each with the reason."""

    def files(self, starts: list[Path]) -> Iterator[Path]:
        """The files whose names match, always in the same order."""
        patterns = [_segments(each) for each in _alternatives(self.glob)] if self.glob else [["**"]]
        for start in starts:
            if not os.path.exists(start):
                raise BadRequest(f"There is no {shown(start)[:300]}. Check path, or workspace.roots.")
            top = start if start.is_dir() else start.parent
            for path in self._walk(start) if start.is_dir() else [start]:
                names = {path.relative_to(top).parts, Path(shown(path)).parts}
                if any(_matches(pattern, parts) for pattern in patterns for parts in names):
                    yield path

    def lines(self, starts: list[Path], text: str) -> Iterator[tuple[Path, int, list[str], int]]:
        """For each line that holds the text: its file, its index, the file's lines and the column."""
        fold = str.lower if text == text.lower() else str
        for path in self.files(starts):
            try:
                content = files.guess(files.read_bytes(Path(os.path.realpath(path)))) or ""
            except HaltpointError as error:
                self._skip(path, "over 10 MB" if isinstance(error, OverLimit) else "unreadable")
                continue
            folded = fold(content)
            at, counted, index = folded.find(text), 0, 0
            lines = files.lines_of(content) if at >= 0 else []
            while at >= 0 and not self._is_out_of_time():
                index, counted = index + folded.count("\n", counted, at), at
                yield path, index, lines, at - folded.rfind("\n", 0, at) - 1
                end = folded.find("\n", at)
                at = folded.find(text, end + 1) if end >= 0 else -1

    def excerpt(self, lines: list[str], index: int, column: int) -> str:
        length = len(lines[index])
        start = max(column - _SHOWN_CHARS // 4, 0) if length > _SHOWN_CHARS else 0
        part = excerpts.part_of_line(lines, index, start, _SHOWN_CHARS, self.redact).strip()
        return ("…" if start else "") + part + ("…" if start + _SHOWN_CHARS < length else "")

    def _walk(self, start: Path) -> Iterator[Path]:
        pending = [(start, self._rules_above(start))]
        while pending and not self._is_out_of_time():
            folder, rules = pending.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError:
                self._skip(folder, "unreadable")
                continue
            rules, below = self._add_rules_of(rules, folder), []
            for entry in entries:
                if self._is_out_of_time():
                    return
                path, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
                if entry.name in _ALWAYS_SKIPPED or _is_ignored(rules, path, is_folder):
                    continue
                if is_folder:
                    # A Windows junction passes for a plain folder.
                    if os.path.realpath(path) == entry.path:
                        below.append((path, rules))
                elif os.path.isfile(path) and (not entry.is_symlink() or self._is_open(path)):
                    yield path
            pending += reversed(below)

    def _rules_above(self, start: Path) -> Rules:
        """The rules of the folders above. A folder that is asked for by name is searched, ignored or not."""
        rules: Rules = ()
        chain = [each for each in (*reversed(start.parents), start) if is_within(each, self.roots)]
        for folder in chain[:-1]:
            rules = self._add_rules_of(rules, folder)
            if _is_ignored(rules, chain[chain.index(folder) + 1], True):
                rules = ()
        return rules

    def _add_rules_of(self, rules: Rules, folder: Path) -> Rules:
        lines: list[str] = []
        for path in (folder / ".git/info/exclude", folder / ".gitignore"):
            if os.path.isfile(path) and self._is_open(path):
                try:
                    lines += files.read(Path(os.path.realpath(path))).split("\n")
                except HaltpointError:
                    self._skip(path, "its rules are unreadable")
        patterns: list[GitIgnoreSpecPattern] = []
        for line in lines:
            if len(re.findall(r"\*+", line)) > _MAX_STARS and not line.startswith("#"):
                self._skip(folder / ".gitignore", f"a rule with over {_MAX_STARS} wildcards")
                continue
            with contextlib.suppress(ValueError, re.error):  # For git too, a malformed rule matches nothing.
                patterns += GitIgnoreSpec.from_lines([_exact(line)], backend="simple").patterns
        above = () if os.path.exists(folder / ".git") else rules
        return ((folder, GitIgnoreSpec(patterns, backend="simple")), *above) if patterns else above

    def _is_open(self, path: Path) -> bool:
        return is_within(Path(os.path.realpath(path)), self.roots)

    def _is_out_of_time(self) -> bool:
        self.timed_out = time.monotonic() > self.deadline
        return self.timed_out

    def _skip(self, path: Path, why: str) -> None:
        self.skipped.append(f"{shown(path)} ({why})")


def _exact(line: str) -> str:
    """The rule, made to match an entry and not what is below it, by a last segment that marks the end.

    Otherwise pathspec lets a rule for a folder overrule one for its content, as git does not.
    """
    rule = line if line.endswith("\\ ") else line.rstrip(" ")
    sign, body = "!" if rule.startswith("!") else "", rule.removeprefix("!").removesuffix("/")
    if not body or rule.startswith("#") or body.endswith("\\"):
        return ""
    body = re.sub(r"/\*\*$", "/**/*", body) if "/" in body else f"**/{body}"
    return f"{sign}{body}/{_END}{'d' if rule.endswith('/') else '?'}"


def _is_ignored(rules: Rules, path: Path, is_folder: bool) -> bool:
    end = f"/{_END}{'d' if is_folder else 'f'}"
    for folder, spec in rules:
        verdict = spec.check_file(path.relative_to(folder).as_posix() + end).include
        if verdict is not None:
            return verdict
    return False


def _alternatives(glob: str) -> list[str]:
    """The glob with each `{a,b}` written out."""
    pending = [glob]
    done: list[str] = []
    while pending:
        if len(glob) > MAX_GLOB_CHARS or len(pending) + len(done) > MAX_ALTERNATIVES:
            raise OverLimit(
                f"A glob takes {MAX_GLOB_CHARS} characters and {MAX_ALTERNATIVES} alternatives. Shorten it."
            )
        each = pending.pop()
        if found := re.search(r"\{([^{}]*,[^{}]*)\}", each):
            pending += [each[: found.start()] + word + each[found.end() :] for word in found[1].split(",")]
        else:
            done.append(each)
    return done


def _segments(glob: str) -> list[str]:
    parts = list(Path(glob).parts)
    if ".." in parts or Path(glob).anchor:
        raise BadRequest("A glob is relative to path, and has no '..'. Put the folder in path.")
    if glob.endswith("/"):
        return [*parts, "**"]
    return parts if "/" in glob or len(parts) > 1 else ["**", *parts]


def _matches(pattern: list[str], parts: tuple[str, ...]) -> bool:
    reached = {0}
    for segment in pattern:
        if segment == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatch.fnmatch(parts[at], segment)}
        if not reached:
            return False
    return len(parts) in reached
