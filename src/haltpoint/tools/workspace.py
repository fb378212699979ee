"""The workspace tools, for clients that cannot otherwise read the code or exercise the program."""

import asyncio
import itertools
import json
from typing import Annotated, Any

from haltpoint.core.checking import Before, Limits
from haltpoint.core.errors import BadRequest
from haltpoint.process.system import describe_exit
from haltpoint.tools.definition import Call, Tool
from haltpoint.tools.dispatch import FORMAT, TIMEOUT
from haltpoint.tools.parameters import Count, Index, ShownAs, Words
from haltpoint.tools.reply import MAX_LINES
from haltpoint.tools.workspace_results import (
    CommandOutput,
    FileLine,
    FileLines,
    Found,
    HttpResponse,
    HttpResult,
    Match,
    Rows,
)
from haltpoint.workspace import commands, databases, excerpts, files, roots

MAX_FOUND = 200
_LINE_CHARS = 2000
_TIMED = {each.name: each for each in (TIMEOUT, FORMAT)}


def _bound_values(given: object) -> object:
    """Values by name, or by position. The schema can show only a list of strings."""
    if isinstance(given, list) and len(given) == 1 and isinstance(given[0], dict):
        return given[0]
    return given


def _as_text(given: object) -> object:
    return json.dumps(given, ensure_ascii=False) if isinstance(given, dict | list) else given


Line = Annotated[int, Limits(ge=1, le=2**53)]
Values = Annotated[list[Annotated[Any, ShownAs("string")]] | dict[str, Any], Before(_bound_values)]
Body = Annotated[str, Before(_as_text)]

READ_FILE = Tool(
    "read_file",
    "Read a text file of the project, with line numbers.",
    glossary={"encoding": "Default: detected", "start_column": "For a line too long to show whole"},
    common={FORMAT.name: FORMAT},
    read_only=True,
)
SEARCH_FILES = Tool(
    "search_files",
    "List the project's files, or find the lines that hold a text. Leaves out what .gitignore does.",
    glossary={
        "path": "A folder or file; default: the project",
        "glob": "Such as *.py or src/**/*.{js,ts}",
        "text": "Literal; case matters only if it has a capital",
        "start": "How many results to skip",
    },
    common=_TIMED,
    read_only=True,
)
RUN_COMMAND = Tool(
    "run_command",
    "Run a program that the user has allowed, with no shell and no input. Gives its exit code and output.",
    glossary={"command": "The program's name", "timeout_ms": "Default 30000; then it is ended"},
    common=_TIMED,
)
QUERY_DATABASE = Tool(
    "query_database",
    "Run one read-only SQL statement on a SQLite or PostgreSQL database that the user has named.",
    glossary={
        "database": "Its name in the settings",
        "parameters": "Values for ? in SQLite, or $1 in PostgreSQL",
        "max_rows": "Default 100",
    },
    common=_TIMED,
    read_only=True,
)
HTTP_REQUEST = Tool(
    "http_request",
    "Send an HTTP request to a host that the user has allowed. If a program that you are debugging hits a "
    "breakpoint meanwhile, gives that stop, and the request stays open.",
    glossary={"method": "Default GET, or POST with a body"},
    common=_TIMED,
)
TOOLS = [READ_FILE, SEARCH_FILES, RUN_COMMAND, QUERY_DATABASE, HTTP_REQUEST]


@READ_FILE.action(path="app.py", start_line=10, end_line=40)
async def read_file(
    call: Call,
    path: str,
    encoding: str | None = None,
    start_line: Line = 1,
    end_line: Line | None = None,
    start_column: Line = 1,
) -> FileLines:
    """Read some lines of a file under the roots."""
    if end_line is not None and end_line < start_line:
        raise BadRequest(f"end_line {end_line} is before start_line {start_line}. Swap them.")
    found, settings = roots.inside(call.settings, path), call.settings
    call.allow(10)
    lines = files.lines_of(await asyncio.to_thread(files.read, found, encoding))
    if start_line > max(len(lines), 1):
        raise BadRequest(f"{roots.shown(found)} has {len(lines):,} lines. Pass a smaller start_line.")
    first, last, width = start_line - 1, min(end_line or len(lines), len(lines)), _LINE_CHARS
    end, room = first, settings.max_result_chars
    while end < last and room > 0:
        end, room = end + 1, room - min(len(lines[end]), width) - 4
    redact = settings.redact_secrets
    texts = await asyncio.to_thread(excerpts.masked_lines, lines, first, end) if redact else lines[first:end]
    content = []
    for index, text in enumerate(texts, first):
        column = start_column - 1 if index == first else 0
        item = FileLine(index + 1, text)
        if column or len(lines[index]) > width:
            item.text = excerpts.part_of_line(lines, index, column, width, redact)
        if len(lines[index]) > column + width:
            item.next_column = column + width + 1
        content.append(item)

    def more(count: int) -> str | None:
        left = last - first - count
        return f"{left:,} more lines: pass start_line={start_line + count}" if left else None

    call.rest["content"] = more
    return FileLines(roots.shown(found), len(lines), content, more(len(content)))


