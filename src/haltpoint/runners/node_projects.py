"""What Node's runners share: which of them a project uses for a file, and with which flags."""

import contextlib
import dataclasses
import fnmatch
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.data import dataclass
from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch, relative
from haltpoint.languages.javascript import JavaScript, node
from haltpoint.process.system import split_arguments, which
from haltpoint.runners.base import Outcome, Runner, files_in

_MODULES = {"vitest": "vitest", "@jest/globals": "jest", "mocha": "mocha", "node:test": "node:test"}
_KNOWN = ("vitest", "jest", "mocha")
OTHER_RUNNERS = ("ava", "tap", "tape", "uvu", "jasmine", "qunit", "karma", "@playwright/test", "bun:test")
_SOURCES = tuple(f"*{suffix}" for suffix in JavaScript.suffixes)
_TAKE_PATHS = r"-[rc]|--(require|config|import|loader|file|root|dir|project|rootDir)"
_NOT_FOR_ONE_RUN = r"run|watch|dev|-w|--(watch\w*|coverage\S*|ui)"
_NAMED = re.compile(r"(^|[._-])(test|spec)[._-]")
_TITLE = re.compile(r"""\b(?:it|test)(?:\.\w+)*\(\s*(['"`])(.+?)\1""")


def parts_of(target: Launch) -> tuple[str, list[str]]:
    """An id's file, and its titles from the outermost group in. An id may have either alone."""
    first, *titles = re.split(r"::| [>›] ", target.test or "")
    is_path = first.lower().endswith(JavaScript.suffixes) or os.path.exists(target.cwd / first)
    return (first, titles) if is_path else ("", [first, *titles])


