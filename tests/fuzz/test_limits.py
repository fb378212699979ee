"""The limits hold, under caps on memory and CPU time, and docs/limits.md states them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from haltpoint.bridges.cdb import lines
from haltpoint.core import sources
from haltpoint.inside import masking
from haltpoint.languages.syntax import code, tree
from haltpoint.recording import state
from haltpoint.server import stdio
from tests.fuzz import limits, readers
from tests.fuzz.limits import LIMITS

CHECKOUT = Path(__file__).parent.parent.parent
# These cut or cover what lies past them, or are tried with the server.
OTHERS = {
    "An MCP message on stdio": [f"{stdio.MAX_LINE_BYTES >> 20} MB"],
    "A recording's records": [f"{state.MAX_SHOWN_DEPTH}"],
    "A source file, read for its syntax": [
        f"{sources.MAX_SOURCE_BYTES >> 20} MB",
        f"{tree.PARSE_SECONDS:g}",
        f"{code.MAX_NODES:,}",
    ],
    "DbgEng": [f"{lines.MAX_LINE_BYTES:,}"],
    "Data to mask": [f"{masking.MAX_DEPTH}"],
}


@pytest.mark.timeout(600)
def test_input_at_a_limit_is_read_and_input_past_it_is_refused_with_the_limit_named(tmp_path):
    argv = [sys.executable, "-m", "tests.fuzz.limits", tmp_path]

    done = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, encoding="utf-8")

    outcomes = list(map(json.loads, done.stdout.splitlines()))
    assert done.returncode == 0, ([each.name for each in limits.ALL[len(outcomes) :][:1]], done.stderr)
    for limit, (at, past) in zip(limits.ALL, outcomes, strict=True):
        assert at is None, limit.name
        assert past and all(each and limit.figure in each and len(each) < 1800 for each in past), (
            limit.name,
            past,
        )


def test_the_page_gives_each_limit_and_no_other_number():
    page = (CHECKOUT / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.+?) \|(.+)\|$", page, re.MULTILINE)[1:]

    stated = {name: sorted(re.findall(r"\b\d(?:[\d,]*\d)?(?: MB)?", cells)) for name, cells in rows}

    figures = {row: [each.figure for each in LIMITS[row] if each.most] for row in LIMITS}
    assert stated == {row: sorted(figures.get(row, []) + OTHERS.get(row, [])) for row in figures | OTHERS}


def test_a_deep_or_cyclic_value_in_a_recording_is_shown_as_far_as_the_limit(tmp_path):
    deep = readers.recording(tmp_path / "deep", limits.linked(5000))
    cyclic = readers.recording(
        tmp_path / "cyclic", '=1 x ["#",1,"list"]\n#1 ["list","list",[],[["#",1,"list"]]]'
    )

    assert readers.evaluated(deep, "x").endswith("[…]" + "]" * state.MAX_SHOWN_DEPTH)
    assert readers.evaluated(cyclic, "x") == "[list[1] […]]"


def test_data_too_deep_to_search_is_masked_whole():
    data = ["plain"]
    for _ in range(5000):
        data = [data]

    depth = masking.MAX_DEPTH
    assert json.dumps(masking.mask_data(data)) == "[" * depth + f'"{masking.MASK}"' + "]" * depth


def test_punctuation_in_a_dap_string_is_not_counted_as_values():
    text = "{,:[" * 1_300_000

    assert readers.stream(limits.framed(json.dumps({"output": text}))) == [{"output": text}]
