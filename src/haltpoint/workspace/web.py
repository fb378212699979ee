"""An HTTP request to a host that the settings allow."""

import re
import ssl
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import httpx2

from haltpoint import __version__
from haltpoint.core.errors import BadRequest, Denied, OverLimit
from haltpoint.workspace import files

MAX_REDIRECTS = 10
MAX_BODY_BYTES = 1024 * 1024

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_PORTS = {"http": 80, "https": 443}
_CROSS_ORIGIN_HEADERS = ("host", "accept", "accept-encoding", "user-agent", "content-type", "content-length")


@dataclass
class Exchange:
    """A request, and as much of its response as has come."""

    hosts: list[str]
    request: httpx2.Request
    response: httpx2.Response | None = None
    body: bytearray = field(default_factory=bytearray)
    redirects: int = 0
    is_cut: bool = False

    @property
    def url(self) -> str:
        return str(self.request.url.copy_with(userinfo=b""))

    def text(self) -> str:
        data, charset = bytes(self.body), self.response and self.response.charset_encoding
        try:
            if charset and charset not in ("punycode", "idna"):
                return data.decode(charset, "replace")
        except (LookupError, ValueError):
            pass
        text = files.guess(data)
        return f"[{len(data):,} bytes of binary data]" if text is None else text

    async def run(self) -> None:
        """Sends it, and follows redirects. The caller bounds the time."""
        try:
            async with httpx2.AsyncClient(trust_env=False, timeout=None, verify=_ssl_context()) as client:
                while following := await self._send_once(client):
                    self._follow(following)
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError, zlib.error) as error:
            reason = str(error).rstrip(".")[:300] or type(error).__name__
            raise BadRequest(
                f"The request to {self.url[:200]} failed: {reason}. Check the address, and the server."
            ) from None

    async def _send_once(self, client: httpx2.AsyncClient) -> httpx2.Request | None:
        response = await client.send(self.request, stream=True, follow_redirects=False)
        try:
            if response.next_request is None:
                self.response = response
                await self._read(response)
            return response.next_request
        finally:
            await response.aclose()

    def _follow(self, following: httpx2.Request) -> None:
        if self.redirects == MAX_REDIRECTS:
            raise OverLimit(f"{self.url[:200]} still redirects after {MAX_REDIRECTS} hops. Look for a loop.")
        _check_host(self.hosts, following.url, "The request was redirected, but ")
        if (following.url.scheme, following.url.netloc) != (self.request.url.scheme, self.request.url.netloc):
            for name in set(following.headers) - set(_CROSS_ORIGIN_HEADERS):
                del following.headers[name]
        self.request, self.redirects = following, self.redirects + 1

    async def _read(self, response: httpx2.Response) -> None:
        # Unpacked here, so that the limit holds for what a small packed body grows into.
        is_packed = response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
        async for data in response.aiter_raw():
            self.body += unpacker.decompress(data, MAX_BODY_BYTES + 1) if is_packed else data
            if len(self.body) > MAX_BODY_BYTES:
                del self.body[MAX_BODY_BYTES:]
                self.is_cut = True
            if self.is_cut or unpacker.eof:
                return


def prepare(
    hosts: list[str], url: str, method: str, headers: Mapping[str, str], body: str | None
) -> Exchange:
    """The checked request, not yet sent."""
    if not _TOKEN.fullmatch(method) or method.upper() == "CONNECT":
        raise BadRequest(f"{method[:50]!r} cannot be the method. Use one such as GET or POST.")
    sent = {"user-agent": f"haltpoint/{__version__}", "accept": "*/*", "accept-encoding": "identity"}
    if body and body.lstrip().startswith(("{", "[")):
        sent["content-type"] = "application/json"
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name) or re.search(r"[\r\n\0]", value):
            raise BadRequest(f"The header {name[:50]!r} has a bad name, or a line break in it. Correct it.")
        if name.lower() in ("content-length", "transfer-encoding"):
            raise BadRequest(f"{name} is set from body. Leave that header out.")
        sent[name.lower()] = value.strip()
    try:
        address = httpx2.URL(url.strip())
        _check_host(hosts, address)
        if "host" in sent:
            _check_host(hosts, httpx2.URL(f"{address.scheme}://{sent['host']}"), "The Host header's ")
        encoded = [(name.encode(), value.encode()) for name, value in sent.items()]
        return Exchange(hosts, httpx2.Request(method.upper(), address, headers=encoded, content=body))
    except (httpx2.InvalidURL, ValueError) as error:
        raise BadRequest(f"Cannot make the request: {str(error)[:200]}. Check url and headers.") from None


def _check_host(hosts: list[str], url: httpx2.URL, lead: str = "") -> None:
    port = _PORTS.get(url.scheme) if url.port is None else url.port
    if url.scheme not in _PORTS or not url.raw_host or not 0 < (port or 0) < 65536:
        raise BadRequest(f"{lead}url must be http:// or https://, a host and perhaps a port up to 65535.")
    host = url.raw_host.decode("ascii").lower()
    host = f"[{host}]" if ":" in host else host
    for entry in hosts:
        name = entry.removesuffix(f":{port}")
        if host == name or (name.startswith("*.") and host.endswith(name[1:])):
            return
    raise Denied(
        f"{lead}{host[:200]}:{port} is not an allowed host (allowed: {', '.join(hosts) or 'none'}). "
        "Ask the user to add it to the setting workspace.http_hosts."
    )


@cache
def _ssl_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
