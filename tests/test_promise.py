"""Everything that release 0.1.0 offers is still offered. Additions pass, and losses fail.

Each test lists facts about one public surface, and compares them with samples/promise-v1.json. To promise
more, run the tests with `-n0` and RECORD_PROMISE set to a new file, and copy its new lines into the sample.
"""

import asyncio
import base64
import contextlib
import http.server
import inspect
import json
import os
import platform
import re
import sqlite3
import subprocess
import sys
import threading
import typing
from collections import defaultdict
from pathlib import Path

import click
import pytest

import haltpoint
from haltpoint.cli.main import haltpoint as command_line
from haltpoint.core.settings import Settings, load_settings
from tests.support import needs
from tests.support.agent import PROGRAMS, at, connected, line_of, named, running, served
from tests.support.fake import faked

pytestmark = pytest.mark.anyio

PROMISE = Path(__file__).parent / "samples" / "promise-v1.json"
SHOP, CRASH, ECHO = (PROGRAMS / "python" / f"{name}.py" for name in ("shop", "crash", "echo"))
REQUIRED = "required: "
"""Starts the one kind of fact that may be dropped, but not added."""


def check(surface, offered):
    """Fails if `offered`, the facts about each subject, lacks any that were promised for the surface."""
    if recording := os.environ.get("RECORD_PROMISE"):
        path = Path(recording)
        recorded = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        recorded[surface] = {subject: sorted(facts) for subject, facts in offered.items()}
        path.write_text(json.dumps(recorded, indent=1, sort_keys=True), encoding="utf-8")
        return
    broken = []
    for subject, promised in json.loads(PROMISE.read_text(encoding="utf-8"))[surface].items():
        if subject not in offered:
            broken.append(f"{subject} is gone")
            continue
        changed = set(promised) ^ set(offered[subject])
        for fact in sorted(changed):
            if fact in promised and not fact.startswith(REQUIRED):
                broken.append(f"{subject} lost {fact}")
            elif fact not in promised and fact.startswith(REQUIRED):
                broken.append(f"{subject} gained {fact}")
    assert not broken, "\n".join(broken)


def json_keys(value, path=""):
    """Each key's path in a JSON value, with its type: `snapshot.locals[].name: str`."""
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in json_keys(item, f"{path}.{name}")} | {path}
    if isinstance(value, list):
        return {key for item in value for key in json_keys(item, f"{path}[]")} | {path}
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return {path} if value is None else {path, f"{path}: {kind}"}


class Replies:
    """Calls tools, and keeps the JSON keys of each reply under the name of the call."""

    def __init__(self, agent, **common):
        self.agent = agent
        self.common = common
        self.keys = defaultdict(set)

    async def __call__(self, label, /, **arguments):
        """`label` is the action or @tool, and then any words that tell this call from others."""
        result = await self.agent.raw(label.split()[0], **self.common, **arguments)
        assert bool(result.is_error) == label.endswith("error"), result.content[0].text
        reply = json.loads(result.content[0].text)
        self.note(label, reply)
        return reply

    def note(self, label, reply):
        self.keys[label] |= {key.lstrip(".") for key in json_keys(reply) if key}
        if isinstance(reply, dict) and "error" in reply:
            self.keys[label].add(f"error.code = {reply['error']['code']}")


@pytest.fixture
def call(agent):
    return Replies(agent, format="json")


def schema_facts(schema):
    facts = {REQUIRED + name for name in schema.get("required", ())}
    for name, each in schema["properties"].items():
        facts.add(f"{name}: {each['type']}" + (f" of {each['items']['type']}" if "items" in each else ""))
        facts |= {f"{name} = {value}" for value in each.get("items", each).get("enum", ())}
    return facts


@pytest.mark.parametrize("toolset", ["default", "windbg", "workspace"])
async def test_tools(toolset):
    async with served(*([] if toolset == "default" else ["--toolset", toolset])) as agent:
        tools = (await agent.client.list_tools()).tools
    check(f"tools of {toolset}", {tool.name: schema_facts(tool.input_schema) for tool in tools})


