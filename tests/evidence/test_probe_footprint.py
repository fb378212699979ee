"""What the collector's and the profiler's own threads and descriptors leave for a program to meet."""

import sys

import pytest

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "linux", reason="these need Linux")]

DESCRIPTORS = """\
import os, resource, subprocess, sys
if len(sys.argv) == 1:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    subprocess.run([sys.executable, __file__, "child"])
else:
    limit = os.sysconf("SC_OPEN_MAX")
    print(limit, [n for n in range(limit) if os.path.exists(f"/proc/self/fd/{n}")])
    raise KeyError("in the child")
"""
COUNTS = """\
import gc, time
gc.collect()
time.sleep(0.6)
print(gc.get_count()[0])
"""


async def test_our_descriptors_lie_past_the_soft_limit(agent, write):
    resource = pytest.importorskip("resource")
    if 0 <= resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 1100:
        pytest.skip("the hard limit leaves no room")
    answer = await agent("@diagnose", program=write("app.py", DESCRIPTORS))
    assert "1024 [0, 1, 2]" in answer["output"]
    assert "in the child" in str({**answer, "output": ""})


async def test_our_thread_adds_next_to_nothing_to_the_collectors_count(agent, write):
    assert int((await agent("@diagnose", program=write("app.py", COUNTS)))["output"]) < 5
