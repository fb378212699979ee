"""Jobs, scripts and paths, on Windows itself."""

import asyncio
import json
import os
import sys

import pytest

from haltpoint.process.run import run
from haltpoint.process.system import WINDOWS
from tests.support.agent import connected, gone, running

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(not WINDOWS, reason="needs Windows")]

OWNER = """
import asyncio, os, sys
from haltpoint.process.spawn import spawn

async def main():
    process = await spawn([sys.executable, "-u", "-c", sys.argv[1]])
    pids = await process.stdout.readline()
    {action}
    print(pids.decode(), flush=True)
    await asyncio.sleep(60)

asyncio.run(main())
"""


def owner_of(child, action=""):
    return running(sys.executable, "-c", OWNER.format(action=action), child)


async def test_killing_the_owner_ends_a_detached_grandchild():
    child = """
import os, subprocess, sys, time
command = [sys.executable, "-c", "import time; time.sleep(100)"]
print(os.getpid(), subprocess.Popen(command, creationflags=subprocess.DETACHED_PROCESS).pid)
time.sleep(100)
"""
    async with owner_of(child) as owner:
        tree = [int(pid) for pid in owner.first_line.split()]
        assert not await gone(tree[1], seconds=0)

        owner.kill()

        assert await gone(*tree, seconds=20)


@pytest.mark.parametrize(
    ("latest", "heard"), [([b"clear\n", b"disconnect\n"], "clear\ndisconnect\n"), ([], "")]
)
async def test_latest_detach_requests_reach_the_child_before_it_is_killed(tmp_path, latest, heard):
    child = f"""
import os, sys, time
with open({str(tmp_path / "heard")!r}, "w") as file:
    print(os.getpid())
    for line in sys.stdin:
        print(line, end="", file=file, flush=True)
        print("ok")
time.sleep(100)
"""
    action = f"for m in ([b'old\\n'], {latest!r}): process.set_detach_requests(m, *process.descriptors())"
    async with owner_of(child, action) as owner:
        owner.kill()

        assert await gone(int(owner.first_line), seconds=20)
    assert (tmp_path / "heard").read_text(encoding="utf-8") == heard


async def test_detach_requests_go_over_a_socket():
    callers = asyncio.Queue()
    async with await asyncio.start_server(lambda *ends: callers.put_nowait(ends), "127.0.0.1", 0) as server:
        action = (
            f"_, out = await asyncio.open_connection(*{server.sockets[0].getsockname()!r}); "
            "process.set_detach_requests([b'bye'], *[out.get_extra_info('socket').fileno()] * 2)"
        )
        async with owner_of("import os, time; print(os.getpid()); time.sleep(100)", action) as owner:
            reader, writer = await callers.get()

            owner.kill()

            assert await reader.readexactly(3) == b"bye"
            writer.close()
            assert await gone(int(owner.first_line), seconds=20)


@pytest.mark.parametrize("is_killed", [True, False])
async def test_released_child_survives_the_owner_and_may_go_on_writing(tmp_path, is_killed):
    go, done = tmp_path / "go", tmp_path / "done"
    child = f"""
import os, time
print(os.getpid())
for _ in range(1000):
    if not os.path.exists({str(go)!r}):
        time.sleep(0.05)
print("x" * 3_000_000)
open({str(done)!r}, "w").close()
"""
    action = "await process.release()" + ("" if is_killed else "; return print(pids.decode())")
    async with owner_of(child, action) as owner:
        if is_killed:
            owner.kill()
        await owner.wait()

        go.touch()

        assert await gone(int(owner.first_line), seconds=30)
    assert done.exists()


@pytest.fixture
def script(write):
    """A .cmd file that passes its arguments on, as npm's do."""
    shown = write("a & b/show.py", "import json, sys; print(json.dumps(sys.argv[1:]))")
    return write("a & b/show.cmd", f'@"{sys.executable}" "{shown}" %*\n')


async def test_script_is_found_on_the_childs_path_and_its_arguments_stay_text(script):
    words = ["a b", "x&echo", "a|b", "<>", "(1)", "", "k=v,w;", "C:\\a b\\", "!PATH!", "é"]

    finished = await run(["show", *words], env={**os.environ, "Path": str(script.parent)})

    assert json.loads(finished.stdout) == words


async def test_run_command_takes_a_script_and_refuses_what_the_shell_would_expand(script):
    settings = {"commands": [str(script)], "roots": [str(script.parent)]}
    async with connected(workspace=settings) as agent:
        assert (await agent("@run_command", command="SHOW", args=["a&b"]))["output"].strip() == '["a&b"]'
        assert "cmd.exe" in await agent.fails("bad_request", "@run_command", command="show", args=["%OS%"])


async def test_roots_and_files_have_no_case_or_fixed_separator(write, tmp_path):
    write("Root/Sub/Note.txt", "inside")
    write("Rooted/Note.txt", "outside")
    async with connected(workspace={"roots": [(tmp_path / "root").as_posix().lower()]}) as agent:
        for path in (str(tmp_path / "Root/Sub/Note.txt").upper(), "sub\\note.txt", "SUB/note.txt"):
            assert "inside" in await agent.text("@read_file", path=path)
        for path in (tmp_path / "Rooted/Note.txt", "sub\\..\\..\\rooted\\note.txt"):
            await agent.fails("denied", "@read_file", path=path)


@pytest.mark.parametrize(
    "spell", [str.upper, lambda path: path.lower().replace("\\", "/"), lambda _: "LIB.PY"]
)
async def test_breakpoint_binds_however_its_path_is_spelled(agent, write, tmp_path, spell):
    library = write("Sub/Lib.py", "def twice(n):\n    return n * 2\n")
    program = write("Main.py", "from Sub.Lib import twice\ntwice(4)\n")

    stop = await agent.text("launch", program=program, cwd=tmp_path, breakpoints=f"{spell(str(library))}:2")

    assert "stopped (breakpoint)" in stop
    assert "Sub\\Lib.py:2" in stop


async def test_text_reaches_a_program_and_comes_back_whole(agent, write):
    program = write("say.py", "import os, sys\nprint(sys.argv[1], os.getenv('OS'), input())\n")
    await agent("launch", program=program, args=r"C:\new\计算", env={"os": None})

    await agent("send_input", text="é→\n")
    await agent("continue")

    assert await agent.read_until("\n") == "C:\\new\\计算 None é→\n"