def name_pattern(titles: Sequence[str]) -> str:
    """Matches a test whose full name ends in the titles, and the tests of a group that has them."""
    escaped = [re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", title) for title in titles]
    return f"(^| ){' (> )?'.join(escaped)}($| )"


def _exact_pattern(titles: Sequence[str]) -> str:
    """vitest puts a space, or the file's name, before the titles."""
    return f"{name_pattern(titles).removesuffix('($| )')}$"


@dataclass(frozen=True, kw_only=True)
class Suite(Launch):
    source: Launch | None = None
    """The target with a test id that the command was made from."""


class Package:
    """The nearest package.json above a test."""

    def __init__(self, target: Launch) -> None:
        self._target = target
        self.place = target.cwd / parts_of(target)[0]
        folders = (self.place, *self.place.parents)
        self.folder = next((each for each in folders if os.path.isfile(each / "package.json")), target.cwd)
        self._scripts: dict[str, str] = {}
        self._dependencies: set[str] = set()
        with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
            written = json.loads("\n".join(source_lines(self.folder / "package.json")))
            self._scripts = {name: str(text) for name, text in written.get("scripts", {}).items()}
            self._dependencies = {*written.get("dependencies", ()), *written.get("devDependencies", ())}

    def runner(self) -> str | None:
        """By the file's imports, then by the scripts and dependencies. None if the id is not Node's."""
        if not self._target.test:
            return None
        files, path = files_in(self.place, *_SOURCES), parts_of(self._target)[0]
        is_here = self._scripts and self.folder == self._target.cwd
        if not (path.lower().endswith(JavaScript.suffixes) or (files and (path or is_here))):
            return None
        tests = [each for each in files if re.search("test|spec", relative(each, self.folder))] or files
        text = "\n".join(line for file in tests[:5] for line in source_lines(file))
        imported = re.findall(r"""(?:from |require\(|import )['"]([^'"]+)['"]""", text)
        if found := next(
            (_MODULES.get(each, each) for each in imported if each in (*_MODULES, *OTHER_RUNNERS)), None
        ):
            return found
        if files and not re.search(r"\b(describe|it|test|suite)[.(]", text):
            return "node:test"  # A plain script

        def likelihood(name: str) -> tuple[bool, ...]:
            return (
                any(self._names_place(words) for words in self._calls(name)),
                name in self.place.name.split("."),
                name in self._scripts.get("test", ""),
                any(self._calls(name)),
                name in self._dependencies or any(self.folder.glob(f"*{name}[.r]c*")),
                (self.folder / "node_modules" / name).exists() and name in _KNOWN,
            )

        best = max((*_KNOWN, *OTHER_RUNNERS), key=likelihood)
        return best if any(likelihood(best)) else "node:test"

    def _calls(self, name: str) -> Iterator[list[str]]:
        """The words of each command in the scripts that runs it, those of `test` first."""
        for _, script in sorted(self._scripts.items(), key=lambda pair: (pair[0] != "test", len(pair[0]))):
            for part in re.split(r"&&|\|\||;", script):
                with contextlib.suppress(BadRequest):
                    words = split_arguments(part, posix=True)
                    if any(Path(word).stem.lstrip("_") == name for word in words):
                        yield words

    def _names_place(self, words: Sequence[str]) -> bool:
        path = Path(relative(self.place, self.folder)).as_posix()
        return any(fnmatch.fnmatch(path, word.removeprefix("./").replace("**/", "*")) for word in words)

    def settings(self, name: str) -> tuple[dict[str, str], list[str]]:
        """The variables and the flags that the project's own script gives a runner."""
        calls = list(self._calls(name))
        words = next(filter(self._names_place, calls), calls[0] if calls else [name])
        at = next(n for n, word in enumerate(words) if Path(word).stem.lstrip("_") == name)
        env = dict(word.split("=", 1) for word in words[:at] if re.match(r"\w+=", word))
        if "node" in words[:at]:
            flags = words[words.index("node") + 1 : at]
            env["NODE_OPTIONS"] = " ".join([*filter(None, [env.get("NODE_OPTIONS")]), *flags])
        kept = []
        for before, word in zip(words[at:], words[at + 1 :], strict=False):
            is_path = "*" in word or (not word.startswith("-") and os.path.exists(self.folder / word))
            if re.fullmatch(_TAKE_PATHS, before) or not (is_path or re.fullmatch(_NOT_FOR_ONE_RUN, word)):
                kept.append(word)
        return env, kept


class NodeRunner(Runner):
    """A runner that the project installs as a command."""

    language = JavaScript

    def claims(self, target: Launch) -> bool:
        return Package(target).runner() == self.name

    def arguments(
        self, package: Package, flags: list[str], paths: list[str], pattern: str | None
    ) -> list[str]:
        raise NotImplementedError

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        path, titles = parts_of(target)
        return self._running(target, [path], name_pattern(titles) if titles else None, is_remote)

    def _running(self, target: Launch, places: Sequence[str], pattern: str | None, is_remote: bool) -> Launch:
        package = Package(target)
        tool = which(self.name, os.pathsep.join(map(str, node.project_tools(package.folder))))
        if is_remote or tool is None:
            raise BadRequest(
                f"{self.name} runs these tests, but is not in {package.folder}. Run npm install there."
            )
        env, flags = package.settings(self.name)
        paths = [
            Path(os.path.relpath(target.cwd / each, package.folder)).as_posix()
            for each in places
            if each not in ("", ".")
        ]
        words = self.arguments(package, flags, paths, pattern)
        command = (tool, *words, *target.args)
        return dataclasses.replace(
            target, command=command, args=(), cwd=package.folder, env={**env, **target.env}
        )

    def suite(self, target: Launch, test: Outcome) -> Launch:
        """The test's file, and the others under its top folder that look like tests."""
        own = dataclasses.replace(target, test=test.name, command=())
        package = Package(own)
        if not package.place.is_file():
            return target
        top = package.folder / Path(relative(package.place, package.folder)).parts[0]
        near = files_in(top if top.is_dir() else package.folder, *_SOURCES)
        is_named = _NAMED.search(package.place.name)
        files = {
            relative(each, target.cwd)
            for each in near
            if (_NAMED.search(each.name) or not is_named)
            and any(map(_TITLE.search, source_lines(each)))
            and Package(dataclasses.replace(own, test=str(each))).runner() == package.runner()
        }
        whole = self._running(own, sorted({*files, parts_of(own)[0]}), None, False)
        return Suite(**vars(whole), source=own)

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        source = suite.source if isinstance(suite, Suite) and suite.source else suite
        parts = [parts_of(dataclasses.replace(source, test=each)) for each in tests]
        pattern = "|".join(dict.fromkeys(_exact_pattern(titles) for _, titles in parts if titles))
        return self._running(source, list(dict.fromkeys(path for path, _ in parts)), pattern or None, False)

    def is_unknown(self, target: Launch, exit_code: int, failed: Sequence[str], has_run: bool) -> bool:
        titles = parts_of(target)[1]
        is_written = any(
            each.endswith(f" > {title}") for each in self.known_tests(target) for title in titles[-1:]
        )
        return bool(titles) and not (failed or has_run or (is_written and len(titles) == 1))

    def known_tests(self, target: Launch) -> Iterable[str]:
        named = files_in(target.cwd / parts_of(target)[0], *_SOURCES)
        for file in named or files_in(target.cwd, *_SOURCES)[:2000]:
            for _, title in _TITLE.findall("\n".join(source_lines(file))):
                yield f"{relative(file, target.cwd)} > {title}"
