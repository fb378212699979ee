"""The parsers of cdb's output, on samples in the forms that it has on x86, x64 and ARM64."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haltpoint.bridges.cdb import lines, parsers, quoting
from haltpoint.bridges.cdb.lines import Unrecognised
from haltpoint.bridges.cdb.results import Place, to_json
from haltpoint.core.errors import BadRequest

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)

REGISTERS = {
    "eip": """eax=00000001 ebx=7ffd5000 ecx=00000000 edx=00000002 esi=00000000 edi=00000000
eip=00401020 esp=0012ff40 ebp=0012ff48 iopl=0         nv up ei pl zr na pe nc
cs=001b  ss=0023  ds=0023  es=0023  fs=003b  gs=0000             efl=00000246
shop!fee:
00401020 8b01            mov     eax,dword ptr [ecx]  ds:0023:00000000=????????""",
    "rip": """Last set context:
rax=0000000000000001 rbx=0000000000000000 rcx=0000000000000000
rip=0000000000401020 rsp=000000000012ff40 rbp=0000000000000000
 r8=0000000000000000  r9=0000000000000000 r10=0000000000000000
iopl=0         nv up ei ng nz na po cy
cs=0033  ss=002b  ds=002b  es=002b  fs=0053  gs=002b             efl=00010287
00000000`00401020 cc              int     3""",
    "pc": """ x0=0000000000000001   x1=0000000000000000   x2=0000000000000010   x3=0000000000000000
x28=0000000000000000   fp=000000000012ff40   lr=0000000000401088   sp=000000000012ff40
 pc=0000000000401020  psr=80000040 N--- EL0
shop!fee [C:\\src\\shop.c @ 7]:
00000000`00401020 d43e0000 brk         #0xF000""",
}
# ruff: noqa: E501
STACK_64 = """ # Child-SP          RetAddr               Call Site
00 (Inline Function) --------`--------     shop!std::min<int>+0x3 (Inline Function @ 00007ff6`00001010) [C:\\inc\\algo @ 40]
01 000000d1`0012f000 00007ff6`00001200     shop!`anonymous namespace'::Cart::operator[]+0x10 [C:\\my [old] src\\shop.cpp @ 12]
*** WARNING: Unable to verify checksum for plug.dll
02 000000d1`0012f040 000001c0`00000100     plug+0x1200
03 000000d1`0012f080 00000000`00000000     0x000001c0`00000100"""
STACK_32 = """ # ChildEBP RetAddr
00 0012ff40 00401088 shop!fee+0x6 [c:\\shop.c @ 7]
01 (Inline) -------- shop!round+0x2
WARNING: Stack unwind information not available. Following frames may be wrong.
02 0012ff48 00000000 KERNEL32!BaseThreadInitThunk+0x19"""
MODULES = """start    end        module name
00400000 00406000   my_shop  C:\\Program Files\\my-shop.exe
804d7000 806cd000   nt       ntkrnlpa.exe
77000000 77180000   ntdll    ntdll.dll

Unloaded modules:
10000000 10001000   old.dll"""
SYMBOLS = """00007ff6`00001000 shop!Cart::add (int, char *)
00007ff6`00001040 shop!Cart::size =  (inline caller) shop!main+8d
Type information missing error for oddity
00007ff6`00003000 shop!label = 0x00007ff6`00002000 "a = (b)"
7c901000 ntdll!NtClose (NtClose)
7c902000 ntdll!RtlZero (<no parameter info>)"""
THREADS = """#  0  Id: 1f4.2bc Suspend: 1 Teb: 7ffdf000 Unfrozen
. 11  Id: 1f4.a0 Suspend: 0 Teb: 00000053`3d74c000 Frozen "worker \"1\"\""""
MEMBERS = """(cart),d         : { size=2 } [Type: std::vector<int,std::allocator<int> >]
    [<Raw View>]     [Type: std::vector<int,std::allocator<int> >]
    [capacity]       : 2
    [0]              : 7 [Type: int]
    [+0x003 ( 1: 1)] is_paid          : 1 [Type: unsigned char]
    [+0x008] digits           [Type: char [4]]"""
LOCALS = """int count = 0n-3
unsigned int64 last = 0xffffffff`ffffffff
char * name = 0x00000000`00402000 "a = b"
struct Cart cart = struct Cart
float rate = <value unavailable>"""
PARSERS = [
    parsers.registers,
    parsers.register,
    parsers.instructions,
    parsers.memory,
    parsers.modules,
    parsers.modules_without_symbols,
    parsers.symbols,
    parsers.threads,
    parsers.value,
    parsers.line_addresses,
    parsers.event,
    parsers.exception,
    parsers.bugcheck,
    parsers.regions,
    parsers.handles,
    parsers.analysis,
    parsers.local_variables,
    lambda output: parsers.stack(output, 0),
    lambda output: parsers.displayed(output, "(cart),d"),
]
SAMPLES = [*REGISTERS.values(), STACK_64, STACK_32, MODULES, SYMBOLS, THREADS, MEMBERS, LOCALS]


