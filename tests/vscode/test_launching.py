"""Projects that debug in VS Code, under real debuggers."""

import os
import signal
import sys

import pytest

from haltpoint.process.system import WINDOWS
from tests.support import needs
from tests.support.agent import connected, gone, running, values

pytestmark = pytest.mark.anyio
posix = pytest.mark.skipif(WINDOWS, reason="needs a POSIX shell and signals")

APP = {"program": "${workspaceFolder}/app.py"}
BUILT = APP | {"preLaunchTask": "build"}
WATCH = {
    "label": "build",
    "type": "process",
    "command": sys.executable,
    "args": ["watch.py"],
    "isBackground": True,
    "problemMatcher": {"background": {"beginsPattern": "^go", "endsPattern": {"regexp": "^(?<word>ready)$"}}},
}


def shell(label, command, **more):
    return {"label": label, "type": "shell", "command": command, **more}


@pytest.fixture(autouse=True)
def app(write):
    return write("app.py", "import os, sys\nenv, argv = os.environ, sys.argv[1:]\nprint('done')\n")


async def test_launch_with_no_target_takes_the_first_entry(agent, project, write):
    write(".env", "A=file\nB=file\nC=file\n")
    write("sub/keep", "")
    entry = APP | {"args": "x 'y z'", "cwd": "sub", "env": {"B": "entry"}, "console": "externalTerminal"}
    folder = project(entry, {"name": "Other", "program": "${file}"})

    stop = await agent.snap("launch", cwd=folder, env={"C": "call"}, breakpoints=["app.py:3"])

    assert values(stop)["argv"] == "['x', 'y z']"
    assert await agent.value("env['A'], env['B'], env['C']") == "('file', 'entry', 'call')"
    assert await agent.value("os.path.basename(os.getcwd())") == "'sub'"


async def test_stop_on_entry_is_the_calls_then_the_entrys(agent, project):
    folder = project(APP, APP | {"name": "Run", "stopOnEntry": False})

    assert (await agent.snap("launch", cwd=folder))["stop_reason"] == "entry"
    assert (await agent.snap("launch", cwd=folder, launch_config="run"))["exit_code"] == 0
    assert (await agent.snap("launch", cwd=folder, launch_config="Run", stop_on_entry=True))[
        "state"
    ] == "stopped"
    assert "Did you mean Run?" in await agent.fails("bad_request", "launch", cwd=folder, launch_config="Runn")


@posix
async def test_tasks_run_in_order_once_each_and_may_write_the_env_file(agent, project):
    tasks = [
        {"label": "build", "dependsOn": ["one", "two"], "dependsOrder": "sequence"},
        shell("zero", "printf 'ORDER=%s' $FIRST > made.env"),
        shell("one", "printf 1 >> made.env", dependsOn="zero"),
        {"label": "two", "command": "printf", "args": ["2 3", ">>", "made.env"], "dependsOn": ["zero"]},
        shell("after", "touch ended"),
    ]
    defaults = {"type": "shell", "options": {"env": {"FIRST": 0}}}
    folder = project(
        BUILT | {"envFile": "made.env", "postDebugTask": "after"}, tasks=tasks, defaults=defaults
    )

    await agent("launch", cwd=folder, breakpoints=["app.py:3"])
    assert await agent.value("env['ORDER']") == "'012 3'"
    assert not (folder / "ended").exists()

    (folder / "made.env").unlink()
    await agent("restart")
    assert await agent.value("env['ORDER']") == "'012 3'"
    assert (folder / "ended").exists()


@pytest.mark.skipif(not WINDOWS, reason="needs Windows")
async def test_cmd_runs_a_line_with_quotes_and_a_script_is_found_by_its_name(agent, project, write):
    write("tools/mark.cmd", "@echo %1> marked\n")
    line = shell("one", 'echo "a b"> seen', options={"shell": {"executable": "cmd.exe"}})
    script = {"label": "build", "type": "process", "command": "tools/mark", "args": ["x"], "dependsOn": "one"}
    folder = project(BUILT, tasks=[line, script])

    await agent("launch", cwd=folder)

    assert [(folder / name).read_text(encoding="utf-8") for name in ("seen", "marked")] == ['"a b"\n', "x\n"]


