"""Random calls of the tools, sensible or not, about one of the `rounds` programs.

Whatever names a process, an address to connect to or an adapter to install comes from a closed list, in
which nothing exists but what the test has made.
"""

import itertools

from haltpoint.tools.debug import DEBUG
from haltpoint.tools.windbg import TOOLS
from tests.support.agent import line_of

MARKS = ("rate", "fee", "call", "add", "print")
NUMBERS = (0, -1, 1, 7, 999, 2**31 - 1, 2**31, -(2**31) - 1, 2**53, 2**64, -(10**30), 1.5, "12", "0x10")
TEXTS = ("", " ", "\0", "a\nb", "'", '"', "{", "}{", "%s%n", "\\", "é∑😀", "-1", "0x", "(((", "zq" * 3000)
SHAPES = (None, True, [], {}, [[]], [None], {"line": -1}, [{"x": 1}], "[1,", "null")
COMMON = {
    **dict.fromkeys(("continue", "step_over"), 8),
    **dict.fromkeys(("step_in", "pause", "breakpoints", "variables", "evaluate"), 4),
    **dict.fromkeys(("step_out", "set_breakpoints", "stack_trace", "set_variable", "restart"), 2),
}
_NO_PROCESS = 2**31 - 1
_CLOSED = {
    "attach": [
        {},
        {"process_id": -1},
        {"process_id": _NO_PROCESS},
        {"process_id": 2**53},
        {"connect": "not an address"},
        {"dump": "\0"},
        {"dump": "no such file"},
        {"launch_config": "none"},
    ],
    "install_adapter": [{}, {"adapter": "\0"}, {"adapter": "no such adapter"}],
    "@attach": [{}, {"pid": _NO_PROCESS}],
    "@connect": [{"options": "not an address"}],
    "@kernel_attach": [{"connect_string": "not an address"}],
    "@load_dump": [{"path": "no such file"}, {"path": "\0"}],
}
# A program whose code has been overwritten could do anything.
_HARMLESS = {"write_memory": {"memory_reference": "spare"}, "@write_mem": {"addr": "spare"}}


