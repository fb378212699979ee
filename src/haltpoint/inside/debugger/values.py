"""Answers the requests about values.

Stock pydevd cannot page, sends 64 KB of each `repr`, runs every property of an object that it expands, fails
an assignment without a word, and cannot look into a blocked thread.
"""

from __future__ import annotations

import itertools
import sys
import threading
import time
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple

import pydevd
from _pydevd_bundle import pydevd_save_locals, pydevd_timeout, pydevd_vars
from _pydevd_bundle._debug_adapter.pydevd_base_schema import BaseSchema

from .. import frames, preview, remembered, tasks
from ..interpreter import own_locals, read_locals
from ..members import Member, has_members, members, size_of
from ..probe import captured, comprehensions
from .awaiting import result_of
from .patching import Handler, Message, answer, around, handlers, send_event
from .threads import top_frames
from .turns import is_stopped_again

LISTED_CHARS = 100
EVALUATED_CHARS = 2000
_ALLOW_AWAIT = 0x2000  # ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_CO_COROUTINE = 0x80


class FrameRef(NamedTuple):
    """A frame, and pydevd's id for its thread if that is stopped. A blocked thread cannot run our code."""

    frame: FrameType
    thread_id: str | None
    error: BaseException | None = None


class Container(NamedTuple):
    """What a reference stands for: one of a frame's scopes, or a value and the expression that gives it."""

    where: FrameRef
    scope: str = ""
    value: object = None
    expression: str = ""


_containers: dict[int, Container] = {}
_references = itertools.count(1)
_interrupts: dict[int, Callable[[], None]] = {}


def start_hidden_thread(work: Callable[[], None]) -> None:
    thread: Any = threading.Thread(target=work, daemon=True, name="haltpoint")
    thread.pydev_do_not_trace = thread.is_pydev_daemon_thread = True
    thread.start()


@around(pydevd.PyDB, "do_wait_suspend")
def _forget_on_resume(original: Any, debugger: Any, thread: Any, *args: Any, **options: Any) -> Any:
    try:
        return original(debugger, thread, *args, **options)
    finally:
        if not is_stopped_again(thread):
            _containers.clear()  # a reference must not keep the program's objects alive


@around(pydevd.PyDB, "__init__")
def _tell_of_secrets(original: Any, debugger: Any, *args: Any, **options: Any) -> None:
    original(debugger, *args, **options)
    remembered.tell_server("debugger", lambda value: send_event(debugger, "secret", {"value": value}))


def _find_frame(debugger: Any, frame_id: int) -> FrameRef | None:
    wanted = BaseSchema._translate_id_from_dap(frame_id)
    manager = debugger.suspended_frames_manager
    thread_id = manager.get_thread_id_for_variable_reference(wanted)
    frame = thread_id and manager.find_frame(thread_id, wanted)
    if frame:
        return FrameRef(frame, thread_id, manager.get_frames_list(thread_id).exc_desc)
    live = (frame for top in top_frames().values() for frame in frames.callers(top))
    return next((FrameRef(frame, None) for frame in live if id(frame) == wanted), None)


