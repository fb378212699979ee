"""What is kept of a recording, and the saved file."""

import asyncio
import json
import sys
import zipfile
import zlib
from pathlib import Path

import pytest

from haltpoint.inside import remembered
from haltpoint.inside.recorder.tape import ChunkWriter
from haltpoint.recording import packing
from tests.support.agent import connected, values

pytestmark = pytest.mark.anyio

SAMPLE = Path(__file__).parent.parent / "samples" / "recording-v1.hprec"
SECRET = "ghp_" + "a1B2" * 9


async def record(program, saved):
    argv = [sys.executable, "-m", "haltpoint", "record", str(program), "-o", str(saved)]
    return await (await asyncio.create_subprocess_exec(*argv)).wait()


@pytest.mark.parametrize("ending", ["os._exit(3)", "os.kill(os.getpid(), 9)", "ctypes.string_at(0)"])
async def test_a_hard_end_leaves_a_recording(agent, write, ending):
    program = write("p.py", f"import ctypes, os\nfor n in range(9000):\n    pass\n{ending}\n")
    opened = await agent.snap("launch", program=program, record=True)
    assert (opened["location"]["line"], values(opened)["n"]) == (4, "8999")


async def test_pause_opens_what_an_endless_program_has_done(agent, write):
    program = write("p.py", "import time\nn = 5\nprint('up', flush=True)\ntime.sleep(600)\n")
    await agent("launch", program=program, record=True, timeout_ms=100)
    await agent.read_until("up")
    assert values(await agent.snap("pause"))["n"] == "5"


async def test_past_the_limit_the_latest_part_is_kept(write):
    program = write("p.py", "import os\nfor n in range(8000):\n    noise = os.urandom(200).hex()\n")
    async with connected(max_recording_mb=1, redact_secrets=False) as agent:
        assert "moments are gone" in await agent.text("launch", program=program, record=True)
        assert await agent.value("n") == "7999"
        await agent("reverse_continue")
        assert 0 < int(await agent.value("n")) < 7999


@pytest.mark.parametrize(("lists", "is_whole"), [(1, True), (3, False)])
async def test_a_large_state_is_recorded_up_to_the_limit(write, lists, is_whole):
    names = "abc"[:lists]
    made = "".join(f"    {name} = [['é' * 1000] * 100 for _ in range(39)]\n" for name in names)
    program = write("p.py", f"def main():\n{made}    n = 1\n    return 1 / 0\nmain()\n")
    async with connected(redact_secrets=False) as agent:
        opened = await agent.text("launch", program=program, record=True, timeout_ms=90_000)
        assert ("ZeroDivisionError" in opened and "n=1" in opened) if is_whole else "over 64 MB" in opened


async def test_a_saved_recording_opens_without_its_source_and_holds_no_secret(agent, write, tmp_path):
    source = (
        f"import os\npassword = os.name + 'hunter2'[::-1]\nkey = ['{SECRET}']\nprint(key)\nn = 0\n1 / n\n"
    )
    program, saved = write("p.py", source), tmp_path / "saved"
    assert await record(program, saved) == 1
    program.unlink()
    with zipfile.ZipFile(saved) as archive:
        parts = [(zlib.decompress if "chunks/" in n else bytes)(archive.read(n)) for n in archive.namelist()]
    assert not [word for word in (SECRET, "2retnuh") if word.encode() in b"".join(parts)]
    shown = await agent.text("attach", dump=saved)
    assert "> 6 1 / n" in shown
    assert "ZeroDivisionError" in shown


def test_a_source_that_was_searched_early_is_masked_once_a_secret_is_known(tmp_path, monkeypatch):
    monkeypatch.setattr(remembered, "_listeners", {})  # The writer adds one.
    source, secret = tmp_path / "p.py", "c0rrect-h0rse-9"
    source.write_text(f"connect({secret!r})", encoding="utf-8")
    writer = ChunkWriter(str(tmp_path), 1 << 20)
    writer.add_fact(code=1, name="f", qualified="f", file=str(source))
    writer.begin_chunk([])
    writer.write(["@1 1 1 1 0 c"])
    with remembered.using(remembered.Secrets()):
        search = packing.SourceSearch(tmp_path)
        search.catch_up()
        assert search.plain
        writer.add_fact(secret=secret)
        packing.save(tmp_path, tmp_path / "saved", {"target": "p"}, "", True, search.plain)
    with zipfile.ZipFile(tmp_path / "saved") as saved:
        assert saved.read("sources/0") == b"connect('[masked]')"


async def test_version_1_opens(agent):
    assert values(await agent.snap("attach", dump=SAMPLE))["total"] == "3"
    assert (await agent("history", name="cart.discount"))["changes"][-1]["function"] == "coupon"


@pytest.mark.parametrize(
    ("index", "said"), [({"version": 99}, "version 99"), ([], "damaged"), ({"version": 1}, "cwd is missing")]
)
async def test_a_file_that_cannot_be_read_says_why(agent, tmp_path, index, said):
    with zipfile.ZipFile(tmp_path / "saved", "w") as archive:
        archive.writestr("recording.json", json.dumps(index))
    result = await agent.raw("attach", dump=tmp_path / "saved")
    assert result.is_error
    assert said in result.content[0].text
