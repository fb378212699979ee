"""The machine-level tools on live programs, with each engine."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

from haltpoint.process.system import WINDOWS
from haltpoint.tools.toolsets import tools_of
from haltpoint.tools.windbg.tool import ADAPTERS
from tests.support import needs
from tests.support.agent import PROGRAMS, answers, gone, holds, running, values
from tests.support.windbg import Windbg

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(
        (sys.platform, platform.machine()) not in (("linux", "x86_64"), ("win32", "AMD64")),
        reason="written for x86-64, on Linux and Windows",
    ),
]
elf = pytest.mark.skipif(WINDOWS, reason="needs an ELF file")
EXE = ".exe" * WINDOWS
ARGUMENT, ENTRY, LIBRARY = ("rcx", "mainCRTStartup", "ntdll") if WINDOWS else ("rdi", "_start", "libc")
BACKTRACE, SEGFAULT = ("k", "EXCEPTION_ACCESS_VIOLATION") if WINDOWS else ("bt", "SIGSEGV")


def build(source, program, *flags):
    """On Windows, with a PDB whatever the flags, since a program there has no symbols of its own."""
    compiler = "clang" if WINDOWS else "c++" if source.suffix == ".cpp" else "cc"
    own = ["-g", "-w", "-Wl,/INCREMENTAL:NO"] if WINDOWS else ["-pthread"]
    subprocess.run([needs.program(compiler), *flags, *own, source, "-o", program], check=True)
    return program


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, programs = tmp_path_factory.mktemp("built"), PROGRAMS / "c"
    return {
        "machine": build(programs / "machine.c", folder / f"machine{EXE}", "-g"),
        "bare": build(programs / "machine.c", folder / f"bare{EXE}"),
        "echo": build(programs / "echo.c", folder / f"echo{EXE}"),
        "shop": build(programs / "shop.c", folder / f"shop{EXE}", "-g"),
    }


@pytest.fixture(params=ADAPTERS)
def engine(request):
    if (request.param == "dbgeng") != WINDOWS:
        pytest.skip("DbgEng is run on Windows, and the others on Linux")
    needs.program("clang" if WINDOWS else "cc")
    return needs.engine(request.param)


@pytest.fixture
def w(agent):
    return Windbg(agent)


async def test_create_breaks_at_the_entry_point_and_steps_by_instruction(w, built, engine):
    assert (await w.status())["connected"] is False
    made = await w.create(path=built["bare"], engine=engine)
    assert (made["bitness"], (await w.get_bitness())["bits"]) == (64, 64)
    holds(await w.status(), connected=True, type="user", pid=made["pid"])
    assert (await w.get_pc())["symbol"] == f"bare!{ENTRY}"
    arrived = await w.goto(expr="BARE!add")
    assert arrived == {"rip": (await w.resolve(name="add"))["addr"], "symbol": "bare!add"}
    traced = (await w.trace(count=2))["instructions"]
    assert traced[0]["rip"] == arrived["rip"]
    assert traced[0]["instruction"].startswith(("push r", "sub rsp") if WINDOWS else "push rbp")
    stepped = await w.step_into()
    assert stepped["symbol"].startswith("bare!add+0x")
    await w.raw(cmd="t" if WINDOWS else "stepi")
    assert int((await w.get_pc())["value"], 16) > int(stepped["rip"], 16)
    assert (await w.step_over(count=2))["symbol"].startswith("bare!add+0x")
    frames = (await w.get_stack(frames=2))["frames"]
    assert (await w.step_out())["rip"] == frames[0]["return_addr"] == frames[1]["addr"]
    holds(await w.go(), status="exited", exit_code=15)
    assert await w.terminate() == {"status": "terminated"}


async def test_memory_registers_and_symbols(w, built, engine):
    await w.create(path=built["machine"], engine=engine)
    await w.goto(expr="add")
    greeting = (await w.resolve(name="machine!greeting"))["addr"]
    assert (await w.read_mem(addr=greeting[2:], size=6)).items() >= {
        "hex": "68656c6c6f00",
        "ascii": "hello.",
    }.items()
    assert (await w.read_str(addr="greeting+0x1"))["value"] == "ello"
    assert (await w.read_str(addr="wide", wide=True))["value"] == "wïde"
    assert (await w.poi(addr="pointer"))["value"] == greeting
    assert (await w.write_mem(addr="counter", data=r"\x28 00"))["bytes_written"] == 2
    assert (await w.read_ptr(addr="counter"))["values"] == ["0x28"]
    assert (await w.dump_mem(addr="counter", count=2))["output"].endswith("00000028 00000000")
    registers = await w.get_regs()
    assert (registers[ARGUMENT], registers["rsp"]) == ("0x1", (await w.get_sp())["value"])
    assert (
        (await w.set_reg(name=ARGUMENT, value="11"))["value"]
        == (await w.get_reg(name=f"@{ARGUMENT.upper()}"))["value"]
        == "0xb"
    )
    assert (await w.mem_info(addr="@rsp"))["info"]["protection"] == "rw-"
    assert any(each["protection"] == "r-x" for each in await w.mem_list())
    assert (await w.addr_to_symbol(addr="add+4"))["symbol"] == "machine!add+0x4"
    assert "machine.c:" in (await w.whereami())["description"]
    assert len((await w.disasm(count=3))["output"].splitlines()) == 3
    assert f"{LIBRARY}!qsort" in [each["name"] for each in await w.find_symbols(pattern=f"{LIBRARY}!qs*")]
    assert len(await w.find_symbols(pattern=f"{LIBRARY}!str*", count=2)) == 2
    assert "start=2" in w.notice
    module = (await w.list_modules())[0]
    assert module["name"] == f"machine{EXE}"
    assert (await w.read_mem(addr=module["base"], size=2))["ascii"] == ("MZ" if WINDOWS else ".E")
    state = await w.capture_state()
    assert (state["symbol_at_rip"], len(state["stack_at_rsp"]["hex"])) == ("machine!add", 128)
    assert "add" in (await w.raw(cmd=BACKTRACE))["output"]
    first, *_, other = await w.list_threads()
    assert await w.get_thread() == {"current_thread": first["id"]}
    await w.set_thread(id=other["id"])
    assert (await w.get_pc())["symbol"] == other["symbol_at_pc"] != first["symbol_at_pc"]
    assert (await w.go())["exit_code"] == 40 + 11 + 14


async def test_captures_carry_on_and_outlast_the_program(w, built, engine):
    await w.create(path=built["machine"], args="300", engine=engine)
    await w.bp(expr="add")
    ended = await w.go()
    assert (ended["status"], ended["new_captures"]) == ("exited", 300)
    held = await w.get_captures(start=298)
    assert (held["count"], [each["registers"][ARGUMENT] for each in held["captures"]]) == (
        300,
        ["0x12b", "0x12c"],
    )
    last = held["captures"][-1]
    assert (last["symbol_at_rip"], last["stack"][1]["symbol"].partition("+")[0]) == (
        "machine!add",
        "machine!main",
    )
    assert last["context_memory"]["code_at_rip"]["hex"].startswith(("50", "48") if WINDOWS else "55")
    await w.clear_captures()
    assert (await w.get_captures())["count"] == 0


async def test_passcount_condition_oneshot_and_switching(w, built, engine):
    await w.create(path=built["machine"], args="20", engine=engine)
    once = await w.bp(expr="add", action="break", passcount=3, oneshot=True)
    assert (await w.go())["bp_id"] == once["id"]
    assert ((await w.get_reg(name=ARGUMENT))["value"], await w.list_bps()) == ("0x3", [])
    chosen = await w.bp(expr="add", action="break", condition=f"@{ARGUMENT} % 5 == 0", capture=False)
    await w.go()
    assert (await w.get_reg(name=ARGUMENT))["value"] == "0x5"
    await w.disable_bp(id=chosen["id"])
    holds((await w.list_bps())[0], enabled=False, hits=1)
    await w.enable_bp(id=chosen["id"])
    assert (await w.go())["reason"] == "breakpoint"
    await w.remove_bp(id=chosen["id"])
    await w.bp(expr="add", condition="no_such_thing > 1")
    assert "no_such_thing" in (await w.go())["message"]


async def test_hardware_breakpoints(w, built, engine):
    await w.create(path=built["machine"], engine=engine)
    await w.hw_bp(addr="counter", size=8)
    await w.hw_bp(addr="add", access="e", action="break", capture=False, oneshot=True)
    assert (await w.go())["symbol"] == "machine!add"
    for offset in (0, 8, 16):
        await w.hw_bp(addr=f"spare+{offset:#x}", access="r")
    assert "hardware" in await w.fails("bad_request", "hw_bp", addr="spare+0x18")
    ended = await w.go()
    assert (ended["exit_code"], ended["new_captures"]) == (15, 5)


async def test_bad_input_is_named_and_the_session_lives(w, built, engine, tmp_path):
    assert "create" in await w.fails("no_session", "get_regs")
    await w.fails("adapter_failed", "create", path=PROGRAMS / "go" / "go.mod", engine=engine)
    await w.create(path=built["machine"], engine=engine)
    assert "0x8" in await w.fails("bad_request", "read_mem", addr="8")
    assert "0x8" in await w.fails("bad_request", "bp", expr="8")
    assert "no register" in await w.fails("bad_request", "get_reg", name="zork")
    assert "hexadecimal" in await w.fails("bad_request", "write_mem", addr="counter", data="xyz")
    assert "no breakpoint" in await w.fails("bad_request", "remove_bp", id=77)
    assert (await w.resolve(name="zork"))["addr"] is None
    touched = tmp_path / "touched"
    for text in (
        f"x\nshell touch {touched}",
        f"`platform shell touch {touched}`",
        f"$_shell('touch {touched}')",
        f"x; .logopen {touched}",
    ):
        await w.fails("bad_request", "bp", expr=text)
        assert await w.find_symbols(pattern=text) == []
    assert not touched.exists()
    assert (await w.go())["exit_code"] == 15


async def test_timeout_leaves_it_running_and_a_question_breaks_in(w, built, engine):
    made = await w.create(path=built["machine"], args="1 wait", initial_break=False, engine=engine)
    assert ((await w.go(timeout=500))["status"], (await w.status())["state"]) == ("timeout", "running")
    await w.bp(expr="add")
    assert (await w.status())["state"] == "running"
    assert (await w.get_stack())["count"] > 1
    await w.terminate()
    assert await gone(made["pid"])


async def test_detaching_with_breakpoints_set_does_no_harm(w, built, engine):
    needs.attaching()
    async with running(built["echo"]) as process:
        assert any(each["pid"] == process.pid for each in await w.list_processes())
        assert (await w.attach(pid=process.pid, engine=engine))["pid"] == process.pid
        await w.bp(expr="answer", action="break")
        process.stdin.write(b"4\n")
        assert (await w.go())["symbol"] == "echo!answer"
        await w.hw_bp(addr="@rsp-8", size=8)
        await w.detach()
        assert await process.stdout.readline() == f"8{os.linesep}".encode()
        assert await answers(process) == "14"


async def test_debug_shares_the_machine_level(agent, w, built, engine):
    shop = PROGRAMS / "c" / "shop.c"
    await agent(
        "launch", program=built["shop"], adapter=ADAPTERS[engine], breakpoints=f"{shop}:/mark: print/"
    )
    assert values((await agent("registers"))["registers"])["rip"] == (await w.get_pc())["value"]
    assert "rbx=0x7" in await agent.text("registers", name="rbx", value=7)
    assert "shop!fee" in await agent.text("symbols", pattern="shop!fe?")
    assert "checkout" in await agent.text("command", text=BACKTRACE)
    await agent("write_memory", memory_reference="&total", data="2a000000")
    assert (await agent.snap("continue"))["output"].splitlines() == ["total 42"]


async def test_cpp_names_and_a_crash_during_go(w, engine, write, tmp_path):
    source = write(
        "shop.cpp",
        """
        namespace shop {
        int add(int k) { return k; }
        int add(double k) { return k; }
        template <class T> T twice(T v) { return v * 2; }
        }
        int main() { *(volatile int *)8 = shop::add(1) + shop::add(2.0) + shop::twice(3); }
        """,
    )
    await w.create(path=build(source, tmp_path / f"shop{EXE}", "-g"), engine=engine)
    assert "shop::add(double) or shop::add(int)" in await w.fails("bad_request", "bp", expr="shop::add")
    whole = (await w.resolve(name="shop::add(int)"))["addr"]
    assert (await w.goto(expr="shop::add(int)" if WINDOWS else "_ZN4shop3addEi"))["rip"] == whole
    assert (await w.resolve(name="shop::twice<int>"))["addr"] == (await w.goto(expr="shop::twice"))["rip"]
    crash = await w.go()
    assert (crash["exception"]["type"], crash["symbol"].partition("+")[0]) == (SEGFAULT, "shop!main")
    assert (await w.get_stack())["frames"][0]["return_addr"] != "0x0"


@elf
async def test_a_stripped_32_bit_program(w, engine, write, tmp_path):
    source = write("small.c", "void _start(void) { volatile int *top = 0; *top = 1; }")
    flags = ["-m32", "-s", "-nostdlib", "-static", "-fno-pic"]
    subprocess.run([needs.program("cc"), *flags, source, "-o", tmp_path / "small"], check=True)
    assert (await w.create(path=tmp_path / "small", engine=engine))["bitness"] == 32
    assert (await w.get_regs())["esp"] == (await w.get_reg(name="rsp"))["value"]
    assert (await w.poi(addr="@rsp"))["value"] == "0x1"  # argc, and nothing of the next word
    assert (await w.step_into())["symbol"].startswith("small+0x")
    assert (await w.go())["exception"]["type"] == "SIGSEGV"


async def test_attach_by_name(w, built, engine, tmp_path):
    needs.attaching()
    program = shutil.copy(built["echo"], tmp_path / f"echo{os.getpid()}{EXE}")
    async with running(program) as process:
        assert (await w.attach(name=program.name, engine=engine))["pid"] == process.pid
        await w.detach()
        assert await answers(process) == "14"


async def test_a_live_windows_process_and_its_dump(w, built, engine, tmp_path):
    await w.create(path=built["machine"], engine=engine)
    if engine != "dbgeng":
        assert "Windows" in await w.fails("not_supported", "get_peb")
        return
    await w.goto(expr="add")
    teb, counter = (await w.get_teb())["addr"], (await w.get_pc())["value"]
    assert (await w.poi(addr=f"{teb}+0x60"))["value"] == (await w.get_peb())["addr"]
    assert "File" in [each["type"] for each in await w.get_handles()]
    await w.set_reg(name="rip", value="8")
    assert (await w.go())["exception"]["type"] == SEGFAULT
    await w.set_reg(name="rip", value=counter)
    await w.raw(cmd=f'.dump /ma "{(tmp_path / "crash.dmp").as_posix()}"')
    await w.terminate()
    loaded = await w.load_dump(path=tmp_path / "crash.dmp", program=built["machine"], engine=engine)
    assert (loaded["exception"]["name"], "analysis" in loaded) == (SEGFAULT, True)
    assert "machine!main" in str(await w.get_stack())


def test_the_toolset_has_the_55_names_of_windbg_mcp():
    names = """status list_processes create attach kernel_attach load_dump connect detach terminate go
        step_into step_over step_out goto trace bp hw_bp list_bps remove_bp enable_bp disable_bp get_captures
        clear_captures capture_state read_mem write_mem read_ptr poi read_str dump_mem mem_info mem_list
        get_regs get_reg set_reg get_pc get_sp resolve find_symbols addr_to_symbol disasm whereami
        list_modules module_info get_exports get_imports list_threads get_thread set_thread get_stack get_teb
        get_peb get_handles get_bitness raw"""
    assert sorted(tools_of(["windbg"])) == sorted(names.split())
    assert len(names.split()) == 55
