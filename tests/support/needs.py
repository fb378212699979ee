"""Skipping a test for want of a program, which in CI is a failure instead."""

import os
import shutil

import pytest


def missing(what):
    if os.environ.get("HALTPOINT_REQUIRE_DEBUGGERS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def program(*names):
    """The path of the first of these programs that is on PATH."""
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0])


def variable(name, what):
    return os.environ.get(name) or missing(f"{what} ({name})")
