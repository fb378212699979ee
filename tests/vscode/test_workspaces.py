"""`.code-workspace` files."""

import json

import pytest

pytestmark = pytest.mark.anyio


def entry(name, program, **more):
    return {"name": name, "type": "debugpy", "request": "launch", "program": program, **more}


@pytest.fixture
def workspace(tmp_path, write):
    for folder in ("api", "jobs"):
        write(f"{folder}/main.py", "import os, sys\nprint(os.path.basename(os.getcwd()), *sys.argv[1:])\n")
        run = entry("Run", "${workspaceFolder}/main.py", args=["${config:shop.mode}"])
        write(f"{folder}/.vscode/launch.json", json.dumps({"configurations": [run]}))
    write("jobs/.vscode/settings.json", '{"shop.mode": "own"}')
    both = [{"name": "Run", "folder": "Server"}, {"name": "Run", "folder": "jobs"}, "Run"]
    written = {
        "folders": [{"path": "api", "name": "Server"}, {"path": "jobs"}],
        "settings": {"shop.mode": "shared"},
        "tasks": {"tasks": [{"label": "mark", "type": "shell", "command": "echo made > made.txt"}]},
        "launch": {
            "configurations": [
                entry(
                    "Top",
                    "${workspaceFolder:Server}/main.py",
                    cwd="${workspaceFolder:jobs}",
                    preLaunchTask="mark",
                )
            ],
            "compounds": [{"name": "Both", "configurations": both}],
        },
    }
    write("shop.code-workspace", "// The shop\n" + json.dumps(written))
    return tmp_path


async def test_a_workspace_lists_its_own_entries_and_its_folders(agent, workspace):
    listed = {each["name"]: each for each in (await agent("configs", cwd=workspace))["configs"]}
    assert list(listed) == ["Top", "Both", "Run", "Run (jobs)"]
    assert all(each["runnable"] for each in listed.values())
    assert listed["Both"]["reason"].startswith("Run: several folders have that name")


@pytest.mark.parametrize(
    ("name", "printed"), [("Top", "jobs"), ("Run", "api shared"), ("Run (jobs)", "jobs own")]
)
async def test_an_entry_runs_with_its_own_folder_and_settings(agent, workspace, name, printed):
    assert (await agent("@diagnose", cwd=workspace, launch_config=name))["output"].splitlines()[-1] == printed
    assert (workspace / "api/made.txt").exists() == (name == "Top")


async def test_a_broken_workspace_file_leaves_launch_json_working(agent, project, write):
    folder = project({"program": str(write("app.py", "print(1)"))})
    write("old.code-workspace", '{"folders": [')
    working, broken = (await agent("configs", cwd=folder))["configs"]
    assert working["runnable"]
    assert (broken["runnable"], "old.code-workspace:1" in broken["reason"]) == (False, True)
