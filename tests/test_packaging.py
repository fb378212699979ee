"""A wheel built from the checkout holds everything, and works without the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parent.parent
PACKAGE = CHECKOUT / "src" / "haltpoint"


def run(*argv, **options):
    done = subprocess.run([sys.executable, *argv], capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """A folder with the contents of the wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    run("-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=CHECKOUT)
    (wheel,) = folder.glob("haltpoint-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def files(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix() for path in found if "__pycache__" not in path.parts}


def test_wheel_holds_the_whole_package_and_nothing_else(unpacked):
    assert files(unpacked / "haltpoint") == files(PACKAGE)
    assert [path.name for path in unpacked.iterdir() if path.suffix != ".dist-info"] == ["haltpoint"]


def test_wheel_has_the_command_and_the_licence(unpacked):
    (info,) = unpacked.glob("*.dist-info")

    assert "haltpoint = haltpoint.cli" in (info / "entry_points.txt").read_text(encoding="utf-8")
    assert (info / "licenses" / "LICENSE").read_text(encoding="utf-8").startswith("MIT License")


def test_wheel_runs_the_example_outside_the_checkout(unpacked, tmp_path):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(unpacked)}}

    imported = run("-c", "import haltpoint; print(haltpoint.__file__)", **outside)
    conversation = run("examples/mcp_client.py", **outside)

    assert Path(imported.strip()).is_relative_to(unpacked)
    assert "Found the bug" in conversation


def test_constraints_pin_every_requirement_to_a_version_that_it_allows():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [text for extra in project["optional-dependencies"].values() for text in extra]
    lines = (CHECKOUT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if not line.startswith("#"))

    for requirement in map(Requirement, project["dependencies"] + extras):
        pin = pins.get(canonicalize_name(requirement.name))
        assert pin and pin in requirement.specifier, f"Update constraints.txt for {requirement}."
