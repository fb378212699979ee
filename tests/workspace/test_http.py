import contextlib
import gzip
import http.server
import threading

import pytest

from tests.support.agent import at, connected

pytestmark = pytest.mark.anyio


@contextlib.contextmanager
def site():
    """A server on loopback: its host, and the headers of each request that it got."""
    seen, done = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers)
            path, _, target = self.path.partition("?")
            body = self.rfile.read(int(self.headers.get("content-length", 0))) or b"hello"
            self.send_response(302 if path in ("/to", "/loop") else 200)
            self.send_header("Location", target or "/loop")
            if path == "/packed":
                self.send_header("Content-Encoding", "gzip")
                body = gzip.compress(b"ab " * 2_000_000)
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(body)
            if path == "/slow":
                done.wait()

        do_POST = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}", seen
        finally:
            done.set()
            server.shutdown()


async def test_other_hosts_are_not_reached_directly_by_redirect_or_as_a_proxy(monkeypatch):
    with site() as (host, _), site() as (other, seen):
        monkeypatch.setenv("http_proxy", f"http://{other}")
        monkeypatch.setenv("no_proxy", "")
        async with connected(workspace={"http_hosts": [host]}) as agent:
            for url in (f"http://{other}/", f"http://{host}/to?http://{other}/", f"http://{host}@{other}/"):
                assert "workspace.http_hosts" in await agent.fails("denied", "@http_request", url=url)
            await agent.fails("denied", "@http_request", url=f"http://{host}/", headers={"Host": other})
            await agent.fails("bad_request", "@http_request", url="file:///a")
            answer = await agent("@http_request", url=f"http://{host}/", body={"a": 1})

    assert (answer["status"], answer["body"], seen) == (200, '{"a": 1}', [])


async def test_headers_do_not_follow_a_redirect_to_another_origin():
    with site() as (host, first), site() as (other, second):
        async with connected(workspace={"http_hosts": ["127.0.0.1"]}) as agent:
            answer = await agent(
                "@http_request", url=f"http://{host}/to?http://{other}/", headers={"X-A": "1"}
            )

    assert (answer["url"], first[0]["X-A"], second[0]["X-A"]) == (f"http://{other}/", "1", None)


async def test_size_time_and_redirects_are_bounded():
    with site() as (host, _):
        async with connected(workspace={"http_hosts": [host]}) as agent:
            assert "over 1 MB" in await agent.text("@http_request", url=f"http://{host}/packed")
            assert "loop" in await agent.fails("limit", "@http_request", url=f"http://{host}/loop")
            assert (await agent("@http_request", url=f"http://{host}/slow", timeout_ms=300))["timed_out"]


async def test_request_that_hits_a_breakpoint_gives_the_stop_and_later_the_response(write):
    program = write(
        "project/app.py",
        """
        import http.server

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(201)  # mark: handle
                self.end_headers()
                self.wfile.write(b"made")

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        print(server.server_port, "ready", flush=True)
        server.serve_forever()
        """,
    )
    async with connected(workspace={"http_hosts": ["127.0.0.1"]}) as agent:
        await agent("launch", program=program, breakpoints=[at(program, "handle")], timeout_ms=50)
        port = (await agent.read_until("ready")).split()[0]

        stop = await agent.snap("@http_request", url=f"http://127.0.0.1:{port}/")
        after = await agent.snap("continue", timeout_ms=50)
        while not after.get("notes"):
            after = await agent.snap("wait", timeout_ms=50)

    assert (stop["stop_reason"], stop["location"]["function"]) == ("breakpoint", "do_GET")
    assert "answered 201: made" in after["notes"][0]