@posix
async def test_a_failed_build_returns_its_errors_and_launches_nothing(agent, project, write):
    write("app.py", "open('ran', 'w')")
    folder = project(BUILT, tasks=[shell("build", "echo 'a.c:3: error: no' >&2; exit 2")])

    message = await agent.fails("adapter_failed", "launch", cwd=folder, stop_on_entry=False)

    assert 'Task "build" (exit code 2)' in message
    assert "a.c:3: error: no" in message
    assert not (folder / "ran").exists()


async def test_a_cycle_is_refused_before_anything_runs(agent, project):
    tasks = [shell("build", "true", dependsOn=["first", "b"]), shell("b", "true", dependsOn="build")]
    folder = project(BUILT, tasks=[*tasks, shell("first", "touch ran")])

    assert "build > b > build" in await agent.fails("bad_request", "launch", cwd=folder)
    assert not (folder / "ran").exists()


@posix
async def test_paths_and_inputs_stay_text_in_a_shell_task(agent, project):
    name = 'it\'s $(touch x); "a".py'
    line = "printf '%s\\n' ${fileBasename} \"${fileBasename}\" '${fileBasename}' ${input:more} > seen"
    folder = project(BUILT, tasks=[shell("build", line)])

    await agent("launch", cwd=folder, inputs={"file": name, "more": "a; b"})

    assert (folder / "seen").read_text(encoding="utf-8").splitlines() == [name, name, name, "a;", "b"]


@posix
async def test_a_background_task_is_awaited_and_ends_with_the_session(agent, project, write):
    script = """
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        print("go", os.getpid())
        signal.sigwait([signal.SIGUSR1])
        print("\\033[32mready\\033[0m")
        signal.pause()
    """
    write("watch.py", script)
    state = await agent.snap("launch", cwd=project(BUILT, tasks=[WATCH]), timeout_ms=0)
    while ": go " not in state["detail"]:
        state = await agent.snap("wait", timeout_ms=50)
    pid = int(state["detail"].split()[-1])

    os.kill(pid, signal.SIGUSR1)

    assert (await agent.snap("wait"))["stop_reason"] == "entry"
    await agent("disconnect")
    assert await gone(pid)


@pytest.mark.parametrize(
    ("script", "matcher"),
    [
        ("print('error TS1: no'); exit(1)", WATCH["problemMatcher"]),
        ("print('error TS1: no\\nFound 1 error. Watching for file changes.'); input()", "$tsc-watch"),
    ],
)
async def test_a_background_task_that_fails_launches_nothing(agent, project, write, script, matcher):
    write("watch.py", script)
    folder = project(BUILT, tasks=[WATCH | {"problemMatcher": matcher}])

    assert "error TS1: no" in await agent.fails("adapter_failed", "launch", cwd=folder)


@posix
async def test_a_compound_starts_what_it_can_after_its_task_and_stops_together(agent, project):
    both = {"name": "All", "configurations": ["App", "Web", "Two"], "preLaunchTask": "build", "stopAll": True}
    entries = [APP, BUILT | {"name": "Two"}, {"name": "Web", "type": "firefox"}]
    folder = project(*entries, tasks=[shell("build", "printf x >> built")], compounds=[both])

    reply = await agent("launch", cwd=folder, launch_config="All")

    assert [(each["target"], each["state"]) for each in reply["sessions"]] == [
        ("App", "stopped"),
        ("Two", "stopped"),
    ]
    assert [each["name"] for each in reply["not_started"]] == ["Web"]
    assert (folder / "built").read_text(encoding="utf-8") == "x"
    await agent("terminate")
    assert {each["state"] for each in (await agent("sessions"))["sessions"]} == {"terminated"}


async def test_a_compound_past_the_session_limit_starts_nothing(project):
    folder = project(APP, APP | {"name": "B"}, compounds=[{"name": "All", "configurations": ["App", "B"]}])
    async with connected(max_sessions_per_owner=1) as agent:
        assert "needs 2 sessions" in await agent.fails("limit", "launch", cwd=folder, launch_config="All")
        assert (await agent("sessions"))["sessions"] == []


