"""Opening, joining and leaving a page, in a real browser."""

import asyncio
import contextlib
import json
import os
import socket
import sys
from pathlib import Path

import psutil
import pytest

from haltpoint.adapters import browsers
from haltpoint.core.target import Launch
from tests.support import needs
from tests.support.agent import PROGRAMS, at, gone, running, served, values

pytestmark = pytest.mark.anyio

SITE = PROGRAMS / "plain_page"
SUM = at(SITE / "app.js", "sum")
CLICK = "document.getElementById('add').click()"
_SERVE = """
import http.server
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
print(f"http://127.0.0.1:{server.server_port}/", flush=True)
server.serve_forever()
"""


@pytest.fixture
async def url():
    needs.browser()
    async with running(sys.executable, "-c", _SERVE, cwd=SITE, stderr=asyncio.subprocess.DEVNULL) as server:
        yield server.first_line


def words_of(process):
    """Its command line, which is empty if it has ended since it was listed."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.cmdline()
    return []


def launched():
    """The processes of the browser under this one, and its profile."""
    flag, below = "--user-data-dir=", psutil.Process().children(recursive=True)
    browser = next(each for each in below if "--remote-debugging-pipe" in words_of(each))
    profile = next(word.removeprefix(flag) for word in browser.cmdline() if word.startswith(flag))
    return browser, [each.pid for each in (browser, *browser.children(recursive=True))], Path(profile)


async def test_an_entry_opens_its_page_runs_script_and_leaves_nothing(agent, url, tmp_path):
    entry = {"name": "Web", "type": "chrome", "url": url, "webRoot": str(SITE)}
    (tmp_path / ".vscode").mkdir()
    written = json.dumps({"configurations": [entry | {"runtimeArgs": ["--user-agent=ours"]}]})
    (tmp_path / ".vscode" / "launch.json").write_text(written, encoding="utf-8")

    stop = await agent.snap("launch", cwd=tmp_path, script=f"alert('hi'); {CLICK}", breakpoints=[SUM])
    _, processes, profile = launched()

    assert values(stop)["sum"] == "7"
    await agent("continue", timeout_ms=0)
    assert await agent.read_until("clicked 7") == "loaded in ours\nclicked 7\n"
    assert profile.is_dir()
    await agent("disconnect")
    assert await gone(*processes)
    assert not profile.exists()


async def test_a_page_that_does_not_load_says_why(agent, url):
    assert "answered 404" in await agent.fails("bad_request", "launch", url=f"{url}absent")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unheard.getsockname()[1]}"
        assert "start the project's server" in await agent.fails("bad_request", "launch", url=place)
        assert "--remote-debugging-port" in await agent.fails("bad_request", "attach", connect=place, url="a")
    assert "not the address" in await agent.fails("bad_request", "launch", url="index")
    assert "Install Chrome" in await agent.fails("adapter_missing", "launch", url=url, runtime="no-browser")


async def test_attach_picks_a_tab_and_leaves_it_running(agent, url, tmp_path):
    page = Launch(cwd=tmp_path, args=("--remote-debugging-port=0", f"--user-data-dir={tmp_path}", url))
    browser = await asyncio.create_subprocess_exec(
        browsers.executable(page), *browsers.flags(page), stderr=asyncio.subprocess.PIPE
    )
    try:
        async with asyncio.timeout(60):
            while b"ws://" not in (line := await browser.stderr.readline()):
                assert line
            place = line.decode().split("/")[2]
            while url not in (refusal := await agent.fails("bad_request", "attach", connect=place, url="?")):
                await asyncio.sleep(0.1)
        assert "has no tab at ?" in refusal
        joining = await agent.snap("attach", connect=place, cwd=SITE, breakpoints=[SUM], timeout_ms=0)
        while joining["state"] == "starting":  # The page's old output may come before the breakpoint is set.
            joining = await agent.snap("wait", timeout_ms=50)
        await agent.read_until("loaded in")
        await agent("evaluate", expression=f"setTimeout(() => {CLICK}, 500)")
        assert values(await agent.snap("wait"))["sum"] == "7"
        await agent("disconnect")

        await agent("attach", connect=place, cwd=SITE)
        assert "clicked 7" in await agent.read_until("clicked 7")
        await agent("disconnect")

        below = psutil.Process(browser.pid).children(recursive=True)
        for renderer in [each for each in below if "--type=renderer" in " ".join(words_of(each))]:
            with contextlib.suppress(psutil.NoSuchProcess):  # The browser ends a spare one when it likes.
                renderer.kill()
        assert "the page crashed" in await agent.text("attach", connect=place, cwd=SITE, timeout_ms=60_000)
    finally:
        children = [each.pid for each in psutil.Process(browser.pid).children(recursive=True)]
        browser.terminate()
        await browser.communicate()
        await gone(*children)


@pytest.mark.skipif(os.name == "nt", reason="only the POSIX guard removes the profile")
async def test_a_killed_server_leaves_no_browser_or_profile(url):
    with contextlib.suppress(ExceptionGroup):  # The client may complain of its server's death.
        async with served() as agent:
            reply = await agent.text("launch", program=SITE / "index.html", script="missing()")
            browser, processes, profile = launched()
            server = next(each for each in browser.parents() if each.ppid() == os.getpid())
            below = [each.pid for each in server.children(recursive=True)]
            server.kill()

    assert "ReferenceError: missing is not defined" in reply
    assert await gone(*processes, *below, seconds=60)
    assert not profile.parent.exists()
