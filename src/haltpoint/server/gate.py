"""Checks each HTTP request before MCP sees it: Host and Origin, a bearer token, and a rate limit."""

import secrets
import time
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


class _RateLimit:
    """A minute's worth of requests, refilled evenly."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._left, self._when = float(per_minute), time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._left = min(self._left + (now - self._when) * self._per_minute / 60, self._per_minute)
        self._when = now
        is_allowed = self._left >= 1
        self._left -= is_allowed
        return is_allowed


class Gate:
    def __init__(
        self, app: ASGIApp, tokens: Mapping[str, str], hosts: Collection[str], per_minute: int
    ) -> None:
        """`tokens` has each owner's token."""
        self._app = app
        self._tokens = tokens
        self._hosts = {name.lower().strip("[]") for name in (*LOOPBACK_NAMES, *hosts)}
        # Requests with no valid token share one limit, so they cannot guess fast or use up an owner's.
        self._limits = {owner: _RateLimit(per_minute) for owner in (*tokens, None)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        refusal = self._refusal(scope)
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if not self._is_allowed_host(f"//{headers.get('host', '')}"):
            return _refuse(421, "The Host header names another machine. To allow a name, pass --allow-host.")
        if "origin" in headers and not self._is_allowed_host(headers["origin"]):
            return _refuse(403, "Pages from that Origin may not call this server. See --allow-host.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        owner = None
        for name, token in self._tokens.items():
            if secrets.compare_digest(given.strip().encode(), token.encode()) and scheme.lower() == "bearer":
                owner = name
        if not self._limits[owner].take():
            return _refuse(429, "Too many requests (max_requests_per_minute).", {"Retry-After": "1"})
        if owner is None:
            return _refuse(
                401, "Send the header Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
            )
        # The SDK ties each MCP session to this user.
        scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=owner, scopes=[]))
        return None

    def _is_allowed_host(self, url: str) -> bool:
        try:
            parts = urlsplit(url)
        except ValueError:
            return False
        return "@" not in parts.netloc and parts.hostname in self._hosts


def _refuse(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse(
        {"error": {"code": "limit" if status == 429 else "denied", "message": message}}, status, headers
    )
