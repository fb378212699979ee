"""`diagnose` on a page, in a real browser."""

import pytest

from tests.support import needs
from tests.support.agent import holds, line_of, values
from tests.support.pages import shop  # noqa: F401

pytestmark = pytest.mark.anyio

_PAY = "document.querySelector('#pay').click()"
_PLAIN = """<script>
function parse(text) {
  return JSON.parse(text);
}
try { parse("{"); } catch { console.error("no settings"); }
setTimeout(() => console.log("agreed:", confirm("Go on?")), 300);
</script>
"""


async def test_a_click_that_throws_under_react_gives_the_line_and_its_values(agent, shop):  # noqa: F811
    script = f"{_PAY}; await fetch('/api/cart?token=abcdef123456', {{method: 'PUT'}}); save.click()"

    answer = await agent("@diagnose", url=shop.url, cwd=shop.root, script=script, timeout_ms=60_000)

    assert answer["verdict"].startswith("exception: uncaught TypeError: Cannot read properties of undefined")
    top, handler = answer["frames"][:2]
    holds(top, name="discounted", line=line_of(shop.root / "src/prices.ts", "throws"))
    assert any("coupon.percent" in each["text"] for each in top["source"])
    assert values(top) == {"amount": "4", "coupon": "undefined", "code": "'spring'"}
    holds(handler, name="pay", line=line_of(shop.root / "src/Cart.tsx", "pay"))
    (rejection,) = answer["related"]
    assert "unhandled rejection: Error: not saved: 404" in rejection["title"]
    assert values(rejection["frames"][0])["response.status"] == "404"
    assert [(each["method"], each["url"], each["error"]) for each in answer["failed_requests"]] == [
        ("PUT", f"{shop.url}api/cart?token=[masked]", "404 Not Found"),
        ("POST", f"{shop.url}api/cart", "404 Not Found"),
    ]


async def test_a_caught_error_is_no_failure_and_a_faulty_script_is_the_callers(agent, tmp_path):
    needs.browser()
    (tmp_path / "plain.html").write_text(_PLAIN, encoding="utf-8")
    page = {"program": "plain.html", "cwd": tmp_path, "timeout_ms": 60_000}

    answer = await agent("@diagnose", **page)
    refusal = await agent.fails("bad_request", "@diagnose", **page, script=_PAY)

    seen = "the page loaded and settled: no uncaught error was seen, but console.error had 1 call"
    holds(answer, kind="exit", verdict=seen)
    assert answer["output"].split("\n")[:2] == ["no settings", "agreed: true"]
    assert refusal.startswith("script failed: TypeError: Cannot read properties of null")


async def test_what_does_not_go_with_a_page_is_refused(agent, tmp_path):
    url = "http://127.0.0.1:1/"  # Nothing is opened.

    assert "takes no page" in await agent.fails("not_supported", "@compare", url=url)
    assert "cannot watch a page" in await agent.fails("not_supported", "@profile", url=url)
    assert "pass script" in await agent.fails("bad_request", "@diagnose", url=url, client="true")
    assert "script runs in a page" in await agent.fails("bad_request", "@diagnose", script="1", cwd=tmp_path)
