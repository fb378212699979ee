"""`haltpoint diagnose`, `trace-values` and `trace-call`, and the pages that show them."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent.parent
HALTPOINT = [sys.executable, "-m", "haltpoint"]
TRANSCRIPTS = [
    pytest.param(command, shown, id=f"{page}-{command.split()[0]}")
    for page in ("README.md", "docs/investigations.md")
    for command, shown in re.findall(
        r"```console\n\$ haltpoint (.*)\n((?s:.*?))```", (CHECKOUT / page).read_text(encoding="utf-8")
    )
    if "examples/" in command  # test_investigations.py runs the others.
]


def run(*words, cwd=CHECKOUT):
    env = {**os.environ, "PYTHONIOENCODING": "utf-8"}
    return subprocess.run(
        [*HALTPOINT, *words], cwd=cwd, env=env, capture_output=True, encoding="utf-8", timeout=100
    )


def test_pages_have_their_transcripts():
    assert len(TRANSCRIPTS) >= 2


@pytest.mark.parametrize(("command", "shown"), TRANSCRIPTS)
def test_command_prints_what_the_page_shows(command, shown):
    printed = run(*shlex.split(command)).stdout.replace("examples\\", "examples/").rstrip()
    start, is_cut, _ = shown.rpartition("\n…") if shown.rstrip().endswith("\n…") else (shown.rstrip(), "", "")
    assert (printed[: len(start)] if is_cut else printed) == start


def test_arguments_after_the_dashes_go_to_the_program(write):
    program = write("p.py", "import os, sys\nprint(sys.argv[1:], os.environ['A'])\n")
    done = run("diagnose", program, "--format", "json", "--env", "A=b=c", "--", "--format", "two words")
    assert json.loads(done.stdout)["output"].strip() == "['--format', 'two words'] b=c"
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("diagnose p.py -- 0", 1),
        ("trace-values p.py --at share --expect n>0 -- 1", 0),
        ("trace-values p.py --at share --expect n>1 -- 1", 1),
        ("trace-call p.py --function share -- 1", 0),
        ("trace-call p.py --function share -- 0", 1),
        ("diagnose absent.py", 2),
    ],
)
def test_exit_code_tells_a_fault_from_a_failed_call(write, words, code):
    program = write("p.py", "import sys\ndef share(n):\n    return 1 / n\nshare(int(sys.argv[1]))\n")
    done = run(*words.split(), cwd=program.parent)
    assert (done.returncode, bool(done.stdout), bool(done.stderr)) == (code, code != 2, code == 2)


def test_terminal_gets_colour_but_not_the_programs_escapes(write, monkeypatch):
    pty = pytest.importorskip("pty", reason="Windows has no pseudo-terminals", exc_type=ImportError)
    monkeypatch.delenv("NO_COLOR", raising=False)
    program = write("p.py", "print('\\x1b[2J')\n1 / 0\n")
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb", buffering=0) as screen:
        subprocess.run([*HALTPOINT, "diagnose", program], stdout=screen, timeout=100)
        screen.write(b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += terminal.read(4096)
    assert shown.startswith(b"\x1b[1;31mexception: ZeroDivisionError")
    assert b"\x1b[2J" not in shown