@SEARCH_FILES.action(wait_ms=20_000, glob="*.py", text="def fee")
async def search_files(
    call: Call, path: str | None = None, glob: str | None = None, text: str | None = None, start: Index = 0
) -> Found:
    """Find files by name, or lines by their text."""
    from haltpoint.workspace.search import Search

    folders = roots.open_roots(call.settings)
    outermost = [each for each in folders if not any(above in folders for above in each.parents)]
    starts = [roots.inside(call.settings, path)] if path else outermost
    search = Search(folders, call.deadline, glob, call.settings.redact_secrets)

    def find() -> list[Any]:
        page = (start, start + MAX_FOUND + 1)
        if text is None:
            return [roots.shown(each) for each in itertools.islice(search.files(starts), *page)]
        return [
            Match(roots.shown(file), index + 1, search.excerpt(lines, index, column))
            for file, index, lines, column in itertools.islice(search.lines(starts, text), *page)
        ]

    call.allow(5)
    try:
        found = await asyncio.to_thread(find)
    finally:
        search.deadline = 0  # Stops the thread of a cancelled call.

    def more(count: int) -> str | None:
        return f"there are more: pass start={start + count}" if count < len(found) else None

    notes = (
        ["Time ran out before the end. Narrow path or glob, or raise timeout_ms."] if search.timed_out else []
    )
    if skipped := search.skipped:
        notes.append(f"{len(skipped)} skipped: {', '.join(skipped[:5])}{', …' if len(skipped) > 5 else ''}")
    call.rest["files"] = call.rest["matches"] = more
    if text is None:
        return Found(files=found[:MAX_FOUND], more=more(MAX_FOUND), notes=notes)
    return Found(matches=found[:MAX_FOUND], more=more(MAX_FOUND), notes=notes)


@RUN_COMMAND.action(wait_ms=30_000, command="git", args=["log", "-5", "--oneline"])
async def run_command(
    call: Call, command: str, args: Words | None = None, cwd: str | None = None
) -> CommandOutput:
    """Run an allowed program to its end."""
    settings = call.settings
    argv = commands.allowed(settings, command, args or [])
    folder = roots.inside(settings, cwd or ".")
    if not folder.is_dir():
        raise BadRequest(f"{roots.shown(folder)[:300]} is no folder. Check cwd.")
    call.allow(8)
    call.report(f"running {command[:100]}")
    ran = await commands.execute(argv, folder, call.deadline)
    output = await asyncio.to_thread(excerpts.masked, ran.output) if settings.redact_secrets else ran.output
    room = max(settings.max_result_chars * 4 // 5, 100)
    output = excerpts.both_ends(output, ran.skipped, room, MAX_LINES - 10)
    result = CommandOutput(exit_code=ran.exit_code, timed_out=ran.exit_code is None, output=output)
    if ran.exit_code is None:
        result.message = f"Timed out after {call.seconds:g} s, and was ended. Raise timeout_ms."
    elif not 0 <= ran.exit_code < 256:
        result.notes = [describe_exit(ran.exit_code)]
    return result


@QUERY_DATABASE.action(
    wait_ms=10_000, database="app", sql="SELECT * FROM orders WHERE id = ?", parameters=[45]
)
async def query_database(
    call: Call, database: str, sql: str, parameters: Values | None = None, max_rows: Count = 100
) -> Rows:
    """Read rows from a named database."""
    call.allow(databases.GRACE_SECONDS + 5)
    table = await databases.query(call.settings, database, sql, parameters, max_rows, call.deadline)

    def more(count: int) -> str | None:
        advice = f"{'raise max_rows, or ' if count == max_rows else ''}use LIMIT with OFFSET {count}"
        has_more = table.has_more or count < len(table.rows)
        return f"more rows follow these {count}: {advice}" if has_more else None

    call.rest["rows"] = more
    return Rows(table.columns, table.rows, more(len(table.rows)))


@HTTP_REQUEST.action(wait_ms=30_000, url="http://localhost:8000/orders/45")
async def http_request(
    call: Call,
    url: str,
    method: str | None = None,
    headers: dict[str, str] | None = None,
    body: Body | None = None,
) -> HttpResult:
    """Send a request, and give its response, or the stop that it led to."""
    from haltpoint.workspace import stops, web

    method = method or ("GET" if body is None else "POST")
    exchange = web.prepare(call.settings.workspace.http_hosts, url, method, headers or {}, body)
    call.report("waiting for the response")
    call.allow(5)
    finished, session = await stops.send(exchange, call.registry.owned_by(call.owner), call.deadline)
    if session:
        call.use(session)
        call.moved = True
        step = f"Call continue with session_id={session.id}; a note in its snapshot then gives the response."
        return HttpResult(pending=True, message=f"The request is still open. {step}")
    result = HttpResult()
    if not finished:
        result.message, result.timed_out = f"Timed out after {call.seconds:g} s. Raise timeout_ms.", True
    if response := exchange.response:
        text = exchange.text()
        kept = text[: call.settings.max_result_chars * 2 + 8000]
        final_url = exchange.url if exchange.redirects else None
        result.response = HttpResponse(response.status_code, final_url, dict(response.headers), kept)
        size = "over 1 MB" if exchange.is_cut else f"{len(text):,} chars"

        def more(count: int) -> str:
            return f"{count:,} chars shown of {size}: ask the server for less"

        call.rest["body"] = more
        result.more = more(len(kept)) if exchange.is_cut or kept != text else None
    return result
