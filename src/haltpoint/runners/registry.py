"""The test runners, and the choice of one for a target."""

import re
from collections.abc import Sequence

from haltpoint.core.errors import BadRequest, NotSupported, did_you_mean
from haltpoint.core.lazy import Catalog
from haltpoint.core.target import Launch
from haltpoint.languages import registry as languages
from haltpoint.languages.base import Language
from haltpoint.runners.base import Runner, split_id

_LANGUAGE_OF = {
    "maven:Maven": "java",
    "gradle:Gradle": "java",
    "go_test:GoTest": "go",
    "googletest:GoogleTest": "c",
    "catch2:Catch2": "c",
    "rspec:RSpec": "ruby",
    "minitest:Minitest": "ruby",
    "django:Django": "python",
    "doctest:Doctest": "python",
    "pytest:Pytest": "python",
    "vitest:Vitest": "javascript",
    "jest:Jest": "javascript",
    "mocha:Mocha": "javascript",
    "node_test:NodeTest": "javascript",
    "cargo_test:CargoTest": "rust",
    "ctest:CTest": "c",
    "unittest:Unittest": "python",
}
"""Each runner's place, and its language's name: a target in one language loads no other's runners."""
_KNOWN: Catalog[Runner] = Catalog(
    "haltpoint.runners", {each: each for each in _LANGUAGE_OF}, lambda kind: kind()
)
RUNNERS = _KNOWN.some(_KNOWN)
"""The first that claims a target gets it, so those that claim the most come last."""


def names() -> str:
    return ", ".join(sorted(each.name for each in RUNNERS))


def runners_for(target: Launch) -> list[Runner]:
    """Those that could run a target, the likeliest first. A named source file keeps to its language."""
    if target.runner:
        return [_named(target)]
    if target.command:
        return understanding(target.command)
    file = target.cwd / split_id(target)[0]
    language = languages.of_path(file) if file.is_file() else None
    if target.program and not (target.test or target.adapter):
        language = languages.of_file(target.program)
    own = [each for each in runners_of(language) if each.language is language] if language else RUNNERS
    able = [each for each in own if each.takes_program or not (target.program and target.test)]
    return [each for each in able if each.claims(target)]


def understanding(command: Sequence[str]) -> list[Runner]:
    """Those whose own command it is."""
    return [] if languages.interpreter_of(command) else [e for e in RUNNERS if e.understands(command)]


def of_command(target: Launch) -> Launch | None:
    """A command that only starts a runner, as a target with a test id."""
    return next(filter(None, (each.as_test(target) for each in RUNNERS if target.command)), None)


def common_runner(language: type[Language]) -> Runner:
    """The language's runner that is least particular, for what holds of any of its programs."""
    return next(reversed(runners_of(language)), Runner())


def runners_of(language: type[Language]) -> list[Runner]:
    kinds = {each.name for each in language.__mro__ if issubclass(each, Language)}
    return [_KNOWN[place] for place, name in _LANGUAGE_OF.items() if name in kinds]


def _named(target: Launch) -> Runner:
    def plain(name: str) -> str:
        return re.sub(r"[\W_]|test$", "", name.lower().replace("gtest", "google"))

    asked = str(target.runner)
    runner = next((each for each in RUNNERS if plain(each.name) == plain(asked)), None)
    if runner is None:
        near = did_you_mean(asked, [each.name for each in RUNNERS], cutoff=0.7)
        raise NotSupported(
            f"There is no runner {asked[:50]}.{near} There are: {names()}. For another, pass command."
        )
    if target.command and not (runner.language.collector or runner.understands(target.command)):
        raise BadRequest(f"This command is not {runner.name}'s own. Leave out runner, or pass test.")
    if target.module or (target.program and not runner.takes_program):
        raise BadRequest(f"{runner.name} takes no program or module. Pass a file or an id as test.")
    return runner
