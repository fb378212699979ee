"""The evidence tools on programs that serve requests, and so never end by themselves."""

import shlex
import sys

import pytest

from haltpoint.core.settings import Settings
from haltpoint.core.target import Launch
from haltpoint.evidence import printed
from haltpoint.evidence.questions import Inquiry
from haltpoint.languages.rust import Rust
from haltpoint.plan import resolve
from tests.support import needs
from tests.support.agent import PROGRAMS, at, line_of, named, running, values

pytestmark = pytest.mark.anyio

SERVERS = {
    "debugpy": ("python/server.py", "KeyError: 'bob'"),
    "dlv": ("go/server/main.go", "nil pointer dereference"),
    "js-debug": ("js/server.js", "TypeError"),
    "rdbg": ("ruby/server.rb", "NoMethodError"),
}
PYTHON = PROGRAMS / "python" / "server.py"


@pytest.fixture
def served(tmp_path):
    """The arguments for a server, and for a client that gets those paths from it."""
    needs.socket_owners()

    def arguments(adapter, *paths):
        needs.debugger(adapter)
        client = shlex.join(
            map(str, [sys.executable, PYTHON.with_name("client.py"), tmp_path / "port", *paths])
        )
        server = {"program": PROGRAMS / SERVERS[adapter][0], "args": [tmp_path / "port"], "cwd": PROGRAMS}
        return {**server, "client": client, "timeout_ms": 100_000}

    return arguments


@pytest.mark.parametrize("adapter", SERVERS)
async def test_what_a_request_raised_is_the_verdict(agent, served, adapter):
    file, error = SERVERS[adapter]
    answer = await agent("@diagnose", **served(adapter, "bob"))
    assert answer["verdict"].startswith("exception: logged ")
    assert error in answer["verdict"]
    assert answer["frames"][0]["line"] == line_of(PROGRAMS / file, "greet")
    assert "bob" in values(answer["frames"][0])["name"]
    assert "related" not in answer


@pytest.mark.parametrize("adapter", ["debugpy", "js-debug"])
async def test_a_trace_ends_with_its_client(agent, served, adapter):
    place = at(PROGRAMS / SERVERS[adapter][0], "greet")
    answer = await agent("@trace_values", **served(adapter, "ann", "ann"), at=place, expressions=["name"])
    assert (answer["hits"], named(answer["values"], "name")["last"]) == (2, "'ann'")
    assert answer["ended"] == "stopped after client"
    assert answer["client"] == {"exit_code": 0, "output": "hello Ann\nhello Ann"}


async def test_a_server_that_answers_has_nothing_wrong(agent, served):
    answer = await agent("@diagnose", **served("debugpy", "ann"))
    assert (answer["kind"], answer["verdict"]) == ("exit", "stopped after client: no exception or crash")


@pytest.mark.skipif(sys.platform != "linux", reason="attaching by process id is not run for this")
@pytest.mark.parametrize("args", [[], ["with a request"]])
async def test_a_server_is_idle_only_with_no_connection(agent, write, args):
    needs.attaching_to_python()
    program = write(
        "idle.py",
        """
        import socket, sys
        server = socket.create_server(("127.0.0.1", 0))
        if sys.argv[1:]:
            ends = socket.create_connection(server.getsockname()), server.accept()
        print(server.getsockname()[1], flush=True)
        server.accept()
        """,
    )
    async with running(sys.executable, program, *args) as process:
        answer = await agent("@diagnose", process_id=process.pid, cwd=program.parent, timeout_ms=60_000)
    state = "" if args else f"idle, listening on port {process.first_line}; "
    assert answer["verdict"].startswith(f"blocked: {state}")
    assert ("idle" in answer["verdict"]) == (not args)
    assert [each["file"] for each in answer["frames"]] == ["idle.py"]


async def test_a_client_that_never_ran_is_reported(agent, write):
    client = shlex.join([sys.executable, "-c", "'http://127.0.0.1:8000'"])
    answer = await agent("@diagnose", program=write("p.py", "pass"), client=client)
    assert answer["notes"] == ["client did not run: the program never listened on port 8000."]


@pytest.mark.parametrize(
    ("client", "said"), [("a && b", "without a shell"), ("no-such-client x", "no executable"), (" ", "empty")]
)
async def test_a_client_that_cannot_run_is_refused(agent, client, said):
    assert said in await agent.fails("bad_request", "@diagnose", program=PYTHON, client=client)


async def test_a_client_needs_a_program_to_start(agent):
    async with running(sys.executable, "-c", "print(flush=True); input()") as process:
        assert "client" in await agent.fails("not_supported", "@diagnose", process_id=process.pid, client="x")


def test_a_printed_stack_keeps_the_users_lines_and_no_passing_test(write, tmp_path):
    own, other = write("app.js", ""), write("node_modules/router/index.js", "")
    kept = f"TypeError: x\n    at hello ({own}:6:40)\n"
    text = f"{kept}    at next ({other}:1:2)\n    at run (node:events:1:2)\n"
    inquiry = Inquiry(resolve(Launch(cwd=tmp_path, program=own), Settings()), Settings(), 1, 1)
    assert printed.shortened(text, inquiry.plan.language, inquiry.is_users) == kept
    assert printed.shortened(f"test adds ... ok\n{kept}", Rust, inquiry.is_users) == kept


UNIX_SERVER = """
import logging, socket, time
metrics = socket.create_server(("127.0.0.1", 0))
listener = socket.socket(socket.AF_UNIX)
listener.bind("app.sock")
time.sleep(0.5)
listener.listen()
while True:
    with listener.accept()[0] as connection:
        try:
            {}[connection.recv(9).decode()]
        except KeyError:
            logging.exception("failed")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix sockets")
async def test_a_client_waits_for_the_unix_socket_that_it_names(agent, tmp_path):
    needs.socket_owners()
    (tmp_path / "app.py").write_text(UNIX_SERVER)
    code = (
        "import socket as k, sys; s = k.socket(k.AF_UNIX); s.connect(sys.argv[1]); s.send(b'bob'); s.recv(1)"
    )
    client = shlex.join([sys.executable, "-c", code, "app.sock"])
    answer = await agent(
        "@diagnose", program=tmp_path / "app.py", cwd=tmp_path, client=client, timeout_ms=100_000
    )
    assert "KeyError: 'bob'" in answer["verdict"]
