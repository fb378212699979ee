# ruff: noqa: E501
"""On any input, each parser gives a result or a short haltpoint error, and never another exception."""

import contextlib
import json
import os
import zipfile
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from haltpoint.bridges.cdb import quoting
from haltpoint.core import jsonc
from haltpoint.core.conditions import HitCondition, message_parts
from haltpoint.core.errors import HaltpointError
from haltpoint.core.locations import parse_address, parse_location
from haltpoint.core.sources import find_source
from haltpoint.core.transport import Transport
from haltpoint.dap.framing import encode
from haltpoint.inside import masking
from haltpoint.machine import addresses
from haltpoint.recording.archive import is_recording
from tests.cdb import test_parsers as cdb
from tests.fuzz import readers
from tests.fuzz.mutations import binaries, fuzzed, structures, texts

pytestmark = pytest.mark.timeout(0 if "HALTPOINT_TEST_FUZZ" in os.environ else 300)

SAVED = readers.SAMPLES / "recording-v1.hprec"
with zipfile.ZipFile(SAVED) as _file:
    INDEX, CHUNK = json.loads(_file.read("recording.json")), zlib.decompress(_file.read("chunks/0"))

RECORDS = """T1 [1,1,"main"]
T2 [2,1,"worker"]
F2 1 0 0
=1 x ["#",1,"list"]
=1 g:d ["#",2,"dict"]
=1 s "a b"
=1 n 7
=1 when ["t","date","datetime.date(2026, 1, 2)"]
=1 price ["t","Decimal","Decimal('1.50')"]
#1 ["list","list",[],[1,["#",1,"list"],["#",3,"Cart"]]]
#2 ["dict","dict",["k",["b","z"]],[2.5,["?","file",""]]]
#3 ["object","Cart",["size"],[["#",4,"set"]]]
#4 ["set","set",null,500]
>3
@1 1 1 1 0 c
.1 0 5
F3 1 1 1
=3 (exception) ["t","raised","KeyError: 1"]
@1 2 3 1 1 x
X3
@1 1 2 2 0 l"""
ENTRIES = [
    {"type": "debugpy", "module": "a", "args": "a '${input:i}' < in", "env": {"A": "${config:a.b}"}, "envFile": ".env"},
    {"type": "python", "code": ["1"], "python": ["python", "-u"], "cwd": "${fileDirname}", "stopOnEntry": True},
    {"type": "debugpy", "request": "attach", "connect": {"host": "localhost", "port": 1},
     "pathMappings": [{"localRoot": ".", "remoteRoot": "/app"}]},
    {"type": "go", "mode": "remote", "port": 1, "substitutePath": [{"from": ".", "to": "/a"}], "remotePath": "/b"},
    {"type": "go", "mode": "test", "program": ".", "linux": {"args": ["-v"]}},
    {"type": "node", "runtimeExecutable": "npm", "runtimeArgs": ["start"], "command": "node a.js"},
    {"type": "cppdbg", "program": ".", "MIMode": "gdb", "environment": [{"name": "A", "value": "1"}],
     "setupCommands": [{"text": "-gdb-set a 1", "ignoreFailures": True}], "sourceFileMap": {"/a": "."},
     "miDebuggerPath": "gdb", "miDebuggerServerAddress": "localhost:1"},
    {"type": "lldb", "cargo": {"args": ["test", "--", "a"], "filter": {"name": "a"}}, "stdio": ["in", None],
     "sourceMap": [["/a", "."]], "targetCreateCommands": ["target create a"], "processCreateCommands": ["run -- a"]},
    {"type": "coreclr", "program": ".", "launchSettingsProfile": "a", "launchSettingsFilePath": "a.json"},
    {"type": "rdbg", "script": ".", "command": "bundle exec ruby"},
]  # fmt: skip
TASKS = [
    {"type": "shell", "command": "make ${input:i}", "args": ["a b", {"value": "c", "quoting": "escape"}],
     "options": {"cwd": ".", "env": {"A": "1"}, "shell": {"executable": "pwsh", "args": ["-c"]}}},
    {"type": "process", "command": "a", "isBackground": True, "group": {"kind": "build", "isDefault": True},
     "problemMatcher": ["$tsc-watch", {"base": "a", "background": {"endsPattern": {"regexp": "(?<a>b)"}}}]},
    {"dependsOn": ["tsc: build - a.json", {"type": "npm", "script": "a", "path": "b"}, "CMake: build"]},
    {"type": "cargo", "command": "build", "args": ["-q"], "windows": {"command": "check"}},
]  # fmt: skip
VARIABLES = [
    *("${", "}", "${file}", "${env:", "${input:i}", "${config:a.b}", "${config:a}", "${workspaceFolder:"),
    *("${relativeFile:x}", "${command:pickProcess}", "${defaultBuildTask}", "${env:\ud800}", "~\ud800"),
    *("t", "npm: a", "npm", "shell", "typescript", "cmake", "attach", "value", "name", "(?u)(?a)"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@contextlib.contextmanager
def read_or_refused():
    try:
        yield
    except HaltpointError as error:
        assert 0 < len(str(error)) < 12_000


def encoded(text):
    return text.encode("utf-8", "surrogatepass")


def test_the_samples_are_read_before_they_are_damaged(folder):
    for each in ENTRIES:
        assert readers.entry(
            project(folder, {"entry": each, "task": TASKS[0], "inputs": [], "set": {}})
        ).plans
    for each in TASKS:
        assert readers.entry(project(folder, {"entry": {}, "task": each, "inputs": [], "set": {}})).plans
    readers.tour(readers.recording(folder / "good", RECORDS))
    readers.tour(SAVED, "total")
    assert readers.dump(readers.saved(folder / "dump", readers.minidump()))[0].fault.code == 0xC0000005
    assert readers.dump(readers.saved(folder / "dump", readers.core())).modules[0].name == "app"


@fuzzed
@given(
    texts(
        [encode({"a": [1, "é"]}).decode() * 3], ["Content-Length: ", "Content-Type: a\r\n", "\r\n\r\n", "2"]
    ),
    st.integers(1, 40),
)
def test_dap_framing(text, step):
    with read_or_refused():
        whole = readers.stream(encoded(text))
        assert json.dumps(readers.stream(encoded(text), step)) == json.dumps(whole)


@fuzzed
@given(
    texts(['// a\n{"a": [1, -2.5e3, true, null,], /* b */ "c": {"d": "C:\\\\e\\n"},}'], ["/*", "*/", "//"])
)
def test_jsonc(text):
    with read_or_refused():
        if root := jsonc.parse(text, "a.json"):
            assert jsonc.parse(text[root.start : root.end], "a.json").value == root.value


def project(folder, given):
    entry = given["entry"] if isinstance(given["entry"], dict) else {"args": given["entry"]}
    task = given["task"] | {"label": "t"} if isinstance(given["task"], dict) else given["task"]
    inputs = given["inputs"] or [{"id": "i", "default": "${config:a.b}"}]
    tasks = {"tasks": [task], "options": {"env": {"B": "2"}}}
    entry = {"preLaunchTask": "t", **({"module": None} if "type" in entry else {}), **entry}
    return readers.project(folder, entry, tasks=tasks, settings=given["set"] or {"a.b": "c"}, inputs=inputs)


def is_usable(text):
    return "\0" not in text and os.fsencode(text) is not None


@fuzzed
@given(
    structures(
        [
            {
                "entry": entry,
                "task": TASKS[number % len(TASKS)],
                "inputs": [
                    {"id": "i", "options": [{"label": "a", "value": "b"}], "default": "${config:a.b}"}
                ],
                "set": {"a": {"b": "c"}, "python.defaultInterpreterPath": "a/b", "cmake.buildDirectory": "o"},
            }
            for number, entry in enumerate(ENTRIES * 2 + ENTRIES[:1] * 4)
        ],
        VARIABLES,
    )
)
def test_entries_and_tasks(folder, given):
    with read_or_refused():
        for target in (each.target for each in readers.entry(project(folder, given)).plans):
            assert all(
                map(
                    is_usable,
                    [*getattr(target, "args", ()), *target.env, str(target.cwd), str(target.program)],
                )
            )


@fuzzed
@given(*[texts(["a ${input:i} '${config:a.b}' \"${env:HOME}${/}${fileExtname}\""], VARIABLES)] * 3)
def test_variables(folder, line, default, setting):
    given = {"entry": {"args": line}, "task": {"type": "shell", "command": line}}
    with read_or_refused():
        readers.entry(
            project(folder, given | {"inputs": [{"id": "i", "default": default}], "set": {"a.b": setting}})
        )


@fuzzed
@given(texts(['export A=1 # a\nB="b\\n${A}\n"\nC=\'${A}\'\nD: ${E:-f}\nP="C:\\t"\n'], ["${A}", "${", "A="]))
def test_env_files(folder, text):
    with read_or_refused():
        values = readers.env_file(readers.saved(folder / ".env", text))
        assert all(name and "=" not in name and "\0" not in name + value for name, value in values.items())


@fuzzed
@given(
    texts([(readers.SAMPLES / "config-v1.toml").read_text(encoding="utf-8")], ["[adapters.a]\n", "a." * 99])
)
def test_settings(folder, text):
    with read_or_refused():
        readers.settings_file(readers.saved(folder / "config.toml", text))


@fuzzed
@given(texts(["C:\\a b\\c.py:12:3 if x > 1", "~/a.py:/b = c/ if d", "A::b()"], [" if ", ":/", "::"]))
def test_locations(folder, text):
    with read_or_refused():
        found = parse_location(text)
        assert [found.line, found.text, found.function].count(None) == 2
        find_source(found.file or "", [folder])


@fuzzed
@given(texts(["localhost:5678", "[::1]:1", "80"], ["a" * 64, ".."]))
def test_hosts_and_ports(text):
    with read_or_refused():
        host, port = parse_address(text)
        assert b"\0" not in host.encode("idna") and 0 < port < 65536


@fuzzed
@given(texts(["libc.so.6!A::operator-+0x10 - 0n5", "00007ff6`00001000", "@rip+4"], ["0x", "0n", ".so"]))
def test_machine_addresses(text):
    with read_or_refused():
        found = addresses.parse_address(text)
        assert found.number is None or found.number >= 0
        assert addresses.parse_address(found.base).offset == 0
        addresses.is_module(text, found.base)
        addresses.register_name(found.base)


@fuzzed
@given(texts([">= 3", "%2 == 0", "5"], ["<", ">"]))
def test_hit_conditions(text):
    with read_or_refused():
        found = HitCondition.parse(text)
        assert HitCondition.parse(str(found)) == found
        assert any(found.holds(hit) for hit in (1, max(found.number, 1), found.number + 1))


@fuzzed
@given(texts(["a={a} b={ {1: 2}[1] } }"]))
def test_log_messages(text):
    with read_or_refused():
        *parts, (last, _) = message_parts(text)
        assert "".join(f"{before}{{{inner}}}" for before, inner in parts) + last == text


@fuzzed
@given(texts(["net:port=50000, key=s3cr3t.a.b.c", "com:port=COM1,baud=9600"], ["key=", "password="]))
def test_connection_strings(text):
    with read_or_refused():
        if found := Transport.parse(text, "kernel"):
            assert not set(found.text) & set(" \n\0;\"'")
            assert str(found).count("=***") >= len(found.secrets)


SECRET = "ghp_" + "a1B2" * 9


@fuzzed
@given(
    texts(
        ['password = \'a\', {"api_key": "b"} --token c https://a:b@c Authorization: Bearer a1b2c3d4e5'],
        ["-----BEGIN PRIVATE KEY-----", "net:key=", "secret", "eyJ", "sk-", "'''", "\\n"],
    )
)
def test_masking(text):
    assert SECRET not in masking.mask(f"{text}\n {SECRET} \n{text}")
    assert SECRET not in json.dumps(masking.mask_data({text: [text, SECRET], "name": text, "value": SECRET}))
    masking.mask_value("password", text)


@fuzzed
@given(
    texts(
        [
            *cdb.SAMPLES,
            "00401000  4d 5a ?? 00-01  MZ",
            "Evaluate expression: 16 = 00000010",
            "Matched: a!f+0x4 (00401004)",
            "Last event: 1.2: Exit process 0:1, code 5\n  debugger time: noon",
            "ExceptionAddress: 00401000 (a!b)\n   ExceptionCode: c0000005\nParameter[0]: 00000001",
            "Bugcheck code 000000D1\nArguments 00000001 00000002 00000003 00000004",
            "BaseAddress: 00010000\nRegionSize: 00001000\nState: 00001000  MEM_COMMIT\nProtect: 00000104",
            "Handle 4\n  Type \tFile\n  Name \t<none>\n1 Handles",
            "DRIVER_FAULT (d1)\nArg1: 1, why\nIMAGE_NAME:  a.sys",
        ],
        ["0:000> ", "+0x", " @ ", " = ", "^ ", "0n", "[Type: "],
    )
)
def test_cdb_output(text):
    readers.cdb_output(text)
    with read_or_refused():
        assert not set(quoting.expression(text)) & set(';"\n')


@fuzzed
@given(texts([RECORDS], ["\nF1 1 1 1\n", '["#",1,"a"]', "null", "\nX1\n", "\n@1 1 1 1 999999999 l\n", "[]"]))
def test_a_recordings_records(folder, text):
    with read_or_refused():
        readers.tour(readers.recording(folder / "made", encoded(text)))


@fuzzed
@given(structures([[["#", 1, "a"], ["dict", "a", [["b", "k"], 1], [["t", "a", "b"], ["#", 1, "a"]]], [1, 1, "a"]]],
                  ["#", "b", "t", "list", "set", "object", "namedtuple", "datetime.date(0)"]))  # fmt: skip
def test_a_recordings_values(folder, values):
    text = "=1 x {0}\n=1 (exception) {0}\n#1 {1}\nT2 {2}".format(*map(json.dumps, values))
    with read_or_refused():
        readers.tour(readers.recording(folder / "made", text), "x[1]")


@fuzzed
@given(structures([INDEX]))
def test_a_recordings_index(folder, index):
    with read_or_refused():
        readers.tour(readers.archive(folder / "made", {"chunks/0": zlib.compress(CHUNK)}, **index), "total")


@fuzzed
@given(binaries([SAVED.read_bytes()]))
def test_a_recordings_zip(folder, data):
    with read_or_refused():
        is_recording(path := readers.saved(folder / "made", data))
        readers.tour(path, "total")


def expressions():
    atoms = [
        "x",
        "d",
        "s",
        "n",
        "when",
        "price",
        "x[2]",
        "x[2].size",
        "y",
        "0",
        "-1",
        "10**9",
        "1e308",
        "b'a'",
    ]
    functions = "len type sum str repr round range sorted set dict max int zip enumerate chr reversed divmod"
    forms = [
        *(f"({{}} {sign} {{}})" for sign in [*"+-*/%@&<", "//", "**", "<<", "==", "in", "is", "or", "and"]),
        *(f"{name}({arguments})" for name in functions.split() for arguments in ("{}", "{}, {}")),
        *(f"({{}}).{name}({{}})" for name in ("join", "get", "strip", "decode", "split", "index")),
        *("{}[{}]", "{}[{}:]", "[{}, {}]", "{{{}: {}}}", "{{{}}}", "{{**{}}}", "len(*{})", "not {}", "-{}"),
        *("[{} for y in {}]", "[y for y, z in {} if {}]", "({}).year", "str(**{})", "type()", "f'{{{}}}'"),
    ]
    return st.recursive(
        st.sampled_from(atoms),
        lambda inner: st.builds(str.format, st.sampled_from(forms), inner, inner),
        max_leaves=8,
    )


@pytest.fixture(scope="module")
def ask(folder):
    with readers.opened(readers.recording(folder / "asked", RECORDS)) as asking:
        yield asking


@fuzzed
@given(expressions() | texts(["[y * 2 for y in x[:1] if d['k'] > n]"]))
def test_expressions_on_a_recording(ask, text):
    with read_or_refused():
        assert ask("evaluate", frameId=1, expression=text)["result"]
    with read_or_refused():
        ask("history", frameId=1, expression=text, count=3)


@fuzzed
@given(binaries([readers.minidump(), readers.core(), b"PAGEDU64" + bytes(120)]))
def test_dumps(folder, data):
    with read_or_refused():
        readers.dump(readers.saved(folder / "dump", data))
