import os
import subprocess

import pytest

from haltpoint.core.errors import BadRequest
from haltpoint.core.settings import load_settings
from tests.support import needs
from tests.support.agent import connected

pytestmark = pytest.mark.anyio


def test_settings_come_from_the_file_and_from_variables(write, monkeypatch):
    config = write("c.toml", '[workspace]\nhttpHosts = ["LocalHost:80"]\ndatabases = { app = "a.db" }')
    monkeypatch.setenv("HALTPOINT_WORKSPACE_COMMANDS", "git, make")
    monkeypatch.setenv("HALTPOINT_WORKSPACE__DATABASES__LOGS", "b.db")

    found = load_settings(config).workspace

    assert (found.http_hosts, found.commands) == (["localhost:80"], ["git", "make"])
    assert found.databases == {"app": "a.db", "logs": "b.db"}
    monkeypatch.setenv("HALTPOINT_WORKSPACE__HTTP_HOSTS", "http://localhost/")
    with pytest.raises(BadRequest, match="host:port"):
        load_settings(config)


async def test_nothing_outside_the_roots_is_read_or_listed(agent, project, write):
    secret = write("project-other/secret.txt", "hidden")
    for name, target in {"file": secret, "folder": secret.parent, "loop": "loop"}.items():
        needs.link(project / name, target)

    for path in (
        secret,
        "../project-other/secret.txt",
        "file",
        "folder/secret.txt",
        "loop/../folder/secret.txt",
    ):
        assert "workspace.roots" in await agent.fails("denied", "@read_file", path=path)
    await agent.fails("denied", "@search_files", path="folder")
    assert await agent.text("@search_files") == "no files"


async def test_home_folder_is_not_open_by_default(agent, project, write, monkeypatch):
    write("project/a.txt", "a")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(project))

    assert "workspace.roots" in await agent.fails("denied", "@read_file", path="a.txt")
    async with connected(workspace={"roots": ["~"]}) as opened:
        assert "1 a" in await opened.text("@read_file", path="a.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
async def test_encoding_is_detected(agent, project, encoding):
    (project / "a.txt").write_bytes("one\f\r\ncafé\r\nthree".encode(encoding))

    assert (await agent("@read_file", path="a.txt", start_line=2, end_line=2))["content"] == [
        {"line": 2, "text": "café"}
    ]
    assert await agent.text("@search_files", text="caf") == "a.txt:2: café"
    assert "not ascii" in await agent.fails("bad_request", "@read_file", path="a.txt", encoding="ascii")


async def test_what_is_no_small_text_file_is_refused(agent, project):
    (project / "big").write_bytes(b"a" * (10 * 1024 * 1024 + 1))
    (project / "binary").write_bytes(bytes(range(256)))

    assert "10 MB" in await agent.fails("limit", "@read_file", path="big")
    for path, word in {"binary": "is binary", ".": "folder", "none": "Cannot read", "a\0": "path"}.items():
        assert word in await agent.fails("bad_request", "@read_file", path=path)
    assert "big (over 10 MB)" in await agent.text("@search_files", text="a")
    if hasattr(os, "mkfifo"):
        os.mkfifo("pipe")
        assert "pipe, socket" in await agent.fails("bad_request", "@read_file", path="pipe")


async def test_cuts_say_where_to_go_on(agent, write):
    write("project/a.txt", "".join(f"line {n}\n" for n in range(1, 2001)))
    write("project/wide.txt", "x " * 1000 + "end")

    *_, last, more = (await agent.text("@read_file", path="a.txt")).split("\n")
    page = await agent("@search_files", text="line")
    following = await agent("@search_files", text="line", start=page["more"].rpartition("=")[2])

    assert more.endswith(f"start_line={int(last.split()[0]) + 1}")
    assert following["matches"][0]["line"] == page["matches"][-1]["line"] + 1
    assert "start_column=2001" in await agent.text("@read_file", path="wide.txt")
    assert (await agent.text("@read_file", path="wide.txt", start_column=2001)).endswith("\n1 end")


async def test_the_middle_of_a_key_is_masked_and_lines_keep_their_numbers(agent, write):
    edge = "-----{} PRIVATE KEY-----\n"
    write("project/k", edge.format("BEGIN") + ("Ab3dEf9h" * 8 + "\n") * 3 + edge.format("END") + "after")

    text = await agent.text("@read_file", path="k", start_line=3)

    assert "Ab3d" not in text + await agent.text("@search_files", text="Ab3d")
    assert text.endswith("6 after")


async def test_search_leaves_out_what_git_does(agent, write):
    git = needs.program("git")
    write("project/.gitignore", "*.log\n!keep.log\nbuild/\n/top\nout/**\n!out/keep\n!build/a\nbad\\\n")
    write("project/sub/.gitignore", "!x.log\n*.tmp\n")
    write("project/only/.gitignore", "*\n!*/\n!*.py\n")
    names = "a.log keep.log build/a top sub/top sub/x.log sub/y.log sub/a.tmp a.tmp out/a out/keep sub/build"
    for name in (*names.split(), "only/a/b.py", "only/a/b.c"):
        write(f"project/{name}", "x")
    subprocess.run([git, "init", "-q"], check=True)
    listed = subprocess.check_output([git, "ls-files", "-o", "--exclude-per-directory=.gitignore"], text=True)

    assert sorted((await agent("@search_files"))["files"]) == sorted(listed.split())
    assert await agent.text("@search_files", path="sub", glob="*.{log,tmp}") == "sub/x.log"
    assert await agent.text("@search_files", path="build") == "build/a"
    assert await agent.text("@search_files", glob="only/**/*.py") == "only/a/b.py"
