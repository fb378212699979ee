"""Installing adapters, from a loopback server that stands in for the makers' releases."""

import asyncio
import hashlib
import http.server
import io
import os
import stat
import tarfile
import threading
import zipfile

import pytest
from filelock import FileLock

from haltpoint.adapters import archives, install
from haltpoint.adapters.releases import RELEASES
from haltpoint.core.errors import AdapterFailed
from haltpoint.process.system import WINDOWS
from tests.support import needs
from tests.support.agent import connected

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(WINDOWS, reason="needs modes, links and scripts")]

ENTRY = "netcoredbg/netcoredbg"


def tar(*members):
    """Each member is a name, then bytes for a file, or else a type and what it links to."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, content, *link in members:
            info = tarfile.TarInfo(name)
            info.mode = 0o4755 if content.startswith(b"#!") else 0o600
            if link:
                info.type, info.linkname = content, link[0]
            else:
                info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


def zipped(*members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content, mode in members:
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            archive.writestr(info, content)
    return data.getvalue()


GOOD = tar((ENTRY, b"#!/bin/sh\n"))


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if self.path == "/archive":  # Releases are served from another address.
            self.send_response(302)
            self.send_header("Location", "/stored")
            return self.end_headers()
        server.downloads += 1
        server.gate.wait()
        self.send_response(server.status)
        self.send_header("Content-Length", str(len(server.data) + server.missing))
        self.end_headers()
        return self.wfile.write(server.data)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def maker(monkeypatch):
    """Every release points here, so that no test can ask for a real one."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.gate, server.downloads, server.status, server.missing = threading.Event(), 0, 200, 0
    server.gate.set()
    monkeypatch.setenv("no_proxy", "*")

    def offer(data, digest=None, version="1.0", platform="any"):
        server.data = data
        files = {platform: ("archive", digest or hashlib.sha256(data).hexdigest())}
        for name, release in RELEASES.items():
            address = f"http://127.0.0.1:{server.server_port}/"
            monkeypatch.setitem(
                RELEASES, name, release._replace(version=version, address=address, files=files)
            )

    server.offer = offer
    offer(GOOD)
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    yield server
    server.gate.set()
    server.shutdown()
    server.server_close()
    thread.join()


def left_in(home):
    return [path.name for path in (home / "adapters").iterdir() if path.suffix != ".lock"]


@pytest.mark.parametrize("name", RELEASES)
async def test_an_installed_adapter_is_found_and_not_fetched_again(
    agent, maker, home, name, write, monkeypatch
):
    node = write("bin/node", "#!/bin/sh\n")  # js-debug is found only together with a Node.
    node.chmod(0o755)
    monkeypatch.setenv("PATH", str(node.parent), prepend=os.pathsep)
    entry, path = RELEASES[name].entry, os.environ["PATH"]
    maker.offer(zipped((entry, b"", 0o100755)) if name == "codelldb" else tar((entry, b"")))
    assert (await agent("install_adapter", adapter=name))["installed"]
    assert needs.adapter_class(name).find()[-1] == str(home / "adapters" / name / entry)
    assert "already installed" in await agent.text("install_adapter", adapter=name)
    assert (maker.downloads, left_in(home), os.environ["PATH"]) == (1, [name], path)


async def test_a_slow_install_goes_on_and_later_calls_join_it(agent, maker):
    maker.gate.clear()
    for _ in range(2):
        reply = await agent("install_adapter", adapter="dotnet", timeout_ms=20)
        assert not reply["installed"]
        assert "background" in reply["message"]
    maker.gate.set()
    assert "Installed netcoredbg 1.0" in await agent.text("install_adapter", adapter="netcoredbg")
    assert maker.downloads == 1


async def test_a_failure_in_the_background_reaches_the_next_call_and_can_be_retried(agent, maker):
    maker.gate.clear()
    maker.status = 503
    await agent("install_adapter", adapter="netcoredbg", timeout_ms=0)
    maker.gate.set()
    await asyncio.wait([install.begin("netcoredbg").task])
    maker.status = 200
    assert "503" in await agent.fails("adapter_failed", "install_adapter", adapter="netcoredbg")
    assert (await agent("install_adapter", adapter="netcoredbg"))["installed"]


async def test_an_install_waits_for_another_process(agent, maker, home):
    with FileLock(home / "adapters" / ".netcoredbg.lock"):
        assert "another haltpoint" in await agent.text("install_adapter", adapter="netcoredbg", timeout_ms=50)
        assert maker.downloads == 0
    assert (await agent("install_adapter", adapter="netcoredbg"))["installed"]


@pytest.mark.parametrize(
    ("offered", "cause"),
    [
        ({"data": GOOD, "digest": "0" * 64}, "SHA-256"),
        ({"data": b"<html>"}, "cannot be read"),
        ({"data": tar(("other", b""))}, f"no {ENTRY}"),
    ],
)
async def test_a_bad_release_leaves_the_old_one_in_place(agent, maker, home, offered, cause):
    await agent("install_adapter", adapter="netcoredbg")
    maker.offer(**offered, version="2.0")
    assert cause in await agent.fails("adapter_failed", "install_adapter", adapter="netcoredbg")
    assert (left_in(home), bool(needs.adapter_class("netcoredbg").find())) == (["netcoredbg"], True)
    maker.offer(GOOD, version="2.0")
    assert "Installed netcoredbg 2.0" in await agent.text("install_adapter", adapter="netcoredbg")


