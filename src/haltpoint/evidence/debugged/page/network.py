"""A page's requests: those under way, and those that failed."""

import contextlib
import json
import re
from collections import Counter
from dataclasses import dataclass
from urllib.parse import urlsplit

from haltpoint.dap.types import Body
from haltpoint.evidence.debugged.page.errors import Realm
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import FailedRequest, Frame
from haltpoint.inside.masking import MASK, is_secret, may_hold_secret, remember

EVENTS = tuple(
    f"Network.{each}"
    for each in (
        "requestWillBeSent",
        "responseReceived",
        "loadingFinished",
        "loadingFailed",
        "webSocketCreated",
        "webSocketFrameError",
        "webSocketFrameReceived",
    )
)
_CODE = ("Document", "Script")
_ENDLESS = ("EventSource", "Media", "Ping", "WebSocket")
_URL_CHARS = 2000
_SIGNED = re.compile(r"(?i)key|code|sig|jwt|auth|.*signature")


@dataclass
class Request:
    method: str
    url: str
    type: str
    realm: Realm
    loader: str | None = None
    is_answered: bool = False
    has_failed: bool = False

    @property
    def is_awaited(self) -> bool:
        """No end is announced for a body that nothing reads, and a worker's own script may end unheard."""
        if self.type in _ENDLESS or self.realm.debuggee.finished:
            return False
        return bool(self.loader or self.realm.is_worker) if self.type == "Script" else not self.is_answered

    def __str__(self) -> str:
        return f"{self.method} {self.url}"


class Network:
    def __init__(self, redact: bool) -> None:
        self._shown = _masked if redact else str
        self.begun = 0
        self.code_begun = 0
        """How many of them were for documents and scripts."""
        self.lost_code: str | None = None
        """Words on the first document or script that did not load."""
        self.compile_error: Finding | None = None
        self._open: dict[str, Request] = {}
        self._failed: Counter[tuple[str, str, str]] = Counter()

    def pending(self) -> list[Request]:
        return [each for each in self._open.values() if each.is_awaited]

    def failed(self) -> list[FailedRequest]:
        return [FailedRequest(*key, count) for key, count in self._failed.items()]

    def leave_document(self, loader: str) -> None:
        """The requests of the document before may never be said to end."""
        self._open = {key: each for key, each in self._open.items() if each.loader == loader}

    def on_event(self, realm: Realm, name: str, body: Body) -> None:
        key = body.get("requestId", "")
        request = self._open.get(key)
        if name == "requestWillBeSent":
            sent, kind = body["request"], body.get("type", "Other")
            is_icon = kind == "Other" and re.search(r"(?i)icon|\.(ico|png|svg)$", urlsplit(sent["url"]).path)
            if sent["url"].startswith("http") and not is_icon and kind != "Preflight":
                self._open[key] = Request(
                    sent["method"], self._shown(sent["url"]), kind, realm, body.get("loaderId")
                )
                self.begun += 1
                self.code_begun += kind in _CODE
        elif name == "webSocketCreated":
            self._open[key] = Request("WebSocket", self._shown(body["url"]), "WebSocket", realm)
        elif request is None:
            return
        elif name == "responseReceived":
            response, request.is_answered = body["response"], True
            if response["status"] >= 400:
                self._fail(request, f"{response['status']} {response.get('statusText', '')}".strip())
        elif name == "webSocketFrameError":
            self._fail(request, body.get("errorMessage") or "failed")
        elif name == "webSocketFrameReceived":
            self.compile_error = self.compile_error or _compile_error(body["response"].get("payloadData", ""))
        else:
            del self._open[key]
            if name == "loadingFailed" and not body.get("canceled"):
                cors = (body.get("corsErrorStatus") or {}).get("corsError")
                why = f"blocked by CORS ({cors})" if cors else body.get("blockedReason") or body["errorText"]
                self._fail(request, why)

    def _fail(self, request: Request, why: str) -> None:
        if not request.has_failed:
            request.has_failed = True
            self._failed[request.method, request.url[:_URL_CHARS], why] += 1
            if request.type in _CODE and self.lost_code is None:
                self.lost_code = f"the {request.type.lower()} {urlsplit(request.url).path[:200]} did not load"


def _masked(url: str) -> str:
    """A query holds no code, so the name of a parameter is enough to tell a secret."""

    def cover(parameter: re.Match[str]) -> str:
        name, value = parameter[1], parameter[2]
        if not (may_hold_secret(name) or _SIGNED.fullmatch(name)):
            return parameter[0]
        if is_secret(name, value):
            remember(value)
        return f"{name}={MASK}"

    return re.sub(r"(?<=[?&#;])([^=&#;?]{1,100})=([^&#]+)", cover, url)


def _compile_error(message: str) -> Finding | None:
    """From the message with which Vite's server has its client show an overlay."""
    with contextlib.suppress(ValueError, KeyError, TypeError):
        if message.startswith('{"type":"error"') and (error := json.loads(message)["err"])["plugin"]:
            place = error.get("loc") or {}
            file, line = place.get("file") or error.get("id"), place.get("line")
            frames = [Frame("<module>", file.partition("?")[0], line, locals=[])] if file and line else []
            title = error["message"].strip()
            return Finding("compile error", title.partition("\n\n")[0] if frames else title, frames)
    return None
