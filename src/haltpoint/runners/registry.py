"""The test runners, and the choice of one for a target."""

import re

from haltpoint.core.errors import BadRequest, NotSupported, did_you_mean
from haltpoint.core.target import Launch
from haltpoint.languages import registry as languages
from haltpoint.languages.base import Language
from haltpoint.runners.base import Runner, split_id
from haltpoint.runners.cargo_test import CargoTest
from haltpoint.runners.catch2 import Catch2
from haltpoint.runners.ctest import CTest
from haltpoint.runners.django import Django
from haltpoint.runners.doctest import Doctest
from haltpoint.runners.go_test import GoTest
from haltpoint.runners.googletest import GoogleTest
from haltpoint.runners.gradle import Gradle
from haltpoint.runners.jest import Jest
from haltpoint.runners.maven import Maven
from haltpoint.runners.minitest import Minitest
from haltpoint.runners.mocha import Mocha
from haltpoint.runners.node_test import NodeTest
from haltpoint.runners.pytest import Pytest
from haltpoint.runners.rspec import RSpec
from haltpoint.runners.unittest import Unittest
from haltpoint.runners.vitest import Vitest

RUNNERS: tuple[Runner, ...] = (
    Maven(),
    Gradle(),
    GoTest(),
    GoogleTest(),
    Catch2(),
    RSpec(),
    Minitest(),
    Django(),
    Doctest(),
    Pytest(),
    Vitest(),
    Jest(),
    Mocha(),
    NodeTest(),
    CargoTest(),
    CTest(),
    Unittest(),
)
"""The first that claims a target gets it, so those that claim the most come last."""
NAMES = ", ".join(sorted(each.name for each in RUNNERS))


def runners_for(target: Launch) -> list[Runner]:
    """Those that could run a target, the likeliest first. An id that names a file keeps to its language."""
    if target.runner:
        return [_named(target)]
    if target.command:
        return [each for each in RUNNERS if each.understands(target.command)]
    file = target.cwd / split_id(target)[0]
    language = languages.of_path(file) if file.is_file() else None
    able = [each for each in RUNNERS if each.takes_program or not (target.program and target.test)]
    return [each for each in able if language in (None, each.language) and each.claims(target)]


def of_command(target: Launch) -> Launch | None:
    """A command that only starts a runner, as a target with a test id."""
    return next(filter(None, (each.as_test(target) for each in RUNNERS if target.command)), None)


def common_runner(language: type[Language]) -> Runner:
    """The language's runner that is least particular, for what holds of any of its programs."""
    return next(reversed(runners_of(language)), Runner())


def runners_of(language: type[Language]) -> list[Runner]:
    return [each for each in RUNNERS if issubclass(language, each.language)]


def _named(target: Launch) -> Runner:
    def plain(name: str) -> str:
        return re.sub(r"[\W_]|test$", "", name.lower().replace("gtest", "google"))

    asked = str(target.runner)
    runner = next((each for each in RUNNERS if plain(each.name) == plain(asked)), None)
    if runner is None:
        near = did_you_mean(asked, [each.name for each in RUNNERS], cutoff=0.7)
        raise NotSupported(
            f"There is no runner {asked[:50]}.{near} There are: {NAMES}. For another, pass command."
        )
    if target.command and not (runner.language.collector or runner.understands(target.command)):
        raise BadRequest(f"This command is not {runner.name}'s own. Leave out runner, or pass test.")
    if target.module or (target.program and not runner.takes_program):
        raise BadRequest(f"{runner.name} takes no program or module. Pass a file or an id as test.")
    return runner