async def test_parameters_of_each_action(agent):
    debug = next(tool for tool in (await agent.client.list_tools()).tools if tool.name == "debug")
    offered = {}
    for action in debug.input_schema["properties"]["action"]["enum"]:
        text = (await agent("help", topic=action))["help"]
        facts = offered[action] = set()
        for name, described in re.findall(r"^  (\w+) \((.*?)\)(?::|$)", text, re.MULTILINE):
            kinds, *others = described.split(", ")
            facts |= {f"{name}: {kind}" for kind in kinds.split("|")}
            facts |= {REQUIRED + name if each == "required" else f"{name}: {each}" for each in others}
        facts |= set(re.search(r"^  also: (.*)", text, re.MULTILINE)[1].split(", "))
    check("actions", offered)


async def test_resources_and_prompts(tmp_path):
    async with faked(tmp_path) as agent:
        await agent("launch", program=agent.program)
        replies, client = Replies(agent), agent.client
        for each in (await client.list_resources()).resources:
            content = (await client.read_resource(each.uri)).contents[0]
            replies.keys[each.uri] = {each.name, each.mime_type}
            if each.mime_type == "application/json":
                replies.note(each.uri, json.loads(content.text))
        for each in (await client.list_resource_templates()).resource_templates:
            replies.keys[each.uri_template] = {each.name, each.mime_type}
        for prompt in (await client.list_prompts()).prompts:
            arguments = prompt.arguments or []
            required = {REQUIRED + each.name for each in arguments if each.required}
            replies.keys[f"prompt {prompt.name}"] = {each.name for each in arguments} | required
    check("resources and prompts", replies.keys)


async def test_replies_of_a_python_session(call, write):
    entry = {"name": "Shop", "type": "debugpy", "request": "launch", "program": str(SHOP)}
    configs = write(".vscode/launch.json", json.dumps({"configurations": [entry, {**entry, "type": "php"}]}))
    await call("configs", cwd=configs.parent.parent)
    await call("threads without a session: error")
    await call("launch", program=SHOP, breakpoints=[at(SHOP, "rate") + " if order['qty'] > 0"])
    await call("sessions")
    watch = await call("add_watch", expression="order")
    await call("add_watch that fails", expression="absent")
    await call("step_over")
    await call("list_watches")
    await call("remove_watch", watch_id=watch["snapshot"].get("watches", [{"id": "w1"}])[0]["id"])
    thread = (await call("threads"))["threads"][0]
    await call("select_thread", thread_id=thread["id"])
    await call("stack_trace")
    await call("stack_trace in pages", levels=1)
    await call("scopes")
    order = named((await call("variables"))["variables"], "order")
    await call("variables in pages", variables_ref=order["variables_ref"], count=1)
    await call("evaluate", expression="order")
    await call("evaluate error", expression="absent")
    await call("set_variable", name="rate", value="3")
    await call("set_expression", expression="order['qty']", value="3")
    await call("completions", text="ord")
    await call("source")
    await call("modules")
    await call("goto_targets", target_line=line_of(SHOP, "rate"))
    await call("read_memory error", memory_reference="0x10")
    await call("breakpoints", add=[at(SHOP, "done")], remove=["b1"])
    await call("goto", target_line=line_of(SHOP, "rate"))
    await call("step_out")
    await call("step_in")
    await call("set_exception_breakpoints", filters=["uncaught"])
    await call("set_function_breakpoints", functions=["absent"])
    logged = {"line": line_of(SHOP, "add"), "hit_condition": ">1", "log_message": "f is {f}"}
    await call("set_breakpoints", file=SHOP, lines=[logged, line_of(SHOP, "done")])
    await call("continue")
    await call("breakpoints after hits")
    await call("continue to the end")
    await call("output", offset=0, max_chars=5)
    await call("step_over after the end: error")
    await call("ledger")
    await call("disconnect")
    await call("help")
    await call("install_adapter", adapter="debugpy")
    await call("lunch error")
    check("replies of a Python session", call.keys)


