"""A page whose browser, renderer, adapter or server is killed."""

import asyncio
import contextlib
import itertools
import os
import random
import re
import shutil
import signal
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from haltpoint.adapters.registry import ADAPTERS

from .processes import Skipped, command_of, descendants, is_alive, send, until
from .server import PATIENCE, Answer, Server
from .subjects import SUBJECTS, Subject
from .trial import Limits, Outcome

_PAGE = Subject("js-debug", "tick_page.js", None)
_HTML = f'<!doctype html><script src="/{_PAGE.file}"></script>'.encode()
_FLAGS = (
    "--headless --no-first-run --remote-debugging-port=0 --disable-background-networking "
    "--disable-component-update --disable-sync --disable-quic"
)
_RETRY_SECONDS = 30
"""For how long an attach is waited for."""
_VICTIMS = {
    "browser": r"(?!.*--type=).*--user-data-dir=",
    "renderer": r".*--type=renderer",
    "adapter": f".*{SUBJECTS['js-debug'].command}",
    "server": r".* serve$",
}
"""A pattern for each one's command line."""
_ACCOUNTS = {
    "browser": "its browser has ended",
    "renderer": "the page crashed",
    "adapter": "js-debug died",
}
"""What the reply must say of each death."""


@dataclass(frozen=True)
class PageCase:
    mode: str
    state: str
    victim: str

    @property
    def name(self) -> str:
        return f"page/{self.mode}/{self.state}/kill/{self.victim}"


def every_page_case() -> list[PageCase]:
    kinds = itertools.product(("launched", "attached"), ("starting", "stopped", "running"), _VICTIMS)
    return list(itertools.starmap(PageCase, kinds))