@pytest.mark.parametrize("action", ["attach", "launch"])
async def test_an_attach_entry_attaches(agent, project, action):
    listen = "import debugpy; print(debugpy.listen(('127.0.0.1', 0))[1], flush=True); input()"
    folder = project({"request": "attach", "connect": {"port": "${input:port}"}}, APP | {"name": "Start"})
    async with running(sys.executable, "-Xfrozen_modules=off", "-c", listen) as process:
        state = await agent.snap(action, cwd=folder, launch_config="App", inputs={"port": process.first_line})

        assert state["state"] == "running"
        await agent("disconnect")
        assert process.returncode is None
    assert "Call launch" in await agent.fails("bad_request", "attach", cwd=folder, launch_config="Start")


@posix
async def test_c_is_built_by_its_task_with_input_from_a_file(agent, project, write):
    needs.debugger("gdb")
    write("main.c", '#include <stdio.h>\nint main(void) {\n  int n;\n  scanf("%d", &n);\n  return n;\n}\n')
    write("in.txt", "7\n")
    program = "${fileDirname}/${fileBasenameNoExtension}"
    compiler = needs.program("gcc", "cc")
    task = {
        "label": "build",
        "type": "cppbuild",
        "command": compiler,
        "args": ["-g", "${file}", "-o", program],
    }
    setup = [{"text": "-gdb-set no-such thing", "ignoreFailures": True}, {"text": "-gdb-set $given = 5"}]
    entry = {"type": "cppdbg", "program": program, "args": ["<", "in.txt"], "setupCommands": setup}
    folder = project(entry | {"preLaunchTask": "C/C++: build"}, tasks=[task])

    stop = await agent.snap("launch", cwd=folder, inputs={"file": "main.c"}, breakpoints=["main.c:5"])

    assert (stop["adapter"], values(stop)["n"]) == ("gdb", "7")
    assert await agent.value("$given") == "5"


@posix
async def test_a_cargo_block_builds_the_program(agent, project, write):
    needs.program("cargo")
    needs.rust_debugger()
    write("Cargo.toml", '[package]\nname = "my-app"\nversion = "0.1.0"\nedition = "2021"\n')
    write("src/main.rs", 'fn main() {\n    let n = std::env::args().count();\n    println!("{n}");\n}\n')
    write("src/bin/other.rs", "fn main() {}\n")
    block = {"args": ["run", "--", "a"], "filter": {"name": "my-app", "kind": "bin"}}
    folder = project({"type": "lldb", "cargo": block, "args": ["b"]})

    stop = await agent.snap("launch", cwd=folder, breakpoints=["src/main.rs:3"], timeout_ms=90_000)

    assert values(stop)["n"] == "3"


@posix
async def test_node_runs_through_npm_after_a_detected_task(agent, project, write):
    needs.program("npm")
    needs.debugger("js-debug")
    write("package.json", '{"scripts": {"build": "echo N=4 > .env", "start": "node app.js"}}')
    write("app.js", "function main() {\n  const n = process.env.N;\n  return n;\n}\nmain();\n")
    entry = {"type": "node", "runtimeExecutable": "npm", "runtimeArgs": ["start"], "envFile": ".env"}
    folder = project(entry | {"preLaunchTask": "npm: build"})

    assert values(await agent.snap("launch", cwd=folder, breakpoints=["app.js:3"]))["n"] == "'4'"


@posix
async def test_go_is_built_with_the_entrys_flags(agent, project, write):
    needs.debugger("dlv")
    write("go.mod", "module app\n\ngo 1.20\n")
    write("cmd/main.go", "package main\n\nvar word string\n\nfunc main() {\n\tprintln(word)\n}\n")
    flags = "-ldflags='-X main.word=set'"
    folder = project({"type": "go", "mode": "auto", "program": "${workspaceFolder}/cmd", "buildFlags": flags})

    await agent("launch", cwd=folder, breakpoints=["cmd/main.go:6"], timeout_ms=90_000)

    assert await agent.value("word") == '"set"'
