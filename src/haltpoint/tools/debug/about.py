"""Actions about haltpoint itself: its ledger, its adapters and its help."""

import asyncio
import json
from collections.abc import Iterator
from datetime import datetime

from haltpoint.core.errors import BadRequest, did_you_mean
from haltpoint.core.results import Inline, Json, Partial, Record, Result, from_json
from haltpoint.languages.obtaining import obtain
from haltpoint.session.ledger import KINDS
from haltpoint.tools.debug.tool import DEBUG
from haltpoint.tools.definition import Action, Call, Tool
from haltpoint.tools.parameters import Count
from haltpoint.tools.results import Message
from haltpoint.tools.text import (
    plain,
)

MAX_ENTRIES = 500


class LedgerEntry(Record):
    time: str
    server_id: str
    session_id: str | None
    kind: str
    details: Inline[Json]


class Entries(Partial):
    entries: list[LedgerEntry]

    def lines(self) -> Iterator[str]:
        for each in self.entries:
            where = f"{each.server_id}/{each.session_id or '-'}"
            yield f"{each.time[:19]}Z {where} {each.kind} {plain(each.details)}".rstrip()
        if not self.entries:
            yield "no entries"


class Help(Result):
    help: str

    def lines(self) -> Iterator[str]:
        yield self.help


@DEBUG.action(ledger_kinds=["exception"], ledger_limit=10)
async def ledger(
    call: Call,
    ledger_kinds: list[str] | None = None,
    ledger_since: str | None = None,
    ledger_limit: Count = 50,
) -> Entries:
    """List the newest events of your sessions, on earlier servers too; with session_id, of that session on
    this server. ledger_since is an ISO 8601 time, and ledger_limit at most 500."""
    ledger_kinds = " ".join(ledger_kinds or ()).replace(",", " ").split()
    for kind in ledger_kinds:
        if kind not in KINDS:
            raise BadRequest(
                f"There is no kind {kind[:50]}.{did_you_mean(kind, KINDS)} Use: {', '.join(KINDS)}."
            )
    try:
        since = datetime.fromisoformat(ledger_since) if ledger_since else None
    except ValueError:
        raise BadRequest("Cannot read ledger_since. Use ISO 8601, such as 2026-01-31T14:00:00Z.") from None
    log = call.registry.ledger
    server_id, _, session_id = (call.session_id or "").rpartition("/")
    entries = await asyncio.to_thread(
        log.query,
        call.owner,
        session_id=session_id.partition(".")[0] or None,
        server_id=server_id or (log.server_id if session_id else None),
        kinds=ledger_kinds,
        since=since,
        limit=min(ledger_limit, MAX_ENTRIES),
    )
    call.rest["entries"] = lambda n: f"{len(entries) - n} older entries: narrow ledger_kinds or session_id"
    listed = [{key: value for key, value in each.items() if key not in ("v", "owner")} for each in entries]
    is_capped = ledger_limit > MAX_ENTRIES and len(entries) == MAX_ENTRIES
    more = f"ledger_limit is at most {MAX_ENTRIES}" if is_capped else None
    return Entries([from_json(LedgerEntry, each) for each in listed], more=more)


@DEBUG.action(adapter="js-debug")
async def install_adapter(call: Call, adapter: str) -> Message:
    """Install dlv, js-debug, codelldb or netcoredbg into haltpoint's own folder. An install that outlasts
    timeout_ms goes on, and calling again waits for it."""
    call.unused("on install_adapter", session_id=call.given_id)
    job = obtain(adapter, call.settings)
    if isinstance(job, str):
        return Message(job, installed=True)
    if message := await job.outcome(call.seconds):
        return Message(message, installed=True)
    progress = f"Still installing {adapter}, in the background: {job.progress}."
    return Message(f"{progress} Call install_adapter again to wait.", installed=False)


@DEBUG.action("help", topic="launch")
async def help_(call: Call, topic: str | None = None) -> Help:
    """List the actions, or show one action's parameters with an example."""
    call.unused("on help", session_id=call.given_id)
    if topic is None:
        lines = [
            f"{name}: {action.help.split('. ')[0].rstrip('.')}" for name, action in DEBUG.actions.items()
        ]
        return Help("\n".join([*lines, "Pass topic for an action's parameters."]))
    if topic not in DEBUG.actions:
        raise BadRequest(
            f"There is no action {topic[:100]}.{did_you_mean(topic, DEBUG.actions)} Leave out topic."
        )
    action = DEBUG.actions[topic]
    lines = [f"{topic}: {action.help}", *(f"  {line}" for line in parameter_lines(DEBUG, action))]
    lines += [
        f"  also: {', '.join(DEBUG.common)}",
        f"Example: {json.dumps({'action': topic, **action.example})}",
    ]
    return Help("\n".join(lines))


def parameter_lines(tool: Tool, action: Action) -> list[str]:
    lines = []
    for name, parameter in action.parameters.items():
        facts = [parameter.kind]
        if parameter.required:
            facts.append("required")
        elif parameter.default not in (None, ""):
            facts.append(f"default {json.dumps(parameter.default)}")
        lines.append(
            f"{name} ({', '.join(facts)})" + (f": {tool.glossary[name]}" if name in tool.glossary else "")
        )
    return lines
