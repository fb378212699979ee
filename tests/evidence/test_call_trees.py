"""`trace_call` with a depth."""

import pytest

from tests.evidence.test_debugged import GDB, GO, KNOWN, RUBY, RUST, C, on
from tests.support import needs

pytestmark = pytest.mark.anyio

PYTHON = """
    import json
    def leaf(n):
        if n == 50:
            raise ValueError("bad")
        return n * 2
    def safe(n):
        try:
            return leaf(n)
        except ValueError:
            return -1
    def total(count):
        return sum(safe(n) for n in range(count))
    def fib(n):
        return n if n < 2 else fib(n - 1) + fib(n - 2)
    def encode():
        return json.dumps(..., default=lambda value: 1)
    def test_total():
        assert total(100) == 9900
    if __name__ == "__main__":
        fib(16), encode()
"""
JS = """
    function leaf(n) {
      if (n === 50) throw new Error("bad");
      return n * 2;
    }
    function safe(n) {
      try { return leaf(n); } catch { return -1; }
    }
    async function later(n) {
      const first = leaf(n);
      await null;
      return first;
    }
    async function work() {
      const all = [1, 2, 3, 4, 50, 6].map(safe);
      const last = await later(7);
      return all.length + last;
    }
    work();
"""
C_SOURCE = """
    int leaf(int n) { return n * 2; }
    int mid(int n) {
        return leaf(n) + leaf(n + 1);
    }
    int work(void) {
        int a = mid(3);
        return a + leaf(9);
    }
    int main(void) { return work() - 32; }
"""
SOURCES = {
    "c": ("p.c", C_SOURCE),
    "go": (
        "main.go",
        """
        package main
        func leaf(n int) int { return n * 2 }
        func mid(n int) int {
            return leaf(n) + leaf(n+1)
        }
        func work() int {
            a := mid(3)
            return a + leaf(9)
        }
        func main() { work() }
        """,
    ),
    "rust": (
        "p.rs",
        """
        fn leaf(n: i32) -> i32 {
            n * 2
        }
        fn mid(n: i32) -> i32 {
            leaf(n) + leaf(n + 1)
        }
        fn work() -> i32 {
            let a = mid(3);
            a + leaf(9)
        }
        fn main() { work(); }
        """,
    ),
    "ruby": (
        "p.rb",
        """
        def leaf(n)
          n * 2
        end
        def mid(n)
          leaf(n) + leaf(n + 1)
        end
        def work
          a = mid(3)
          a + leaf(9)
        end
        work
        """,
    ),
}


def listed(holder, indent=""):
    for call in holder.get("calls", ()):
        name = call["name"].replace("::", ".").rpartition(".")[2]
        ending = call.get("result") or call.get("raised") or call.get("folded")
        yield f"{indent}{name}({call['arguments'].removeprefix('n=')}) {ending}"
        yield from listed(call, indent + " ")


def tree(answer):
    return [line for step in answer["steps"] for line in listed(step)]


@pytest.mark.parametrize("python", [None, "python3.9", "python3.13"])
async def test_repeated_calls_are_folded_but_for_one_that_went_another_way(agent, write, python):
    program = write("p.py", PYTHON + "    total(100)")
    runtime = python and needs.program(python)
    answer = await agent("@trace_call", program=program, function="total", depth=2, runtime=runtime)
    assert tree(answer)[4:] == [
        "safe(2) 4",
        " leaf(2) 4",
        "safe(…) 47",
        "safe(50) -1",
        " leaf(50) ValueError: bad",
        "safe(…) 48",
        "safe(99) 198",
        " leaf(99) 198",
    ]


async def test_a_test_s_tree_ends_at_the_depth_and_has_none_of_the_runner_s_calls(agent, write):
    test = write("test_p.py", PYTHON)
    answer = await agent("@trace_call", test=test.name, cwd=test.parent, function="test_total", depth=2)
    assert tree(answer)[:2] == ["total(100) 9799", " safe(0) 0"]
    assert all(line.startswith(" safe(") for line in tree(answer)[1:])


async def test_a_library_is_a_leaf_unless_it_is_named(agent, write):
    asked = {"program": write("p.py", PYTHON), "function": "encode", "depth": 5}
    names = [line.partition("(")[0] for line in tree(await agent("@trace_call", **asked))]
    assert names == ["dumps", " <lambda>"]
    assert any(" encode(" in line for line in tree(await agent("@trace_call", **asked, packages=["json"])))
    assert "depth" in await agent.fails(
        "bad_request", "@trace_call", **asked | {"depth": 1}, packages=["json"]
    )


async def test_a_large_tree_is_closed_from_its_leaves(agent, write):
    asked = {"program": write("p.py", PYTHON), "function": "fib", "depth": 30}
    answer = await agent("@trace_call", **asked)
    assert "cut" not in answer
    assert [line for line in tree(answer) if line[0] != " "] == ["fib(15) 610", "fib(14) 377"]
    assert "calls inside]" in (await agent.raw("@trace_call", **asked)).content[0].text


async def test_a_tree_in_node_has_callbacks_and_goes_on_after_an_await(agent, write):
    needs.program("node")
    answer = await agent("@trace_call", program=write("p.js", JS), function="work", depth=2)
    assert tree(answer)[6:] == [
        "safe(…) 1",
        "safe(50) -1",
        " leaf(50) Error: bad",
        "safe(6) 12",
        " leaf(6) 12",
        "later(7) None",
        " leaf(7) 14",
    ]
    assert "20" in answer["returned"]


@on(C, GDB, GO, RUST, RUBY)
async def test_a_tree_under_a_debugger(agent, write, key):
    KNOWN[key].require()
    program = write(*SOURCES[key[0]])
    answer = await agent("@trace_call", program=program, adapter=key[1], function="work", depth=2)
    assert tree(answer) == ["mid(3) 14", " leaf(3) 6", " leaf(4) 8", "leaf(9) 18"]
    assert answer["returned"] == "32"


async def test_the_arguments_of_a_one_line_function_are_read_after_its_prologue(agent, write):
    KNOWN[C].require()
    answer = await agent("@trace_call", program=write("p.c", C_SOURCE), adapter=C[1], function="mid")
    assert tree(answer) == ["leaf(3) 6", "leaf(4) 8"]
