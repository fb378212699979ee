"""Minidumps: our own from Wine, the public ones, and their symbols."""

import contextlib
import http.server
import random
import shutil
import sys
import threading

import pytest

from tests.support import dumps, needs
from tests.support.agent import connected, line_of, named, values
from tests.support.dumps import WINDOWS, ask, everything, public, refused

pytestmark = pytest.mark.anyio

SYM_KEY = "/test_app.pdb/5A9832E5287241C1838ED98914E9B7FF1/test_app.sym"


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    needs.debugger("lldb-dap")
    return dumps.once(tmp_path_factory, "minidumps", dumps.make_minidumps)


@pytest.fixture(scope="session")
def cores(tmp_path_factory):
    return dumps.once(tmp_path_factory, "cores", dumps.make_cores)


@contextlib.contextmanager
def serving(files, stalls=False):
    """A symbol server's URL, and the paths that it is asked for. `files` goes by a path's last part."""
    asked, over = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if stalls:
                over.wait()
                return
            file = files.get(self.path.rpartition("/")[2])
            self.send_response(200 if file else 404)
            self.end_headers()
            self.wfile.write(file.read_bytes() if file else b"")

        def log_message(self, *words):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            over.set()
            server.shutdown()


@pytest.mark.parametrize("kind", ["dwarf", "pdb"])
async def test_diagnose_gives_the_exception_in_words_with_source_and_values(agent, made, kind):
    found = await agent("@diagnose", dump=made / f"dumps/{kind}.dmp", program=made / kind / "app.exe")

    assert found["verdict"].startswith("crash: access violation writing 0x10 (0xc0000005)")
    assert [each["name"] for each in found["frames"][:3]] == ["settle", "charge", "main"]
    assert found["frames"][0]["line"] == line_of(WINDOWS, "fault")
    assert values(found["frames"][0]["locals"])["amount"] == "42"
    assert (
        "ntdll.dll" in found["dump"]["without_symbols"] and "app.exe" not in found["dump"]["without_symbols"]
    )
    assert "doubtful" not in " ".join(found["notes"])


async def test_the_reading_tools_work_on_a_minidump(agent, made):
    loaded = await ask(agent, "load_dump", path=made / "dumps/pdb.dmp", symbol_paths=[made])

    assert (loaded["bitness"], loaded["exception"]["parameters"]) == (64, ["0x1", "0x10"])
    assert (await ask(agent, "get_reg", name="rip"))["value"] == loaded["exception"]["address"]
    assert (await ask(agent, "get_stack"))["frames"][1]["line"] == line_of(WINDOWS, "call")
    assert (await ask(agent, "read_mem", addr="app", size=2))["ascii"] == "MZ"
    assert loaded["rip"] in (await ask(agent, "disasm"))["output"]
    assert (await ask(agent, "get_teb"))["addr"] == (await ask(agent, "list_threads"))[0]["teb"]
    settle = (await ask(agent, "resolve", name="app!settle"))["addr"]
    assert await ask(agent, "get_exports", name="app") == [f"{settle} settle"]
    assert any(
        "dbghelp.dll!MiniDumpWriteDump" in each for each in await ask(agent, "get_imports", name="app")
    )
    assert named((await ask(agent, "module_info", name="APP.EXE"))["sections"], ".text")
    assert "not on this machine" in await refused(agent, "not_supported", "get_exports", name="ntdll")
    assert "is a dump" in await refused(agent, "wrong_state", "step_into")


async def test_without_its_executable_a_stack_is_doubtful_and_is_scanned(agent, made):
    found = await agent("@diagnose", dump=made / "dumps/dwarf.dmp")
    await ask(agent, "load_dump", path=made / "dumps/dwarf.dmp")

    assert "doubtful after frame 0" in " ".join(found["notes"])
    assert found["frames"][0]["name"].startswith("app.exe+0x")
    assert "doubtful" in (await ask(agent, "get_stack"))["warning"]


async def test_another_build_of_the_program_is_not_used(agent, made):
    loaded = await ask(agent, "load_dump", path=made / "dumps/dwarf.dmp", program=made / "pdb/app.exe")

    assert "does not match" in loaded["warnings"][0] and "app.exe" in loaded["without_symbols"]


async def test_gdb_refuses_a_minidump(agent, made):
    assert "lldb" in await refused(
        agent, "not_supported", "load_dump", path=made / "dumps/pdb.dmp", engine="gdb"
    )


