"""Keeps one adapter conversation supplied with the session's breakpoints.

The adapter is given as much of a breakpoint as it can do. The rest is emulated: the adapter stops on every
pass, and `triage` decides.
"""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.core.errors import BadRequest, HaltpointError, NotSupported, did_you_mean
from haltpoint.core.frames import StackFrame
from haltpoint.core.paths import PathMap
from haltpoint.core.sources import same_file
from haltpoint.dap.types import Body
from haltpoint.languages.base import Language
from haltpoint.session import log_messages, texts
from haltpoint.session.breakpoints import DATA, FUNCTIONS, Breakpoint, Breakpoints, Group
from haltpoint.session.stops import Stop


class Bound:
    """One of the adapter's breakpoints, and those of ours that share its place."""

    def __init__(self, members: list[Breakpoint]) -> None:
        self.members = members
        self.id: int | None = None
        self.line = members[0].line
        """In this process, which may run an older version of the file than others."""
        self.emulates_condition = len(members) > 1
        self.emulated = self.emulates_condition
        self.tallied = False


class Binding:
    def __init__(
        self, adapter: Adapter, language: Language, connection: Connection, breakpoints: Breakpoints
    ) -> None:
        self._adapter = adapter
        self._language = language
        self._connection = connection
        self._breakpoints = breakpoints
        self._paths = PathMap(adapter.target.path_map)
        self._bound: dict[Group, list[Bound]] = {}
        self._tallies: dict[Breakpoint, dict[str, int]] = {}
        self._reload_trap: Breakpoint | None = None
        self._lock, self._reloading = asyncio.Lock(), asyncio.Lock()
        self._caught_by_runtime = language.caught_by_runtime()
        self.takes: Callable[[Group], bool] = lambda group: True
        """Whether a group of breakpoints is for this process."""

    @property
    def emulates(self) -> bool:
        may_reload = self._reload_trap and any(map(texts.is_edited, self._with_text()))
        return bool(may_reload) or any(bound.emulated for bound in self._each())

    def _with_text(self, file: str | None = None) -> list[Breakpoint]:
        found = (each for each in self._breakpoints if each.file and each.location.line is None)
        return [e for e in found if self.takes(e.group) and (file is None or same_file(e.group, file))]

    def place_again(self, file: str | None = None, is_late: bool = False) -> None:
        """Looks up the text breakpoints, of one file or all, in the source as it is now."""
        for note in texts.place_again(self._with_text(file), self._language, is_late):
            self._adapter.host.note(note)

    async def reload(self, file: str, is_late: bool = False) -> None:
        """The process is loading a file, which may have been edited. `is_late` if it does not wait for us."""
        self.place_again(file, is_late)
        for group in {each.group for each in self._with_text(file)}:
            await self.send(group)

    def on_source(self, source: Body) -> None:
        """Takes in the source of a `loadedSource` event."""
        if not (path := source.get("path")):
            return

        async def reload() -> None:
            with contextlib.suppress(HaltpointError):
                async with self._reloading:
                    await self.reload(file, is_late=True)

        self._breakpoints.loaded.add(file := self._paths.here(str(path)))
        if not self._reload_trap and any(map(texts.is_edited, self._with_text(file))):
            self._adapter.host.background(reload())

    async def reloaded(self) -> None:
        """Waits until the breakpoints have followed their code in each file that was loaded again."""
        await asyncio.sleep(0)  # The task for a source of this turn of the loop has yet to queue.
        async with self._reloading:
            return

    def check(self, breakpoint: Breakpoint) -> None:
        """Raises NotSupported if the breakpoint cannot be honoured in full."""
        needs = {
            FUNCTIONS: ("supportsFunctionBreakpoints", "function breakpoints. Use file:line"),
            DATA: ("supportsDataBreakpoints", "data breakpoints. Use a conditional breakpoint, or add_watch"),
        }
        wanted = [needs[breakpoint.group]] if isinstance(breakpoint.group, str) else []
        if breakpoint.condition:
            wanted.append(
                ("supportsConditionalBreakpoints", "conditions. Leave it out, and evaluate at each stop")
            )
        for capability, lack in wanted:
            if not self._connection.capabilities.get(capability):
                raise NotSupported(f"{self._adapter.name} has no {lack}.")

    async def send(self, group: Group) -> None:
        if not self.takes(group):
            return
        await self._send(group)
        versions = {(each.file, each.version) for each in self._with_text() if each.file}
        is_able = versions and not self._connection.capabilities.get("supportsHistory")
        trap = self._language.reload_trap(versions) if is_able else None
        if trap != (self._reload_trap and self._reload_trap.location):
            self._reload_trap = Breakpoint(location=trap, trap="reload") if trap else None
            await self._send(FUNCTIONS)

    async def _send(self, group: Group) -> None:
        async with self._lock:
            places: dict[object, list[Breakpoint]] = {}
            own = [self._reload_trap] if self._reload_trap and group == FUNCTIONS else []
            for each in (*(e for e in self._breakpoints.within(group) if not e.progress.lost), *own):
                self.check(each)
                place = (
                    (each.data_id, each.access_type) if each.data_id else each.line or each.location.function
                )
                places.setdefault(place, []).append(each)
            bounds = [Bound(members) for members in places.values()]
            arguments: Body = {"breakpoints": [self._describe(bound) for bound in bounds]}
            command = "setDataBreakpoints" if group == DATA else "setFunctionBreakpoints"
            if isinstance(group, Path):
                command = "setBreakpoints"
                arguments["source"] = {"name": group.name, "path": self._paths.there(str(group))}
            body = await self._connection.request(command, arguments)
            self._bound[group] = bounds
            for bound, answer in zip(bounds, body.get("breakpoints") or (), strict=False):
                bound.id = answer.get("id")
                self._update(bound, answer)
            # js-debug may give a new breakpoint the id of one that it has kept.
            ids = [bound.id for bound in bounds]
            for bound in bounds:
                bound.id = bound.id if ids.count(bound.id) == 1 else None

    def _describe(self, bound: Bound) -> Body:
        first, can = bound.members[0], self._connection.capabilities
        described: Body = {"line": first.line} if first.file else {"name": first.location.function}
        if first.column:
            described["column"] = first.column
        if first.data_id:
            described = {"dataId": first.data_id, "accessType": first.access_type}
        if bound.emulates_condition:
            return described
        hits = str(first.hit_condition) if first.hit_condition and self._connection.counts_hits else None
        bound.emulated = bool(
            (first.hit_condition and not (hits and can.get("supportsHitConditionalBreakpoints")))
            or (first.log_message and not (first.file and can.get("supportsLogPoints")))
        )
        if first.log_message and self._adapter.host.settings.redact_secrets:
            bound.emulated |= log_messages.names_a_secret(first.log_message)
            if not bound.emulated:
                log_messages.expect(first.log_message)
        extras = {} if bound.emulated else {"hitCondition": hits, "logMessage": first.log_message}
        return described | {
            key: text for key, text in {"condition": first.condition, **extras}.items() if text
        }

    async def send_filters(self) -> None:
        """Sends the exception filters. Only those that the caller chose must exist."""
        can, name = self._connection.capabilities, self._adapter.name
        offered = {each["filter"]: each for each in can.get("exceptionBreakpointFilters") or ()}
        plain: list[str] = []
        options: list[Body] = []
        for wanted, condition in self._breakpoints.filters.items():
            filters = self._filters_for(wanted, offered)
            if filters is None and self._breakpoints.filters_chosen:
                known = list(dict.fromkeys(["all", "uncaught", *offered]))
                if wanted in known:
                    raise NotSupported(
                        f"{name} has no filter for {wanted} exceptions. Use a breakpoint instead."
                    )
                nearest = did_you_mean(wanted, known)
                raise BadRequest(f"{name} has no filter {wanted}.{nearest} It has: {', '.join(known)}.")
            if condition and not _take_conditions(filters or (), offered, can):
                raise NotSupported(f"{name} takes no condition on the filter {wanted}. Use filters alone.")
            if condition:
                options += [{"filterId": each, "condition": condition} for each in filters or ()]
            else:
                plain += filters or ()
        if (
            self._caught_by_runtime
            and self._wants_only_uncaught
            and (caught := self._filters_for("all", offered))
        ):
            options.append({"filterId": caught[0], "condition": self._caught_by_runtime})
        if offered or not can.get("supportsConfigurationDoneRequest"):
            arguments = {"filters": list(dict.fromkeys(plain)), "filterOptions": options or None}
            body = await self._connection.request("setExceptionBreakpoints", arguments)
            answers = (body.get("breakpoints") or [])[len(set(plain)) :]
            for option, answer in zip(options, answers, strict=False):
                if not answer.get("verified") and answer.get("reason") != "pending" and answer.get("message"):
                    self._adapter.host.note(f"The filter {option['filterId']}: {answer['message']}")

    @property
    def _wants_only_uncaught(self) -> bool:
        return self._breakpoints.filters == {"uncaught": None}

    @property
    def _wants_caught(self) -> bool:
        return ("all", None) in self._breakpoints.filters.items()

    @property
    def stops_on_caught(self) -> bool:
        return self._wants_caught or bool(self._wants_only_uncaught and self._caught_by_runtime)

    def passes_over(self, stack: Sequence[StackFrame]) -> bool:
        """Whether an exception, which stops because caught ones do, is none that the caller wants."""
        return self._language.is_harmless(stack, self._wants_caught)

    def _filters_for(self, wanted: str, offered: Body) -> list[str] | None:
        mapped = {**self._adapter.exception_filters, **self._adapter.own.exception_filter_map}
        if wanted in mapped:
            return list(mapped[wanted])
        if wanted in offered:
            return [wanted]
        uncaught = [name for name in offered if "uncaught" in name.lower() or "unhandled" in name.lower()]
        return {"all": list(offered), "uncaught": uncaught[:1]}.get(wanted) or None

    def on_change(self, changed: Body, is_removed: bool) -> None:
        """Takes in the body of a `breakpoint` event."""
        path = (changed.get("source") or {}).get("path")
        for bound in _with_ids(self._each(), [changed.get("id")], path and self._paths.here(str(path))):
            if not is_removed:
                self._update(bound, changed)
            elif not self._lock.locked():  # Otherwise we are replacing it.
                for each in bound.members:
                    each.progress.verified = False
                    each.progress.message = f"{self._adapter.name} has removed it"

    def _update(self, bound: Bound, answer: Body) -> None:
        tally = answer.get("tally")
        for each in bound.members:
            progress = each.progress
            if answer.get("verified"):
                progress.verified, progress.message, progress.cause = True, "", None
                if each.file and isinstance(answer.get("line"), int) and answer["line"] > 0:
                    each.line, each.column = answer["line"], each.column and answer.get("column")
                    bound.line = each.line
            elif not progress.verified:
                progress.message = str(answer.get("message") or "").strip()
            if tally and "loaded" in tally:
                progress.loaded = progress.loaded or tally["loaded"]
            if tally and not bound.emulated:
                bound.tallied = True
                before, self._tallies[each] = self._tallies.get(each, {}), tally
                gained = {
                    key: max(0, tally[key] - before.get(key, 0)) for key in ("reached", "matched", "fired")
                }
                progress.reached = (progress.reached or 0) + gained["reached"]
                progress.matched += gained["matched"]
                progress.hits += gained["fired"]

    def hit(self, stop: Stop, frame: StackFrame | None) -> list[Bound]:
        """The breakpoints behind a stop: by their ids, or else by where it is."""
        is_data = stop.reason == "data breakpoint"
        # lldb numbers its watchpoints apart from its breakpoints.
        of_kind = [bound for bound in self._each() if bool(bound.members[0].data_id) == is_data]
        if found := _with_ids(of_kind, stop.hit_ids, frame.file if frame else None):
            return found
        if is_data:
            watched = self._bound.get(DATA, [])
            return watched if len(watched) == 1 else []
        if frame is None or "breakpoint" not in stop.reason:
            return []
        path = frame.file or ""
        at_line = [
            bound
            for group, bounds in self._bound.items()
            for bound in bounds
            if isinstance(group, Path)
            and bound.line == frame.line
            and (same_file(group, path) or (not group.is_absolute() and Path(path).name == group.name))
        ]
        named = self._bound.get(FUNCTIONS, [])
        return at_line or [
            each for each in named if _is_named(frame, each.members[0].location.function or "")
        ]

    def _each(self) -> Iterable[Bound]:
        return [bound for bounds in self._bound.values() for bound in bounds]


def _with_ids(bounds: Iterable[Bound], ids: Collection[object], file: str | None) -> list[Bound]:
    """js-debug may give one id to breakpoints in two files. Then only the file tells which is meant."""
    found = [each for each in bounds if each.id is not None and each.id in ids]
    given = [each.id for each in found]
    return [e for e in found if given.count(e.id) == 1 or not file or same_file(e.members[0].group, file)]


def _take_conditions(filters: Sequence[str], offered: Body, capabilities: Body) -> bool:
    """An adapter that marks none of its filters as taking a condition is taken to mean all of them."""
    marked = [name for name, each in offered.items() if each.get("supportsCondition")]
    is_marked = not marked or all(each in marked for each in filters)
    return bool(filters and is_marked and capabilities.get("supportsExceptionFilterOptions"))


def _is_named(frame: StackFrame, function: str) -> bool:
    def last(name: str) -> str:
        return name.replace("::", ".").replace("#", ".").rpartition(".")[2]

    return last(function) in (last(frame.name), last(frame.name.partition("(")[0]))
