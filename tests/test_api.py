import re
from pathlib import Path

import pytest

import haltpoint
from tests.support.agent import PROGRAMS

CHECKOUT = Path(__file__).parent.parent


def test_documented_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(CHECKOUT)
    page = (CHECKOUT / "docs" / "python.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert f"stopped (function breakpoint) at {Path('examples/orders.py')}:16" in capsys.readouterr().out


def test_each_tool_answers_and_errors_have_codes():
    crash = PROGRAMS / "python" / "crash.py"
    assert haltpoint.diagnose(crash).text.startswith("exception: IndexError")
    assert haltpoint.trace_values(crash, at="pick", expressions=["index"]).data["values"][0]["first"] == "7"
    assert haltpoint.trace_call(crash, function="pick").data["raised"].startswith("IndexError")
    with haltpoint.Debugger() as debugger, pytest.raises(haltpoint.HaltpointError) as raised:
        debugger.debug("step_over")
    assert raised.value.code == "no_session"


def test_exports_are_exactly_the_promised_ones():
    assert all(getattr(haltpoint, name) for name in haltpoint.__all__)
    assert not hasattr(haltpoint, "Registry")
