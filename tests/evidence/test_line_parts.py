"""A line that a compiler cuts into several blocks counts once for each pass."""

import pytest

from tests.support import needs
from tests.support.agent import at

pytestmark = pytest.mark.anyio

PRINTS = """
fn down(n: i32, name: &str) -> i32 {
    if n == 0 { return 0; }
    println!("{} {} {}", name, down(n - 1, name), n); // mark: recursive
    n
}
fn main() {
    let mut total = 0;
    for i in 0..3 { // mark: header
        println!("{} {}", i, total); // mark: print
        total += down(2, "x");
    }
}
"""


@pytest.mark.parametrize("adapter", ["codelldb", "lldb-dap"])
async def test_a_macro_is_one_hit_for_each_pass(agent, write, adapter):
    needs.program("rustc")
    needs.debugger(adapter)
    program = write("prints.rs", PRINTS)
    # `total` is no variable of `down`, so that line is read at stops, and the others inside the debugger.
    places = [at(program, mark) for mark in ("print", "header", "recursive")]
    answer = await agent("@trace_values", program=program, adapter=adapter, at=places, expressions=["total"])
    assert [each["hits"] for each in answer["locations"]] == [3, 4, 6]
    assert answer["values"][0]["all"] == ["0", "2", "4"]
