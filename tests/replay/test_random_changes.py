"""Comparing memory misses no change and invents none, however objects are resized, replaced or collected."""

import ast
import contextlib
import sys

import pytest

from haltpoint.recording.archive import Archive
from haltpoint.recording.index import Recording
from haltpoint.recording.records import Reference
from haltpoint.recording.state import State
from tests.support import needs
from tests.support.agent import PROGRAMS, line_of

pytestmark = pytest.mark.anyio

PROGRAM, ROUNDS = PROGRAMS / "random_changes.py", 200


def outline(state, value):
    """As the program's own."""
    if not isinstance(value, Reference):
        return value
    contents = state.contents(value)
    members = [state.member(value, index) for index in range(contents.size)]
    members = sorted(members) if contents.kind == "set" else [outline(state, each) for each in members]
    return contents.type, sorted(zip(contents.keys or range(contents.size), members, strict=True))


def compare(path):
    """Returns the number of moments compared."""
    with contextlib.closing(Archive(path)) as archive:
        recording = Recording(archive)
        assert not recording.index.stopped
        codes = [number for number, code in recording.codes.items() if code.name == "main"]
        moments = list(recording.find_in_code(0, True, codes, line_of(PROGRAM, "compare")))
        for number in moments:
            state = State(recording, number)
            names = state.variables(state.moment.frame)
            assert outline(state, names["root"]) == ast.literal_eval(names["expected"]), number
    return len(moments)


@pytest.mark.parametrize(("runtime", "seed"), [(None, 1), ("python3.9", 3), ("python3.14", 5)])
async def test_every_random_change_is_recorded(agent, tmp_path, runtime, seed):
    await agent(
        "launch",
        program=PROGRAM,
        args=[str(seed), str(ROUNDS)],
        runtime=needs.program(runtime) if runtime else sys.executable,
        record=True,
        adapter_args={"saveTo": str(tmp_path / "saved")},
    )
    assert compare(tmp_path / "saved") == ROUNDS
