"""A query of a SQLite file, which is opened read-only and can reach no other file."""

import contextlib
import os
import sqlite3
import time
from pathlib import Path

from haltpoint.core.errors import BadRequest, HaltpointError, OverLimit
from haltpoint.workspace.sql.query import Query, Table, read_only

MAX_MEMORY_BYTES = 256 * 1024 * 1024

_REFUSED = (
    sqlite3.SQLITE_ATTACH,
    sqlite3.SQLITE_DETACH,
    sqlite3.SQLITE_TRANSACTION,
    sqlite3.SQLITE_SAVEPOINT,
)
_REFUSED_FUNCTIONS = ("load_extension", "fts3_tokenizer")
# The first kind take the name of what to describe. With an argument, the second kind would change something.
_DESCRIBING = """table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list
    foreign_key_check integrity_check quick_check"""
_REPORTING = """application_id auto_vacuum collation_list compile_options data_version database_list encoding
    foreign_keys freelist_count function_list journal_mode module_list page_count page_size pragma_list
    query_only schema_version user_version"""


def run(query: Query) -> Table:
    path = Path(os.path.abspath(os.path.expanduser(query.source.removeprefix("sqlite:///"))))
    if not os.path.isfile(path):
        where = "" if "@" in query.source or "=" in query.source else f" {path}"
        raise BadRequest(f"The SQLite file{where} does not exist. Check the setting workspace.databases.")
    deadline, refused = time.monotonic() + query.seconds, []

    def authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
        if _is_allowed(action, (first or "").lower(), second):
            return sqlite3.SQLITE_OK
        refused.append(action)
        return sqlite3.SQLITE_DENY

    try:
        connection = sqlite3.connect(
            path.as_uri() + "?mode=ro", uri=True, timeout=min(query.seconds, 5), isolation_level=None
        )
        with contextlib.closing(connection):
            connection.text_factory = lambda data: data.decode("utf-8", "backslashreplace")
            for pragma in ("query_only=ON", "temp_store=MEMORY", f"hard_heap_limit={MAX_MEMORY_BYTES}"):
                connection.execute(f"PRAGMA {pragma}")
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            connection.set_authorizer(authorize)
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
            cursor = connection.execute(query.sql, query.parameters or ())
            if cursor.description is None:
                raise BadRequest("The statement gives no rows, and nothing was changed. Pass one SELECT.")
            return query.answer([column[0] for column in cursor.description], cursor)
    except MemoryError:
        raise OverLimit(f"The query needs over {MAX_MEMORY_BYTES >> 20} MB of memory. Narrow it.") from None
    except (sqlite3.Error, OverflowError) as error:
        raise _as_error(error, query, bool(refused)) from None


def _is_allowed(action: int, first: str, second: str | None) -> bool:
    if action == sqlite3.SQLITE_PRAGMA:
        return first in _DESCRIBING.split() or (second is None and first in _REPORTING.split())
    if action == sqlite3.SQLITE_FUNCTION:
        return second not in _REFUSED_FUNCTIONS
    return action not in _REFUSED


def _as_error(error: Exception, query: Query, was_refused: bool) -> HaltpointError:
    code, reason = getattr(error, "sqlite_errorcode", 0), str(error)[:500].rstrip(".")
    if code == sqlite3.SQLITE_INTERRUPT:
        return query.too_slow()
    if was_refused or code == sqlite3.SQLITE_READONLY:
        return read_only(reason)
    steps = {
        0: "Pass one statement, with a plain value in parameters for each ? or :name.",
        sqlite3.SQLITE_ERROR: "SELECT sql FROM sqlite_master shows the tables.",
        sqlite3.SQLITE_BUSY: "A writer holds it, perhaps one that is stopped at a breakpoint. Let it commit.",
    }
    return BadRequest(f"SQLite: {reason}. {steps.get(code, 'Check the query, and the file.')}")
