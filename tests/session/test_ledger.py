import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import pytest
from filelock import FileLock

from haltpoint.session import ledger as module
from haltpoint.session.ledger import KINDS, MAX_ENTRY_BYTES, OLD_FILES_KEPT, Ledger

SAMPLE = Path(__file__).parents[1] / "samples/ledger-v1.jsonl"
SECRET = "ghp_" + "a1B2" * 9

WRITER = """
import pathlib, sys
from haltpoint.session import ledger
ledger.MAX_FILE_BYTES, ledger.OLD_FILES_KEPT = 10_000, 1000
book = ledger.Ledger(pathlib.Path(sys.argv[1]))
print(book.server_id, flush=True)
sys.stdin.read()
for n in range(int(sys.argv[2])):
    book.record("ada", "s1", "stop", n=n)
"""


def numbers(ledger, **filters):
    return [entry["n"] for entry in ledger.query("ada", limit=10_000, **filters)]


def write(ledger, values):
    for n in values:
        ledger.record("ada", "s1", "stop", n=n)


@pytest.fixture
def sample(home):
    shutil.copy(SAMPLE, home / "ledger.jsonl")
    return Ledger(home)


def test_version_1_file_opens(sample):
    entries = sample.query("ada")

    assert sorted(entry["kind"] for entry in entries) == sorted(KINDS)
    assert entries[0]["program"] == "café.py"


@pytest.mark.parametrize(
    ("owner", "filters", "seconds"),
    [
        ("ada", {}, [0, 1, 2, 3, 4, 10, 12]),
        ("bob", {}, [11]),
        ("bob", {"session_id": "s1"}, []),
        ("ada", {"limit": 2}, [10, 12]),
        ("ada", {"server_id": "b27e40d6"}, [10]),
        ("ada", {"kinds": ["stop", "session_start"]}, [0, 3]),
        ("ada", {"since": datetime(2026, 3, 1, 9, 0, 10)}, [10, 12]),
        ("ada", {"since": datetime.fromisoformat("2026-03-01T11:00:03+02:00")}, [3, 4, 10, 12]),
    ],
)
def test_query_gives_the_owners_newest_matches_oldest_first(sample, owner, filters, seconds):
    entries = sample.query(owner, **filters)

    assert [datetime.fromisoformat(entry["time"]).second for entry in entries] == seconds


def test_several_processes_lose_nothing_while_rotating(home):
    with ExitStack() as stack:
        command = [sys.executable, "-c", WRITER, str(home), "200"]
        writers = [
            stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            for _ in range(3)
        ]
        servers = [writer.stdout.readline().decode().strip() for writer in writers]
        for writer in writers:
            writer.stdin.close()

    assert len(list(home.glob("ledger-*.jsonl"))) > 1
    assert [numbers(Ledger(home), server_id=server) for server in servers] == [list(range(200))] * 3


def test_entries_held_up_by_the_lock_are_written_at_exit(home):
    script = (
        WRITER + "print(flush=True)\nimport filelock\nfilelock.FileLock(sys.argv[1] + '/exit.lock').acquire()"
    )
    command = [sys.executable, "-c", script, str(home), "2"]
    with FileLock(home / "exit.lock") as exit_lock, FileLock(home / "ledger.lock") as lock:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as writer:
            writer.stdout.readline()
            writer.stdout.readline()
            lock.release()
            exit_lock.release()

        assert numbers(Ledger(home)) == [0, 1]


def test_rotation_drops_only_the_oldest_entries(home, monkeypatch):
    monkeypatch.setattr(module, "MAX_FILE_BYTES", 1000)
    ledger = Ledger(home)

    write(ledger, range(100))

    kept = numbers(ledger)
    assert len(list(home.glob("ledger-*.jsonl"))) == OLD_FILES_KEPT
    assert 0 < kept[0] < 80
    assert kept == list(range(kept[0], 100))


def test_reader_with_the_file_open_only_delays_rotation(home, monkeypatch):
    monkeypatch.setattr(module, "MAX_FILE_BYTES", 1000)
    ledger = Ledger(home)
    write(ledger, [0])

    with open(home / "ledger.jsonl", "rb"):
        write(ledger, range(1, 15))
    write(ledger, [15])

    assert list(home.glob("ledger-*.jsonl"))
    assert numbers(ledger) == list(range(16))


@pytest.mark.parametrize(
    "damage",
    [b'{"v":1,"time":"20', b"\0" * 200_000, b'[]\n7\n"\xff"\n{"time":3}\n{"v":2,"time":"2026-01-01"}\n'],
    ids=["torn line", "zeros", "no entries"],
)
def test_damage_costs_no_other_entry(home, damage):
    ledger = Ledger(home)
    write(ledger, [1])
    with open(home / "ledger.jsonl", "ab") as file:
        file.write(damage)
    assert numbers(ledger) == [1]

    write(ledger, [2])

    assert numbers(Ledger(home)) == [1, 2]


def test_unwritable_folder_keeps_the_newest_entries_until_it_can_be_written(home, monkeypatch, caplog):
    monkeypatch.setattr(module, "MAX_BACKLOG", 3)
    obstacle = home / "file"  # Unlike a folder's mode, a file in the way also stops root.
    obstacle.touch()
    ledger = Ledger(obstacle / "ledger")

    write(ledger, range(4))
    assert numbers(ledger) == [1, 2, 3]
    assert caplog.text.count("Cannot write") == 1

    obstacle.unlink()
    write(ledger, [4])
    entries = Ledger(obstacle / "ledger").query("ada")
    assert [(entry["n"], entry.get("delayed")) for entry in entries] == [(2, True), (3, True), (4, None)]
    assert entries[-1]["lost"] == 2


@pytest.mark.parametrize("redact", [True, False])
def test_secrets_reach_the_disk_only_with_masking_off(home, redact):
    Ledger(home, redact=redact).record("ada", "s1", "stop", env={"DB_PASSWORD": "hunter" + "2"}, text=SECRET)

    stored = (home / "ledger.jsonl").read_text(encoding="utf-8")
    assert ["hunter" in stored, SECRET in stored] == [not redact] * 2


def test_oversized_entry_is_masked_before_it_is_cut(home):
    Ledger(home).record("ada", "s1", "stop", text="x" * 1988 + " " + SECRET + " y" * 1_000_000, line=7)

    stored = (home / "ledger.jsonl").read_bytes()
    assert len(stored) < MAX_ENTRY_BYTES
    assert b"ghp_" not in stored
    assert json.loads(stored)["line"] == 7


def test_details_that_json_cannot_hold_are_recorded_and_cannot_replace_the_envelope(home):
    cycle = []
    cycle.append(cycle)

    Ledger(home).record(
        "ada", None, "stop", path=Path("a"), x=float("nan"), s="\udcff", cycle=cycle, time="t"
    )

    (entry,) = Ledger(home).query("ada")
    assert [entry[key] for key in ("path", "x", "s", "detail_time")] == ["a", "nan", "\udcff", "t"]
    assert "…" in str(entry["cycle"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes")
def test_only_the_user_can_read_the_ledger(home):
    write(Ledger(home / "new"), [1])

    assert [path.stat().st_mode & 0o077 for path in (home / "new", home / "new/ledger.jsonl")] == [0, 0]