class Calls:
    def __init__(self, chance, target, source, folder, is_native):
        self.chance, self.target, self.source, self.folder = chance, target, source, folder
        self.seen = {key: [] for key in ("session_id", "thread_id", "frame_id", "variables_ref", "data_id")}
        self.actions = dict(DEBUG.actions)
        if is_native:
            self.actions |= {f"@{tool.name}": tool.only_action for tool in TOOLS}
        self._folders = itertools.count()
        self._unused = []

    def learn(self, data):
        """Keeps the ids and references in a reply, to use them later: in time, or too late."""
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            if isinstance(value, dict | list):
                self.learn(value)
            elif key == "id" and "index" in data:
                self.seen["frame_id"].append(value)
            elif key in self.seen and value is not None:
                self.seen[key].append(value)

    def pulse_folder(self):
        folder = self.folder / f"pulse{next(self._folders)}"
        folder.mkdir()
        return str(folder)

    def launch(self):
        stops = self.chance.choice([{"stop_on_entry": True}, *[{"breakpoints": [self.location()]}] * 3])
        return "launch", {**self.target, "args": [self.pulse_folder()], "cwd": str(self.folder), **stops}

    def draw(self):
        """A name and its arguments. Every action comes up once before a rare one comes up again."""
        chance = self.chance
        if chance.random() < 0.5:
            name = chance.choices(list(COMMON), list(COMMON.values()))[0]
        else:
            self._unused = self._unused or chance.sample(list(self.actions), len(self.actions))
            name = self._unused.pop()
        if name in _CLOSED:
            return name, dict(chance.choice(_CLOSED[name]))
        if name == "@create":
            return name, {"path": chance.choice([self.target["program"], "\0"]), "args": self.pulse_folder()}
        if name == "launch":
            spoilt = chance.choice(["program", "cwd", "breakpoints", "adapter", "record_packages", *[""] * 5])
            return name, self.launch()[1] | ({spoilt: self.nonsense()} if spoilt else {})
        is_wild = chance.random() < 0.25
        arguments = {
            key: self.nonsense(parameter.kind) if is_wild and chance.random() < 0.6 else self.sensible(key)
            for key, parameter in self.actions[name].parameters.items()
            if chance.random() < (0.97 if parameter.required else 0.7 if key in ("add", "remove") else 0.25)
        }
        arguments |= _HARMLESS.get(name, {})
        if name in ("command", "@raw") and not is_wild:
            arguments = {"text" if name == "command" else "cmd": chance.choice(["bt", "next", "up", "p n"])}
        if "timeout" in self.actions[name].parameters:
            arguments["timeout"] = chance.choice([0, 30, 300])
        if name[0] != "@":
            arguments["timeout_ms"] = chance.choice([0, 30, 300, 300])
            if chance.random() < 0.2:
                arguments["session_id"] = self.nonsense() if is_wild else self.sensible("session_id")
        return name, arguments

    def spoilt(self):
        for name, action in self.actions.items():
            for key, parameter in action.parameters.items() if name not in _CLOSED else ():
                if name in ("launch", "@create") or key in ("timeout", *_HARMLESS.get(name, ())):
                    continue
                for value in (*(NUMBERS if "integer" in parameter.kind else TEXTS), *SHAPES[4:8]):
                    needed = {k: self.sensible(k) for k, each in action.parameters.items() if each.required}
                    short = {"timeout": 30} if "timeout" in action.parameters else {}
                    waits = short if name[0] == "@" else {"timeout_ms": 30}
                    yield name, {**needed, **waits, **_HARMLESS.get(name, {}), key: value}

    def nonsense(self, kind=""):
        fitting = NUMBERS if "integer" in kind else TEXTS
        return self.chance.choice(self.chance.choice([fitting, fitting, fitting, NUMBERS + TEXTS + SHAPES]))

    def line(self):
        return line_of(self.source, self.chance.choice(MARKS))

    def location(self):
        condition = self.chance.choice(["", "", "", " if n % 4 == 3", " if n > 20"])
        return f"{self.source}:{line_of(self.source, self.chance.choice(MARKS[:-1]))}{condition}"

    def sensible(self, key):
        chance = self.chance
        key = {"id": chance.choice(["thread_id", "id"])}.get(key, key)
        if known := self.seen.get(key):
            return chance.choice(known[-4:] if chance.random() < 0.7 else known)
        choices = {
            "file": [str(self.source)],
            "lines": [[], [self.line()], [self.line(), self.line()]],
            "line target_line": [self.line()],
            "add": [[self.location()]],
            "until": [self.location()],
            "remove": [[f"b{chance.randint(1, 4)}"]],
            "functions": [[], ["fee"], ["main.fee"]],
            "condition": ["n % 2 == 0", "n > 5", "missing > 1"],
            "hit_condition": ["2", ">3", "%2"],
            "log_message": ["n is {n}"],
            "filters": [[], ["all"], ["uncaught"]],
            "filter_options": [[{"filter_id": "all", "condition": "KeyError"}]],
            "expression text": ["n", "total", "items", "n + 1", "items[1]", "fee(2)", "missing"],
            "name watch_name": ["total", "total", "rate", "items", "rax"],
            "value": ["5", "0"],
            "data": ["2a 00"],
            "memory_reference": ["&total", "items", "spare", "0"],
            "addr expr address": ["fee", "spare", "@rsp", "@rip", "0x0"],
            "pattern": ["fe*"],
            "watch_id": ["w1", "w2"],
            "data_breakpoints": [[], [{"name": "total"}]],
            "context": ["watch", "repl", "hover"],
            "granularity": ["line", "instruction"],
            "filter": ["indexed", "named"],
            "access_type": ["write", "read", "readWrite"],
            "access": ["w", "e", "r"],
            "action": ["go", "break"],
            "topic": list(DEBUG.actions),
            "moment": [chance.randrange(2000)],
            "cwd": [str(self.folder)],
            "ledger_kinds": [["stop"]],
            "ledger_since": ["2020-01-01T00:00:00Z", "0001-01-01T00:00:00+23:00"],
            "hex eof single_thread just_my_code resolve_symbols terminate_debuggee": [True, False],
            "capture oneshot wide": [True, False],
        }
        return chance.choice(next((each for keys, each in choices.items() if key in keys.split()), [1, 2, 4]))
