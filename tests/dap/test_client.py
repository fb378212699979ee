import asyncio
import json
import sys

import pytest

from haltpoint.core.errors import Unanswered
from haltpoint.dap.client import Client, Disconnected, Refused
from haltpoint.dap.framing import encode
from haltpoint.dap.transports import LOOPBACK, connect, connect_unix, free_port, listen, over_stdio
from haltpoint.process.spawn import spawn

pytestmark = pytest.mark.anyio

ECHO_ADAPTER = r"""
import json, sys
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    request = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    if request["command"] == "crash":
        sys.stdout.buffer.write(b"panic: out of luck")
        break
    reply = {"type": "response", "request_seq": request["seq"], "success": True, "body": request["arguments"]}
    body = json.dumps(reply).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    sys.stdout.buffer.flush()
"""


class Peer:
    """The adapter's end of a TCP connection, played by the test."""

    def __init__(self, channel):
        self.channel = channel

    async def receive(self):
        header = await self.channel.reader.readuntil(b"\r\n\r\n")
        return json.loads(await self.channel.reader.readexactly(int(header.split()[1])))

    def send(self, *messages):
        self.channel.writer.write(b"".join(map(encode, messages)))


def response(request, **fields):
    return {"type": "response", "request_seq": request["seq"], "success": True, **fields}


def event(name, **fields):
    return {"type": "event", "event": name, **fields}


@pytest.fixture
async def pair():
    accepted = asyncio.Queue()
    listener = await listen(accepted.put_nowait)
    client = Client(await connect(LOOPBACK, listener.port), timeout=20)
    peer = Peer(await accepted.get())
    listener.close()
    yield client, peer
    peer.channel.close()
    await client.close()
    await asyncio.sleep(0)  # Transports close their descriptors on the loop's next turn.


async def test_responses_in_any_order_reach_their_requests(pair):
    client, peer = pair
    launch, threads = client.send("launch", {"frameId": 0, "unset": None}), client.send("threads")
    first, second = await peer.receive(), await peer.receive()
    assert first["arguments"] == {"frameId": 0}

    peer.send(response(second, body={"n": 2}))
    assert await threads == {"n": 2}

    peer.send(response(first, body=None))
    assert await launch == {}


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"message": "not stopped\n"}, "not stopped"),
        (
            {"message": "E1", "body": {"error": {"format": "No {a} in {b}", "variables": {"a": "x"}}}},
            "No x in {b}",
        ),
        ({"body": {"error": "odd"}}, "The adapter refused next and gave no reason."),
    ],
)
async def test_refusal_carries_the_adapters_own_words(pair, fields, text):
    client, peer = pair
    answer = client.send("next")

    peer.send(response(await peer.receive(), success=False, **fields))

    with pytest.raises(Refused) as caught:
        await answer
    assert (caught.value.command, str(caught.value)) == ("next", text)


async def test_timeout_cancels_the_request_and_leaves_the_conversation_usable(pair):
    client, peer = pair
    client.can_cancel = True

    with pytest.raises(Unanswered, match="did not answer evaluate"):
        await client.request("evaluate", timeout=0.001)

    slow, cancel = await peer.receive(), await peer.receive()
    assert (cancel["command"], cancel["arguments"]) == ("cancel", {"requestId": slow["seq"]})
    answer = client.send("threads")
    peer.send(response(slow, body={"late": True}), response(await peer.receive(), body={"n": 1}))
    assert await answer == {"n": 1}


async def test_events_keep_their_order_past_malformed_messages_and_a_failing_handler(pair):
    client, peer = pair
    seen = []

    def on_event(name, body):
        seen.append((name, body))
        raise RuntimeError("a bug in the handler")

    client.on_event = on_event
    answer = client.send("threads")
    malformed = [{}, {"type": "event"}, {"type": "response", "request_seq": [1]}, {"type": "request"}]

    peer.send(event("a", body={"n": 1}), *malformed, event("b", body=7), response(await peer.receive()))

    await answer
    assert seen == [("a", {"n": 1}), ("b", {})]


async def test_caller_hears_a_response_before_the_event_that_follows_it(pair):
    client, peer = pair
    order = asyncio.Queue()
    client.on_event = lambda name, body: order.put_nowait(name)

    async def step():
        await client.request("next")
        order.put_nowait("answered")

    stepping = asyncio.create_task(step())
    peer.send(response(await peer.receive()), event("stopped"))

    await stepping
    assert [await order.get(), await order.get()] == ["answered", "stopped"]


async def test_reverse_request_handler_may_itself_make_requests(pair):
    client, peer = pair
    client.on_request = lambda command, arguments: client.request("ask", {command: arguments})

    peer.send({"seq": 0, "type": "request", "command": "runInTerminal", "arguments": {"args": ["x"]}})
    inner = await peer.receive()
    peer.send(response(inner, body={"processId": 7}))

    assert inner["arguments"] == {"runInTerminal": {"args": ["x"]}}
    expected = {"request_seq": 0, "command": "runInTerminal", "success": True, "body": {"processId": 7}}
    assert expected.items() <= (await peer.receive()).items()


async def test_unhandled_reverse_request_is_declined(pair):
    _, peer = pair

    peer.send({"seq": 5, "type": "request", "command": "startDebugging"})

    reply = await peer.receive()
    assert (reply["success"], reply["message"]) == (False, "This client does not handle startDebugging.")


async def test_broken_stream_delivers_what_came_before_and_fails_every_request(pair):
    client, peer = pair
    seen = []
    client.on_event, client.on_close = lambda name, body: seen.append(name), lambda: seen.append("closed")
    pending = client.send("launch")

    peer.channel.writer.write(encode(event("exited")) + b"Content-Length: many\r\n\r\n")

    for answer in (pending, client.request("threads")):
        with pytest.raises(Disconnected, match="Content-Length 'many'"):
            await answer
    await client.close()
    assert seen == ["exited", "closed"]


async def test_close_does_not_wait_for_a_peer_that_never_reads(pair):
    client, _ = pair
    pending = client.send("evaluate", {"expression": "x" * 20_000_000})

    await client.close()
    await asyncio.wait_for(client.channel.writer.wait_closed(), 20)

    with pytest.raises(Disconnected, match="The session has ended"):
        await pending
    assert client.channel.descriptors() == (-1, -1)


async def test_stdio_carries_large_messages_and_reports_an_adapters_last_words():
    process = await spawn([sys.executable, "-S", "-c", ECHO_ADAPTER])
    client = Client(over_stdio(process), timeout=20)
    try:
        large = {"text": "é😀" * 200_000}
        assert await client.request("echo", large) == large
        with pytest.raises(Disconnected, match=r"No answer to crash\..*panic: out of luck"):
            await client.request("crash")
    finally:
        await client.close()
        await process.end()


@pytest.mark.parametrize("options", [{}, {"patience": 600, "alive": lambda: False}])
async def test_connect_gives_up_without_patience_or_once_the_adapter_is_dead(options):
    with pytest.raises(ConnectionRefusedError):
        await asyncio.wait_for(connect(LOOPBACK, free_port(), **options), 20)


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix sockets")
async def test_connect_waits_for_an_adapter_that_listens_late(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A socket's path may be only about 100 bytes long.
    refused = asyncio.Event()

    def greet(reader, writer):
        writer.write(b"hello")
        writer.close()

    dialling = asyncio.create_task(connect_unix("dap", patience=20, alive=lambda: refused.set() or True))
    await refused.wait()
    async with await asyncio.start_unix_server(greet, "dap"):
        channel = await dialling
        assert await channel.reader.read() == b"hello"
        channel.close()
        await channel.writer.wait_closed()
