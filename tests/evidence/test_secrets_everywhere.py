"""A value that is masked under one name is masked wherever else it appears."""

import os
import subprocess
import sys
import zipfile
import zlib

import pytest

from haltpoint.inside import masking, remembered
from tests.support import needs
from tests.support.agent import PROGRAMS, line_of, values

pytestmark = pytest.mark.anyio

SECRET = "Zq7x7" + "Lm2Pw9Rt"
PYTHON = PROGRAMS / "python" / "login.py"


@pytest.fixture(autouse=True)
def given_under_a_plain_name(monkeypatch):
    monkeypatch.setenv("V", SECRET)


@pytest.fixture(params=["python/login.py", "js/login.js"])
def program(request):
    if request.param.endswith(".js"):
        needs.program("node")
        needs.debugger("js-debug")
    return PROGRAMS / request.param


def assert_masked(text):
    assert "[masked]" in text
    assert SECRET[:4] not in text, text


async def test_trace_call_masks_results_aliases_errors_and_output(agent, program):
    assert_masked(await agent.text("@trace_call", program=program, function="login"))


async def test_diagnose_masks_the_message_and_the_output(agent, program):
    assert_masked(await agent.text("@diagnose", program=program))


async def test_a_session_masks_its_replies_and_its_ledger(agent, program, home):
    await agent("launch", program=program)
    assert_masked(await agent.text("continue"))
    assert_masked(await agent.text("evaluate", expression="first"))
    assert_masked(await agent.text("output", offset=0))
    assert SECRET not in next(home.rglob("ledger.jsonl")).read_text(encoding="utf-8")
    assert "exception" in [entry["kind"] for entry in agent.registry.ledger.query("tester")]


async def test_a_log_message_is_masked(agent, program):
    await agent("launch", program=program, stop_on_entry=True)
    await agent(
        "set_breakpoints", file=program, lines=[line_of(program, "print")], log_message="got {password}!"
    )
    text = await agent.text("continue")
    assert "got '[masked]'!" in text
    assert_masked(text)


async def test_a_log_message_masks_a_token_only_if_it_looks_random(agent, write):
    program = write("p.py", "import os\nfor token in ('SELECT', os.environ['V'] * 2):\n    pass\n")
    await agent("launch", program=program, stop_on_entry=True)
    await agent("set_breakpoints", file=program, lines=[3], log_message="{token}")
    assert "SELECT\n[masked]\n" in (await agent.snap("continue"))["output"]


async def test_a_native_alias_is_masked(agent, write):
    needs.native_debugger()
    source = """
        #include <stdlib.h>
        int main(void) {
            const char *first = getenv("V"), *password = first;
            return !password;
        }
    """
    program = write("p.c", source)
    assert_masked(await agent.text("launch", program=program, breakpoints=[f"{program}:4"]))


async def test_another_session_does_not_inherit_a_secret(agent, write):
    await agent("launch", program=write("a.py", "password = 'test'\nmode = 'test'\n1 / 0\n"))
    await agent("continue")
    assert await agent.value("mode") == "'[masked]'"
    await agent("launch", program=write("b.py", "mode = 'test'\n1 / 0\n"))
    assert values(await agent.snap("continue"))["mode"] == "'test'"


async def test_a_saved_recording_is_masked_and_private(agent, tmp_path):
    saved = tmp_path / "saved"
    saved.touch()
    saved.chmod(0o644)
    subprocess.run([sys.executable, "-m", "haltpoint", "record", PYTHON, "-o", saved], capture_output=True)
    with zipfile.ZipFile(saved) as archive:
        parts = [(zlib.decompress if "chunks/" in n else bytes)(archive.read(n)) for n in archive.namelist()]
    assert_masked(b"".join(parts).decode())
    assert os.name == "nt" or saved.stat().st_mode & 0o777 == 0o600
    assert (
        values(await agent.snap("attach", dump=saved))["held"] == "{'first': '[masked]', 'raw': b'[masked]'}"
    )


@pytest.mark.parametrize(
    ("secret", "text", "masked"),
    [
        (SECRET, f"a{SECRET}b", "a[masked]b"),
        (SECRET, f"'{SECRET[:6]}…' (13 chars)", "'[masked]…' (13 chars)"),
        (SECRET, f"'{SECRET[:5]}...{SECRET[-5:]}'", "'[masked]...[masked]'"),
        (SECRET[:8] + "…", f"{SECRET} ok", "[masked] ok"),
        ('a\\b"c9é', r'"a\\b\"c9\u00e9"', '"[masked]"'),
        ("Bearer " + SECRET, SECRET, "[masked]"),
        ("test", "a test of {'test': 'test'}", "a test of {'test': '[masked]'}"),
        ("changeme", "changeme.py", "changeme.py"),
        ("1234", "n=1234", "n=1234"),
    ],
)
def test_where_a_remembered_value_is_recognised(secret, text, masked):
    with remembered.using(remembered.Secrets()):
        assert masking.mask_all({"text": text, "password": secret})["text"] == masked
    assert masking.mask(text) == text
