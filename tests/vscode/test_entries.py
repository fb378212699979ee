"""What each type of entry becomes. Nothing is started."""

import pytest

from haltpoint.core.errors import HaltpointError
from haltpoint.vscode.project import PLATFORM, PLATFORMS

pytestmark = pytest.mark.anyio

APP = {"program": "${workspaceFolder}/app"}


@pytest.fixture(autouse=True)
def app(write):
    return write("app", "")


def test_variables_expand_from_the_project_the_settings_and_the_inputs(target, write, monkeypatch, tmp_path):
    monkeypatch.setenv("WHO", "me")
    write(".vscode/settings.json", '{"my": {"out": "${workspaceFolderBasename}/out"}, // comment\n}')
    args = [
        "${env:WHO}${env:NOBODY}",
        "${config:my.out}",
        "${fileBasenameNoExtension}",
        "${relativeFile}",
        "${X}",
    ]

    made = target(APP | {"args": args}, inputs={"file": "a.b.py"})

    assert made.args == ("me", f"{tmp_path.name}/out", "a.b", "a.b.py", "${X}")


def test_this_systems_block_wins_and_the_others_are_not_expanded(target):
    blocks = {name: {"args": ["${input:none}"]} for name in PLATFORMS} | {PLATFORM: {"args": ["here", 1]}}

    assert target(APP | {"args": ["base"], **blocks}).args == ("here", "1")


@pytest.mark.parametrize("windows", [False, True])
def test_arguments_as_one_string_are_split_but_paths_stay_whole(target, monkeypatch, windows):
    for module in ("process.system", "vscode.fields"):
        monkeypatch.setattr(f"haltpoint.{module}.WINDOWS", windows)
    entry = APP | {"args": "-a 'b c' ${fileBasename} ${input:more}"}

    made = target(entry, inputs={"file": "it's a.py", "more": "-x 'y z'"})

    assert made.args == ("-a", "b c", "it's a.py", "-x", "y z")


def test_the_call_overrides_the_entry(target):
    entry = APP | {"args": "${command:pickArgs}", "env": {"A": 1, "B": "${input:b}", "C": None}}

    made = target(entry, args=["x"], env={"B": "2"})

    assert (made.args, made.env) == (("x",), {"A": "1", "B": "2", "C": None})


@pytest.mark.parametrize("written", ["${workspaceFolder}\\bin\\tool", "${workspaceFolder}\bin\tool"])
def test_paths_typed_on_windows_are_found(target, write, written):
    tool = write("bin/tool", "")

    assert target({"program": written}).program == tool


def test_only_the_types_own_adapter_gets_the_other_keys(target):
    entry = APP | {"type": "lldb", "terminal": "external", "breakpointMode": "file", "sourceMap": {"/b": "."}}

    own, other = target(entry), target(entry, adapter="lldb-dap")

    assert own.adapter == "codelldb"
    assert own.adapter_args == {"breakpointMode": "file", "sourceMap": {"/b": str(own.cwd)}}
    assert other.adapter_args == {"sourceMap": [["/b", str(own.cwd)]]}


def test_cppdbg_becomes_gdb(target):
    commands = [{"text": "-enable-pretty-printing"}, {"text": "-gdb-set print elements 9"}]
    entry = APP | {"type": "cppdbg", "setupCommands": commands, "environment": [{"name": "A", "value": "1"}]}

    made = target(entry | {"miDebuggerServerAddress": "localhost:1234"})

    assert (made.adapter, made.env, made.address) == ("gdb", {"A": "1"}, ("localhost", 1234))
    assert made.adapter_args == {"initCommands": ["set print elements 9"]}
    assert target(entry | {"MIMode": "lldb"}).adapter_args == {}


def test_codelldbs_custom_commands_name_the_program_and_its_start(target, app):
    entry = {"type": "lldb", "targetCreateCommands": ["target create app"]}

    launched = target(entry | {"processCreateCommands": ["process launch -- a b"]})
    remote = target(entry | {"processCreateCommands": ["gdb-remote 1234", "continue"]})

    assert (launched.program, launched.args) == (app, ("a", "b"))
    assert remote.address == ("127.0.0.1", 1234)


