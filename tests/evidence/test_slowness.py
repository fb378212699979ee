"""What `trace_call` and `diagnose` say of slow work and of growing memory."""

import pytest

from haltpoint.evidence.growth import _rise
from tests.support import needs

pytestmark = pytest.mark.anyio

SLOW_CALLEE = {
    "py": "import time\ndef fetch(n):\n  time.sleep(0.4)\n  return n\n\ndef work():\n"
    "  a = fetch(1)\n  return a\nwork()\n",
    "js": "\nfunction fetch(n) {\n  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);\n"
    "  return n;\n}\nfunction work() {\n  const a = fetch(1);\n  return a;\n}\nwork();\n",
    "c": "#include <unistd.h>\nint fetch(int n) {\n  usleep(400000);\n  return n;\n}\nint work(void) {\n"
    "  int a = fetch(1);\n  return a;\n}\nint main(void) { return work() - 1; }\n",
}


@pytest.mark.parametrize("suffix", SLOW_CALLEE)
async def test_a_slow_callee_has_its_time(agent, tmp_path, suffix):
    {"js": lambda: needs.program("node"), "c": needs.native_debugger}.get(suffix, bool)()
    program = tmp_path / f"app.{suffix}"
    program.write_text(SLOW_CALLEE[suffix], encoding="utf-8")
    trace = await agent("@trace_call", program=program, cwd=tmp_path, function="work")
    (callee,) = next(step["calls"] for step in trace["steps"] if step["line"] == 7)
    assert callee["seconds"] >= 0.39
    assert 7 in [each["line"] for each in trace["slow_lines"]]


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("import time\nfor n in range(10**6):\n    time.sleep(0.01)\n", '"}'),
        (
            "import time\nkept = []\nwhile True:\n    kept.append(b'x' * 500_000)\n    time.sleep(0.02)\n",
            '"memory"}',
        ),
    ],
    ids=["slow", "growing"],
)
async def test_diagnose_names_the_profile_call(agent, tmp_path, source, ending):
    (tmp_path / "app.py").write_text(source, encoding="utf-8")
    found = await agent("@diagnose", program="app.py", cwd=tmp_path, timeout_ms=3000)
    assert found["next"].startswith('profile {"program": "app.py"')
    assert found["next"].endswith(ending)
    assert ("memory" in ending) == any("kept growing" in note for note in found["notes"])


@pytest.mark.parametrize(
    "megabytes",
    [[10, *[90] * 9], [10, 20, 20, 20, 20, 90, 90, 90, 90, 90], [20, 90, 20, 95, 20, 99, 20, 99, 20, 99]],
    ids=["start-up", "one step", "sawtooth"],
)
def test_memory_that_levels_off_is_no_growth(megabytes):
    assert _rise([each * 10**6 for each in megabytes]) is None