@pytest.mark.parametrize("pc", REGISTERS)
def test_registers(pc):
    found = parsers.registers(REGISTERS[pc].splitlines())
    assert (parsers.register_name(found, "pc"), found[pc], found[parsers.register_name(found, "sp")]) == (
        pc,
        0x401020,
        0x12FF40,
    )


def test_a_frames_address_is_its_callees_return_address():
    inlined, method, bare, stray = to_json(parsers.stack(STACK_64.splitlines(), 0x1010))
    assert (inlined["name"], inlined["pc"], "sp" in inlined) == ("std::min<int>", 0x1010, False)
    assert (method["name"], method["file"]) == (
        "`anonymous namespace'::Cart::operator[]",
        "C:\\my [old] src\\shop.cpp",
    )
    assert (method["pc"], bare["pc"], bare["module"], bare["offset"]) == (
        0x1010,
        0x7FF600001200,
        "plug",
        0x1200,
    )
    assert stray == {"level": 3, "pc": 0x1C000000100, "sp": 0xD10012F080, "is_doubtful": False}
    assert [(each.pc, each.is_doubtful) for each in parsers.stack(STACK_32.splitlines(), 1)] == [
        (1, False),
        (0x401088, False),
        (0x401088, True),
    ]


def test_a_stack_of_mixed_processors_among_remarks_on_symbols():
    text = """Loading User Symbols
.......

************* Symbol Loading Error Summary **************
Module name            Error
shop                   The system cannot find the file specified

You can troubleshoot this with !sym noisy.
 #   Arch   Child-SP          RetAddr               Call Site
00  ARM64EC 00000000`0012f000 00000000`00401200     ntdll!#NtClose+0x4
01    AMD64 00000000`0012f040 00000000`00000000     shop+0x1200"""
    assert [(each.place.module, each.pc) for each in parsers.stack(text.splitlines(), 8)] == [
        ("ntdll", 8),
        ("shop", 0x401200),
    ]


@pytest.mark.parametrize(
    ("text", "bits"), [("al=1", 8), ("r9d=1", 32), ("ecx=1", 32), ("zf=1", 1), ("sp=0000000000000001", 64)]
)
def test_a_part_of_a_register_has_its_width_however_it_is_printed(text, bits):
    assert parsers.register([text]) == (1, bits)


def test_there_may_be_no_instruction_before_an_address():
    said = "         ^ Unable to find valid previous instruction for 'ub 0x401001 L0x3'"
    assert parsers.instructions([said]) == (Place(), [])


def test_disassembly_ends_where_memory_does():
    text = """shop!add [inlined in shop!main+0x2d [C:\\shop.c @ 3]]:
00401ffe 6690            xchg    ax,ax
shop!after:
00402000 ??              ???
                   ^ Memory access error in 'u 0x401ffe L0x3'"""
    where, found = parsers.instructions(text.replace(" [C:\\shop.c @ 3]", "").splitlines())
    assert (where.name, where.offset) == ("main", 0x2D)
    assert to_json(found) == [{"address": 0x401FFE, "size": 2, "text": "xchg ax,ax"}]


def test_modules_symbols_and_threads():
    assert [each.name for each in parsers.modules(MODULES.splitlines())] == [
        "my-shop.exe",
        "nt",
        "ntdll.dll",
    ]
    names = [each.name for each in parsers.symbols(SYMBOLS.splitlines())]
    assert names == ["Cart::add(int, char *)", "label", "NtClose", "RtlZero"]
    first, second = parsers.threads(THREADS.splitlines())
    assert (first.is_current, first.id, second.number, second.name) == (
        False,
        0x2BC,
        11,
        'worker "1"',
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1f4.2bc: Exit process 0:1f4, code c0000005", ("exit", 0xC0000005)),
        ("Hit breakpoint 12", ("breakpoint", 12)),
        ("1f4.2bc: C++ EH exception - code e06d7363 (!!! second chance !!!)", ("exception", 0xE06D7363)),
        (
            "1f4.2bc: Access violation - code c0000005 (first/second chance not available)",
            ("exception", 0xC0000005),
        ),
        ("1f4.2bc: Load module C:\\a.dll at 10000000", ("load", 0)),
        ("<no event>", ("none", 0)),
    ],
)
def test_events(text, expected):
    assert parsers.event([f"Last event: {text}", "  debugger time: noon"])[:2] == expected