async def test_a_cut_or_oversized_download_installs_nothing(agent, maker, home):
    for maker.missing, cause in ((1, "failed"), (install.MAX_DOWNLOAD_BYTES, "larger than")):
        assert cause in await agent.fails("adapter_failed", "install_adapter", adapter="netcoredbg")
    assert left_in(home) == []


async def test_what_cannot_be_installed_says_why(agent, maker, monkeypatch):
    assert "ships with haltpoint" in await agent.text("install_adapter", adapter="python")
    assert "Did you mean codelldb?" in await agent.fails("bad_request", "install_adapter", adapter="codeldb")
    monkeypatch.setattr(needs.adapter_class("rdbg"), "find", lambda: None)
    assert "gem install debug" in await agent.fails("not_supported", "install_adapter", adapter="rdbg")
    maker.offer(GOOD, platform="plan9-mips")
    assert "plan9-mips" in await agent.fails("not_supported", "install_adapter", adapter="netcoredbg")


async def test_a_launch_installs_only_if_allowed(maker, write):
    if needs.adapter_class("netcoredbg").find():
        pytest.skip("netcoredbg is installed")
    maker.offer(tar((ENTRY, b"#!/bin/sh\necho I was installed >&2\n")))
    target = {"program": write("app", ""), "adapter": "netcoredbg"}
    async with connected() as agent:
        assert "install_adapter" in await agent.fails("adapter_missing", "launch", **target)
    assert maker.downloads == 0
    async with connected(auto_install_adapters=True) as agent:
        assert "I was installed" in await agent.fails("adapter_failed", "launch", **target)


@pytest.mark.parametrize(
    ("go", "delve"), [("1.19.2", "v1.20"), ("1.23.4", "v1.23"), ("1.26rc1", "v1.27.2"), ("1.40.0", "latest")]
)
async def test_dlv_is_built_in_a_version_that_suits_go(agent, home, write, monkeypatch, go, delve):
    script = write(
        "bin/go",
        f"""
        #!/bin/sh
        [ "$1" = version ] && exec echo go version go{go} linux/amd64
        echo "$@" "$GOOS" >"$GOBIN/dlv"
        """,
    )
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)
    monkeypatch.setenv("GOOS", "plan9")
    await agent("install_adapter", adapter="go")
    built = (home / "adapters" / "dlv" / "dlv").read_text(encoding="utf-8")
    assert built.split() == ["install", f"github.com/go-delve/delve/cmd/dlv@{delve}"]


def unpacked(tmp_path, data):
    (tmp_path / "archive").write_bytes(data)
    archives.unpack(tmp_path / "archive", tmp_path / "out")
    return tmp_path / "out"


@pytest.mark.parametrize(
    "data",
    [
        tar(
            ("./a/run", b"#!"),
            ("a/text", b"x"),
            ("b/link", tarfile.SYMTYPE, "../a/run"),
            ("b/hard", tarfile.LNKTYPE, "a/text"),
        ),
        zipped(
            ("a/run", b"#!", 0o104755),
            ("a/text", b"x", 0),
            ("b/link", b"../a/run", 0o120777),
            ("b/hard", b"x", 0),
        ),
    ],
    ids=["tar", "zip"],
)
def test_executable_bits_and_inner_links_are_kept(tmp_path, data):
    folder = unpacked(tmp_path, data)
    assert [stat.S_IMODE((folder / name).stat().st_mode) for name in ("a/run", "a/text")] == [0o755, 0o644]
    assert [(folder / name).read_bytes() for name in ("b/link", "b/hard")] == [b"#!", b"x"]


_UNSAFE = {
    "parent": lambda outside: tar(("../escaped", b"")),
    "absolute": lambda outside: tar((str(outside / "escaped"), b"")),
    "backslash": lambda outside: zipped(("..\\escaped", b"", 0)),
    "link": lambda outside: zipped(("a", b"..", 0o120777)),
    "chain": lambda outside: tar(("a", tarfile.SYMTYPE, "b/.."), ("b", tarfile.SYMTYPE, ".")),
    "through a link": lambda outside: tar(("a", tarfile.SYMTYPE, ".."), ("a/escaped", b"")),
    "hard link": lambda outside: tar(("a", tarfile.LNKTYPE, "../archive")),
    "pipe": lambda outside: tar(("a", tarfile.FIFOTYPE, "")),
    "size": lambda outside: zipped(("a", b"0" * 600, 0), ("b", b"0" * 600, 0)),
}


@pytest.mark.parametrize("kind", _UNSAFE)
def test_an_unsafe_archive_is_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(archives, "MAX_BYTES", 1000)
    with pytest.raises(AdapterFailed, match="refused"):
        unpacked(tmp_path, _UNSAFE[kind](tmp_path))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["archive", "out"]