class _Site:
    """Serves the page, which passes its breakpoint's line only while the gate is open."""

    def __init__(self) -> None:
        self.is_open = False
        self.asked: Counter[str] = Counter()
        self.url = ""

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            self.asked[path] += 1
            body = {"/": _HTML, f"/{_PAGE.file}": _PAGE.source.read_bytes()}.get(path, b"")
            status = 202 if path == "/gate" and not self.is_open else 200
            writer.write(b"HTTP/1.0 %d OK\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body))

    async def is_passed(self, seconds: float) -> bool:
        self.is_open, wanted = True, self.asked["/through"] + 3
        return await until(lambda: self.asked["/through"] >= wanted, seconds)


@contextlib.asynccontextmanager
async def _outside(browser: str, site: _Site, folder: Path) -> AsyncIterator[tuple[psutil.Process, int]]:
    """A browser of the harness's own with the page open, and its debugging port."""
    profile, nowhere = Path(tempfile.mkdtemp(dir=folder)), asyncio.subprocess.DEVNULL
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    argv = [browser, *_FLAGS.split(), *as_root, f"--user-data-dir={profile}", site.url]
    child = await asyncio.create_subprocess_exec(
        *argv, stdout=nowhere, stderr=nowhere, start_new_session=True
    )
    process = psutil.Process(child.pid)
    try:
        if not await until(lambda: site.asked["/gate"], PATIENCE):
            raise RuntimeError(f"{browser} did not open the page")
        yield process, int((profile / "DevToolsActivePort").read_bytes().split()[0])
    finally:
        ours = [process, *descendants(child.pid)] if is_alive(process) else []
        await until(lambda: not [each for each in ours if send(each, signal.SIGKILL)], PATIENCE)
        await child.wait()


async def run_on_page(case: PageCase, folder: Path, seed: int, limits: Limits) -> Outcome:
    if not (browser := shutil.which("chromium")):
        raise Skipped("chromium is not installed")
    if not ADAPTERS["js-debug"].find():
        raise Skipped("js-debug is not installed")
    site = _Site()
    async with contextlib.AsyncExitStack() as stack:
        listener = await asyncio.start_server(site.answer, "127.0.0.1", 0)
        stack.callback(listener.close)
        site.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/"
        target: dict[str, Any] = {"url": site.url, "cwd": str(_PAGE.source.parent)}
        outsider = None
        if case.mode == "attached":
            outsider, port = await stack.enter_async_context(_outside(browser, site, folder))
            target["connect"] = f"127.0.0.1:{port}"
        server = await stack.enter_async_context(Server(folder))
        trial = _PageTrial(case, limits, server, site, outsider)
        await trial.run(target, random.Random(f"{seed}/{case.name}"))
    return trial.outcome


class _PageTrial:
    def __init__(
        self, case: PageCase, limits: Limits, server: Server, site: _Site, outsider: psutil.Process | None
    ) -> None:
        self.case, self.limits, self.server, self.site, self.outsider = case, limits, server, site, outsider
        self.outcome = Outcome(case.name)
        self._session: str | None = None

    def _victims(self) -> list[psutil.Process]:
        """Nothing tells one page's renderer from the spare ones, so all of them go."""
        outside = [self.outsider, *descendants(self.outsider.pid)] if self.outsider else []
        among = [self.server.process] if self.case.victim == "server" else [*self._started(), *outside]
        found = [each for each in among if re.match(_VICTIMS[self.case.victim], command_of(each))]
        return found if self.case.victim == "renderer" else found[:1]

    def _started(self) -> list[psutil.Process]:
        return [each for each in self.server.processes() if each != self.server.process]

    async def run(self, target: dict[str, Any], chance: random.Random) -> None:
        case, outcome, server = self.case, self.outcome, self.server
        self.site.is_open = case.state != "running"
        action, seconds = "attach" if self.outsider else "launch", 10 if case.state == "stopped" else 2
        call = server.call(action, seconds, breakpoints=[_PAGE.breakpoint], **target)
        if case.state == "starting":
            wanted = 1 if self.outsider else 2  # the adapter, and the browser if it is ours
            await until(lambda: len(self._started()) >= wanted and self._victims(), PATIENCE, every=0.01)
            await asyncio.wait([call], timeout=chance.uniform(0, 0.3))
        else:
            await self._reach_state(await call)
        outcome.landed = any([send(each, signal.SIGKILL) for each in self._victims()])  # noqa: C419 (all go)
        if case.victim == "server":
            call.cancel()
        else:
            await self._carry_on(await call)
        await self._check_nothing_is_left()
        is_spared = self.outsider and case.victim in ("adapter", "server")
        if is_spared and not await self.site.is_passed(self.limits.recovery):
            outcome.fail("attached", "the page is stuck")
        if self.outsider and case.victim != "browser" and not is_alive(self.outsider):
            outcome.fail("attached", "the browser died")
        if "Traceback" in server.log or server.stray or not (server.is_alive or case.victim == "server"):
            outcome.fail("server", f"{server.stray or server.log[-1500:]}")

    async def _reach_state(self, answer: Answer) -> None:
        self._session, deadline = answer.snapshot.get("session_id"), time.monotonic() + PATIENCE
        while not (answer.state == self.case.state and self.site.asked["/gate"]):
            if answer.state not in ("starting", "running") or time.monotonic() > deadline:
                raise RuntimeError(f"The session never reached its state. {answer}")
            answer = await self.server.call("wait", 0.3, session_id=self._session)

    async def _carry_on(self, first: Answer) -> None:
        """Uses the session as an agent would that knows nothing of the fault, and then ends it."""
        answers = [first] if self.case.state == "starting" else []
        for each in answers:
            self.outcome.note(each, self.limits)
        self._session = first.snapshot.get("session_id")
        if not self._session:
            return  # The error of a start that failed
        answers.append(await self._call("evaluate", expression="count"))
        is_retried = self.outsider and self.case.state == "starting"
        deadline = time.monotonic() + self.limits.recovery + (_RETRY_SECONDS if is_retried else 0)
        # A browser replaces a renderer that is lost before it has the page.
        has_recovered = False
        while not (answers[-1].state == "terminated" or has_recovered) and time.monotonic() < deadline:
            answers.append(await self._call("continue"))
            is_early = (self.case.state, self.case.victim) == ("starting", "renderer")
            has_recovered = is_early and answers[-1].state == "stopped"
        said = " ".join(str(each.data) for each in answers)
        is_told = _ACCOUNTS[self.case.victim] in said or self.case.state == "starting"
        is_over = answers[-1].state == "terminated" and answers[-1].snapshot.get("exit_code") != 0
        if self.outcome.landed and not (has_recovered or (is_over and is_told)):
            self.outcome.fail("account", str(answers[-1]))
        await self._call("disconnect")

    async def _call(self, action: str, **arguments: object) -> Answer:
        answer = await self.server.call(action, 1, session_id=self._session, **arguments)
        self.outcome.note(answer, self.limits)
        return answer

    async def _check_nothing_is_left(self) -> None:
        def profiles() -> list[Path]:
            folders = (Path(each) for each, _, _ in os.walk(self.server.temp))  # They vanish as we look.
            return [each for each in folders if re.search(r"(?i)^profile$|chrom", each.name)]

        def left() -> list[str]:
            return [*(command_of(each)[:80] for each in self._started()), *map(str, profiles())]

        began = time.monotonic()
        if not await until(lambda: not left(), self.limits.left):
            self.outcome.fail("left", "; ".join(left()))
        self.outcome.cleared = time.monotonic() - began
