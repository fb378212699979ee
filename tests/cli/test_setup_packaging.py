import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from haltpoint import __version__
from tests.support import needs

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    run(sys.executable, ROOT / "scripts/bundle.py", folder).check_returncode()
    with zipfile.ZipFile(folder / f"haltpoint-{__version__}.mcpb") as bundle:
        bundle.extractall(folder / "unpacked")
    return folder / "unpacked"


def test_mcpb_accepts_the_bundle(unpacked):
    result = run(needs.program("mcpb"), "validate", unpacked / "manifest.json")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.anyio
async def test_the_bundles_own_files_diagnose_a_crash(unpacked, home, write):
    entry_point = json.loads((unpacked / "manifest.json").read_bytes())["server"]["entry_point"]
    server = StdioServerParameters(
        command=sys.executable,
        args=[str(unpacked / entry_point)],
        env={"PYTHONPATH": str(unpacked / "src"), "HALTPOINT_HOME": str(home)},
    )
    async with Client(server) as client:
        reply = await client.call_tool("diagnose", {"program": str(write("crash.py", "1 / 0"))})
    assert "ZeroDivisionError" in reply.content[0].text


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has install.ps1")
@pytest.mark.parametrize(("source", "cause"), [("haltpoint", "no clone"), (ROOT, "another installation")])
def test_the_install_script_takes_no_bare_name_and_replaces_no_other_command(source, cause, tmp_path, write):
    other = write(".local/bin/haltpoint", "other")
    environment = {"HOME": str(tmp_path), "PATH": os.defpath}
    result = run("sh", ROOT / "scripts/install.sh", source, env=environment, cwd=tmp_path)
    assert result.returncode == 1
    assert cause in result.stderr
    assert other.read_text("utf-8") == "other"