def _on_owning_thread(work: Callable[[Container, Message], Message]) -> Handler:
    """A handler that runs `work` on the frame's own thread, which has its thread-locals and its locks."""

    def handle(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
        arguments = request["arguments"]
        if "variablesReference" in arguments:
            container = _containers.get(arguments["variablesReference"])
        elif "frameId" in arguments:
            where = _find_frame(debugger, arguments["frameId"])
            container = where and Container(where, "locals")
        else:
            return stock()
        if not container:
            return answer(debugger, request, {}, "That frame has moved on.")

        def run(*_: object) -> None:
            body, problem = {}, ""
            try:
                try:
                    _interrupts[request["seq"]] = pydevd_timeout.create_interrupt_this_thread_callback()
                    body = work(container, arguments)
                finally:
                    _interrupts.pop(request["seq"], None)
            except BaseException as error:
                problem = f"{type(error).__name__}: {error}"[:EVALUATED_CHARS]
            answer(debugger, request, body, problem)

        if container.where.thread_id is None:
            return start_hidden_thread(run)
        debugger.post_method_as_internal_command(container.where.thread_id, run)
        return None

    return handle


def _cancel(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
    interrupt = _interrupts.pop(request["arguments"].get("requestId"), None)
    if interrupt:
        interrupt()
    answer(debugger, request, {})


def _new_reference(container: Container) -> int:
    reference = next(_references)
    _containers[reference] = container
    return reference


def _is_copy(value: object) -> bool:
    return type(value) is captured.Flat or type(value) is captured.Shown


def _describe(where: FrameRef, member: Member, arguments: Message, limit: int) -> Message:
    name, value, expression = member
    if _is_copy(value):
        text, kind = captured.text_of(value, name, limit), captured.kind_of(value)
        return {"name": name, "value": text, "type": kind, "variablesReference": 0}
    in_hex = type(value) is int and (arguments.get("format") or {}).get("hex")
    described: Message = {
        "name": name,
        "value": hex(value)[:limit] if in_hex else preview.preview(value, limit, name),  # type: ignore[arg-type]
        "type": type(value).__name__,
        "evaluateName": expression,
        "variablesReference": 0,
    }
    if has_members(value):
        described["variablesReference"] = _new_reference(Container(where, "", value, expression))
        if size_of(value) is not None:
            described["indexedVariables"] = size_of(value)
    return described


def _lost_variables(where: FrameRef) -> dict[str, object]:
    """Those that Python dropped as the exception left the frame. A comprehension's are copies."""
    lost = frames.deleted_except_variable(where.frame, where.error)
    is_running = where.frame in frames.callers(sys._getframe())
    return lost if is_running else {**lost, **comprehensions.copies(where.frame, where.error)}


def _members(container: Container, start: int = 0, count: int | None = None, only: str = "") -> list[Member]:
    if not container.scope:
        return members(container.value, container.expression, start, count, only)
    frame = container.where.frame
    if only == "indexed":
        return []
    if container.scope == "globals":
        shown = frames.shown_variables(frame.f_globals, is_module=True)
    else:
        names = {**read_locals(frame), **_lost_variables(container.where)}
        shown = frames.shown_variables(names, is_module=frame.f_code.co_name == "<module>")
    return [Member(name, value, name) for name, value in shown[start:][:count]]


def _scopes(container: Container, arguments: Message) -> Message:
    if "threadId" in arguments:  # It was asked for ahead of this stop, which the writer has yet to send.
        time.sleep(0)  # The server then takes in the stop while the locals are read.
    scopes, listed = [], {}
    for name in ("locals", "globals"):
        scope = Container(container.where, name)
        listed[name] = _members(scope)
        contents = {"variablesReference": _new_reference(scope), "namedVariables": len(listed[name])}
        scopes.append({"name": name.title(), "presentationHint": name, "expensive": False, **contents})
    if not (page := arguments.get("locals")):  # The arguments of a `variables` request, which it saves.
        return {"scopes": scopes}
    shown = listed["locals"][: page["count"]]
    return {"scopes": scopes, "variables": [_describe(container.where, e, page, LISTED_CHARS) for e in shown]}


def _variables(container: Container, arguments: Message) -> Message:
    page = _members(container, arguments.get("start", 0), arguments.get("count"), arguments.get("filter", ""))
    return {"variables": [_describe(container.where, member, arguments, LISTED_CHARS) for member in page]}


def _compiled(source: str, mode: str) -> CodeType:
    code: CodeType = compile(source.strip(), "<expression>", mode, _ALLOW_AWAIT, dont_inherit=True)
    return code


def _awaits(code: CodeType) -> bool:
    return bool(code.co_flags & _CO_COROUTINE)


def _value_of(expression: str, where: FrameRef) -> Member:
    code = _compiled(frames.mangle_private_names(expression, where.frame), "eval")
    lost = _lost_variables(where)
    for name in code.co_names:
        if _is_copy(lost.get(name)) and name != expression.strip():
            raise NameError(
                f"{name} ended with its comprehension, and only its text was kept. Evaluate it alone."
            )
    value = frames.evaluate(code, where.frame, lost)
    value = result_of(value) if _awaits(code) else value
    return Member(expression, value, expression if expression.isidentifier() else f"({expression})")


def _assigned_by_await(source: str, frame: FrameType) -> dict[str, object] | None:
    """Runs a statement that awaits, and gives the names that it has bound. None for any other statement."""
    try:
        code = _compiled(source, "exec")
    except SyntaxError:
        return None
    if not _awaits(code):
        return None
    before = {**frame.f_globals, **read_locals(frame)}
    after = dict(before)
    result_of(eval(code, after))
    return {name: value for name, value in after.items() if name not in before or before[name] is not value}


def _execute(statement: str, where: FrameRef) -> None:
    source = frames.mangle_private_names(statement, where.frame)
    frame, code = where.frame, where.frame.f_code
    own = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
    assigned = _assigned_by_await(source, frame)
    with own_locals(frame):
        if assigned is None:
            pydevd_vars.evaluate_expression(pydevd.get_global_debugger(), frame, source, is_exec=True)
        else:
            frame.f_locals.update(assigned)
            pydevd_save_locals.save_locals(frame)
        added = {name: value for name, value in frame.f_locals.items() if name not in own}
    known = read_locals(frame)
    if any(name not in known or known[name] is not value for name, value in added.items()):
        frame.f_locals.update(added)  # A new name can be kept nowhere else.


def _evaluate(container: Container, arguments: Message) -> Message:
    expression = arguments["expression"]
    try:
        _compiled(expression, "eval")
    except SyntaxError:
        if arguments.get("context") != "repl":
            raise SyntaxError("not an expression. For a statement, pass context=repl.") from None
        _execute(expression, container.where)
        return {"result": "", "variablesReference": 0}
    described = _describe(container.where, _value_of(expression, container.where), arguments, EVALUATED_CHARS)
    return {**described, "result": described["value"]}


def _assign(target: str, where: FrameRef, arguments: Message) -> Message:
    value = arguments["value"].strip()
    _compiled(value, "eval")  # so that it cannot close the parenthesis below
    _execute(f"{target} = ({value}\n)", where)
    return _describe(where, _value_of(target, where), arguments, LISTED_CHARS)


def _set_expression(container: Container, arguments: Message) -> Message:
    target = arguments["expression"].strip()
    compile(target, "<expression>", "eval")
    frame = container.where.frame
    if target in frame.f_globals and target not in (*read_locals(frame), *frame.f_code.co_varnames):
        return _set_global(target, container.where, arguments)
    return _assign(target, container.where, arguments)


def _set_global(name: str, where: FrameRef, arguments: Message) -> Message:
    value = where.frame.f_globals[name] = _value_of(arguments["value"], where).value
    return _describe(where, Member(name, value, name), arguments, LISTED_CHARS)


def _set_variable(container: Container, arguments: Message) -> Message:
    name = arguments["name"]
    member = next((each for each in _members(container) if each.name in (name, repr(name))), None)
    if member is None or not member.expression:
        raise LookupError(f"no variable named {name} can be set here. Call variables, or set_expression.")
    if container.scope == "globals":
        return _set_global(name, container.where, arguments)
    return _assign(member.expression, container.where, arguments)


def _tasks(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
    def run() -> None:
        try:
            lines = tasks.summary()
        except Exception as error:
            lines = [f"Its asyncio tasks could not be read ({error!r})."]
        answer(debugger, request, {"lines": lines})

    start_hidden_thread(run)


handlers.update(
    haltpointTasks=_tasks,
    cancel=_cancel,
    scopes=_on_owning_thread(_scopes),
    variables=_on_owning_thread(_variables),
    evaluate=_on_owning_thread(_evaluate),
    setVariable=_on_owning_thread(_set_variable),
    setExpression=_on_owning_thread(_set_expression),
)