async def test_replies_of_a_python_program_that_waits_and_fails(call):
    await call("launch", program=ECHO, stop_on_entry=False, timeout_ms=0)
    async with asyncio.timeout(30):  # Its first line comes before its read does.
        while "waiting for input" not in (await call.agent.snap("wait", timeout_ms=20)).get("detail", ""):
            pass
    await call("wait", timeout_ms=0)
    await call("send_input", text="seven\n", timeout_ms=0)
    await call("wait for an exception", timeout_ms=30_000)
    await call("exception_info")
    await call("terminate")
    del call.keys["launch"], call.keys["send_input"]  # What these hold depends on timing.
    check("replies of a Python program that waits and fails", call.keys)


async def test_replies_of_a_recording(call):
    await call("launch", program=SHOP, record=True, breakpoints=[at(SHOP, "done")])
    await call("history", name="total")
    await call("step_back")
    await call("reverse_continue", until=at(SHOP, "add"))
    await call("goto", moment=3)
    check("replies of a recording", call.keys)


async def test_replies_that_only_some_adapters_give(tmp_path):
    source = {"name": "lib.fake", "path": "/lib.fake", "sourceReference": 3}
    instruction = {"address": "0x1000", "instruction": "nop", "instructionBytes": "90", "symbol": "main"}
    answers = {
        "dataBreakpointInfo": {"dataId": "0x10/4", "description": "4 bytes", "accessTypes": ["write"]},
        "loadedSources": {"sources": [source]},
        "modules": {"modules": [{"id": 1, "name": "fake", "path": "/fake", "symbolStatus": "loaded"}]},
        "readMemory": {"address": "0x1000", "data": base64.b64encode(b"hi").decode(), "unreadableBytes": 2},
        "disassemble": {"instructions": [{**instruction, "location": source, "line": 1}]},
        "source": {"content": "generated text"},
    }
    abilities = "DataBreakpoints RestartFrame LoadedSourcesRequest ModulesRequest ReadMemoryRequest"
    abilities += " DisassembleRequest ConditionalBreakpoints HitConditionalBreakpoints LogPoints"
    can = {f"supports{name}": True for name in abilities.split()}
    script = {command: {"body": body} for command, body in answers.items()}
    script |= {"continue": {"events": []}, "evaluate": "die"}
    async with faked(tmp_path, {"max_sessions_per_owner": 1}, can=can, on=script) as agent:
        call = Replies(agent, format="json")
        await call("launch", program=agent.program)
        await call("launch over the limit: error", program=agent.program)
        await call("data_breakpoint_info", name="n")
        await call("set_data_breakpoints", watch_name="n")
        watched = {"name": "n", "accessType": "write", "condition": "n", "hitCondition": "2"}
        await call("set_data_breakpoints with records", data_breakpoints=[watched])
        line = {"line": 2, "condition": "n", "hitCondition": "2", "logMessage": "n"}
        await call("set_breakpoints with records", file=agent.program, lines=[line])
        await call("set_breakpoints to none", file=agent.program, lines=[])
        await call("restart_frame", restart_frame_id=0)
        await call("loaded_sources")
        await call("modules")
        await call("read_memory", memory_reference="0x1000", count=4)
        await call("disassemble")
        await call("source", source_reference=3)
        await call("continue", timeout_ms=50)
        await call("pause")
        await call("restart")
        await call("evaluate as the adapter dies: error", expression="n")
    check("replies that only some adapters give", call.keys)


