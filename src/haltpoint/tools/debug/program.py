"""Actions that show a program's threads, stacks, source and output."""

from collections.abc import Iterable, Iterator, Sequence

from haltpoint.core import sources
from haltpoint.core.errors import BadRequest, NotSupported, WrongState
from haltpoint.core.results import Partial, Result, to_json
from haltpoint.session import control, snapshot
from haltpoint.session.excerpts import excerpt
from haltpoint.session.reading import Reader
from haltpoint.session.results import (
    ExceptionInfo,
    FrameInfo,
    SourceLine,
    ThreadInfo,
)
from haltpoint.session.stacks import describe_threads, folded_stack
from haltpoint.tools.debug.tool import DEBUG, as_bad_request
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Id, Index
from haltpoint.tools.results import Facts
from haltpoint.tools.text import exception_lines, frame_lines, more_lines, source_lines, thread_lines

_PAGE = 50
_SOURCE_LINES = 21


class Threads(Partial):
    threads: list[ThreadInfo]
    total: int

    def lines(self) -> Iterable[str]:
        return thread_lines(self.threads)


class StackTrace(Partial, kw_only=True):
    exception: ExceptionInfo | None = None
    frames: list[FrameInfo]

    def lines(self) -> Iterator[str]:
        if self.exception:
            yield from exception_lines(self.exception)
        yield from frame_lines(self.frames)


class Source(Partial):
    file: str
    source: list[SourceLine]

    def lines(self) -> Iterable[str]:
        return [f"file: {self.file}", *source_lines(self.source)]


class Output(Result):
    offset: int
    total: int
    output: str
    next_offset: int
    more: str | None

    def lines(self) -> Iterator[str]:
        yield f"output {self.offset}-{self.next_offset} of {self.total}:"
        if text := self.output.replace("\r\n", "\n").removesuffix("\n"):
            yield text
        yield from more_lines(self.more)


@DEBUG.action()
async def threads(call: Call, start: Index = 0, count: Count = _PAGE) -> Threads:
    """List the threads, and where each one is."""
    reader = Reader(call.session, call.session.live("list threads"))
    found = await reader.debuggee.threads()
    listed = await describe_threads(reader, found[start : start + count], count)
    return Threads(listed, len(found), more=call.next_page("threads", start, len(listed), len(found)))


@DEBUG.action(thread_id=2)
async def select_thread(call: Call, thread_id: int) -> None:
    """Make a thread the one that other actions apply to, and show it."""
    debuggee = call.session.readable("select a thread")
    await control.select_thread(debuggee, thread_id)
    call.moved = True


@DEBUG.action(levels=50)
async def stack_trace(
    call: Call, thread_id: int | None = None, start: Index = 0, levels: Count | None = None
) -> StackTrace:
    """List a thread's frames. Library frames and recursion are folded, unless start is given."""
    reader = call.reader("read the stack")
    chosen = (
        await reader.thread() if thread_id is None else await control.check_thread(reader.debuggee, thread_id)
    )
    frames, following = await folded_stack(
        reader, chosen, start, min(levels or call.settings.max_stack_frames, 1000)
    )
    again = "stack_trace" + ("" if thread_id is None else f" thread_id={thread_id}")
    call.rest["frames"] = lambda shown: f"more: call {again} start={frames[shown].index}"
    return StackTrace(frames=frames, more=f"more: call {again} start={following}" if following else None)


@DEBUG.action()
async def exception_info(call: Call, thread_id: int | None = None) -> StackTrace:
    """Show the exception that stopped a thread, with its causes and frames."""
    debuggee = call.session.halted("show an exception")
    stops = [
        each
        for each in (debuggee.stop, *debuggee.also_stopped)
        if each and each.reason in ("exception", "signal")
    ]
    stop = next((each for each in stops if thread_id in (None, each.thread_id)), None)
    if stop is None and not debuggee.capabilities.get("supportsExceptionInfoRequest"):
        raise NotSupported(f"{debuggee.adapter.name} cannot describe exceptions. Call stack_trace.")
    if stop is None:
        raise WrongState("No exception stopped this thread. Call set_exception_breakpoints, then continue.")
    frames, _ = await folded_stack(
        call.reader("show an exception"), stop.thread_id, 0, call.settings.max_stack_frames
    )
    return StackTrace(exception=await snapshot.read_exception(debuggee, stop, limit=4000), frames=frames)


