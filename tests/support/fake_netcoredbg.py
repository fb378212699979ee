"""A stand-in for netcoredbg: `fake_netcoredbg.py SOURCE`. It acts out the cases of programs/dotnet/cases.

It has the faults that were seen in netcoredbg 3.1.2 on .NET 10, each noted where it is copied.
"""

import ast
import json
import operator
import re
import sys
from pathlib import Path
from typing import NamedTuple

SOURCE = sys.argv[1]
MARKS = {
    line.rpartition("mark: ")[2]: number
    for number, line in enumerate(Path(SOURCE).read_text(encoding="utf-8").splitlines(), 1)
}
MAIN, WORKER = 100, 101
TOP_LEVEL = "Program.<<Main>$>d__0.MoveNext()"
GENERIC, TASK = "System.Collections.Generic", "System.Threading.Tasks.Task"


class Frame(NamedTuple):
    name: str
    line: int
    locals: dict


class Object(NamedTuple):
    type: str
    members: dict


class Thrown(NamedTuple):
    type: str
    message: str
    frames: list
    """Those of the user's that its own text has."""


def own(name, mark, /, **values):
    return Frame(name, MARKS[mark], values)


def library(*names):
    return [Frame(f"{name}()", 0, {}) for name in names]


POOL = library("System.Threading.ThreadPoolWorkQueue.Dispatch")
AWAITED = library("System.Runtime.ExceptionServices.ExceptionDispatchInfo.Throw", "TaskAwaiter.GetResult")
ENTRY = library("Program.<Main>")

# The cases. Each yields what happens: a line, a throw, an uncaught exception, output, or a wait for ever.


def missing():
    frames = [
        own("Cases.Rate()", "rate", rates={"home": 2}, zone="far-air"),
        own("Cases.Postage()", "postage", zone="far", grams=30),
        own("Cases.Bill()", "bill"),
    ]
    thrown = Thrown(f"{GENERIC}.KeyNotFoundException", "The given key 'far-air' was not present", frames)
    stack = [*library("System.ThrowHelper.ThrowKeyNotFoundException", "Dictionary.get_Item"), *frames]
    yield "throw", WORKER, stack, thrown
    yield "uncaught", WORKER, stack, thrown


def share():
    frames = [
        own("Cases.Split()", "split", total=9, ways=0),
        own("Cases.<Share>d__4.MoveNext()", "share", total=9),
    ]
    thrown = Thrown("System.DivideByZeroException", "Attempted to divide by zero.", frames)
    yield "throw", WORKER, [*frames, *POOL], thrown
    main = own(TOP_LEVEL, "main-share", name="share")
    thrown = thrown._replace(frames=[*frames, main])
    yield "throw", WORKER, [*AWAITED, main, *POOL], thrown
    yield "throw", MAIN, [*AWAITED, *ENTRY], thrown
    yield "uncaught", MAIN, [*AWAITED, *ENTRY], thrown


def hang():
    frames = [own("Cases.<Feed>d__5.MoveNext()", "feed", batch=4)]
    yield (
        "throw",
        WORKER,
        [*frames, *POOL],
        Thrown("System.InvalidOperationException", "no such batch", frames),
    )
    yield "wait", MAIN, [*library("System.Threading.Monitor.Wait", f"{TASK}.InternalWait"), *ENTRY], None


def overflow():
    yield "print", "Stack overflow.\n", None, None
    stack = [own("Cases.Sink()", "sink", depth=depth) for depth in range(9000, 0, -1)]
    yield "uncaught", WORKER, stack, Thrown("System.StackOverflowException", None, [])


def failed_assertion():
    # There is no stop, and the program runs on.
    parts = [
        "DEBUG ASSERTION FAILED ----",
        "Assert Short Message ----\nno such slot",
        "Assert Long Message ----\n",
    ]
    printed = "".join(f"---- {each}\n" for each in parts) + text_of([own("Cases.Check()", "assert")])
    yield "print", printed + "\n", None, None


def grow():
    for i in range(3):
        values = {"seen": [10 * n for n in range(i)], "ages": {f"k{n}": n for n in range(i)}, "i": i}
        yield "line", WORKER, [own("Cases.Grow()", "grow", **values), *POOL], None


def names():
    main, load = own(TOP_LEVEL, "main-names"), "Cases.<Load>d__10.MoveNext()"
    for mark, twice in (("open", 0), ("twice", 0), ("await", 10)):
        yield (
            "line",
            WORKER,
            [own(load, f"load-{mark}", id=5, twice=twice), *library("Cases.Load"), main],
            None,
        )
    for mark in ("return", "close"):  # It comes back on another thread.
        yield "line", WORKER + 1, [own(load, f"load-{mark}", id=5, twice=10), *POOL], None
    for mark in ("triple-open", "triple", "triple-close"):
        yield "line", WORKER + 1, [own("Program.<<Main>$>g__Triple|0_0()", mark, n=11), main], None


