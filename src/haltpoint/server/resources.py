"""Resources: an owner's sessions, their output and the ledger, and the files under the workspace roots."""

import asyncio
import functools
import json
import re
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mcp_types as types
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ResourcesListChanged,
    ResourceUpdated,
)
from mcp.shared.exceptions import MCPError

from haltpoint.core.errors import HaltpointError, NoSession
from haltpoint.core.results import to_json
from haltpoint.inside.masking import mask, mask_data
from haltpoint.server.context import Context, OwnerOf, refuse_cursor
from haltpoint.session.registry import Registry
from haltpoint.session.session import Session
from haltpoint.session.snapshot import read_status
from haltpoint.workspace import files, roots

SESSIONS, LEDGER, OUTPUT = (
    "haltpoint://sessions",
    "haltpoint://ledger",
    "haltpoint://sessions/{session_id}/output",
)
_JSON, _TEXT = "application/json", "text/plain"
_OUTPUT_CHARS, _LEDGER_ENTRIES, _MAX_SUBSCRIPTIONS = 100_000, 200, 1000
_NEW_ERRORS, _NOT_FOUND = "2026-07-28", -32002
"""Before this revision, a resource that is not there had a code of its own."""
_QUIET_SECONDS = 0.2
"""The least time between two notifications about one resource."""

TEMPLATES = [
    types.ResourceTemplate(
        name="output", uri_template=OUTPUT, description="What a program has printed", mime_type=_TEXT
    ),
    types.ResourceTemplate(
        name="file",
        uri_template="file://{+path}",
        description="A file under the workspace roots",
        mime_type=_TEXT,
    ),
]


