"""A query of PostgreSQL, in a read-only transaction that is never committed."""

import contextlib
import re
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

from haltpoint.core.errors import BadRequest, HaltpointError
from haltpoint.inside.masking import MASK
from haltpoint.workspace.sql.query import Query, Table, read_only

_NATIVE = ("bool", "int2", "int4", "int8", "float4", "float8", "bytea")
_LIMIT_TIME = "SELECT pg_catalog.set_config('statement_timeout', %s, true)"
# A superuser's functions can write files even in a read-only transaction.
_DROP_SUPERUSER = """
    SELECT set_config('search_path', array_to_string(
            ARRAY(SELECT quote_ident(each) FROM unnest(current_schemas(false)) each), ','), true),
        set_config('row_security', 'off', true), set_config('role', rolname, true)
    FROM pg_roles WHERE rolname = 'pg_read_all_data' AND current_setting('is_superuser') = 'on'"""
_IS_UNCHANGED = """SELECT pg_catalog.current_setting('transaction_read_only') = 'on'
    AND pg_catalog.txid_current_if_assigned() IS NULL"""


def run(query: Query) -> Table:
    # Closing, unlike the connection's own `with`, commits nothing.
    with contextlib.closing(_connect(query)) as connection:
        try:
            connection.read_only = True
            # After a first query, the server refuses to make the transaction read-write.
            connection.execute(_LIMIT_TIME, [str(max(int(query.seconds * 1000), 1))])
            connection.execute(_DROP_SUPERUSER)
            answer = _fetch(connection, query)
            if connection.execute(_IS_UNCHANGED).fetchone() != (True,):
                raise read_only("the statement tried to write, and was rolled back")
            return answer
        except psycopg.Error as error:
            raise _as_error(error, query) from None
        except TypeError as error:
            raise BadRequest(f"{error}. Pass a list for $1 or %s, and an object for %(name)s.") from None


def _connect(query: Query) -> psycopg.Connection[Any]:
    source = re.sub(r"^(postgres(?:ql)?)\+\w+", r"\1", query.source.strip())
    try:
        password = str(conninfo_to_dict(source).get("password") or "")
    except psycopg.Error:
        raise BadRequest("The connection string cannot be parsed. Check workspace.databases.") from None
    try:
        connection = psycopg.connect(
            source, connect_timeout=max(int(query.seconds), 2), client_encoding="utf8"
        )
    except psycopg.Error as error:
        # With an unescaped @ or /, parts of a password are taken for the host or the database, and quoted.
        written = re.search(r"://[^:@]*:(.*)@", source, re.DOTALL)
        if written and unquote(written[1]) != password:
            reason = "an @ or / in the password or after the host must be written %40 or %2F"
        else:
            reason = " ".join((str(error).replace(password, MASK) if password else str(error)).split())[:400]
        raise BadRequest(f"Cannot connect to PostgreSQL: {reason}. Check workspace.databases.") from None
    # The server's own spelling is exact, and covers values that Python lacks, such as a date of infinity.
    for kind in connection.adapters.types:
        if kind.name not in _NATIVE:
            connection.adapters.register_loader(kind.oid, TextLoader)
        if kind.array_oid:
            connection.adapters.register_loader(kind.array_oid, TextLoader)
    return connection


def _fetch(connection: psycopg.Connection[Any], query: Query) -> Table:
    # Both ways use the extended protocol, in which the server takes a single statement. A cursor can be
    # declared only for a query, which shuts out COPY, DO, CALL, SET and COMMIT.
    sql, parameters = query.sql.encode(), query.parameters or None
    is_numbered = isinstance(parameters, list) and re.search(r"\$1\b", query.sql)
    if re.match(r"\s*(explain|show)\s", query.sql, re.IGNORECASE):
        plain = psycopg.RawCursor(connection) if is_numbered else psycopg.Cursor(connection)
        rows = list(plain.stream(sql, parameters))
        return query.answer([column.name for column in plain.description or ()], rows)
    kind = psycopg.RawServerCursor if is_numbered else psycopg.ServerCursor
    with kind(connection, "haltpoint", scrollable=False) as cursor:
        cursor.itersize = min(query.max_rows + 1, 100)
        cursor.execute(sql, parameters)
        return query.answer([column.name for column in cursor.description or ()], cursor)


def _as_error(error: psycopg.Error, query: Query) -> HaltpointError:
    reason = (error.diag.message_primary or str(error))[:500].rstrip(".")
    if isinstance(error, errors.QueryCanceled):
        return query.too_slow()
    if isinstance(
        error, errors.ReadOnlySqlTransaction | errors.ActiveSqlTransaction | errors.InsufficientPrivilege
    ):
        return read_only(reason)
    if error.sqlstate is None or isinstance(error, errors.SyntaxError | errors.FeatureNotSupported):
        step = "It is read-only: pass one SELECT, EXPLAIN or SHOW, with $1, $2 for parameters."
    else:
        step = error.diag.message_hint or "information_schema.columns lists the tables."
    return BadRequest(f"PostgreSQL: {reason}. {step}")
