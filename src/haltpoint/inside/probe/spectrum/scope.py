"""Whose code may be a suspect."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from types import FrameType

from ... import frames

_TEST_SUPPORT = re.compile(r"(^|/)(tests?/|conftest\.py$)")
_TEST_TOOLS = re.compile(r"_?pytest.*|pluggy|py|xdist|_?hypothesis.*|mock|coverage|_distutils_hack")


def package_of(file: str) -> str:
    """The installed package that a file is in, or the empty string."""
    found = re.search(r".*(?:site|dist)-packages[/\\]([^/\\.]+)", file)
    return found[1] if found else ""


def is_test_module(name: str) -> bool:
    return bool(re.fullmatch(r"(test_.*|.*_test|tests?)\.py", name))


class Scope:
    def __init__(self, root: str, packages: Iterable[str]) -> None:
        self._root = root
        self._named = {each.replace("-", "_").partition(".")[0].lower() for each in packages}
        self._called: set[str] = set()
        self.test_files: set[str] = set()

    def may_hold(self, file: str) -> bool:
        """Whether to watch a file, before it is known which packages the test calls."""
        if frames.is_ours(file) or frames.is_standard(file) or not os.path.isfile(file):
            return False
        package = package_of(file).lower()
        if package and self._named:
            return package in self._named
        return not _TEST_TOOLS.fullmatch(package)

    def is_test(self, file: str) -> bool:
        inner = re.sub(r".*(?:site|dist)-packages", "", file.removeprefix(self._root))
        is_support = bool(_TEST_SUPPORT.search(inner.replace(os.sep, "/")))
        return is_support or file in self.test_files or is_test_module(os.path.basename(file))

    def note_call(self, frame: FrameType) -> None:
        """Learns whether a function's package was called by a test."""
        package = package_of(frame.f_code.co_filename)
        if package and package not in self._called:
            files = (each.f_code.co_filename for each in frames.callers(frame.f_back))
            caller = next((each for each in files if not frames.is_standard(each)), "")
            if self.is_test(caller) or not (package_of(caller) or frames.is_ours(caller)):
                self._called.add(package)

    def chosen(self, files: list[str]) -> list[str]:
        """Of the files that ran: the user's own, and if those are only tests, the packages that they call."""
        own = [each for each in files if not package_of(each)]
        if self._named:
            return files
        if not all(map(self.is_test, own)):
            return own
        return own + [each for each in files if package_of(each) in self._called]