def program(case):
    yield "entry", MAIN, ENTRY, None
    for mark in ("first", "second"):
        yield "line", MAIN, [own(TOP_LEVEL, mark), *ENTRY], None
    yield from (failed_assertion if case == "assert" else globals()[case])()


def pending_tasks():
    machine = Object("Cases.<Serve>d__6", {"batch": 4})  # The compiler's own fields are hidden.
    box = Object(f"AsyncTaskMethodBuilder.AsyncStateMachineBox<{machine.type}>", {"StateMachine": machine})
    return {0: Object("System.Threading.SemaphoreSlim.TaskNode", {}), 1: box}


# The debugger


class Refusal(Exception):
    pass


def send(**message):
    data = json.dumps({"seq": 0, **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
    sys.stdout.buffer.flush()


def event(name, **body):
    send(type="event", event=name, body=body)


def unnumbered(name):
    return re.sub(r"\d+", "", name)


def text_of(frames):
    return "\n".join(f"   at {each.name} in {SOURCE}:line {each.line}" for each in frames)


def array(kind, items):
    return Object(f"{kind}[{len(items)}]", {f"[{n}]": each for n, each in enumerate(items)})


def internals(value):
    """Collections list their fields, and not their items."""
    if isinstance(value, list):
        return Object(f"{GENERIC}.List<int>", {"_items": array("int", [*value, 0]), "_size": len(value)})
    if isinstance(value, dict):
        kind = f"{GENERIC}.Dictionary<string, int>"
        entries = [Object(f"{kind}.Entry", {"next": -1, "key": k, "value": v}) for k, v in value.items()]
        held = array(f"{kind}.Entry", entries) if entries else None
        return Object(kind, {"_buckets": None, "_entries": held, "_count": len(value), "_freeCount": 0})
    return value


class Debugger:
    def __init__(self):
        self.lines, self.functions, self.filters, self.objects = [], [], [], []
        self.kind = self.thread = self.stack = self.thrown = self.happenings = None
        self.stops_at_entry = self.lists_tasks = False
        self.after = None
        """What to do once the answer is sent."""

    def stop(self, reason, **more):
        event("stopped", reason=reason, threadId=self.thread, allThreadsStopped=True, **more)

    def run(self, is_step=False):
        has_aborted, self.objects = self.kind == "uncaught", []
        if has_aborted:
            event("output", output=f"Unhandled exception. {self.thrown.type}: {self.thrown.message}\n")
        for happening in self.happenings:
            self.kind, self.thread, self.stack, self.thrown = happening
            top = self.stack and self.stack[0]
            if self.kind == "print":
                event("output", category="stdout", output=self.thread)
            elif self.kind == "wait":
                return None
            elif self.kind == "entry" and self.stops_at_entry:
                return self.stop("entry")
            elif self.kind == "uncaught":
                return self.stop("exception", text=f"An unhandled exception of type '{self.thrown.type}'")
            elif self.kind == "throw" and "all" in self.filters:
                return self.stop("exception", text=f"Exception thrown: '{self.thrown.type}'")
            elif self.kind == "line" and (is_step or top.line in self.lines or self.enters(top)):
                return self.stop("step" if is_step else "breakpoint")
        self.kind = "ended"
        event("exited", exitCode=int(has_aborted))  # It gives 1 for a signal.
        return event("terminated")

    def enters(self, frame):
        """A function is known only by the compiler's name for it."""
        is_first = frame.line in (MARKS["first"], MARKS["load-open"], MARKS["triple-open"])
        wanted = tuple(f".{unnumbered(name)}()" for name in self.functions)
        return is_first and unnumbered(frame.name).endswith(wanted)

    def shown(self, value, key):
        value = internals(value)
        if not isinstance(value, Object):
            return {key: json.dumps(value), "type": type(value).__name__, "variablesReference": 0}
        self.objects.append(value.members)
        members = {"variablesReference": len(self.objects), "namedVariables": len(value.members)}
        return {key: f"{{{value.type}}}", "type": value.type, **members}

    def on_initialize(self, arguments):
        self.after = lambda: event("initialized")
        can = ("ConfigurationDoneRequest", "FunctionBreakpoints", "ExceptionInfoRequest")
        return {f"supports{each}": True for each in can}

    def on_launch(self, arguments):
        self.happenings, self.stops_at_entry = program(arguments["args"][0]), arguments["stopAtEntry"]

    def on_configurationDone(self, arguments):
        self.after = self.run

    def on_setBreakpoints(self, arguments):
        self.lines = [each["line"] for each in arguments["breakpoints"]]
        return {"breakpoints": [{"id": line, "line": line, "verified": True} for line in self.lines]}

    def on_setFunctionBreakpoints(self, arguments):
        self.functions = [each["name"] for each in arguments["breakpoints"]]
        return {"breakpoints": [{"id": 1000 + n, "verified": "<" in e} for n, e in enumerate(self.functions)]}

    def on_setExceptionBreakpoints(self, arguments):
        self.filters = arguments["filters"]

    def on_continue(self, arguments):
        if self.thrown and "StackOverflow" in self.thrown.type:
            raise Refusal("Command execution timed out.")
        self.after = None if self.kind == "wait" else self.run

    def on_next(self, arguments):
        if not self.stack[0].line:
            raise Refusal("Failed command 'next' : 0x80004005")
        self.after = lambda: self.run(is_step=True)

    on_stepIn = on_next

    def on_pause(self, arguments):
        self.after = (lambda: self.stop("pause")) if self.kind == "wait" else None

    def on_threads(self, arguments):
        if self.kind == "ended":
            raise Refusal("Failed command 'threads' : 0x80004005")
        return {"threads": [{"id": self.thread, "name": "<No name>"}]}

    def on_stackTrace(self, arguments):
        start = arguments.get("startFrame", 0)
        page = slice(start, start + (arguments.get("levels") or len(self.stack)))
        stack, module = self.stack, "1"
        # Frames from the exception's text take the place, and the ids, of the true ones.
        if self.thrown and self.thrown.frames[page] and not any(each.line for each in stack[page][:1]):
            stack, module = self.thrown.frames, ""
        frames = [
            {"id": n, "name": each.name, "line": each.line, "column": 0, "moduleId": module}
            | ({"source": {"path": SOURCE}} if each.line else {})
            for n, each in enumerate(stack[page], start)
        ]
        return {"stackFrames": frames, "totalFrames": len(stack)}

    def on_scopes(self, arguments):
        self.objects.append(self.stack[arguments["frameId"]].locals)
        return {"scopes": [{"name": "Locals", "variablesReference": len(self.objects)}]}

    def on_variables(self, arguments):
        members = list(self.objects[arguments["variablesReference"] - 1].items())[
            arguments.get("start") or 0 :
        ]
        page = members[: arguments.get("count") or None]
        return {"variables": [{"name": name, **self.shown(value, "value")} for name, value in page]}

    def on_setExpression(self, arguments):
        self.lists_tasks = arguments["expression"] == f"{TASK}.s_asyncDebuggingEnabled"

    def on_evaluate(self, arguments):
        expression, table = arguments["expression"], f"{TASK}.s_currentActiveTasks"
        if expression == "$exception.GetHashCode()":
            return self.shown(len(self.thrown.type), "result")
        if expression.startswith(table):
            value = pending_tasks() if self.lists_tasks else None
            if found := re.search(r"\[(\d+)\]\.value(\.StateMachine)?$", expression):
                task = value[int(found[1])]
                value = task.members["StateMachine"] if found[2] else task
            return self.shown(len(value) if expression.endswith("._count") else value, "result")
        try:
            frame = self.stack[arguments.get("frameId") or 0]
            return self.shown(value_of(ast.parse(expression, mode="eval").body, frame.locals), "result")
        except (KeyError, SyntaxError, AttributeError):
            raise Refusal(f"error: The name '{expression}' does not exist in the current context") from None

    def on_exceptionInfo(self, arguments):
        kind, message, frames = self.thrown
        details = {"fullTypeName": kind, "message": message, "stackTrace": text_of(frames)}
        return {
            "exceptionId": f"CLR/{kind}",
            "description": f"Exception thrown: '{kind}'",
            "details": details,
        }


def value_of(node, names):
    if isinstance(node, ast.BinOp):
        work = {ast.Add: operator.add, ast.Mult: operator.mul}[type(node.op)]
        return work(value_of(node.left, names), value_of(node.right, names))
    return node.value if isinstance(node, ast.Constant) else names[node.id]


def serve():
    debugger = Debugger()
    while header := sys.stdin.buffer.readline():
        sys.stdin.buffer.readline()
        request = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
        command, debugger.after = request["command"], None
        heading = {"type": "response", "request_seq": request["seq"], "command": command}
        try:
            body = getattr(debugger, f"on_{command}", lambda _: None)(request.get("arguments") or {})
            send(**heading, success=True, body=body)
        except Refusal as refusal:
            send(**heading, success=False, message=str(refusal))
        if debugger.after:
            debugger.after()


if __name__ == "__main__":
    serve()
