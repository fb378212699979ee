"""Serving many owners over HTTP: Streamable HTTP at /mcp, and the older SSE at /sse."""

import asyncio
import contextlib
import secrets
import socket
import sys
from collections.abc import Iterator, Mapping, Sequence

import uvicorn
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from haltpoint.core.errors import BadRequest
from haltpoint.core.settings import Settings
from haltpoint.process.system import on_shutdown_signal
from haltpoint.server.app import create_server
from haltpoint.server.context import Context
from haltpoint.server.gate import LOOPBACK_NAMES, Gate
from haltpoint.session.registry import Registry
from haltpoint.tools.definition import Tool

MAX_REQUEST_BYTES = 4 * 1024 * 1024
IDLE_SECONDS: float = 30 * 60
"""How long an MCP session with no request or stream open is kept. Debug sessions outlast it."""
_LAST_REPLIES_SECONDS = 2


class _Uvicorn(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Sessions must end first, and uvicorn would raise the signal again.


def _owner(context: Context) -> str:
    """The token's owner, with a prefix: system users' names own the ledger's entries from stdio."""
    assert context.request is not None
    return f"token:{context.request.user.username}"


def _tokens(settings: Settings) -> dict[str, str]:
    tokens = dict(settings.tokens)
    if settings.token:
        if "default" in tokens:
            raise BadRequest("token is the owner default's, and so is tokens.default. Remove one.")
        tokens["default"] = settings.token
    if len(set(tokens.values())) < len(tokens):
        raise BadRequest("Two owners have the same token. Give each their own.")
    if not tokens:
        tokens["default"] = secrets.token_urlsafe(24)
        print(f"haltpoint: no token is set, so this run's is {tokens['default']}", file=sys.stderr)
    return tokens


async def serve_http(
    settings: Settings, tools: Mapping[str, Tool], host: str, port: int, names: Sequence[str]
) -> None:
    """Serves until a signal comes, then ends every session. `names` are further names of this machine."""
    tokens, registry = _tokens(settings), Registry(settings)
    server = create_server(registry, tools, _owner)
    streamable = StreamableHTTPSessionManager(
        server, session_idle_timeout=IDLE_SECONDS, max_request_body_size=MAX_REQUEST_BYTES
    )
    legacy = SseServerTransport("/messages/", max_request_body_size=MAX_REQUEST_BYTES)

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].rstrip("/")
        if path == "/mcp":
            await streamable.handle_request(scope, receive, send)
        elif path == "/messages":
            await legacy.handle_post_message(scope, receive, send)
        elif path == "/sse" and scope["method"] == "GET":
            async with legacy.connect_sse(scope, receive, send) as (reader, writer):
                await server.run(reader, writer, server.create_initialization_options())
        else:
            await PlainTextResponse("MCP is served at /mcp.", 404)(scope, receive, send)

    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise BadRequest(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    known = [*names, *([] if host in ("0.0.0.0", "::") else [host])]
    gate = Gate(route, tokens, known, settings.max_requests_per_minute)
    web = _Uvicorn(
        uvicorn.Config(
            gate,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=_LAST_REPLIES_SECONDS,
        )
    )
    stopping = asyncio.Event()
    on_shutdown_signal(stopping.set)
    async with streamable.run():
        serving = asyncio.create_task(web.serve([listener]))
        serving.add_done_callback(lambda _: stopping.set())
        if host not in LOOPBACK_NAMES:
            print("haltpoint: there is no TLS, and whoever has a token can run code here.", file=sys.stderr)
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"haltpoint: serving http://{address}/mcp", file=sys.stderr, flush=True)
        await stopping.wait()
        await registry.close()  # Calls that wait on a session now answer that it has ended.
        web.should_exit = True
        await serving
