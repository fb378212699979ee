"""`trace_values` and `trace_call` on a React page under Vite."""

import pytest

from tests.support.pages import shop  # noqa: F401

pytestmark = pytest.mark.anyio

CLICK = "document.querySelector('#add').click()"


async def test_hits_are_counted_from_the_first_load_and_through_a_long_loop(agent, shop):  # noqa: F811
    many = "(await import('/src/prices.ts')).total(Array(500).fill({price: 1}))"
    places = [("Cart.tsx", "title"), ("prices.ts", "add"), ("prices.ts", "lookup"), ("worker.ts", "tax")]
    said = await agent.text(
        "@trace_values",
        url=shop.url,
        cwd=shop.root,
        script=f"{CLICK}; {many}",
        at=[shop.at(*each) for each in places],
        expressions=["sum"],
        timeout_ms=90_000,
    )
    render, loop, uncalled, unloaded = said.split("\nsrc/")[1:]
    assert "2 hits\n  sum: 4, 10" in render
    assert "503 hits" in loop
    assert "the line never ran" in uncalled
    assert "could not be watched: the page has not loaded this file" in unloaded


async def test_a_component_is_followed_into_its_own_callees_only(agent, shop):  # noqa: F811
    said = await agent.text(
        "@trace_call", url=shop.url, cwd=shop.root, script=CLICK, function="Cart", call=2, timeout_ms=90_000
    )
    assert "call 2 of 2" in said
    assert "-> 10" in said
    assert "title='Ada owes 10'" in said
    assert "=> useState" not in said
    assert "FiberNode" not in said
