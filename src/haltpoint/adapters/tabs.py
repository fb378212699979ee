"""A browser that is already listening: telling it from Node, and choosing one of its tabs."""

import asyncio
import contextlib
import json
import re
from typing import Any

from haltpoint.core.errors import BadRequest
from haltpoint.dap.client import Disconnected
from haltpoint.dap.devtools import DevTools

_SECONDS = 3.0
_LISTED = 8


def read_json(address: tuple[str, int], path: str) -> Any:
    import http.client

    connection = http.client.HTTPConnection(*address, timeout=_SECONDS)
    try:
        # A browser refuses any other name as the host.
        connection.request("GET", path, headers={"Host": f"localhost:{address[1]}"})
        return json.loads(connection.getresponse().read(1 << 22))
    except (OSError, ValueError, http.client.HTTPException):
        return None
    finally:
        connection.close()


async def is_browser(address: tuple[str, int]) -> bool | None:
    """None if nothing there speaks the DevTools protocol."""
    version = await asyncio.to_thread(read_json, address, "/json/version")
    return "WebKit-Version" in version if isinstance(version, dict) and "Browser" in version else None


async def connect(address: tuple[str, int], url: str) -> DevTools | None:
    """A connection to the only tab at `url`, if it offers one. Raises Disconnected if nothing listens."""
    listed = await asyncio.to_thread(read_json, address, "/json/list")
    pages = (
        [e for e in listed if isinstance(e, dict) and e.get("type") == "page"]
        if isinstance(listed, list)
        else []
    )
    if len(found := [each for each in pages if each.get("url") == url]) == 1:
        with contextlib.suppress(Disconnected):
            return await DevTools.connect(*address, f"/devtools/page/{found[0].get('id')}")
    try:
        (await asyncio.open_connection(*address))[1].close()
    except OSError as error:
        raise Disconnected(f"The browser no longer listens: {error}.") from None
    return None


async def choose(address: tuple[str, int], wanted: str) -> str:
    """The address of the one tab that has `wanted` in it, where `*` stands for any text."""
    place = "{}:{}".format(*address)
    listed = await asyncio.to_thread(read_json, address, "/json/list") if await is_browser(address) else None
    if not isinstance(listed, list):
        raise BadRequest(
            f"No browser listens for a debugger at {place}. Start it with --remote-debugging-port=PORT and a "
            "--user-data-dir of its own, and pass that port. To open a page, call launch with url."
        )
    pages = (str(each.get("url")) for each in listed if isinstance(each, dict) and each.get("type") == "page")
    urls = list(
        dict.fromkeys(each for each in pages if not each.startswith(("devtools:", "chrome:", "edge:")))
    )
    pattern = ".*".join(map(re.escape, re.sub(r"\*+", "*", wanted).split("*")))
    fitting = [each for each in urls if re.search(pattern, each, re.IGNORECASE)]
    exact = [each for each in fitting if each.rstrip("/") == wanted.rstrip("/")]
    chosen = exact or [each for each in fitting if each != "about:blank"] or fitting
    if len(chosen) == 1:
        return chosen[0]
    if not urls:
        raise BadRequest(f"The browser at {place} has no page open. Open one, then attach.")
    problem = f"has {len(chosen)} tabs to choose from" if chosen else f"has no tab at {wanted[:200]}"
    names = ", ".join(each[:200] for each in (chosen or urls)[:_LISTED])
    raise BadRequest(f"The browser at {place} {problem}. Pass a part of one's address as url: {names}")