async def test_replies_of_the_evidence_tools(call, write):
    chained = write("chain.py", "try:\n    {}['a']\nexcept KeyError as e:\n    raise ValueError(1) from e\n")
    failing = write("test_a.py", "def test_sum():\n    total = 2\n    print(total)\n    assert total == 3\n")
    await asyncio.gather(
        call("@diagnose an exception", program=CRASH),
        call("@diagnose a chain", program=chained),
        call("@diagnose an exit", program=SHOP),
        call("@diagnose a test", test=failing, cwd=failing.parent, timeout_ms=30_000),
        call("@trace_values", program=SHOP, at=at(SHOP, "add"), expressions=["f", "no"], expect="f >= 0"),
        call("@trace_call", program=SHOP, function="checkout"),
        call(
            "@trace_call",
            program=write("loop.py", "def f():\n  for _ in range(99):\n    0\nf()"),
            function="f",
        ),
        call("@trace_call that raises", program=CRASH, function="pick"),
        call("@trace_call error", program=SHOP),
    )
    check("replies of the evidence tools", call.keys)


async def test_reply_about_a_deadlock(call, write):
    text = """
        import threading
        first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
        def take(one, other):
            with one:
                both.wait()
                with other:
                    pass
        threading.Thread(target=take, args=(first, second)).start()
        take(second, first)
    """
    await call("@diagnose", program=write("deadlock.py", text), timeout_ms=3000)
    check("reply about a deadlock", call.keys)


