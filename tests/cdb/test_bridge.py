"""DbgEng, end to end, with a stand-in for cdb and kd. `tests/machine` runs it on the real ones."""

import asyncio
import contextlib
import ctypes
import json
import struct
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import dumps
from tests.support.agent import PROGRAMS, connected, gone, holds, running, served, values
from tests.support.windbg import Windbg

pytestmark = pytest.mark.anyio
STAND_IN = Path(__file__).parents[1] / "support" / "cdb_standin.py"
SOURCE = PROGRAMS / "c" / "machine.c"
PROGRAM = sys.executable  # The stand-in runs nothing.
KEY = "2steg4fzbj2sz.23418vzkd4ko3.1g34ou07z4pev.1sp3yo9yz874p"
KDNET = f"net:port=50000,key={KEY}"
LEFT_RUNNING = [{"ending": "ctrl-b", "is_running": True, "points": 0}]

breaks_in = pytest.mark.skipif(
    sys.platform == "win32" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version"),
    reason="Wine cannot send Ctrl+Break",
)


class Scene:
    def __init__(self, folder, monkeypatch):
        self.file, self.monkeypatch = folder / "log", monkeypatch

    def script(self, **options):
        self.monkeypatch.setenv("CDB_STANDIN", json.dumps({"log": str(self.file), **options}))

    @contextlib.asynccontextmanager
    async def open(self, settings=None, **options):
        self.script(**options)
        own = {"command": getattr(sys, "_base_executable", PROGRAM), "args": [str(STAND_IN)]}
        own["launch_args"] = {"encoding": options.get("encoding", "utf-8")}
        async with connected(adapters={"dbgeng": own}, **(settings or {})) as agent:
            yield agent, Windbg(agent)

    async def until_slow(self, agent):
        async with asyncio.timeout(20):
            while not (self.file.exists() and self.logged("slow")):
                await agent("wait", timeout_ms=100)

    def logged(self, key):
        entries = map(json.loads, self.file.read_text(encoding="utf-8").splitlines())
        return [each if key == "ending" else each[key] for each in entries if key in each]


@pytest.fixture
def scene(tmp_path, monkeypatch):
    return Scene(tmp_path, monkeypatch)


@pytest.fixture
def kernel_dump(tmp_path):
    path = tmp_path / "MEMORY.DMP"
    path.write_bytes(b"PAGEDU64" + struct.pack("<48xI4x4Q", 0xD1, 0x10, 2, 0, 0x8040) + bytes(4000))
    return path


@pytest.mark.parametrize(
    ("processor", "bits", "argument"), [("x64", 64, "rcx"), ("x86", 32, "ecx"), ("arm64", 64, "x0")]
)
async def test_the_machine_level_tools(scene, processor, bits, argument):
    async with scene.open(processor=processor) as (_, w):
        assert (await w.create(path=PROGRAM, engine="dbgeng"))["bitness"] == bits
        assert (await w.get_pc())["symbol"] == "app!mainCRTStartup"
        arrived = await w.goto(expr="APP.exe!add")
        assert arrived == {"rip": (await w.resolve(name="add"))["addr"], "symbol": "app!add"}
        assert (await w.get_regs())[argument] == "0x1"
        assert (await w.set_reg(name=argument, value="11"))["value"] == "0xb"
        assert "no register" in await w.fails("bad_request", "get_reg", name="zork")
        await w.write_mem(addr="counter", data="28")
        assert (await w.poi(addr="app!counter"))["value"] == "0x28"
        assert (await w.read_str(addr="counter+8"))["value"] == "hello"
        assert "cannot be read" in (await w.read_mem(addr="counter+0x1d", size=16))["more"]
        assert "0x8" in await w.fails("bad_request", "read_mem", addr="8")
        assert "Memory access" in await w.fails("bad_request", "write_mem", addr="8", data="00")
        assert (await w.step_into())["symbol"] == "app!add+0x4"
        assert "machine.c:" in (await w.whereami())["description"]
        assert len((await w.disasm(count=3))["output"].splitlines()) == 3
        frames = (await w.get_stack())["frames"]
        assert [each["symbol"] for each in frames] == [
            "app!add+0x4",
            "app!main+0xc",
            "app!mainCRTStartup+0x4",
        ]
        assert len((await w.capture_state())["stack_at_rsp"]["hex"]) == 128
        assert (await w.step_out())["rip"] == frames[0]["return_addr"]
        assert [each["name"] for each in await w.list_modules()] == ["app.exe", "ntdll.dll"]
        assert [each["name"] for each in await w.find_symbols(pattern="ntdll!Dbg*Point")] == [
            "ntdll!DbgBreakPoint"
        ]
        assert (await w.mem_info(addr="@rsp"))["info"]["protection"] == "rw-"
        assert (await w.list_threads())[0]["teb"] == (await w.get_teb())["addr"] == "0x31e000"
        assert await w.get_peb() == {"addr": "0x31d000"}
        assert await w.get_handles() == [{"handle": "0x4", "type": "Event", "name": ""}]
        assert "app!main+0xc" in (await w.raw(cmd="k"))["output"]
        holds(await w.go(), exit_code=40 + 11 + 14, output="total is ready\n")


