"""trace_values on native code, where the engine records the passes."""

import pytest

from haltpoint.evidence.debugged import hits, values
from tests.machine.test_live import ADAPTERS, engine, pytestmark  # noqa: F401
from tests.support import needs
from tests.support.agent import PROGRAMS, at

# ruff: noqa: F811

SOURCE = PROGRAMS / "c" / "passes.c"


@pytest.mark.parametrize(
    ("question", "most_reads"),
    [
        ({"expressions": ["n", "total * 2", "here", "here.y", "here.name", "maybe"]}, 2),
        ({"when": "n % 2 == 0", "expect": "total < 100"}, 3),
        ({"expressions": ["maybe->x"]}, 6),  # The server reads the four passes on which it fails.
    ],
)
async def test_the_engine_gives_what_the_server_would_read(agent, engine, monkeypatch, question, most_reads):
    reads, read = [], hits.read
    monkeypatch.setattr(hits, "read", lambda *given: reads.append(1) or read(*given))
    asked = {"program": SOURCE, "args": ["30"], "adapter": ADAPTERS[engine], "at": [at(SOURCE, "sum")]}
    fast = await agent("@trace_values", **asked, **question)
    assert len(reads) <= most_reads
    monkeypatch.setattr(values, "recorder_for", lambda *_: None)
    slow = await agent("@trace_values", **asked, **question)
    assert {**fast, "seconds": 0} == {**slow, "seconds": 0}
    assert fast["hits"] == (15 if "when" in question else 30)


async def test_a_rare_hit_is_found_among_many_passes(agent, engine):
    asked = {"program": SOURCE, "args": ["400"], "adapter": ADAPTERS[engine], "at": [at(SOURCE, "sum")]}
    found = await agent("@trace_values", **asked, when="n > 397")
    assert found["hits"] == 3
    assert ("false on 397" in found["verdict"]) != ("counted only up to" in str(found))


@pytest.mark.parametrize("adapter", ["codelldb", "lldb-dap"])
async def test_lldb_gives_rusts_scalars_as_the_server_reads_them(agent, write, monkeypatch, adapter):
    needs.program("rustc")
    needs.debugger(adapter)
    source = "fn main() {\nfor i in -3..9i64 {\nlet (f, odd) = (i as f64 / 10.0, i % 2 != 0);\n"
    program = write("sums.rs", source + "let _both = (f, odd); // mark: sum\n}\n}\n")
    asked = {"program": program, "adapter": adapter, "at": [at(program, "sum")], "timeout_ms": 110_000}
    asked |= {"expressions": ["i", "f", "odd"], "when": "i != 2 && i < 8", "expect": "f < 0.5"}
    reads, read = [], hits.read
    monkeypatch.setattr(hits, "read", lambda *given: reads.append(1) or read(*given))
    fast = await agent("@trace_values", **asked)
    assert (fast["hits"], len(reads)) == (10, 3)
    monkeypatch.setattr(values, "recorder_for", lambda *_: None)
    assert {**fast, "seconds": 0} == {**await agent("@trace_values", **asked), "seconds": 0}
