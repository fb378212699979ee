"""`pipeTransport`, with a shell on this machine as the pipe."""

import subprocess

import pytest

from tests.support import needs
from tests.support.agent import values

pytestmark = pytest.mark.anyio

SOURCE = """#include <stdlib.h>
int main(void) {
    int piped = atoi(getenv("PIPED"));
    return piped;
}
"""


@pytest.mark.parametrize(("adapter", "mode"), [("gdb", "gdb"), ("lldb-dap", "lldb")])
async def test_a_program_is_debugged_through_the_pipe(agent, project, write, tmp_path, adapter, mode):
    path = needs.adapter_class(needs.debugger(adapter)).find()[0]
    write("main.c", SOURCE)
    there = write("there/main.c", SOURCE).parent
    subprocess.run([needs.program("cc"), "-g", there / "main.c", "-o", there / "app"], check=True)
    pipe = {"pipeProgram": "sh", "pipeArgs": ["-c"], "pipeEnv": {"PIPED": "7"}, "debuggerPath": path}
    paths = {
        "program": f"{there}/app",
        "cwd": str(there),
        "sourceFileMap": {str(there): "${workspaceFolder}"},
    }
    folder = project({"type": "cppdbg", "MIMode": mode, "pipeTransport": pipe, **paths})
    snap = await agent.snap("launch", cwd=folder, breakpoints=["main.c:4"])
    assert (snap["location"]["file"], values(snap)["piped"]) == ("main.c", "7")
    assert (await agent.snap("continue"))["exit_code"] == 7


@pytest.mark.parametrize(
    ("pipe", "words"),
    [
        ({"pipeArgs": ["-T", "box"]}, ["-T", "box", "netcoredbg --interpreter=vscode"]),
        (
            {"pipeArgs": ["exec -i box"], "quoteArgs": False},
            ["exec", "-i", "box", "netcoredbg", "--interpreter=vscode"],
        ),
        (
            {"pipeArgs": ["box", "sudo ${debuggerCommand}"], "debuggerPath": "~/netcoredbg"},
            ["box", "sudo ~/netcoredbg --interpreter=vscode"],
        ),
    ],
)
def test_the_pipes_command_is_made_as_in_vs_code(target, pipe, words):
    pipe = {"pipeProgram": "ssh", "debuggerPath": "/vsdbg/vsdbg"} | pipe
    made = target({"type": "coreclr", "program": "/app/a.dll", "cwd": "/app", "pipeTransport": pipe})
    assert list(made.pipe.command) == ["ssh", *words]
    assert (made.adapter_args["program"], made.adapter_args["cwd"]) == ("/app/a.dll", "/app")