async def test_captures_cost_no_command_each(scene):
    async with scene.open(rounds=300) as (_, w):
        await w.create(path=PROGRAM, engine="dbgeng")
        await w.bp(expr="add")
        before = len(scene.logged("line"))
        assert (await w.go())["new_captures"] == 300
        assert len(scene.logged("line")) - before < 10
        last = (await w.get_captures(start=299))["captures"][0]
        assert (last["registers"]["rcx"], last["stack"][1]["symbol"]) == ("0x12c", "app!main+0xc")
        assert last["context_memory"]["code_at_rip"]["hex"] == "90" * 32


async def test_breakpoints_at_one_address_keep_their_own_options(scene):
    async with scene.open(rounds=20) as (_, w):
        await w.create(path=PROGRAM, engine="dbgeng")
        await w.bp(expr="add", oneshot=True)
        third = await w.bp(expr="add", action="break", passcount=3, oneshot=True, capture=False)
        fives = await w.bp(expr="add", action="break", condition="@rcx % 5 == 0", capture=False)
        holds(await w.go(), bp_id=third["id"], new_captures=1)
        assert (await w.get_reg(name="rcx"))["value"] == "0x3"
        assert (await w.go())["bp_id"] == fives["id"]
        assert [(each["id"], each["hits"]) for each in await w.list_bps()] == [(fives["id"], 1)]
        await w.disable_bp(id=fives["id"])
        wrong = await w.bp(expr="add", condition="no_such_thing > 1")
        assert "no_such_thing" in (await w.go())["message"]
        await w.remove_bp(id=wrong["id"])
        for offset in range(4):
            await w.hw_bp(addr=f"counter+{8 * offset:#x}", size=8)
        assert "hardware" in await w.fails("bad_request", "hw_bp", addr="counter+0x20")
        assert (await w.go())["new_captures"] == 15


async def test_a_long_array_is_read_past_its_first_page(scene):
    async with scene.open() as (agent, _):
        await agent("launch", program=PROGRAM, adapter="dbgeng", breakpoints="add")
        for size, start, names in ((102, 99, ["[99]", "[100]", "[101]"]), (2000, 999, ["[999]", "(more)"])):
            reference = (await agent("evaluate", expression=f"items{size}"))["variables_ref"]
            listed = await agent("variables", variables_ref=reference, start=start)
            assert list(values(listed["variables"])) == names


async def test_debug_works_by_line(scene):
    async with scene.open() as (agent, _):
        stop = await agent.snap("launch", program=PROGRAM, adapter="dbgeng", breakpoints="add if step == 2")
        assert (stop["location"]["function"], values(stop)["step"]) == ("add", "2")
        assert "counter += step" in await agent.text("source")
        pair = next(each for each in stop["locals"] if each["name"] == "pair")
        assert values((await agent("variables", variables_ref=pair["variables_ref"]))["variables"]) == {
            "left": "1",
            "right": "2",
        }
        assert await agent.value("counter + step") == "3"
        assert "zork" in await agent.fails("bad_request", "evaluate", expression="zork")
        assert (await agent("set_variable", name="step", value="12"))["value"] == "12"
        assert (await agent.snap("step_out"))["location"]["function"] == "main"
        await agent("step_over")
        assert values(await agent.snap("step_in"))["step"] == "3"
        await agent("set_data_breakpoints", watch_name="counter")
        assert (await agent.snap("continue"))["stop_reason"] == "data breakpoint"
        await agent("set_data_breakpoints", data_breakpoints=[])
        await agent("breakpoints", add=[f"{SOURCE}:/return counter %/", "plug!greet"])
        assert (await agent.snap("continue"))["location"]["function"] == "plug!greet"
        assert (await agent.snap("continue"))["location"]["function"] == "main"
        assert (await agent.snap("continue"))["exit_code"] == 25