@DEBUG.action(file="app.py", line=30)
async def source(
    call: Call,
    source_reference: Id | None = None,
    file: str | None = None,
    line: Count | None = None,
    count: Count = _SOURCE_LINES,
) -> Source:
    """Show count lines around a line: of file, of source_reference, or else around the stop."""
    session = call.session
    current = None
    lines: Sequence[str]
    if file and not source_reference:
        path = await session.sources.find(file, must_exist=True)
        lines, name = sources.source_lines(path), session.show_path(path)
    elif source_reference:
        call.unused("beside source_reference", file=file)
        debuggee, name = session.live("read source"), f"source_reference {source_reference}"
        with as_bad_request(f"read {name}"):
            lines = await debuggee.source_lines(source_reference)
    else:
        reader = call.reader("show the source around the stop")
        frame = await reader.frame()
        lines = await snapshot.source_of(reader, frame)
        name, current = reader.place_of(frame).file or frame.name, frame.line
    if not lines:
        raise BadRequest(f"There is no source text for {name}. Check path_map, or call disassemble.")
    middle = line or current or 1
    if middle > len(lines):
        raise BadRequest(f"{name} has {len(lines)} lines, so it has no line {middle}.")
    count = call.capped("count", count, 1000)
    first = max(1, middle - count // 2)
    shown = excerpt(lines, first, first + count - 1, current)
    call.rest["source"] = lambda kept: f"more: call source line={shown[kept].line + _SOURCE_LINES // 2}"
    return Source(name, shown)


@DEBUG.action()
async def loaded_sources(call: Call, start: Index = 0, count: Count = _PAGE) -> Facts:
    """List the source files that the program has loaded, the user's first."""
    debuggee = call.able("supportsLoadedSourcesRequest", "list its sources. Call modules.")
    found = [
        debuggee.register_source(each)
        for each in (await debuggee.request("loadedSources")).get("sources") or ()
    ]
    found.sort(key=lambda each: not str(each.get("path")).startswith(str(call.session.target.cwd)))
    listed = [
        {
            "name": call.session.show_path(each["path"]) if each.get("path") else each.get("name"),
            "source_reference": each.get("sourceReference") or None,
        }
        for each in found[start : start + count]
    ]
    more = call.next_page("sources", start, len(listed), len(found), "loaded_sources")
    return Facts({"sources": listed, "total": len(found)}, more=more)


@DEBUG.action()
async def modules(call: Call, start: Index = 0, count: Count = _PAGE) -> Facts:
    """List the program's modules or libraries."""
    debuggee = call.able("supportsModulesRequest", "list modules. Call loaded_sources or stack_trace.")
    found = (await debuggee.request("modules")).get("modules") or []
    listed = [
        {
            "name": each.get("name"),
            "path": each.get("path") and call.session.show_path(each["path"]),
            "version": each.get("version"),
            "symbols": each.get("symbolStatus"),
        }
        for each in found[start : start + count]
    ]
    listed = [{key: value for key, value in each.items() if value} for each in listed]
    more = call.next_page("modules", start, len(listed), len(found))
    return Facts({"modules": listed, "total": len(found)}, more=more)


@DEBUG.action(offset=0)
async def output(call: Call, offset: Index | None = None, max_chars: Count = 4000) -> Output:
    """Show what the program printed, from offset, or else the latest part. It works after the end too."""
    kept = call.session.output
    max_chars = min(max_chars, call.settings.max_result_chars)
    start = min(max(kept.current_end - max_chars if offset is None else offset, kept.start), kept.current_end)
    if offset is not None and offset < kept.start:
        call.session.note(f"The first {kept.start} chars are no longer kept (max_output_chars).")
    total = kept.shown = kept.current_end

    def read(chars: int) -> Output:
        end = min(start + chars, total)
        more = f"{total - end} more chars: call output offset={end}" if end < total else None
        return Output(start, total, kept.read(start, end), end, more)

    call.rest["output"] = lambda chars: to_json(read(chars))
    return read(max_chars)
