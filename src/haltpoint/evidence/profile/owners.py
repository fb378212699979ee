"""Whose code each frame is: the project's, or a package's that counts as the project's."""

import functools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from haltpoint.core.frames import StackFrame
from haltpoint.core.profiles import Calls, Site
from haltpoint.core.sources import source_lines
from haltpoint.core.target import relative
from haltpoint.evidence.profile.run import Profiled
from haltpoint.evidence.questions import Inquiry
from haltpoint.languages import packages
from haltpoint.languages.base import Language

_SCRIPT_LINES, _SCRIPT_FUNCTIONS = 30, 2
"""The most that a project may have run, beside its tests, for a package to be the subject."""
_MOST, _CALLED = 0.5, 0.15
IMPORT = Site("an import")


class Owners:
    def __init__(self, inquiry: Inquiry, profiled: Iterable[Profiled], named: Sequence[str]) -> None:
        self._inquiry, self.named = inquiry, named
        self.chosen: list[str] = []
        """The packages that were gone into unasked."""
        self._languages: dict[Site, Language] = {
            site: language
            for language, profile in profiled
            for calls in (*(each.calls for each in profile.time), *(each.calls for each in profile.kept))
            for site in calls
        }
        files = {site.file: site for site in self._languages if site.file}
        mine = set(filter(inquiry.is_users, files))
        # A command may run a script from anywhere.
        mine = mine or {e for e, site in files.items() if os.path.isfile(e) and not packages.package_of(site)}
        self._files = {each for each in mine if not packages.is_launcher(each)}
        self.is_projects = functools.cache(self._is_projects)
        self._package = functools.cache(self._package_of)
        self.is_own = functools.cache(self._is_own)

    def _is_projects(self, site: Site) -> bool:
        frame = StackFrame(id=0, thread_id=0, name=site.function, file=site.file, line=site.line)
        language = self._languages.get(site)
        if not (language and site.file in self._files):
            return False
        return not (language.is_library(frame) or language.is_generated(frame))

    def _package_of(self, site: Site) -> packages.Package | None:
        return None if self.is_projects(site) else packages.package_of(site)

    def _is_own(self, site: Site) -> bool:
        package = self._package(site)
        if package is None:
            return self.is_projects(site) or any(self._is_named(site, each) for each in self.named)
        return package.name in self.chosen or any(self._is_named(site, each) for each in self.named)

    def _is_named(self, site: Site, name: str) -> bool:
        package = self._package(site)
        return packages.is_in(site, package, name) if package else name in Path(site.file).parts[:-1]

    def unmet(self) -> list[str]:
        """The named packages of which no frame was seen."""
        return [
            name for name in self.named if not any(self._is_named(each, name) for each in self._languages)
        ]

    def callees(self, calls: Calls) -> Calls:
        """The frames under the innermost one of the user's; all, if there is none."""
        last = next((index for index in reversed(range(len(calls))) if self.is_own(calls[index])), -1)
        return calls[last + 1 :]

    def before_import(self, calls: Calls) -> Calls | None:
        """If a line of the project's is importing other code: the frames down to the loader's first."""
        last = next((index for index in reversed(range(len(calls))) if self.is_projects(calls[index])), None)
        if last is None or not any(map(packages.is_loading, calls[last + 1 : last + 4])):
            return None
        return (*calls[: last + 1], IMPORT)

    def is_test_loading(self, calls: Calls) -> bool:
        """Whether a test's file is importing, which is not the work that it tests."""
        first = next((index for index, site in enumerate(calls) if self.is_projects(site)), None)
        if first is None or not any(map(packages.is_loading, calls[first + 1 : first + 4])):
            return False
        return packages.is_test_file(relative(calls[first].file, self._inquiry.plan.root))

    def choose_packages(self, stacks: Sequence[tuple[Calls, float]]) -> None:
        """Goes into the packages that have most of the amount, if the project's own code only calls them."""
        if self.named or not self._is_only_a_caller():
            return
        called: Counter[str] = Counter()
        innermost: Counter[str] = Counter()
        total = 0.0
        has_own = any(map(self.is_projects, self._languages))
        for calls, amount in stacks:
            under = self.callees(calls)
            if (has_own and len(under) == len(calls)) or self.before_import(calls):
                continue
            found = [each for each in map(self._package, under) if each]
            names = [each.name for each in found if not (each.is_tool or each.is_standard)]
            total += amount if names or has_own else 0
            if names:
                called[names[0]] += amount  # type: ignore[assignment]
                innermost[names[-1]] += amount  # type: ignore[assignment]
        if total and called.total() >= _MOST * total:
            self.chosen = [name for name, amount in called.most_common() if amount >= _CALLED * total]
            deeper = (name for name, amount in innermost.items() if amount >= _MOST * total)
            self.chosen += [name for name in deeper if name not in self.chosen]
            self.is_own.cache_clear()

    def _is_only_a_caller(self) -> bool:
        root = self._inquiry.plan.root
        own = {site[:2] for site in self._languages if self.is_projects(site)}
        own = {(name, file) for name, file in own if not packages.is_test_file(relative(file, root))}
        lines = sum(bool(line.strip()) for file in {file for _, file in own} for line in source_lines(file))
        return lines <= _SCRIPT_LINES and len(own) <= _SCRIPT_FUNCTIONS + 1

    def show_path(self, site: Site) -> str:
        if not site.file or self.is_projects(site):
            return site.file and relative(site.file, self._inquiry.plan.root)
        short, package = self._languages[site].short_path(site.file), self._package(site)
        if short == site.file and package and package.folder:
            short = relative(site.file, self._inquiry.plan.root)
            return site.file[len(package.folder) :] if short == site.file else short
        return short
