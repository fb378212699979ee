"""docs/investigations.md shows what the commands print, on real bugs in released packages."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs

CHECKOUT = Path(__file__).parent.parent.parent
PAGE = (CHECKOUT / "docs" / "investigations.md").read_text(encoding="utf-8")
TRANSCRIPTS = {
    command.split()[0]: (command, shown)
    for command, shown in re.findall(r"```console\n\$ haltpoint (.*)\n((?s:.*?))```", PAGE)
    if "examples/" not in command
}


def investigate(command, folder):
    python = Path(needs.variable("HALTPOINT_TEST_BUGS_PYTHON", "the environment with the buggy packages"))
    bugs = shutil.copytree(
        CHECKOUT / "tests" / "real_bugs", folder / "bugs", ignore=shutil.ignore_patterns(".venv")
    )
    needs.link(bugs / ".venv", python.parent.parent)
    argv = [sys.executable, "-m", "haltpoint", *shlex.split(command)]
    env = {**os.environ, "PYTHONIOENCODING": "utf-8"}
    done = subprocess.run(argv, cwd=bugs, env=env, capture_output=True, encoding="utf-8", timeout=100)
    return done.stdout + done.stderr


@pytest.mark.parametrize("tool", ["diagnose", "compare", "trace-values", "trace-call"])
def test_command_prints_what_the_page_shows(tool, tmp_path):
    command, shown = TRANSCRIPTS[tool]
    if tool == "compare":  # Its experiments get the time that is left, which on a busy machine may be none.
        command += " --timeout-ms 80000"

    printed = investigate(command, tmp_path)

    lines = (r"(?:.*\n)*" if line == "…" else re.escape(line) + "\n" for line in shown.splitlines())
    assert re.fullmatch("".join(lines), printed), printed


def test_profile_leads_to_the_lines_that_the_page_shows(tmp_path):
    command, shown = TRANSCRIPTS["profile"]

    printed = investigate(command, tmp_path)

    for fact in ("sqlparse/sql.py:146", "TokenList.flatten", "TokenList.group_tokens sql.py:301"):
        assert fact in shown
        assert fact in printed
