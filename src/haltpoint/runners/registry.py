"""The test runners, and the choice of one for a target."""

from haltpoint.core.target import Launch
from haltpoint.languages import registry as languages
from haltpoint.languages.base import Language
from haltpoint.runners.base import Runner, split_id
from haltpoint.runners.cargo_test import CargoTest
from haltpoint.runners.go_test import GoTest
from haltpoint.runners.googletest import GoogleTest
from haltpoint.runners.minitest import Minitest
from haltpoint.runners.node_test import NodeTest
from haltpoint.runners.pytest import Pytest
from haltpoint.runners.rspec import RSpec
from haltpoint.runners.unittest import Unittest

RUNNERS: tuple[Runner, ...] = (
    GoTest(),
    CargoTest(),
    GoogleTest(),
    NodeTest(),
    RSpec(),
    Minitest(),
    Pytest(),
    Unittest(),
)
"""The first that claims a target gets it, so those that claim the most come last."""


def runners_for(target: Launch) -> list[Runner]:
    """Those that could run a target, the likeliest first. An id that names a file keeps to its language."""
    file = target.cwd / split_id(target)[0]
    language = languages.of_path(file) if file.is_file() else None
    return [each for each in RUNNERS if language in (None, each.language) and each.claims(target)]


def runners_of(language: type[Language]) -> list[Runner]:
    return [each for each in RUNNERS if issubclass(language, each.language)]
