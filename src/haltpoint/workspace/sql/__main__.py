"""Reads a query on stdin, and prints its answer or its error."""

import json
import re
import sys

from haltpoint.core.errors import BadRequest, HaltpointError, NotSupported
from haltpoint.workspace.sql.query import Query, Table


def _answer(query: Query) -> Table:
    if re.match(r"\s*(postgres(ql)?(\+\w+)?://|\w+\s*=)", query.source):
        try:
            from haltpoint.workspace.sql import postgres
        except ImportError:
            raise NotSupported(
                "PostgreSQL needs an extra. Ask the user to install haltpoint[postgres]."
            ) from None
        return postgres.run(query)
    if "://" in query.source.removeprefix("sqlite:///"):
        raise NotSupported("That entry of workspace.databases is no SQLite file or postgresql:// URL.")
    from haltpoint.workspace.sql import sqlite

    return sqlite.run(query)


def main() -> None:
    try:
        try:
            answer = vars(_answer(Query(**json.load(sys.stdin))))
        except UnicodeError:
            raise BadRequest("The query or its answer holds text that cannot be encoded. Check it.") from None
    except HaltpointError as error:
        answer = {"error": error.code, "message": str(error)}
    except Exception as error:  # Its text could hold the connection string.
        answer = {"error": "internal", "message": f"The query failed with {type(error).__name__}. Reword it."}
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