@contextlib.contextmanager
def web_server():
    """The host and port of a server that answers every GET."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"hello")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


async def test_replies_of_the_workspace_tools(tmp_path, write):
    notes, database = write("notes.txt", "one\ntwo\n"), tmp_path / "app.db"
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1), (2);")
    reach = {"roots": [str(tmp_path)], "commands": [sys.executable], "databases": {"app": str(database)}}
    with web_server() as host:
        async with connected(workspace={**reach, "http_hosts": [host]}) as agent:
            call = Replies(agent, format="json")
            await call("@read_file", path=notes, end_line=1)
            await call("@read_file error", path=SHOP)
            await call("@search_files for names", path=tmp_path, glob="*.txt")
            await call("@search_files for text", path=tmp_path, text="two")
            await call("@run_command", command=sys.executable, args=["-c", "print(1)"], cwd=tmp_path)
            await call("@query_database", database="app", sql="SELECT n FROM t", max_rows=1)
            await call("@http_request", url=f"http://{host}/")
    check("replies of the workspace tools", call.keys)


@pytest.fixture(params=["lldb", "gdb"])
def engine(request):
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the keys were recorded on x86-64 Linux")
    return needs.engine(request.param)


def build(name, folder):
    source = PROGRAMS / "c" / f"{name}.c"
    subprocess.run([needs.program("cc"), "-g", "-pthread", source, "-o", folder / name], check=True)
    return folder / name


async def test_replies_at_machine_level(agent, call, engine, tmp_path):
    windbg = Replies(agent)
    await windbg("@status with no target")
    await windbg("@get_pc error")
    await windbg("@list_processes", count=1)
    await windbg("@create", path=build("machine", tmp_path), engine=engine)
    await windbg("@goto", expr="add")
    plain = "status get_regs get_pc get_sp get_thread get_stack get_bitness disasm whereami capture_state"
    plain += " mem_list list_modules list_threads get_handles get_teb get_peb"
    for tool in plain.split():
        await windbg(f"@{tool} error" if tool in ("get_teb", "get_peb") else f"@{tool}")
    for tool in ["read_mem", "read_ptr", "poi", "read_str", "dump_mem", "mem_info", "addr_to_symbol"]:
        await windbg(f"@{tool}", addr="greeting")
    for tool in ("module_info", "get_exports", "get_imports"):
        await windbg(f"@{tool}", name="libc")
    await windbg("@write_mem", addr="spare", data="01")
    await windbg("@get_reg", name="rax")
    await windbg("@set_reg", name="rax", value="1")
    await windbg("@resolve", name="add")
    await windbg("@find_symbols", pattern="machine!add")
    await windbg("@raw", cmd="bt")
    await windbg("@set_thread", id=(await agent("threads"))["threads"][0]["id"])
    await call("registers")
    await call("registers by name", name="rax")
    await call("write_memory", memory_reference="&spare", data="02")
    await call("read_memory", memory_reference="&spare")
    await call("disassemble")
    await call("symbols", pattern="machine!add")
    await call("command", text="bt")
    for tool in ("step_into", "step_over", "trace"):
        await windbg(f"@{tool}", count=1)
    await windbg("@step_out")
    await windbg("@remove_bp", id=(await windbg("@hw_bp", addr="counter", size=8, access="w"))["id"])
    await windbg("@bp that stops", expr="add", action="break", oneshot=True)
    await windbg("@go to a breakpoint")
    point = await windbg("@bp", expr="add")
    await windbg("@disable_bp", id=point["id"])
    await windbg("@enable_bp", id=point["id"])
    await windbg("@list_bps")
    await windbg("@go to the end")
    await windbg("@get_captures")
    await windbg("@clear_captures")
    await windbg("@terminate")
    offered = windbg.keys | call.keys
    # Which other registers there are depends on the processor, and on the debugger's version.
    offered["@get_regs"] &= {"rip: str", "rsp: str", "rax: str"}
    for label, keys in offered.items():
        offered[label] = {key for key in keys if not re.search(r"registers\.(?!rip|rsp|rax)", key)}
    check(f"replies at machine level, with {engine}", offered)


async def test_replies_about_native_programs(call, engine, tmp_path):
    adapter, source = {"lldb": "lldb-dap", "gdb": "gdb"}[engine], PROGRAMS / "c" / "shop.c"
    shop = {"program": build("shop", tmp_path), "adapter": adapter}
    await asyncio.gather(
        call("@diagnose", program=build("crash", tmp_path), adapter=adapter, timeout_ms=30_000),
        call("@trace_values", **shop, at=at(source, "add"), expect="f >= 0"),
        call("@trace_call", **shop, function="fee"),
    )
    check(f"replies about native programs, with {engine}", call.keys)


async def test_replies_about_a_process_and_its_dump(agent, call, tmp_path):
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the keys were recorded on x86-64 Linux")
    windbg, core, engine = Replies(agent), tmp_path / "echo.core", needs.engine("gdb")
    async with running(build("echo", tmp_path), "ready") as process:
        await windbg("@attach", pid=process.pid, engine=engine)
        await windbg("@raw", cmd=f"gcore {core}")
        await windbg("@detach")
    await windbg("@load_dump", path=core, engine=engine)
    await call("attach", dump=core, adapter=engine)
    await call("@diagnose", dump=core, adapter=engine)
    check("replies about a process and its dump", windbg.keys | call.keys)


ADAPTERS = "debugpy dlv lldb-dap gdb codelldb js-debug netcoredbg rdbg dbgeng"
ALIASES = """python go native rust javascript dotnet ruby c cpp c++ cppvsdbg cdb kd windbg node pwa-node
    typescript cppdbg lldb delve coreclr Python"""


@pytest.mark.skipif(sys.platform == "win32", reason="the choices were recorded without DbgEng")
async def test_adapter_names_and_aliases(tmp_path):
    """Each adapter is given a command that is not there, so the error shows which one was chosen."""
    absent = {name: {"command": str(tmp_path / f"absent-{name}-command")} for name in ADAPTERS.split()}
    offered = {}
    async with connected(adapters=absent) as agent:
        for name in ADAPTERS.split() + ALIASES.split():
            reply = await agent.raw("launch", program=sys.executable, adapter=name, format="json")
            error = reply.structured_content["error"]
            offered[name] = {error["code"], *re.findall(r"absent-([\w-]+)-command", error["message"])}
    check("adapters", offered)


def test_commands_and_flags():
    offered = {}

    def visit(command, path, parent):
        context = click.Context(command, parent, **command.context_settings)
        facts = offered[path] = set()
        for each in command.get_params(context):
            names = [*each.opts, *each.secondary_opts] if isinstance(each, click.Option) else ["ARGUMENT"]
            # click keeps a command's first help option, which another test may have had it make.
            names = context.help_option_names if "--help" in names else names
            facts |= {f"{name}: {each.type.name}" for name in names}
            facts |= {f"{names[0]} = {choice}" for choice in getattr(each.type, "choices", ())}
            if each.multiple or each.nargs == -1:
                facts.add(f"{names[0]} repeats")
            if each.required:
                facts.add(REQUIRED + names[0])
        if isinstance(command, click.Group):
            for name in command.list_commands(context):
                visit(command.get_command(context, name), f"{path} {name}", context)

    visit(command_line, "haltpoint", None)
    check("commands", offered)


def test_report_of_doctor():
    command = [sys.executable, "-m", "haltpoint", "doctor", "--format", "json"]
    # With nothing on PATH, there is little to start.
    printed = subprocess.run(command, capture_output=True, env={**os.environ, "PATH": ""}, check=False).stdout
    keys = {key.partition(":")[0].lstrip(".") for key in json_keys(json.loads(printed)) if key}
    check("doctor", {"keys": keys})


def test_settings_and_their_spellings(tmp_path, monkeypatch):
    defaults = Settings(adapters={"own": {}}).as_dict()
    tables = {"workspace.": defaults.pop("workspace"), "adapters.own.": defaults.pop("adapters")["own"]}
    samples = {"transport": "tcp", "connect_port": 1, "roots": ["a"]}
    offered, config = {}, tmp_path / "config.toml"
    for table, values in {"": defaults, **tables}.items():
        for name, default in values.items():
            facts = offered[table + name] = {f"default {json.dumps(default)}"}
            value = json.dumps(samples.get(name, "a") if default is None else default)
            camel = re.sub("_(.)", lambda found: found[1].upper(), name)
            for spelling in (name, camel, name.replace("_", "-")):
                config.write_text(f"{table}{spelling} = {value}", encoding="utf-8")
                from_file = load_settings(config).as_dict(only_given=True)
                facts.add(spelling)
            variables = {table.replace(".", "__") + name, table.replace("workspace.", "workspace_") + name}
            for variable in (f"HALTPOINT_{each.upper()}" for each in variables if "." not in each):
                with monkeypatch.context() as patch:
                    patch.setenv(variable, value.strip('"'))
                    if load_settings().as_dict(only_given=True) == from_file:
                        facts.add(variable)
    check("settings", offered)


def signature_facts(function):
    facts = set()
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.VAR_KEYWORD:
            keywords = typing.get_args(typing.get_type_hints(function)[each.name])
            facts |= set(typing.get_type_hints(keywords[0])) if keywords else {"any keyword"}
            continue
        facts.add(each.name)
        facts.add(REQUIRED + each.name if each.default is each.empty else f"{each.name} = {each.default!r}")
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            facts.add(f"{each.name} at {position}")
    return facts


def test_python_names():
    offered = {"haltpoint": set(haltpoint.__all__)}
    for name in haltpoint.__all__:
        value = getattr(haltpoint, name)
        if inspect.isfunction(value):
            offered[name] = signature_facts(value)
        elif inspect.isclass(value):
            special = ("__init__", "__enter__", "__exit__", "__str__")
            members = {key: each for key, each in vars(value).items() if key[0] != "_" or key in special}
            offered[name] = set(members)
            for key, member in members.items():
                if inspect.isfunction(member) and key != "__exit__":
                    offered[f"{name}.{key}"] = signature_facts(member)
    with haltpoint.Debugger(max_variables=5) as debugger:
        answer = debugger.debug("help")
    assert str(answer) == answer.text and answer.data["help"] in answer.text
    assert haltpoint.Answer(answer.data).text == answer.text
    check("Python names", offered)