async def test_diagnose_gives_a_crash_in_words(scene):
    async with scene.open(ending="crash") as (agent, _):
        found = await agent("@diagnose", program=PROGRAM, adapter="dbgeng")
    assert found["verdict"].startswith("crash: EXCEPTION_ACCESS_VIOLATION: access violation writing 0x8")
    assert found["frames"][0]["name"] == "main"


@breaks_in
async def test_a_running_program_takes_breakpoints_and_pauses_on_its_own_thread(scene):
    async with scene.open(ending="wait") as (agent, w), running(PROGRAM, "-c", "print(); input()") as process:
        await w.attach(pid=process.pid, engine="dbgeng", initial_break=False)
        assert (await w.go(timeout=300))["status"] == "timeout"
        await w.bp(expr="add")
        await agent("breakpoints", add="main")
        assert (await w.status())["state"] == "running"
        assert [each["id"] for each in await w.list_threads()] == [0x2BC]
        assert (await w.get_pc())["symbol"] == "ntdll!NtDelayExecution"
        await w.detach()
    assert scene.logged("ending") == [{"ending": "qd", "is_running": False, "points": 0}]


@breaks_in
async def test_a_timeout_keeps_partial_output_and_the_session(scene):
    async with scene.open({"request_timeout_ms": 7000}) as (_, w):
        await w.create(path=PROGRAM, engine="dbgeng")
        await w.raw(cmd="t\n\nt")
        assert (await w.get_pc())["symbol"] == "app!main+0x4"
        cut = await w.raw(cmd="!endless")
        assert cut["output"].startswith("still going\n")
        assert "interrupted after" in cut["output"]
        assert (await w.step_into())["symbol"] == "app!main+0x8"


async def test_unknown_output_is_an_error_that_quotes_it(scene):
    async with scene.open(answers={"!vadump": "Region 0x1000: quite large"}) as (_, w):
        await w.create(path=PROGRAM, engine="dbgeng")
        assert "Region 0x1000: quite large" in await w.fails("adapter_failed", "mem_list")
        assert (await w.get_bitness())["bits"] == 64


async def test_a_debugger_that_cannot_start_is_quoted(scene):
    async with scene.open(failure="Cannot execute 'app.exe', Win32 error 0n2") as (_, w):
        assert "Win32 error 0n2" in await w.fails("adapter_failed", "create", path=PROGRAM, engine="dbgeng")


@pytest.mark.parametrize(("encoding", "folder"), [("cp850", "Größe"), ("cp932", "表ソース")])
async def test_output_in_a_code_page_is_decoded(scene, encoding, folder):
    source = f"C:\\{folder}\\machine.c"
    async with scene.open(encoding=encoding, source=source) as (_, w):
        await w.create(path=PROGRAM, engine="dbgeng")
        assert source in (await w.whereami(addr="add"))["description"]
        assert (await w.raw(cmd=f".echo {folder}"))["output"] == folder
        assert encoding in await w.fails("bad_request", "raw", cmd=".echo ก")


@pytest.mark.parametrize(
    "text", ["x; .shell ran", 'x"; .shell ran; "', "x\n.shell ran", "1)) } .shell ran {((1", "x`.shell ran"]
)
async def test_only_raw_runs_a_callers_text(scene, text):
    async with scene.open() as (agent, w):
        await agent("launch", program=PROGRAM, adapter="dbgeng")
        assert await w.find_symbols(pattern=text) == []
        assert (await w.resolve(name=text))["addr"] is None
        await w.fails("bad_request", "bp", expr="add", condition=text)
        await w.fails("bad_request", "get_reg", name=text)
        await agent.fails("bad_request", "evaluate", expression=text)
        assert (await agent.raw("set_variable", name="n", value=text)).is_error
        await agent.raw("set_function_breakpoints", functions=[text])
        await agent.raw("set_breakpoints", file=f"{text}/machine.c", lines=[3])
        await agent.raw("set_breakpoints", file=f"{text}.c", lines=[3])
        assert (await agent.snap("continue"))["state"] in ("stopped", "terminated")
    assert not [line for line in scene.logged("line") if ".shell" in line]