@pytest.mark.parametrize(
    ("entry", "port"),
    [
        ({"connect": {"port": "5678"}, "pathMappings": [{"localRoot": ".", "remoteRoot": "/app"}]}, 5678),
        ({"type": "go", "mode": "remote", "substitutePath": [{"from": ".", "to": "/app"}]}, 2345),
        ({"type": "pwa-node", "localRoot": "${workspaceFolder}", "remoteRoot": "/app"}, 9229),
    ],
)
def test_attach_entries_give_an_address_and_a_path_map(target, tmp_path, entry, port):
    made = target(entry | {"request": "attach"})

    assert (made.address, made.path_map) == (("127.0.0.1", port), {str(tmp_path): "/app"})


def test_a_declared_remote_program_need_not_exist_here(target):
    assert target({"program": "far"}, path_map={".": "/app"}).program.name == "far"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"program": "${file}", "args": ["${input:n}"]}, 'Pass inputs={"n": "VALUE", "file": "PATH"}'),
        ({"request": "attach", "processId": "${command:pickProcess}"}, '{"process_id": "PID"}'),
        ({"request": "attach", "connect": {"port": "${input:port}"}}, '{"port": "VALUE"}'),
        ({"program": "gone.py"}, "gone.py does not exist"),
        (APP | {"cwd": "gone"}, "gone is not a folder"),
        (APP | {"args": [["a"]]}, "where text belongs"),
        (APP | {"args": '"open'}, "inside a quote"),
        (APP | {"type": "firefox"}, "debugs Firefox"),
        ({"type": "chrome"}, "no url or file"),
        (APP | {"type": "debugypy"}, "Did you mean debugpy?"),
        (APP | {"preLaunchTask": "build"}, 'no task "build"'),
    ],
)
def test_an_entry_that_cannot_run_says_why(target, entry, words):
    with pytest.raises(HaltpointError) as refusal:
        target(entry)
    assert words in str(refusal.value)


@pytest.mark.parametrize("odd", [None, 7, True, "", "x", [], [None], [[1]], {}, {"a": {}}, [{"a": 1}], "\0"])
async def test_no_value_of_any_key_spoils_the_listing(agent, project, odd):
    keys = """type request program args cwd env envFile python connect pathMappings cargo stdio sourceMap
        setupCommands sourceFileMap processCreateCommands preLaunchTask runtimeExecutable linux""".split()  # noqa: SIM905
    task_keys = "label type command args options dependsOn problemMatcher group linux".split()  # noqa: SIM905
    kinds = ("debugpy", "go", "cppdbg", "lldb", "node", "coreclr")
    entries = [APP | {"type": kind, key: odd} for kind in kinds for key in keys]
    entries += [APP | {"preLaunchTask": key} for key in task_keys]
    tasks = [
        {"label": key, "type": "shell", "command": "x", "isBackground": True, key: odd} for key in task_keys
    ]
    folder = project(*entries, tasks=tasks, compounds=[odd, {"configurations": odd}], inputs=odd)

    listed = []
    while len(listed) < len(entries) + 2:
        listed += (await agent("configs", cwd=folder, start=len(listed)))["configs"]

    assert all(each["runnable"] or each["reason"] for each in listed)


async def test_configs_lists_each_entry_with_its_fate(agent, project, tmp_path):
    project(
        {"name": "Web", "type": "firefox"}, APP, compounds=[{"name": "All", "configurations": ["Web", "App"]}]
    )
    (tmp_path / ".git").mkdir()
    (tmp_path / "inner").mkdir()

    web, app, both = (await agent.text("configs", cwd=tmp_path / "inner")).splitlines()

    assert web.startswith('"Web" (firefox launch): cannot run: type firefox')
    assert app == '"App" (debugpy launch): ready: app on debugpy'
    assert both.startswith('"All" (compound): ready: Web + App. Left out: Web: type firefox')
