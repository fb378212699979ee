"""A probe that is compiled into a Go program gives what a stop at each pass gives."""

import pytest

from haltpoint.evidence.debugged.values import _SiteTrace
from haltpoint.languages.go import rules
from tests.support import needs
from tests.support.agent import at

pytestmark = pytest.mark.anyio
SOURCE = """package main

import ("fmt"; "runtime")

type item struct{ name string; size uint8 }

func main() {
	items := []*item{{"a", 1}, {"b c", 200}, nil, {"é\\"", 3}, {"e", 4}}
	shares := []float64{0.1, 1e-7, 2.5e20, 1e21, -3, 123456.789}
	total := 0
	for i := 0; i < 24; i++ {
		it := items[i%5]
		total += i // mark: sum
		_, _ = it, shares
	}
	_, _, line, _ := runtime.Caller(0)
	fmt.Println(total, line)
}
"""


@pytest.mark.parametrize(("more", "is_probed"), [("i > 3", True), ("items[0] == i", False)])
async def test_a_probe_gives_what_stops_give(agent, write, monkeypatch, more, is_probed):
    needs.debugger("dlv")
    write("go.mod", "module example.com/shop\ngo 1.21\n")
    program, replayed, replay = write("main.go", SOURCE), [], _SiteTrace.replay
    monkeypatch.setattr(_SiteTrace, "replay", lambda *row: replayed.append(replay(*row)))
    asked = {
        "program": program,
        "at": [at(program, "sum")],
        "expressions": ["i*2", "it.name", "it.size", "shares[i%6]", more],
        "when": "i != 7",
        "expect": "total < 50",
        "timeout_ms": 110_000,
    }
    probed = await agent.text("@trace_values", **asked)
    assert bool(replayed) == is_probed
    assert "23 hits" in probed
    assert "expect failed 13 times, first at hit 11" in probed
    assert "276 16" in probed
    assert program.read_text(encoding="utf-8") == SOURCE
    if is_probed:
        monkeypatch.setattr(rules.Values, "compile_probes", lambda *_: {})
        assert probed == await agent.text("@trace_values", **asked)