@pytest.mark.parametrize("leaving", ["@detach", "@terminate", "terminate", "disconnect"])
async def test_a_kernel_is_left_running_and_its_key_untold(scene, home, leaving):
    async with scene.open({"redact_secrets": False}, ending="wait") as (agent, w):
        joined = await w.kernel_attach(connect_string=KDNET, initial_break=True)
        await w.bp(expr="nt!add", action="break")
        replies = [joined, await w.go(), await w.raw(cmd="vercommand"), await agent("sessions")]
        assert "detach" in await w.fails("bad_request", "raw", cmd="k; q")
        replies.append(await agent.raw(leaving))
    assert joined["connect_string"] == "net:port=50000,key=***"
    assert scene.logged("argv")[0][-2:] == ["-k", KDNET]
    assert scene.logged("ending") == LEFT_RUNNING
    ledger = "".join(each.read_text(encoding="utf-8") for each in home.rglob("ledger*.jsonl"))
    assert "net:port=50000" in ledger
    assert KEY not in (str(replies) + ledger).lower()


async def test_a_kernel_runs_on_when_the_server_is_killed(scene, write):
    scene.script(ending="wait")
    command = json.dumps([getattr(sys, "_base_executable", PROGRAM), str(STAND_IN)])
    config = write("config.toml", f"adapters.dbgeng.command = {command}")
    before = set(psutil.Process().children())
    async with served("--toolset", "windbg", "--config", str(config)) as agent:
        (server,) = set(psutil.Process().children()) - before
        await Windbg(agent).kernel_attach(connect_string=KDNET, initial_break=True)
        await Windbg(agent).bp(expr="add")
        server.kill()
        assert await gone(*scene.logged("pid"), seconds=15)
    assert scene.logged("ending") == LEFT_RUNNING


async def test_a_kernel_that_is_not_there_is_waited_for_and_let_go(scene):
    async with scene.open(never_connects=True) as (agent, _):
        assert (await agent.snap("attach", connect=KDNET, timeout_ms=300))["state"] == "starting"
        async with asyncio.timeout(20):
            while not scene.file.exists():
                await agent("wait", timeout_ms=100)
        await agent("disconnect")
        assert await gone(*scene.logged("pid"))


async def test_a_kernel_that_stops_again_as_it_is_let_go_is_let_go_again(scene):
    async with scene.open(ending="wait", late_breaks=1) as (_, w):
        await w.kernel_attach(connect_string=KDNET, initial_break=True)
        await w.detach()
    assert scene.logged("ending") == LEFT_RUNNING


@pytest.mark.parametrize("slow", ["start", ".reload"])
@breaks_in
async def test_a_kernel_is_let_go_while_its_symbols_still_load(scene, slow):
    async with scene.open(ending="wait", slow=slow) as (agent, _):
        await agent("attach", connect=KDNET, timeout_ms=100)
        await scene.until_slow(agent)
        await agent("disconnect")
    assert scene.logged("ending") == LEFT_RUNNING


async def test_a_kernels_modules_and_registers(scene):
    async with scene.open(ending="wait") as (_, w):
        await w.kernel_attach(connect_string=KDNET, initial_break=True)
        assert [each["name"] for each in await w.list_modules()] == ["nt", "hal.dll"]
        assert (await w.set_reg(name="rcx", value="0x80000000"))["value"] == "0x80000000"
        assert "detach" in await w.fails("bad_request", "raw", cmd="\x02")


@pytest.mark.parametrize("written", ["kd -k net:port=1,key=", "net:port=1,kye=", "tcp:port=1,password="])
async def test_a_mistyped_connection_string_is_not_quoted(scene, home, written):
    async with scene.open({"redact_secrets": False}) as (agent, w):
        said = await agent.fails("bad_request", "attach", connect=written + KEY)
        said += await w.fails("bad_request", "kernel_attach", connect_string=written + KEY)
    assert KEY not in said + "".join(each.read_text("utf-8") for each in home.rglob("ledger*.jsonl"))


async def test_a_short_password_is_hidden_without_harm_to_numbers(scene):
    async with scene.open() as (_, w):
        await w.connect(options="tcp:server=127.0.0.1,port=1,password=1234", path="C:\\app.exe")
        assert (await w.get_pc())["value"] == "0x7ff612341000"
        assert "PASSWORD=***" in (await w.raw(cmd="vercommand"))["output"]


