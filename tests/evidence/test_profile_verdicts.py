"""What `profile` concludes from stacks, whichever profiler gave them."""

import json
import time

import pytest

from haltpoint.cli.painting import _with_bars
from haltpoint.core.profiles import Kept, Profile, Site, TimeSpent
from haltpoint.core.settings import load_settings
from haltpoint.core.target import Launch
from haltpoint.evidence.profile import memory, speedscope, timing
from haltpoint.evidence.profile.owners import Owners
from haltpoint.evidence.profile.run import Profiled
from haltpoint.evidence.questions import Inquiry
from haltpoint.languages import packages
from haltpoint.plan import resolve

MB = 1_000_000
JOIN = Site("Thread.join", "/usr/lib/python3.12/threading.py", 9)
GET = Site("Queue.get", "/usr/lib/python3.12/queue.py", 9)
SLEEP = Site("sleep")
PARSE = Site("parse", "/env/site-packages/lib/core.py", 7)


@pytest.fixture
def at(write):
    """A frame in a file of the project."""
    file = str(write("app.py", "work()\n" * 400))
    return lambda function, line: Site(function, file, line)


@pytest.fixture
def rank(tmp_path, at, monkeypatch):
    monkeypatch.setattr("psutil.getloadavg", lambda: (0.0, 0.0, 0.0))

    def ranked(*profiles, named=(), serves=False, **more):
        settings = load_settings(None)
        plan = resolve(Launch(cwd=tmp_path, program=tmp_path / "app.py"), settings)
        profiled = [Profiled(plan.new_language(), each) for each in profiles]
        owners = Owners(Inquiry(plan, settings, 30, time.monotonic()), profiled, named)
        return (timing if profiles[0].time else memory).rank(
            profiles, owners, profiles[0].seconds, serves, **more
        )

    return ranked


def spent(*stacks, seconds=2.0):
    return Profile(1, seconds, samples=1000, time=[TimeSpent(*each) for each in stacks])


def test_a_functions_lines_add_up_and_recursion_is_folded(rank, at):
    walk = (at("main", 2), at("walk", 50), at("walk", 50))
    others = [((at(f"f{n}", 100 + n),), 0.2) for n in range(4)]
    found = rank(spent(((*walk, at("walk", 51), PARSE), 0.7), ((*walk, at("walk", 52)), 0.5), *others))
    assert found.verdict == "60% in `walk` at app.py:51 and line 52"
    assert (found.hot[0].path, found.hot[0].inside) == (["main app.py:2"], "parse")


def test_a_function_that_is_the_whole_program_is_not_accused_of_spread_work(rank, at):
    steps = [((at("report", 10 + n),), 0.5 - n / 100) for n in range(4)]
    alone = rank(spent(*steps))
    assert (
        alone.verdict == "no line stands out: 100% is spread over `report` at app.py:10 and lines 11, 12, 13"
    )
    assert not alone.stands_out
    assert rank(spent(*steps, ((at("other", 90),), 0.5))).stands_out


def test_flat_and_short_profiles_accuse_nothing(rank, at):
    flat = rank(spent(*[((at(f"f{n}", n + 1),), 0.3) for n in range(6)]))
    assert flat.verdict.startswith("no line stands out")
    short = rank(spent(((at("main", 1),), 0.05), seconds=0.1))
    assert short.verdict.startswith("too short to tell")
    assert not (flat.stands_out or short.stands_out or short.hot)


@pytest.mark.parametrize(("is_waiting", "ending"), [(False, ""), (True, ", waiting")])
def test_a_worker_is_named_in_place_of_the_join_and_the_idle(rank, at, is_waiting, ending):
    work = (at("work", 20), *[SLEEP] * is_waiting)
    found = rank(
        spent(
            ((at("main", 2), JOIN), 2.0, True, "MainThread"),
            ((at("idle", 10), GET), 2.0, True, "idle"),
            (work, 1.5, is_waiting, "worker"),
        )
    )
    assert found.verdict == f"100% in `work` at app.py:20{ending}"


def test_a_handlers_sleep_counts_and_a_heartbeats_does_not(rank, at):
    handled = (at("main", 2), Site("handle_request"), at("get", 30), SLEEP)
    beat = (Site("Thread.run"), at("beat", 10), SLEEP)
    found = rank(spent((handled, 1.9, True, "MainThread"), (beat, 2.0, True, "beat")), serves=True)
    assert found.verdict == "100% in `get` at app.py:30, waiting"


@pytest.mark.parametrize(
    ("handling", "verdict"), [(0.4, "no line stands out: no handler"), (1.5, "75% in `get`")]
)
def test_a_servers_handler_is_weighed_against_the_cost_of_serving(rank, at, handling, verdict):
    loop = (at("<module>", 90), Site("BaseServer.serve_forever", "/usr/lib/python3.12/socketserver.py", 9))
    stacks = [((*loop, at("get", 30)), handling, False, "MainThread"), (loop, 0.5, False, "MainThread")]
    found = rank(spent(*stacks, seconds=5), serves=True)
    assert (found.verdict.startswith(verdict), found.stands_out) == (True, handling > 1)
    assert not rank(spent(stacks[1], seconds=5), serves=True).stands_out


