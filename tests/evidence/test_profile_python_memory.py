"""Python's memory profiles: what grew, what keeps it, and what is no leak."""

import pytest

from tests.support import needs

pytestmark = pytest.mark.anyio

LEAKS = """\
import json, time
class Order:
    def __init__(self): self.note = bytearray(3000)
    def __sizeof__(self): print('ran'); return 0
    def __len__(self): print('ran'); return 0
_seen = {}
def parse(text, done=[]):
    done.append(json.loads(text))
def main():
    history = []
    for number in range(300):
        _seen[number] = Order()
        parse('"%s"' % ('x' * 5000))
        history.append(bytes(20_000))
        time.sleep(0.001)
main()
"""
HEALTHY = """\
import gc, time
gc.disable()
class Node:
    def __init__(self): self.me, self.text = self, bytes(10_000)
    def __del__(self): freed.append(1)
freed = []
def spike():
    return len([bytes(100_000) for _ in range(200)])
def main():
    spike()
    for _ in range(300):
        Node()
        time.sleep(0.001)
    print(len(freed))
main()
"""
RELEASES = """\
import os
seen = []
for number in range(150_000):
    os.urandom(8)
    if number % 5 == 0: seen.append(f"request {number}")
"""
TRACES_ITSELF = """\
import tracemalloc
print(tracemalloc.is_tracing(), end=' ')
tracemalloc.start(3)
kept = bytes(2_000_000)
print(tracemalloc.get_traceback_limit(), tracemalloc.get_traced_memory()[0] // 1_000_000)
"""


async def test_growth_is_charged_to_lines_with_what_keeps_it(agent, write):
    answer = await agent("@profile", program=write("app.py", LEAKS), what="memory")
    assert [line["line"] for line in answer["hot"][:3]] == [14, 8, 3]
    local, default, table = (line["kept_by"] for line in answer["hot"][:3])
    assert local.startswith("history (local of main) -> list[")
    assert default.startswith("app.parse (default of done) -> list[")
    assert table.startswith("app._seen -> dict[")
    assert table.endswith("Order.note -> bytearray")
    assert "ran" not in answer.get("output", "")


async def test_a_freed_peak_and_uncollected_garbage_are_no_leak(agent, write):
    answer = await agent("@profile", program=write("app.py", HEALTHY), what="memory")
    assert answer["verdict"].startswith("no growth")
    assert "was freed" in answer["verdict"]
    assert answer["output"].strip() == "0"


async def test_a_program_gets_tracemalloc_to_itself(agent, write):
    answer = await agent("@profile", program=write("app.py", TRACES_ITSELF), what="memory")
    assert answer["output"].strip() == "False 3 2"
    assert answer["hot"][0]["line"] == 4


async def test_small_growth_in_a_loop_that_lets_go_of_the_gil_is_never_denied(agent, write):
    answer = await agent("@profile", program=write("app.py", RELEASES), what="memory")
    assert "grew" in answer["verdict"]
    assert not answer["verdict"].startswith("no growth")


async def test_a_subinterpreter_starts_on_python_3_11_and_the_leak_is_still_found(agent, write):
    source = "import _xxsubinterpreters as other\nother.destroy(other.create())\n" + LEAKS
    program, runtime = write("app.py", source), needs.program("python3.11")
    answer = await agent("@profile", program=program, runtime=runtime, what="memory")
    assert answer["exit_code"] == 0
    assert "raw blocks went untraced" in str(answer)
    assert "_seen" in str(answer["hot"])
