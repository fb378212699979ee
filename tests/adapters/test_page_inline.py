"""Scripts within HTML, to which Vite adds lines, and the proxies that they make."""

import pytest

from tests.support import needs
from tests.support.agent import at, line_of
from tests.support.pages import project, under_vite

pytestmark = pytest.mark.anyio

_PAGE = """<!doctype html>
<head></head>
<script>
  var traps = 0;
  function look(state, box) {
    return [state, box]; // mark: look
  }
</script>
<script>
  const counting = new Proxy({}, {get: (_, trap) => (...given) => (traps++, Reflect[trap](...given))});
  const state = new Proxy({open: true}, counting);
  look(state, {state, rows: [{id: 1}]}); // mark: call
  console.log("traps:", traps);
</script>
"""


async def test_lines_are_the_files_and_showing_a_proxy_runs_no_trap(agent, tmp_path):
    needs.browser()
    root = project(tmp_path / "shop")
    (file := root / "index.html").write_text(_PAGE, encoding="utf-8")
    (root / "vite.config.mjs").write_text("export default {}", encoding="utf-8")  # React is slow to prepare.
    async with under_vite(root) as site:
        page = {"url": site.url, "cwd": root, "timeout_ms": 90_000}
        traced = await agent.text("@trace_values", **page, at=[at(file, "look")], expressions=["box"])
        stopped = await agent.text("launch", **page, breakpoints=[at(file, "look")])
        traps = await agent.text("evaluate", expression="traps")

    assert f"1 hit at index.html:{line_of(file, 'look')}\nbox: {{state: Proxy {{open: true}}" in traced
    assert "traps: 0" in traced
    assert f"at index.html:{line_of(file, 'look')} in look" in stopped
    assert f"index.html:{line_of(file, 'call')} [frame" in stopped
    assert "box={state: Proxy, rows: [{id: 1}]}" in stopped
    assert "traps = 0" in traps
