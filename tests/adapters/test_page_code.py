"""Breakpoints, steps and values in a page's own sources, in a real browser."""

import asyncio
import subprocess

import pytest

from tests.support import needs
from tests.support.agent import at, holds, line_of, values
from tests.support.pages import project, shop  # noqa: F401

pytestmark = pytest.mark.anyio
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def click(button):
    return f"document.querySelector('#{button}').click()"


def until(selector):
    return f"while (!document.querySelector('{selector}')) await new Promise(requestAnimationFrame)"


async def hot_update(agent, file, text):
    await agent.read_until("[vite] connected.")
    (edited := file.parents[2] / "edited").write_text(text, "utf-8")
    edited.replace(file)  # In one step, so that Vite never reads half a file.


def is_at(snapshot, file, mark):
    place = snapshot["location"]
    assert (place["file"].rpartition("/")[2], place["line"]) == (file.name, line_of(file, mark)), snapshot


async def test_breakpoint_in_a_component_stops_and_steps_under_vite(agent, shop):  # noqa: F811
    needs.debugger("js-debug")
    cart, prices, worker = (shop.root / "src" / name for name in ("Cart.tsx", "prices.ts", "worker.ts"))
    # The folder above Vite's root, as in a repository with several packages.
    launch = {"url": shop.url, "cwd": shop.root.parent, "args": OFFLINE, "timeout_ms": 60_000}

    first = await agent.snap("launch", breakpoints=[at(cart, "render")], **launch)
    is_at(first, cart, "render")
    holds(values(first), owner="'Ada'")
    is_at(await agent.snap("step_in"), prices, "total")
    is_at(await agent.snap("step_out"), cart, "title")
    assert await agent.value("total([...items, ...items])") == "8"
    assert "frames folded" in await agent.text("stack_trace")

    await agent("breakpoints", remove=["b1"], add=["Cart.add", at(worker, "tax")])
    await agent("continue", timeout_ms=50)
    assert await agent.value(f"{until('h1')}; 6 * 7", timeout_ms=30_000) == "42"
    assert "Error: no" in await agent.fails(
        "bad_request", "evaluate", expression="await Promise.reject(Error('no'))"
    )

    clicked = await agent.snap("evaluate", expression=click("add"))
    is_at(clicked, cart, "clicked")
    assert "type: 'click', target: <button id=\"add\">" in values(clicked)["event"]
    await agent("continue", timeout_ms=50)

    edited = "// Three\n// new\n// lines.\n" + cart.read_text("utf-8").replace('id="add"', 'id="more"')
    await hot_update(agent, cart, edited)
    # Vite says "hot updated" some time before React gives the button its new handler.
    await agent.value(until("#more"), timeout_ms=30_000)
    is_at(await agent.snap("evaluate", expression=click("more")), cart, "clicked")
    await agent("continue", timeout_ms=50)

    thrown = await agent.snap("evaluate", expression=click("pay"))
    is_at(thrown, prices, "throws")
    holds(values(thrown), code="'spring'", coupon="undefined")
    await agent("continue", timeout_ms=50)

    await agent("evaluate", expression=click("tax"))
    is_at(await agent.snap("wait", timeout_ms=30_000), worker, "tax")


async def test_a_move_that_the_page_did_not_wait_for_is_noted(agent, shop):  # noqa: F811
    needs.debugger("js-debug")
    cart = shop.root / "src" / "Cart.tsx"
    cart.write_text(cart.read_text("utf-8") + "globalThis.loads = 1;\n", "utf-8")
    launch = {"url": shop.url, "cwd": shop.root, "args": OFFLINE, "timeout_ms": 60_000}

    top = await agent.snap("launch", breakpoints=["src/Cart.tsx:/globalThis.loads/"], **launch)
    assert values(top) == {}  # What Vite adds to a module is left out.

    await agent("continue", timeout_ms=50)
    await hot_update(agent, cart, "// A new line.\n" + cart.read_text("utf-8"))
    said = ""
    async with asyncio.timeout(30):
        while "as the file was edited" not in said:
            said = await agent.text("wait", timeout_ms=200)
    assert "may have passed before its breakpoints moved" in said


async def test_webpack_binds_with_a_source_map_and_names_the_remedy_without(agent, tmp_path):
    needs.debugger("js-debug")
    needs.browser()
    root = project(tmp_path / "shop")
    cart = root / "src" / "Cart.tsx"
    for devtool in ("eval", "eval-source-map"):
        build = [needs.program("node"), "node_modules/webpack/bin/webpack.js", "--devtool", devtool]
        subprocess.run([*build, "-o", devtool], cwd=root, check=True, capture_output=True, timeout=120)
        (root / devtool / "index.html").write_text(
            '<div id="root"></div><script src="main.js"></script>', "utf-8"
        )

    url = (root / "eval" / "index.html").as_uri()
    await agent("launch", url=url, cwd=root, args=OFFLINE, breakpoints=[at(cart, "render")], timeout_ms=500)
    await agent.read_until("React DevTools")
    assert "devtool 'source-map'" in await agent.text("breakpoints")

    await agent("evaluate", expression="setTimeout(() => location.assign('../eval-source-map/index.html'))")
    is_at(await agent.snap("wait", timeout_ms=30_000), cart, "render")
    assert await agent.value("total(items)") == "4"
