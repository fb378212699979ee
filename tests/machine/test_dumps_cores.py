"""ELF cores, in both engines."""

import random
import struct

import pytest

from tests.support import dumps, needs
from tests.support.agent import line_of, named, values
from tests.support.dumps import CRASH, ENGINES, ask, everything, refused

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="session")
def cores(tmp_path_factory):
    return dumps.once(tmp_path_factory, "cores", dumps.make_cores)


@pytest.fixture(params=ENGINES)
def engine(request):
    return needs.engine(request.param)


async def test_diagnose_gives_the_signal_source_values_and_other_threads(agent, cores, engine):
    found = await agent("@diagnose", dump=cores / "fault.core", adapter=ENGINES[engine])

    assert found["verdict"].startswith("crash: SIGSEGV") and "fault address: 0x10" in found["verdict"]
    top, caller = found["frames"][:2]
    assert (top["name"], top["line"], caller["name"]) == ("settle", line_of(CRASH, "fault"), "main")
    assert values(top["locals"])["amount"] == "42"
    assert named(found["related"][0]["frames"], "idle")
    assert "notes" not in found or not any("doubtful" in each for each in found["notes"])


async def test_an_abort_is_shown_at_its_caller(agent, cores, engine):
    found = await agent("@diagnose", dump=cores / "abort.core", adapter=ENGINES[engine])

    assert found["verdict"].startswith("crash: SIGABRT")
    assert found["frames"][0]["line"] == line_of(CRASH, "abort")


async def test_attach_stops_on_the_exception_and_refuses_to_move(agent, cores, engine):
    stop = await agent.snap("attach", dump=cores / "fault.core", adapter=ENGINES[engine])

    assert (stop["stop_reason"], stop["exception"]["type"]) == ("exception", "SIGSEGV")
    for action in ("continue", "step_over", "step_out", "restart"):
        assert "is a dump" in await agent.fails("wrong_state", action)
    assert "is a dump" in await agent.fails("wrong_state", "set_variable", name="amount", value="1")
    assert "is a dump" in await agent.fails("wrong_state", "breakpoints", add=["main"])
    assert await agent.value("order->id") == "7"
    assert (await agent.snap("disconnect"))["state"] == "terminated"


async def test_the_reading_tools_work_on_a_core(agent, cores, engine):
    loaded = await ask(agent, "load_dump", path=cores / "fault.core", engine=engine)

    assert loaded["symbol_at_rip"].startswith("crash!settle+") and loaded["exception"]["address"] == "0x10"
    assert (await ask(agent, "status"))["type"] == "crash"
    assert (await ask(agent, "get_bitness"))["bits"] == loaded["bitness"]
    assert (await ask(agent, "get_pc"))["value"] == loaded["rip"]
    assert (await ask(agent, "get_sp"))["value"] in (await ask(agent, "get_regs")).values()
    assert (await ask(agent, "read_str", addr="crash!banner"))["value"] == "made for a core"
    assert (await ask(agent, "read_mem", addr="banner", size=4))["ascii"] == "made"
    assert "6564616d" in (await ask(agent, "dump_mem", addr="banner"))["output"]
    assert (await ask(agent, "poi", addr="heap"))["value"] == "0x0"
    assert "w" in (await ask(agent, "mem_info", addr="@rsp"))["info"]["protection"]
    assert loaded["rip"] in (await ask(agent, "disasm"))["output"]
    assert "crash.c" in (await ask(agent, "whereami"))["description"]
    assert [each["name"] for each in await ask(agent, "find_symbols", pattern="crash!sett*")] == [
        "crash!settle"
    ]
    assert (await ask(agent, "get_stack"))["frames"][1]["line"] == line_of(CRASH, "call")
    assert (await ask(agent, "capture_state"))["rip"] == loaded["rip"]
    assert named(await ask(agent, "list_modules"), "crash")
    other = (await ask(agent, "list_threads"))[1]
    await ask(agent, "set_thread", id=other["id"])
    assert any("idle" in each["symbol"] for each in (await ask(agent, "get_stack"))["frames"])
    assert "is a dump" in await refused(agent, "wrong_state", "go")
    assert "Windows" in await refused(agent, "not_supported", "get_peb")
    assert "core file" in await refused(agent, "not_supported", "get_handles")


@pytest.mark.parametrize("is_live", [False, True])
async def test_a_module_s_file_gives_addresses_that_the_engine_agrees_with(agent, cores, engine, is_live):
    if is_live:
        await ask(agent, "create", path=cores / "crash", engine=engine)
    else:
        await ask(agent, "load_dump", path=cores / "fault.core", engine=engine)

    info = await ask(agent, "module_info", name="CRASH")

    assert info["entry_point"] == (await ask(agent, "resolve", name="crash!_start"))["addr"]
    assert named(info["sections"], ".text")
    assert any(each.endswith(" abort") for each in await ask(agent, "get_imports", name="crash"))
    address = (await ask(agent, "resolve", name="libc!abort"))["addr"]
    assert f"{address} abort" in await everything(agent, "get_exports", name="libc")
    assert "Did you mean crash" in await refused(agent, "bad_request", "module_info", name="crush")
    if is_live:
        assert [each["handle"] for each in await ask(agent, "get_handles")][:3] == ["0x0", "0x1", "0x2"]