class Resources:
    def __init__(self, registry: Registry, owner_of: OwnerOf) -> None:
        self._registry = registry
        self._owner_of = owner_of
        self._subscriptions: dict[tuple[object, ...], asyncio.Task[None]] = {}
        self._listeners: dict[InMemorySubscriptionBus, tuple[str, tuple[str, ...]]] = {}
        """The owner of each, and the sessions that it was last told of."""

    async def list(self, context: Context, parameters: object) -> types.ListResourcesResult:
        refuse_cursor(parameters)
        listed = [
            types.Resource(name="sessions", uri=SESSIONS, description="Your debug sessions", mime_type=_JSON),
            types.Resource(
                name="ledger", uri=LEDGER, description="The latest events of your sessions", mime_type=_JSON
            ),
        ]
        for session in self._registry.owned_by(self._owner_of(context)):
            uri = OUTPUT.format(session_id=session.id)
            listed.append(
                types.Resource(
                    name=f"{session.id} output", uri=uri, description="What it has printed", mime_type=_TEXT
                )
            )
        return types.ListResourcesResult(resources=listed)

    async def list_templates(self, context: Context, parameters: object) -> types.ListResourceTemplatesResult:
        refuse_cursor(parameters)
        return types.ListResourceTemplatesResult(resource_templates=TEMPLATES)

    async def read(
        self, context: Context, parameters: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        try:
            text = await self._text(self._owner_of(context), parameters.uri)
        except HaltpointError as error:
            code = types.INVALID_PARAMS if context.protocol_version >= _NEW_ERRORS else _NOT_FOUND
            raise MCPError(code, str(error), {"uri": parameters.uri}) from None
        kind = _JSON if parameters.uri in (SESSIONS, LEDGER) else _TEXT
        sendable = text.encode("utf-8", "backslashreplace").decode("utf-8")
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=parameters.uri, mime_type=kind, text=sendable)]
        )

    async def _text(self, owner: str, uri: str) -> str:
        registry = self._registry
        redact = registry.settings.redact_secrets
        if uri == SESSIONS:
            listed = [
                to_json(read_status(each, each.focus)) | {"target": each.plan.label}
                for each in registry.owned_by(owner)
            ]
            return json.dumps({"sessions": mask_data(listed) if redact else listed})
        if uri == LEDGER:
            return json.dumps(
                {"entries": await asyncio.to_thread(registry.ledger.query, owner, limit=_LEDGER_ENTRIES)}
            )
        if uri.startswith("file:") and urlsplit(uri).netloc in ("", "localhost"):
            path = roots.inside(registry.settings, url2pathname(urlsplit(uri).path))
            return await asyncio.to_thread(lambda: mask(files.read(path)) if redact else files.read(path))
        start, text = self._session(owner, uri).output.tail(_OUTPUT_CHARS)
        return f"… {start} earlier chars: call output\n{text}" if start else text

    def _session(self, owner: str, uri: str) -> Session:
        named = re.fullmatch(OUTPUT.format(session_id="(.+)"), uri)
        found = next((each for each in self._registry.owned_by(owner) if named and each.id == named[1]), None)
        if found is None:
            raise NoSession(f"There is no resource {uri[:200]}. List the resources.")
        return found

    def _follow(
        self, owner: str, uri: str, notify: Callable[[], Awaitable[None]]
    ) -> "asyncio.Task[None] | None":
        """A task that notifies of new output, if that is what the resource is."""

        async def follow(session: Session, seen: int) -> None:
            while session in self._registry.owned_by(owner):
                await session.output.wait_for_more(seen, seconds=60)
                if session.output.end > seen:
                    seen = session.output.end
                    await notify()
                    await asyncio.sleep(_QUIET_SECONDS)

        try:
            session = self._session(owner, uri)
        except NoSession:
            return None
        task = asyncio.create_task(follow(session, session.output.end))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # The client may have gone.
        return task

    def _key(self, context: Context, uri: str) -> tuple[object, ...]:
        request = context.request
        client = request and (request.headers.get("mcp-session-id") or request.query_params.get("session_id"))
        return self._owner_of(context), client, uri

    async def subscribe(
        self, context: Context, parameters: types.SubscribeRequestParams
    ) -> types.EmptyResult:
        uri, key = parameters.uri, self._key(context, parameters.uri)
        self._subscriptions = {each: task for each, task in self._subscriptions.items() if not task.done()}
        if sum(each[0] == key[0] for each in self._subscriptions) >= _MAX_SUBSCRIPTIONS:
            raise MCPError(types.INVALID_PARAMS, "You have too many subscriptions. End some.")
        if key not in self._subscriptions:
            task = self._follow(
                self._owner_of(context), uri, lambda: context.session.send_resource_updated(uri)
            )
            if task is None:
                raise MCPError(types.INVALID_PARAMS, "Only the output of one of your sessions has updates.")
            self._subscriptions[key] = task
        return types.EmptyResult()

    async def unsubscribe(
        self, context: Context, parameters: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        if task := self._subscriptions.pop(self._key(context, parameters.uri), None):
            task.cancel()
        return types.EmptyResult()

    async def listen(
        self, context: Context, parameters: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """Subscriptions as revision 2026-07-28 has them. Each has a bus of its own, so owners stay apart."""
        bus, owner = InMemorySubscriptionBus(), self._owner_of(context)
        uris = (parameters.notifications.resource_subscriptions or [])[:_MAX_SUBSCRIPTIONS]
        tasks = [
            self._follow(owner, uri, functools.partial(bus.publish, ResourceUpdated(uri=uri))) for uri in uris
        ]
        self._listeners[bus] = owner, self._session_ids(owner)
        try:
            return await ListenHandler(bus)(context, parameters)
        finally:
            del self._listeners[bus]
            for task in filter(None, tasks):
                task.cancel()

    def _session_ids(self, owner: str) -> tuple[str, ...]:
        return tuple(each.id for each in self._registry.owned_by(owner))

    async def announce_changes(self) -> None:
        """Notifies each listener whose list of sessions, and so of resources, has changed."""
        for bus, (owner, known) in [*self._listeners.items()]:
            if bus in self._listeners and (now := self._session_ids(owner)) != known:
                self._listeners[bus] = owner, now
                await bus.publish(ResourcesListChanged())