def test_a_table_that_is_built_until_the_exit_is_not_called_a_leak(rank, at):
    table = Kept((at("build", 9),), 5 * MB, earlier=(MB, 2 * MB, 3 * MB, 4 * MB))
    assert rank(Profile(1, 2.0, kept=[table]), has_ended=True).verdict == (
        "5.0 MB was still in use as the program ended, allocated in `build` at app.py:9; "
        "what grew is no leak if the program needs it"
    )
    assert "leaked" in rank(Profile(1, 2.0, kept=[table._replace(is_lost=True)]), has_ended=True).verdict


def test_an_idle_server_is_not_accused(rank, at):
    found = rank(spent(((at("main", 2), Site("select")), 2.0, True, "MainThread")), serves=True)
    assert "idle" in found.verdict
    assert not found.hot


def test_a_package_is_entered_when_named_or_when_only_a_test_calls_it(rank, at, write):
    assert rank(spent(((at("main", 2), PARSE), 2.0))).hot[0].function == "main"
    assert rank(spent(((at("main", 2), PARSE), 2.0)), named=["lib"]).hot[0].file == "lib/core.py"
    test = Site("test_it", str(write("test_it.py", "parse()\n" * 99)), 3)
    runner = Site("call", "/env/site-packages/_pytest/runner.py", 1)
    found = rank(spent(((runner, test, PARSE), 1.0), ((runner,), 1.0)))
    assert found.verdict == "100% in `parse` at lib/core.py:7, under test_it.py:3"


@pytest.mark.parametrize(
    ("site", "name"),
    [
        (Site("f", "/p/node_modules/a/node_modules/@babel/parser/lib/index.js"), "@babel/parser"),
        (Site("f", "/go/pkg/mod/github.com/!burnt!sushi/toml@v1.3.0/lex.go"), "github.com/BurntSushi/toml"),
        (Site("f", "/go/pkg/mod/github.com/yuin/goldmark@v1.4.0/parser/parser.go"), "goldmark"),
        (Site("f", "/c/registry/src/index-1/regex-syntax-0.8.2/src/lib.rs"), "regex_syntax"),
        (Site("org.jsoup.parser.Tokeniser.read"), "org.jsoup"),
        (Site("f", "/env/site-packages/django/db/models.py"), "django.db"),
    ],
)
def test_packages_are_known_by_their_usual_names(site, name):
    package = packages.package_of(site)
    assert packages.is_in(site, package, name)
    assert not packages.is_in(site, package, "other")


def test_growth_is_told_from_set_up_imports_and_a_freed_peak(rank, at):
    table = Kept((at("load", 3),), 20 * MB, 9, earlier=(20 * MB,) * 4)
    imported = Kept((at("<module>", 1), Site("_find_and_load"), PARSE), 30 * MB)
    leak = Kept((at("handle", 9),), 5 * MB, 500, "seen -> dict[500]", (MB, 2 * MB, 3 * MB, 4 * MB))
    found = rank(Profile(1, 2.0, kept=[table, imported, leak]))
    assert found.verdict.startswith("5.0 MB grew and stayed, allocated in `handle` at app.py:9; a cache")
    assert ([each.line for each in found.hot], found.set_up[0].line) == ([9], 3)
    healthy = rank(Profile(1, 2.0, kept=[table, imported], in_use=[(2.0, 50 * MB)], peak_bytes=150 * MB))
    assert healthy.verdict == "no growth was seen at your lines; 100 MB of a peak of 150 MB was freed"
    assert not healthy.hot


def test_a_saved_profile_has_every_stack(at, tmp_path):
    speedscope.write(file := tmp_path / "p.json", "app", "time", [spent(((at("main", 2), PARSE), 1.5, True))])
    saved = json.loads(file.read_text(encoding="utf-8"))
    (only,) = saved["profiles"]
    assert [saved["shared"]["frames"][n]["name"] for n in only["samples"][0]] == [
        "main",
        "parse",
        "(waiting)",
    ]
    assert (only["weights"], only["endValue"], only["unit"]) == ([1.5], 1.5, "seconds")


def test_bars_are_drawn_for_shares_and_not_for_the_programs_output():
    drawn = _with_bars("50% in f\n50% f a.py:1\n-- ran\n9% done", "#.")
    assert drawn == "50% in f\n##########..........  50% f a.py:1\n-- ran\n9% done"


def test_the_line_that_fills_a_container_is_named_beside_what_it_holds(rank, at):
    made = Kept((at("make", 5),), 9 * MB, kept_by="cache -> dict[900] -> Zone", earlier=(MB, 3 * MB, 6 * MB))
    table = Kept((at("store", 90),), MB, kept_by="cache -> dict[900]")
    other = table._replace(calls=(at("log", 200),), bytes=2 * MB, kept_by="lines -> list[900]")
    found = rank(Profile(1, 2.0, kept=[made, other, table]))
    assert "in `make` at app.py:5; what holds it grows in `store` at app.py:90" in found.verdict
