"""Runs one call of a tool, from raw arguments to a reply. It never raises."""

import asyncio
import contextlib
import dataclasses
import errno
import logging
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, Literal

from haltpoint.core.checking import Limits
from haltpoint.core.errors import BadRequest, HaltpointError, Unanswered, did_you_mean
from haltpoint.core.results import Result
from haltpoint.core.transport import Transport
from haltpoint.inside import masking, remembered
from haltpoint.session.registry import Registry
from haltpoint.session.results import ErrorInfo
from haltpoint.tools.definition import Action, Call, Tool
from haltpoint.tools.parameters import Parameter, read_arguments
from haltpoint.tools.reply import Reply, make_list_reply, make_reply
from haltpoint.tools.results import Facts, Failure

FORMAT = Parameter("format", Literal["text", "json"], "text")
TIMEOUT = Parameter("timeout_ms", Annotated[int, Limits(ge=0, le=86_400_000)])
SESSION = Parameter("session_id", str)

LONGEST_DEFAULT_SECONDS = 35.0
_OVERTIME_SECONDS = 1.5
_SNAPSHOT_SECONDS = 2.5
"""How long after the deadline a snapshot may still be read."""
_PROGRESS_SECONDS = 1.0

_CONNECTION = re.compile(r"(?i)\b(?:net|com|usb2?|1394|tcp|npipe|spipe|ssl):\w+=(?:, +|[^\s'\"])*")

OnProgress = Callable[[float, str], Awaitable[None]]

_log = logging.getLogger(__name__)


async def call_tool(
    tool: Tool,
    arguments: Mapping[str, Any],
    registry: Registry,
    owner: str,
    on_progress: OnProgress | None = None,
) -> Reply:
    with remembered.using(remembered.Secrets()):
        if registry.settings.redact_secrets:  # What it is given as a secret, the program may print.
            masking.mask_data([arguments.get("env"), arguments.get("args")])
        return await _reply(tool, arguments, Call(registry, owner), on_progress)


async def _reply(
    tool: Tool, arguments: Mapping[str, Any], call: Call, on_progress: OnProgress | None
) -> Reply:
    registry = call.registry
    stop_reporting = on_progress and _start_reporting(call, on_progress)
    try:
        try:
            result = await _run(tool, dict(arguments), call)
        except Exception as error:
            result = _failure(error, call, tool.name if tool.only_action else str(arguments.get("action")))
        if isinstance(result, list):
            return make_list_reply(result, call.rest["items"], registry.settings)
        snapshot = None
        if call.used and tool.has_snapshots:
            from haltpoint.session.snapshot import read_snapshot

            try:
                is_full = call.moved and not isinstance(result, Failure)
                snapshot = await read_snapshot(call.used, is_full, call.deadline + _SNAPSHOT_SECONDS)
                if call.watches is not None:
                    snapshot.details.watches = call.watches
            except Exception as error:
                result = _failure(error, call, "snapshot")
        as_json = "format" not in tool.common or str(arguments.get("format")).lower() == "json"
        reply = make_reply(result, call.rest, as_json, registry.settings, snapshot, call.remarks)
        return reply if "format" in tool.common else dataclasses.replace(reply, data=None)
    finally:
        if stop_reporting:
            stop_reporting()
        if call.used:
            call.used.calls -= 1
            call.used.updates.tell_watchers()  # The call may have changed the focus or the breakpoints.
            call.used.last_used = time.monotonic()


async def _run(tool: Tool, arguments: dict[str, Any], call: Call) -> Any:
    action = tool.only_action or _choose(tool, arguments.pop("action", None))
    values = read_arguments(arguments, {**action.parameters, **tool.common}, action.name, action.spellings)
    common = {name: values.pop(name, None) for name in tool.common}
    call.session_id = call.given_id = common.get("session_id")
    for session in call.registry.owned_by(call.owner):
        if call.given_id and session.alias == call.given_id:
            call.session_id = session.id
    call.seconds = min((action.wait_ms or call.settings.step_timeout_ms) / 1000, LONGEST_DEFAULT_SECONDS)
    if common.get("timeout_ms") is not None:
        call.seconds, call.has_own_timeout = common["timeout_ms"] / 1000, True
    try:
        async with asyncio.timeout(None) as limit:
            call.limit = limit
            call.allow(_OVERTIME_SECONDS)
            result = await action.run(call, values)
        if call.used and call.moved and call.used.run.failure and not call.used.shown.end:
            raise call.used.run.failure
        if isinstance(result, dict):
            return Facts(result)
        return Result() if result is None else result
    except TimeoutError:
        if not limit.expired():
            raise
        who = call.used.run.adapter.name if call.used else action.name
        raise Unanswered(
            f"{who} gave no answer to {action.name} in {call.seconds:g} s. Try a larger timeout_ms."
        ) from None


def _choose(tool: Tool, name: object) -> Action:
    if isinstance(name, str) and name in tool.actions:
        return tool.actions[name]
    if not name:
        raise BadRequest("Pass action, such as launch. The action help lists them all.")
    near = did_you_mean(str(name), tool.actions, cutoff=0.4)
    raise BadRequest(f"There is no action {str(name)[:100]}.{near} The action help lists them all.")


def _failure(error: Exception, call: Call, action: str) -> Failure:
    if isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG:
        error = BadRequest(f"The path {str(error.filename)[:100]}… is too long for this system. Check it.")
    if not isinstance(error, HaltpointError):
        _log.error("%s failed", action, exc_info=error)
        error = HaltpointError(
            f"A bug in haltpoint: {type(error).__name__}: {error}. Try again, or another way."
        )
    session_id = call.used.id if call.used else None
    failure = ErrorInfo(error.code, _without_keys(str(error)))
    named = _without_keys(action[:100])
    call.registry.ledger.record(call.owner, session_id, "request_error", action=named, **vars(failure))
    return Failure(failure)


def _without_keys(text: str) -> str:
    """The text with the key of any KD connection string hidden, whatever `redact_secrets` says."""
    return _CONNECTION.sub(lambda found: str(Transport(found[0])), text)


def _start_reporting(call: Call, on_progress: OnProgress) -> Callable[[], object]:
    """Gives the function that stops it. Most calls end before the first report, and so need no task."""
    reporter: asyncio.Handle | asyncio.Task[None]

    def begin() -> None:
        nonlocal reporter
        reporter = asyncio.create_task(_report_progress(call, on_progress))

    reporter = asyncio.get_running_loop().call_later(_PROGRESS_SECONDS, begin)
    return lambda: reporter.cancel()


async def _report_progress(call: Call, on_progress: OnProgress) -> None:
    while True:
        state = call.used.state if call.used else call.activity
        doing = call.used.run.activity if call.used and state == "starting" else state
        with contextlib.suppress(Exception):  # The client may have gone.
            await on_progress(round(time.monotonic() - call.began, 1), masking.mask(doing))
        await asyncio.sleep(_PROGRESS_SECONDS)
