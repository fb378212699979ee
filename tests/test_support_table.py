"""docs/support.md agrees with the tests, with what CI installs, and with what haltpoint offers."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

from haltpoint.adapters.registry import ADAPTERS
from haltpoint.cli.clients.catalog import CLIENTS
from haltpoint.runners.registry import RUNNERS
from haltpoint.tools.toolsets import TOOLSETS
from tests.support.languages import LANGUAGES

CHECKOUT = Path(__file__).parent.parent
INSTALLER = (CHECKOUT / ".ci" / "install-debuggers").read_text(encoding="utf-8")
CONSTRAINTS = (CHECKOUT / "constraints.txt").read_text(encoding="utf-8")
PACKAGES = {"node": "nodejs", "lldb-dap": "lldb"}


class Row(NamedTuple):
    versions: dict[str, str]
    """Each name that the subject has in backticks, and the version after it, if any."""
    run: str
    tests: list[Path]


ROWS = [
    Row(
        dict(re.findall(r"`([^`]+)`(?: (\d+(?:\.\d+)*))?", subject)),
        run,
        [CHECKOUT / path for path in re.findall(r"\]\(\.\./([^)]+)\)", tests)],
    )
    for subject, run, tests in re.findall(
        r"(?m)^\| (?!Subject|\*\*)([^|]+) \| ([^|]+) \|[^|]*\|([^|]*)\|$",
        (CHECKOUT / "docs" / "support.md").read_text(encoding="utf-8"),
    )
]
RUN = {name: row.run for row in ROWS for name in row.versions}
IN_CI = [row for row in ROWS if row.run == "CI"]


def test_every_debugger_runner_client_and_tool_has_a_row():
    offered = {*ADAPTERS, *CLIENTS, *(each.name for each in (*RUNNERS, *TOOLSETS["debug"]))}

    assert offered - set(RUN) == set()
    assert {row.run for row in ROWS} == {"CI", "By hand", "Stand-in", "Never"}


def test_a_debugger_is_in_ci_only_if_the_behaviour_suite_requires_it():
    expected = {each.adapter: "CI" if each.in_registries else "By hand" for each in LANGUAGES}

    assert {adapter: RUN[adapter] for adapter in expected} == expected


def test_the_pythons_in_ci_are_those_that_it_installs():
    installed = {f"python{version}" for version in re.findall(r"python=(3\.\d+)", INSTALLER)}
    listed = {name for name, run in RUN.items() if name.startswith("python3.") and run == "CI"}

    assert listed == installed


@pytest.mark.parametrize("row", IN_CI, ids=lambda row: "-".join(row.versions) or row.tests[0].stem)
def test_a_row_in_ci_is_named_by_its_tests_and_has_the_pinned_version(row):
    text = "".join(path.read_text(encoding="utf-8") for path in row.tests).lower()

    for name, version in row.versions.items():
        assert name.lower() in text
        package = re.escape(PACKAGES.get(name, name))
        pin = re.search(rf"(?<![\w-]){package}(?:==?|@v?)(\d[\d.]*)", INSTALLER + CONSTRAINTS)
        if pin and version:
            assert f"{pin[1]}.".startswith(f"{version}.")
