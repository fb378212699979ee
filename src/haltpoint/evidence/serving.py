"""A program that serves requests: where it listens, the client that calls it, and when it is merely idle."""

import asyncio
import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import psutil

from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Launch, Target
from haltpoint.evidence import unix_sockets
from haltpoint.evidence.findings import HANGS, Evidence, Finding
from haltpoint.evidence.questions import Inquiry
from haltpoint.evidence.results import Frame, Stack
from haltpoint.inside.masking import mask
from haltpoint.process.run import Finished, run
from haltpoint.process.system import find_program, split_arguments

# Nothing announces that a process listens, or that it has closed a connection.
POLL_SECONDS = 0.2
_CLIENT_CHARS = 20_000
_OPERATORS = frozenset({"&&", "||", "|", ";", "&", ">", "<"})
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\]):(\d+)")


class _Sockets(NamedTuple):
    ports: list[int]
    """The TCP ports on which a program and its children listen."""
    is_in_use: bool
    """A connection to one of them is open."""
    paths: Sequence[str] = ()
    """The Unix sockets on which they listen, of those that the client names."""


def _sockets_of(process_id: int | None, helper: str | None, client: Sequence[str]) -> _Sockets:
    tree = []
    with contextlib.suppress(psutil.Error):
        if process_id:
            root = psutil.Process(process_id)
            tree = [root, *root.children(recursive=True), psutil.Process()]
    listening: set[int] = set()
    connected: set[int] = set()
    debuggers: set[object] = set()
    for process in tree:
        with contextlib.suppress(psutil.Error):
            # A debugger that lives in the program listens too, for us or for its own helper.
            is_ours = process.pid == os.getpid() or (helper and helper in " ".join(process.cmdline()))
            for each in process.net_connections("tcp"):
                if is_ours:
                    debuggers.add(each.raddr and each.raddr.port)
                elif each.laddr:
                    (listening if each.status == psutil.CONN_LISTEN else connected).add(each.laddr.port)
    ports = listening - debuggers
    paths = unix_sockets.named_by(client, (each for each in tree if each.pid != os.getpid()))
    return _Sockets(sorted(ports), bool(ports & connected) or any(paths.values()), sorted(paths))


def client_command(written: str | None, target: Target) -> list[str]:
    """The words of the caller's `client`; none if there is none."""
    if written is None:
        return []
    words = split_arguments(written)
    if found := _OPERATORS.intersection(words):
        raise BadRequest(f"client is run without a shell, so {min(found)} cannot work. Use sh -c '...'.")
    if not words:
        raise BadRequest("client is empty. Pass a command, such as curl with a URL.")
    is_path = os.path.basename(words[0]) != words[0]
    program = find_program(str(target.cwd / words[0]) if is_path else words[0])
    if program is None:
        raise BadRequest(f"client begins with {words[0][:100]}, which is no executable. Pass a command.")
    return [str(program), *words[1:]]


class ClientRun:
    """The caller's client, which runs once the program listens."""

    def __init__(self, inquiry: Inquiry, process_id: Callable[[], int | None]) -> None:
        self._inquiry = inquiry
        self._read_sockets: Callable[[], _Sockets] = lambda: _sockets_of(
            process_id(), inquiry.plan.adapter.helper_script, inquiry.client
        )
        self._named = {int(port) for port in _LOCAL_PORT.findall(" ".join(inquiry.client))}
        self._wants_path = unix_sockets.is_wanted(inquiry.client, bool(self._named))
        self._has_begun = False
        self._finished: Finished | None = None
        self._finished_at = 0.0
        self._sockets = _Sockets([], False)

    async def run(self) -> None:
        """For a background task of the run."""
        inquiry = self._inquiry
        while inquiry.client and not self._has_begun:
            ports, _, paths = await asyncio.to_thread(self._read_sockets)
            has_port = bool(self._named.intersection(ports) if self._named else ports)
            self._has_begun = bool(paths) or (has_port and not self._wants_path)
            if not self._has_begun:
                await asyncio.sleep(POLL_SECONDS / 2)
        if inquiry.client:
            target = inquiry.plan.target
            try:
                finished = await run(inquiry.client, cwd=target.cwd, env=target.environment(), merge=True)
            except OSError as error:
                finished = Finished(127, f"Cannot start it: {error.strerror or error}.", "")
            said = finished.stdout[-_CLIENT_CHARS:]
            self._finished = Finished(
                finished.code, mask(said) if inquiry.settings.redact_secrets else said, ""
            )
            self._finished_at = time.monotonic()

    def is_over(self) -> bool:
        """Whether the client has ended, and the program has had time to finish with its requests."""
        has_ended = self._finished and time.monotonic() - self._finished_at > POLL_SECONDS
        return bool(has_ended) and not self._read_sockets().is_in_use

    def note_sockets(self) -> None:
        """Notes the sockets of a program that is about to be ended."""
        self._sockets = self._read_sockets()

    @property
    def went_well(self) -> bool:
        """The program has answered its client, and so does not hang."""
        return bool(self._finished and self._finished.code == 0 and not self._sockets.is_in_use)

    def add_to(self, evidence: Evidence) -> None:
        """A server that waits for its next request is no hang, and must not hide what went wrong before."""
        evidence.client = self._finished
        ports, is_in_use, paths = self._sockets
        where = f"port{'s' * (len(ports) > 1)} {', '.join(map(str, ports[:5]))}" if ports else ""
        where = " and ".join(filter(None, [where, *paths[:2]]))
        hangs = [each for each in evidence.findings if each.kind in HANGS]
        others = [each for each in evidence.findings if each.kind not in HANGS]
        is_idle = bool(where) and not is_in_use and all(each.kind == "blocked" for each in hangs)
        if evidence.timed_out and (self.went_well or is_idle):
            evidence.timed_out, evidence.findings = not self._finished, others
            evidence.server = f"idle, listening on {where}" if where else "idle"
            if hangs and not others and not self.went_well:
                evidence.findings = [_idle(hangs[0], evidence.server, self._inquiry)]
            if isinstance(self._inquiry.plan.target, Launch) and not (self._inquiry.client or others):
                evidence.notes.append("To send it a request, pass client, such as curl with a URL.")
        elif evidence.timed_out and self._finished and not is_in_use:
            evidence.timed_out, evidence.server = False, "stuck"
        if self._inquiry.client and not self._has_begun:
            wanted = f"port {min(self._named)}" if self._named else "a TCP port"
            if self._wants_path:
                wanted = "a Unix socket that client names"
            instead = f", only on {where}" if where else ""
            evidence.notes.append(f"client did not run: the program never listened on {wanted}{instead}.")
        elif self._has_begun and not self._finished:
            evidence.notes.append("client had not ended.")


def _idle(hang: Finding, state: str, inquiry: Inquiry) -> Finding:
    """The user's own frames stay, since the port may be beside the point, as one for metrics is."""

    def own(frames: Sequence[Frame]) -> list[Frame]:
        return [
            dataclasses.replace(each, folded=0, folded_kind="")
            for each in frames
            if inquiry.is_users(each.file)
        ]

    related = [Stack(each.title, frames) for each in hang.related if (frames := own(each.frames))]
    return Finding("blocked", f"{state}; {hang.title}", own(hang.frames), related)