async def test_a_missing_executable_is_named_and_makes_the_stack_doubtful(agent, cores, engine):
    found = await agent("@diagnose", dump=cores / "dumps/shipped.core", adapter=ENGINES[engine])

    notes = " ".join(found["notes"])
    assert found["verdict"].startswith("crash: SIGSEGV")
    assert "shipped was not found" in notes and "doubtful after frame 0" in notes


async def test_a_stripped_program_gets_its_symbols_from_a_folder(agent, cores, engine):
    given = {
        "dump": cores / "dumps/shipped.core",
        "program": cores / "moved/renamed",
        "adapter": ENGINES[engine],
    }

    without = await agent("@diagnose", **given)
    found = await agent("@diagnose", **given, symbol_paths=[cores / "symbols"])

    assert "shipped" in without["dump"]["without_symbols"]
    assert without["frames"][0]["name"].startswith("shipped+0x")
    assert (found["frames"][0]["name"], found["frames"][0]["line"]) == ("settle", line_of(CRASH, "fault"))


async def test_another_build_of_the_program_is_called_so(agent, cores, engine):
    loaded = await ask(
        agent, "load_dump", path=cores / "dumps/shipped.core", program=cores / "moved/rebuilt", engine=engine
    )

    assert "rebuilt does not match the shipped that was dumped" in loaded["warnings"][0]


async def test_a_path_is_never_read_as_a_command(agent, cores, engine, tmp_path):
    folder = tmp_path / 'it\'s "odd" `version`; $x'
    folder.mkdir()
    (folder / "a core").symlink_to(cores / "dumps/shipped.core")
    (folder / "a program").symlink_to(cores / "crash")

    loaded = await ask(
        agent, "load_dump", path=folder / "a core", program=folder / "a program", engine=engine
    )

    assert "settle" in loaded["symbol_at_rip"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"hello\n", "not a dump"),
        (b"MZ" + bytes(200), "a program"),
        (b"\x28\xb5\x2f\xfd" + bytes(20), "compressed"),
        (b"MDMP\x93\xa7", "truncated"),
        (b"MDMP\x93\xa7\0\0" + b"\xff" * 24, "damaged"),
        (b"\x7fELF\2\1", "truncated"),
    ],
)
async def test_a_file_that_is_no_dump_is_called_what_it_is(agent, tmp_path, content, words):
    (tmp_path / "file").write_bytes(content)

    assert words in await refused(agent, "bad_request", "load_dump", path=tmp_path / "file")
    assert (await agent("sessions"))["sessions"] == []


async def test_a_core_that_is_cut_anywhere_is_refused(agent, cores, tmp_path):
    whole, chance = (cores / "fault.core").read_bytes(), random.Random(1)
    for length in [40, 100, 3000, *(chance.randrange(len(whole) // 2) for _ in range(3))]:
        (tmp_path / "cut").write_bytes(whole[:length])

        assert "truncated" in await agent.fails("bad_request", "attach", dump=tmp_path / "cut")


@pytest.mark.parametrize(("mark", "layout"), [(b"PAGEDU64", "<48xI4x4Q"), (b"PAGEDUMP", "<32xI4I")])
async def test_a_kernel_dump_is_refused_with_its_bugcheck(agent, tmp_path, mark, layout):
    (tmp_path / "MEMORY.DMP").write_bytes(mark + struct.pack(layout, 0xD1, 0x10, 2, 0, 0x8040) + bytes(4000))

    message = await refused(agent, "adapter_missing", "load_dump", path=tmp_path / "MEMORY.DMP")

    assert "0xd1 (DRIVER_IRQL_NOT_LESS_OR_EQUAL), parameters 0x10, 0x2, 0x0, 0x8040" in message
    assert "Debugging Tools for Windows" in message


async def test_parameters_that_make_no_sense_for_a_dump_are_refused(agent, cores):
    core = cores / "fault.core"

    assert "not dump and breakpoints" in await agent.fails(
        "bad_request", "attach", dump=core, breakpoints="main"
    )
    assert "no executable" in await agent.fails("bad_request", "@diagnose", dump=core, program=CRASH)
    assert "nowhere" in await agent.fails("bad_request", "@diagnose", dump=core, symbol_paths="nowhere")
    assert "cannot open a core" in await agent.fails("not_supported", "attach", dump=core, adapter="debugpy")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"MDMP" + struct.pack("<4xII", 4097, 32).ljust(60, b"\0"), "4,097 streams, and the limit is 4,096"),
        (
            b"\x7fELF\2\1".ljust(16, b"\0")
            + struct.pack("<H14xQ14xHH6x", 4, 64, 56, 3)
            + struct.pack("<I4xQ16xQ16x", 4, 0, 200) * 3,
            "its notes overlap",
        ),
    ],
    ids=["minidump", "core"],
)
async def test_a_dump_that_would_take_long_to_read_is_refused(agent, tmp_path, content, complaint):
    (tmp_path / "dump").write_bytes(content)

    assert complaint in await agent.fails("bad_request", "attach", dump=tmp_path / "dump")
