"""What a command loads is most of the time that it takes."""

import re
import subprocess
import sys

import pytest

HEAVY = (
    "pydantic",
    "mcp",
    "anyio",
    "rich",
    "ssl",
    "tree_sitter",
    "haltpoint.adapters.gdb",
    "haltpoint.adapters.js_debug",
    "haltpoint.languages.c",
    "haltpoint.languages.java",
    "haltpoint.runners.vitest",
    "haltpoint.session.session",
)


@pytest.mark.parametrize("target", [["failing.py"], ["--", sys.executable, "failing.py"]])
def test_diagnosis_of_a_script_loads_nothing_heavy(write, tmp_path, target):
    write("failing.py", 'prices = {"a": 1}\nprint(prices["b"])\n')
    config = write("config.toml", "max_variables = 50")
    argv = [sys.executable, "-v", "-m", "haltpoint", "diagnose", "--config", config, "--timeout-ms", "60000"]

    done = subprocess.run([*argv, *target], cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)

    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "exception: KeyError: 'b'")
    loaded = set(re.findall(r"(?m)^import '([\w.]+)'", done.stderr))
    assert "haltpoint.languages.python" in loaded
    assert loaded.intersection(HEAVY) == set()
