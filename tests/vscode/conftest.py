import json

import pytest

from haltpoint.core.settings import AdapterSettings, Settings
from haltpoint.tools.targets import TargetParameters

DEBUGGERS = ("dlv", "gdb", "lldb-dap", "codelldb", "js-debug", "netcoredbg", "rdbg")


@pytest.fixture
def project(tmp_path, write):
    """Writes launch.json and tasks.json, and gives the folder. An entry is Python's unless it says."""

    def make(*entries, tasks=None, defaults=None, **launch):
        usual = {"name": "App", "type": "debugpy", "request": "launch"}
        write(".vscode/launch.json", json.dumps({"configurations": [usual | e for e in entries], **launch}))
        if tasks is not None:
            write(".vscode/tasks.json", json.dumps({"version": "2.0.0", **(defaults or {}), "tasks": tasks}))
        return tmp_path

    return make


@pytest.fixture
def target(project):
    """The Target of an entry, as if every debugger were installed."""
    settings = Settings(adapters={name: AdapterSettings(command=name) for name in DEBUGGERS})

    def resolve(entry, **parameters):
        return TargetParameters(cwd=str(project(entry)), **parameters).plan(settings).target

    return resolve