def test_a_line_in_several_places_or_in_none():
    several = [
        "Matched: a!f+0x4 (00401004)",
        "Matched: a!f+0x9 (00401009)",
        "Ambiguous symbol error at '`a.c:3`'",
    ]
    assert parsers.line_addresses(several) == [0x401004, 0x401009]
    assert parsers.line_addresses(["Couldn't resolve error at '`a.c:3`'"]) == []


@pytest.mark.parametrize("size", [1, 8, 9, 16, 17, 32])
def test_memory_that_is_all_spaces(size):
    row, counts = "20 " * 7 + "20-" + "20 " * 8, [min(16, size - at) for at in range(0, size, 16)]
    output = [f"0012ff40  {row[: 3 * count - 1]:47}  {' ' * count}" for count in counts]
    assert parsers.memory(output) == b" " * size


def test_values():
    whole, members = parsers.displayed(MEMBERS.splitlines(), "(cart),d")
    assert whole.text == "{ size=2 }"
    assert members == [
        ("[capacity]", "2", ""),
        ("[0]", "7", "int"),
        ("is_paid", "1", "unsigned char"),
        ("digits", "{...}", "char [4]"),
    ]
    shown = [each.text for each in parsers.local_variables(LOCALS.splitlines())]
    assert shown == ["-3", str(2**64 - 1), '0x402000 "a = b"', "{...}", "<value unavailable>"]


@pytest.mark.parametrize("prompt", ["0:000> ", "0:012:x86> ", "kd> ", "12: kd> ", "lkd> ", "0:000> 0:000> "])
def test_prompts_are_dropped(prompt):
    assert lines.without_prompts(f"{prompt} r8=1") == " r8=1"


@pytest.mark.parametrize("parse", PARSERS)
def test_unknown_output_is_an_error_that_carries_it(parse):
    with pytest.raises(Unrecognised, match="Something new"):
        parse(["Something new"])


@seeded
@given(st.binary(min_size=1, max_size=70), st.integers(0, 70), st.booleans())
def test_memory_is_read_up_to_the_first_gap(data, readable, is_wide):
    output = []
    for at in range(0, len(data), 16):
        cells = [f"{byte:02x}" if at + n < readable else "??" for n, byte in enumerate(data[at : at + 16])]
        shown = "-".join(filter(None, (" ".join(cells[:8]), " ".join(cells[8:]))))
        output.append(f"{'00000000`' * is_wide}{at:08x}  {shown:47}  {'12 34-56 78 9a bc'[: len(cells)]}")
    assert parsers.memory(output) == data[:readable]


@seeded
@given(
    st.from_regex(r"\w{1,8}", fullmatch=True),
    st.from_regex(r"[a-z~][\w:<>,* \[\]]{0,20}\w", fullmatch=True),
    st.integers(0, 2**20),
    st.from_regex(r"[A-Z]:(\\[\w@()\[\]é+-]([\w ]{0,5}\w)?){1,3}", fullmatch=True),
)
def test_a_place_is_read_back(module, name, offset, file):
    text = f"{module}!{name}{f'+{offset:#x}' * bool(offset)} [{file} @ 12]"
    assert parsers.place(text) == Place(module, name, offset, file, 12)


@seeded
@given(st.sampled_from(SAMPLES), st.data())
def test_damaged_output_is_read_or_refused(sample, data):
    start = data.draw(st.integers(0, len(sample)))
    end = data.draw(st.integers(start, min(start + 40, len(sample))))
    damaged = (sample[:start] + data.draw(st.text(" `?-=!+[]@:\n0x1é", max_size=5)) + sample[end:]).split(
        "\n"
    )
    for parse in PARSERS:
        with contextlib.suppress(Unrecognised):
            assert parse(damaged) is not None


@seeded
@given(st.text("ab1 ();\"'`{}$<>\\\n\r*@!/:."))
def test_no_text_leaves_its_place_in_a_command(text):
    made = [quoting.pattern(text)]
    with contextlib.suppress(BadRequest):
        made.append(quoting.expression(text))
        inner = made[-1][1:-1]
        assert all(inner[:n].count("(") >= inner[:n].count(")") for n in range(len(inner) + 1))
    with contextlib.suppress(BadRequest):
        made.append(quoting.source_line("app", text, 1)[1:-1])
    assert not set("".join(made)) & set(';"`{}\n\r')