async def test_a_stop_that_cannot_be_read_leaves_the_session(scene):
    async with scene.open(ending="crash", answers={".exr -1": "Something new"}) as (agent, w):
        await agent("launch", program=PROGRAM, adapter="dbgeng")
        said = await agent.text("continue")
        assert "Something new" in said
        assert "EXCEPTION_ACCESS_VIOLATION" in said
        assert (await w.get_pc())["symbol"] == "app!main+0x10"


@breaks_in
async def test_a_missed_break_in_is_asked_for_again(scene):
    async with scene.open(ending="wait", missed_breaks=1) as (_, w):
        await w.kernel_attach(connect_string=KDNET)
        assert (await w.get_pc())["symbol"]


async def test_a_command_that_asks_for_input_leaves_the_session(scene):
    async with scene.open({"request_timeout_ms": 4000}) as (_, w):
        await w.create(path=PROGRAM, engine="dbgeng")
        assert "still busy" not in (await w.raw(cmd="a"))["output"]
        assert (await w.get_pc())["symbol"] == "app!mainCRTStartup"


async def test_a_callers_own_breakpoint_ends_a_step_as_a_breakpoint(scene):
    async with scene.open() as (agent, w):
        await agent("launch", program=PROGRAM, adapter="dbgeng", breakpoints="main")
        await w.raw(cmd=f'bp0 {(await w.resolve(name="add"))["addr"]} ""')
        assert (await agent.snap("step_out"))["stop_reason"] == "breakpoint"


async def test_no_break_instruction_is_written_into_a_variable(scene):
    async with scene.open() as (agent, _):
        await agent("launch", program=PROGRAM, adapter="dbgeng")
        assert "is a variable" in await agent.text("breakpoints", add="counter")
    assert not [line for line in scene.logged("line") if " 0x7ff612343000 " in line and line[:2] == "bp"]


async def test_a_bugcheck_stops_a_live_kernel(scene):
    async with scene.open(ending="crash") as (_, w):
        await w.kernel_attach(connect_string="com:pipe,port=\\\\.\\pipe\\vm,resets=0")
        assert (await w.go())["exception"]["type"] == "DRIVER_IRQL_NOT_LESS_OR_EQUAL"


async def test_a_kernel_dump_gives_its_bugcheck_and_the_analysis(scene, kernel_dump, monkeypatch):
    monkeypatch.setenv("_NT_SYMBOL_PATH", "srv*cache*https://symbols.example")
    async with scene.open() as (agent, w):
        loaded = await w.load_dump(path=kernel_dump, symbol_paths="https://other.example")
        assert "dump" in await w.fails("wrong_state", "go")
        text = await agent.text("@diagnose", dump=kernel_dump)
    assert (loaded["exception"]["code"], loaded["symbol_at_rip"]) == ("0xd1", "nt!add+0x4")
    assert (loaded["analysis"]["image"], loaded["without_symbols"]) == ("toy.sys", ["hal"])
    assert scene.logged("symbols")[0].endswith(";srv*https://other.example;srv*cache*https://symbols.example")
    assert text.startswith("crash: bugcheck 0xd1 (DRIVER_IRQL_NOT_LESS_OR_EQUAL)")
    assert "bucket AV_toy!add" in text


async def test_a_minidump_is_shown_at_its_exception(scene, tmp_path_factory):
    made = dumps.once(tmp_path_factory, "minidumps", dumps.make_minidumps)
    async with scene.open() as (_, w):
        loaded = await w.load_dump(path=next(made.glob("**/*.dmp")), engine="dbgeng")
    assert (loaded["exception"]["name"], loaded["engine"]) == ("EXCEPTION_ACCESS_VIOLATION", "dbgeng")
    assert loaded["analysis"]["symbol"] == "app!add+4"


async def test_a_process_server_takes_the_next_target(scene):
    server = "tcp:server=127.0.0.1,port=1,password=sesame"
    async with scene.open() as (_, w):
        assert (await w.connect(options=server))["options"].endswith("password=***")
        await w.attach(name="app.exe")
        await w.detach()
        assert (await w.connect(options=server, path="C:\\app.exe"))["status"] == "connected"
        assert "space" in await w.fails("bad_request", "connect", options=f'{server} -c ".shell"')
    attached, created = (each[each.index("-premote") + 1 :] for each in scene.logged("argv"))
    assert (attached, created[0], created[-1]) == ([server, "-pd", "-pn", "app.exe"], server, "C:\\app.exe")
