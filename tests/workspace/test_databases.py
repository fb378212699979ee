import contextlib
import glob
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile

import psycopg
import pytest

from tests.support import needs
from tests.support.agent import connected

pytestmark = pytest.mark.anyio

TABLE = "CREATE TABLE t (id int, password text); INSERT INTO t VALUES (1, 'hunter2'), (2, NULL), (3, NULL);"
PASSWORD = "tops3cret"


@pytest.fixture(scope="module")
def postgres():
    """The URL of a server of the test's own, on a Unix socket."""
    if sys.platform == "win32":
        pytest.skip("needs a Unix socket")
    initdb = needs.program("initdb", *glob.glob("/usr/lib/postgresql/*/bin/initdb"))
    control = os.path.join(os.path.dirname(initdb), "pg_ctl")
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*argv):
            subprocess.run(
                [*argv, "-D", "data"], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL
            )

        run(initdb, "-U", "ada", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run(control, "start", "-l", "log", "-o", f"-F -k {folder} -c listen_addresses=''")
        try:
            url = f"postgresql://ada:{PASSWORD}@/postgres?host={folder}"
            with psycopg.connect(url) as connection:
                connection.execute(TABLE + "CREATE SEQUENCE s; CREATE ROLE bob LOGIN;")
                connection.execute("GRANT ALL ON t, s TO bob; GRANT ALL ON SCHEMA public TO bob")
            yield url
        finally:
            run(control, "stop", "-m", "immediate")


@pytest.fixture
def sqlite(project):
    with contextlib.closing(sqlite3.connect("a #1.db")) as connection:
        connection.executescript(TABLE + "CREATE VIRTUAL TABLE f USING fts5(x);")
    return project / "a #1.db"


@contextlib.asynccontextmanager
async def database(source):
    async with connected(workspace={"databases": {"app": str(source)}}) as agent:

        async def ask(sql, **more):
            result = await agent.raw("@query_database", database="app", sql=sql, format="json", **more)
            return result.structured_content

        yield ask


async def test_unnamed_database_is_refused(agent, sqlite):
    assert "workspace.databases" in await agent.fails("denied", "@query_database", database=sqlite, sql="x")


async def test_sqlite_binds_parameters_and_bounds_rows_and_time(sqlite):
    endless = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT {} FROM c"
    async with database(sqlite) as ask:
        assert (await ask("SELECT ?, ?, ?", parameters=[1, "'; --", None]))["rows"] == [[1, "'; --", None]]
        assert (await ask("SELECT * FROM t WHERE id = :n", parameters={"n": 1}))["rows"] == [[1, "[masked]"]]
        assert (await ask("SELECT value FROM json_each('[7]') UNION SELECT x FROM f"))["rows"] == [[7]]
        assert len((await ask("PRAGMA table_info(t)"))["rows"]) == 2
        some = await ask(endless.format("x"), max_rows=2)
        assert (some["rows"], "max_rows" in some["more"]) == ([[1], [2]], True)
        assert (await ask(endless.format("max(x)"), timeout_ms=100))["error"]["code"] == "limit"


async def test_sqlite_writes_nothing(sqlite, project):
    before = sqlite.read_bytes()
    async with database(sqlite) as ask:
        for sql in (
            "WITH c AS (SELECT 1) DELETE FROM t RETURNING id",
            "ATTACH 'other.db' AS other",
            "VACUUM INTO 'copy.db'",
            "PRAGMA query_only = OFF",
            "PRAGMA journal_mode = WAL",
            "BEGIN EXCLUSIVE",
            "CREATE TEMP TABLE u (x)",
        ):
            assert (await ask(sql))["error"]["code"] == "denied", sql
        assert "one statement" in (await ask("SELECT 1; DROP TABLE t"))["error"]["message"]

    assert (list(project.iterdir()), sqlite.read_bytes()) == ([sqlite], before)


async def test_postgres_binds_parameters_and_bounds_rows_and_time(postgres):
    async with database(postgres) as ask:
        found = await ask("SELECT id, 'infinity'::date, '5%' FROM t WHERE id = $1;", parameters=["2"])
        assert found["rows"] == [[2, "infinity", "5%"]]
        assert (await ask("SELECT %(a)s::text", parameters={"a": "'; --"}))["rows"] == [["'; --"]]
        assert (await ask("SELECT generate_series(1, 1e12)", max_rows=2))["rows"] == [["1"], ["2"]]
        assert "Seq Scan" in (await ask("EXPLAIN SELECT * FROM t"))["rows"][0][0]
        assert (await ask("SELECT pg_sleep(60)", timeout_ms=100))["error"]["code"] == "limit"


@pytest.mark.parametrize("role", ["ada", "bob"])
async def test_postgres_writes_nothing(postgres, role):
    async with database(postgres.replace("ada:", f"{role}:")) as ask:
        for sql in (
            "WITH d AS (DELETE FROM t RETURNING id) SELECT * FROM d",
            "SELECT 1; COMMIT; DELETE FROM t",
            "SHOW port; COMMIT; DELETE FROM t",
            "SET TRANSACTION READ WRITE",
            "SELECT set_config('transaction_read_only', 'off', true), nextval('s')",
            "SELECT set_config('transaction_read_only', NULL, true), lo_create(0)",
            "EXPLAIN ANALYZE CREATE TABLE u AS SELECT 1",
            "COPY t TO STDOUT",
            "SELECT pg_read_file('PG_VERSION')",
        ):
            assert (await ask(sql))["error"]["code"] in ("denied", "bad_request"), sql

    with psycopg.connect(postgres) as connection:
        state = connection.execute("SELECT (SELECT count(*) FROM t), is_called, to_regclass('u') FROM s")
        assert state.fetchall() == [(3, False, None)]


@pytest.mark.parametrize(
    "source",
    [
        "postgresql://a:{}@/x?host={}",
        "postgresql://a:{}%zz@/x?host={}",
        "password=a {} host={}",
        "x://a:{}@{}",
    ],
)
async def test_password_is_not_shown(source, project):
    async with database(source.format(PASSWORD, project)) as ask:
        message = (await ask("SELECT 1"))["error"]["message"]

    assert "workspace.databases" in message
    assert PASSWORD not in message
