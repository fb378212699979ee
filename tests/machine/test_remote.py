"""The machine-level tools through a gdb stub: remote programs, a kernel, and a Windows program."""

import socket
import subprocess

import pytest

from tests.machine.test_live import ADAPTERS, built, engine, pytestmark, w  # noqa: F401
from tests.support import needs, stubs
from tests.support.agent import PROGRAMS, answers, running, values

# ruff: noqa: F811


@pytest.fixture(params=["gdbserver", "lldb_server"])
def stub(request, engine):
    if (engine, request.param) == ("gdb", "lldb_server"):
        pytest.skip("gdb cannot read lldb-server's registers")
    return getattr(stubs, request.param)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    made = tmp_path_factory.mktemp("kernel") / "kernel.elf"
    flags = "-m32 -g -ffreestanding -fno-pic -nostdlib -static -Wl,-N,-Ttext=0x100000,--build-id=none"
    subprocess.run([needs.program("cc"), *flags.split(), PROGRAMS / "c/kernel.c", "-o", made], check=True)
    return made


async def test_a_remote_program_is_stepped_and_captured(w, built, engine, stub):
    async with stub(built["machine"]) as address:
        assert (await w.connect(options=address, path=built["machine"], engine=engine))["bitness"] == 64
        assert (await w.goto(expr="add"))["symbol"] == "machine!add"
        assert (await w.step_into())["symbol"] == "machine!add+0x1"
        assert (await w.step_out())["symbol"].startswith("machine!main+")
        await w.bp(expr="add")
        ended = await w.go()
        assert (ended["status"], ended["new_captures"]) == ("exited", 4)
        # lldb misreads the exit codes that gdbserver gives as one digit.
        assert ended["exit_code"] == 15 or (engine, stub) == ("lldb", stubs.gdbserver)
        assert ended["captures"][0]["registers"]["rdi"] == "0x2"


async def test_a_remote_program_lives_on_after_detach(w, built, engine, stub):
    async with running(built["echo"]) as process, stub(pid=process.pid) as address:
        await w.connect(options=address, path=built["echo"], engine=engine)
        await w.bp(expr="libc!write", action="break")
        await w.detach()
        assert await answers(process) == "14"


async def test_debug_attaches_to_a_stub(agent, built, engine, stub):
    async with stub(built["machine"]) as address:
        snap = await agent.snap(
            "attach",
            connect=address,
            program=built["machine"],
            adapter=ADAPTERS[engine],
            breakpoints=["add"],
        )
        assert values(snap)["step"] == "1"


async def test_a_kernel_is_stepped_captured_and_left_running(w, kernel, engine):
    async with stubs.qemu(kernel) as (address, runs):
        joined = await w.kernel_attach(connect_string=address, path=kernel, initial_break=True, engine=engine)
        assert (joined["type"], joined["bitness"], await runs()) == ("kernel", 32, False)
        await w.hw_bp(addr="tick", access="e", action="break", oneshot=True)
        assert (await w.go())["symbol"] == "kernel!tick"
        assert (await w.get_stack())["frames"][1]["symbol"].startswith("kernel!kmain+")
        assert (await w.step_into())["symbol"] == "kernel!tick+0x1"
        assert (await w.step_out())["symbol"].startswith("kernel!kmain+")
        counting = await w.bp(expr="tick")
        await w.bp(expr="tick+1", passcount=3, action="break", capture=False, oneshot=True)
        assert [each["registers"]["eax"] for each in (await w.go())["captures"]] == ["0x2", "0x3", "0x4"]
        await w.remove_bp(id=counting["id"])
        await w.hw_bp(addr="ticks", action="break")
        assert (await w.go())["reason"] == "breakpoint"
        assert (await w.poi(addr="ticks"))["value"] == "0x4"
        await w.detach()
        assert await runs()


@pytest.mark.parametrize("leaving", ["detach", "terminate", "server"])
async def test_a_kernel_is_never_left_frozen(w, kernel, engine, leaving):
    async with stubs.qemu(kernel) as (address, runs):
        await w.kernel_attach(connect_string=address, path=kernel, engine=engine)
        assert (await w.status())["state"] == "running"
        await w.goto(expr="tick")
        await w.bp(expr="tick", action="break")
        assert not await runs()
        await (w.agent.registry.close() if leaving == "server" else getattr(w, leaving)())
        assert await runs()


async def test_gdb_points_to_lldb_for_lldb_server(w, built):
    needs.debugger("gdb")
    async with stubs.lldb_server(built["machine"]) as address:
        asked = {"options": address, "path": built["machine"], "engine": "gdb"}
        assert "connect with lldb" in await w.fails("adapter_failed", "connect", **asked)


async def test_a_stub_that_is_not_there_is_named(w, engine):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        result = await w.agent.raw("@connect", options=f"gdb:{address}", engine=engine)
    assert result.is_error
    assert address in result.content[0].text


@pytest.mark.parametrize("form", ["net:port=50000,key={}", "gdb:127.0.0.1:1,key={}", "key={}"])
async def test_a_kdnet_key_is_in_no_reply_or_ledger_entry(w, home, form):
    key = "my.own.kd.words"
    for tool, parameter in (("@kernel_attach", "connect_string"), ("@connect", "options")):
        result = await w.agent.raw(tool, **{parameter: form.format(key)})
        assert result.is_error
        assert key not in str(result)
    kept = "".join(each.read_text() for each in home.rglob("*") if each.is_file())
    assert "kernel_attach" in kept
    assert key not in kept


async def test_a_windows_program_under_wine(w, tmp_path):
    needs.native_debugger()
    program = tmp_path / "windows.exe"
    compiler = needs.program("x86_64-w64-mingw32-gcc")
    subprocess.run([compiler, "-gdwarf-4", PROGRAMS / "c/windows.c", "-o", program], check=True)
    async with stubs.winedbg(program, tmp_path / "wine") as address:
        await w.connect(options=address, path=program)
        assert (await w.goto(expr="windows!add"))["symbol"] == "windows!add"
        assert (await w.step_into())["symbol"] == "windows!add+0x1"
        await w.bp(expr="add")
        ended = await w.go()
        assert (ended["status"], ended["new_captures"]) == ("exited", 4)
        assert ended["captures"][0]["registers"]["rcx"] == "0x2"