@pytest.mark.parametrize("fatal", ["attach", "disassemble"])
async def test_symbols_that_crash_the_engine_are_left_out(made, write, fatal):
    relay = write(
        "lldb-dap-relay.py",
        """
        import os, subprocess, sys
        engine, has_symbols = subprocess.Popen([sys.argv[1]], stdin=subprocess.PIPE, bufsize=0), False
        while data := os.read(0, 1 << 20):
            has_symbols |= b"app.pdb" in data
            if has_symbols and f'"{sys.argv[2]}"'.encode() in data:
                engine.kill()
                os._exit(139)
            engine.stdin.write(data)
        """,
    )
    adapter = {
        "command": sys.executable,
        "args": [str(relay), needs.program("lldb-dap", "lldb-dap-19"), fatal],
    }
    async with connected(adapters={"lldb-dap": adapter}) as agent:
        stop = await agent.snap("attach", dump=made / "dumps/pdb.dmp", symbol_paths=[made / "pdb"])
        if fatal != "attach":
            first = (await agent.raw("disassemble", format="json")).structured_content["snapshot"]
            stop = await agent.snap("wait")
            stop["notes"] = [*first.get("notes", ()), *stop.get("notes", ())]

    assert stop["stop_reason"] == "exception"
    assert any("reopened without its symbol files" in each for each in stop["notes"])


async def test_a_symbol_server_is_asked_once(made):
    files = {name: made / "pdb" / name for name in ("app.exe", "app.pdb")}
    with serving(files) as (url, asked):
        async with connected(symbol_paths=[f"srv*{url}"]) as agent:
            first = await agent("@diagnose", dump=made / "dumps/pdb.dmp")
            count = len(asked)
            second = await agent("@diagnose", dump=made / "dumps/pdb.dmp")

    assert first["frames"][1]["name"] == second["frames"][1]["name"] == "charge"
    assert len(asked) == count


async def test_a_stalled_server_costs_only_its_deadline(made):
    with serving({}, stalls=True) as (url, _):
        async with connected(symbol_timeout_ms=1000) as agent:
            loaded = await ask(agent, "load_dump", path=made / "dumps/pdb.dmp", symbol_paths=url)

    assert any("did not finish within 1 s" in each for each in loaded["warnings"])


@pytest.mark.parametrize("engine", dumps.ENGINES)
async def test_debuginfod_is_used_only_when_configured(agent, cores, engine, monkeypatch):
    needs.engine(engine)
    given = {"path": cores / "dumps/shipped.core", "engine": engine}
    with serving(
        {"executable": cores / "moved/renamed", "debuginfo": cores / "symbols/shipped.debug"}
    ) as served:
        url, asked = served
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        await ask(agent, "load_dump", **given)
        assert asked == []

        loaded = await ask(agent, "load_dump", **given, symbol_paths=url)

    assert "settle" in loaded["symbol_at_rip"]


async def test_breakpad_symbols_give_the_known_stack(agent, tmp_path):
    dump = shutil.copy(public("breakpad/minidump2.dmp"), tmp_path)
    with serving({"test_app.sym": public("breakpad/test_app.sym")}) as (url, asked):
        for source in (public("breakpad/test_app.sym"), url):
            found = await agent("@diagnose", dump=dump, symbol_paths=[source])

            assert "access violation writing 0x45 (0xc0000005) at 0x40429e" in found["verdict"]
            stack = [(each["name"].rpartition("::")[2], each["line"]) for each in found["frames"][:3]]
            assert stack == [("CrashFunction", 58), ("main", 65), ("__tmainCRTStartup", 327)]
            assert (found["dump"]["bitness"], found["dump"]["registers"]["eax"]) == (32, "0x45")
    assert SYM_KEY in asked


async def test_a_fail_fast_is_explained(agent):
    loaded = await ask(agent, "load_dump", path=public("breakpad/tiny-exe-fastfail.dmp"))

    assert (loaded["exception"]["code"], loaded["exception"]["parameters"]) == ("0xc0000409", ["0x7"])
    assert "fatal app exit" in loaded["exception"]["description"]
    assert len(await ask(agent, "list_threads")) == 4


async def test_lldb_s_own_dump_faults_where_lldb_expects(agent):
    loaded = await ask(agent, "load_dump", path=public("lldb/sigsegv.dmp"))

    assert (loaded["bitness"], loaded["exception"]["code"], loaded["rip"]) == (
        64,
        "0xc0000005",
        "0x7ff7a13110d9",
    )


async def test_handles_regions_modules_and_the_peb_are_read(agent):
    loaded = await ask(agent, "load_dump", path=public("breakpad/tiny-exe-with-cet-xsave.dmp"))

    counts = [len(await everything(agent, tool)) for tool in ("get_handles", "mem_list", "list_modules")]
    teb = (await ask(agent, "get_teb"))["addr"]
    assert (loaded["exception"], counts) == (None, [147, 557, 25])
    assert (await ask(agent, "get_peb"))["addr"] == (await ask(agent, "poi", addr=f"{teb}+0x60"))["value"]


async def test_a_crashpad_dump_opens_despite_its_own_streams(agent):
    found = await agent("@diagnose", dump=public("rust-minidump/simple-crashpad.dmp"))

    assert found["verdict"].startswith("no exception") and found["dump"]["modules"] == 40


async def test_a_cut_minidump_is_refused(agent, made, tmp_path):
    whole, chance = (made / "dumps/pdb.dmp").read_bytes(), random.Random(2)
    for _ in range(20):
        (tmp_path / "cut.dmp").write_bytes(whole[: chance.randrange(4, len(whole))])

        assert "truncated" in await refused(agent, "bad_request", "load_dump", path=tmp_path / "cut.dmp")
