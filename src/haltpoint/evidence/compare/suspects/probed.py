"""Suspects from a collector that reads source. One run surveys the tests, and one studies the suspects."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core.results import Json
from haltpoint.core.sources import project_files, source_lines
from haltpoint.evidence.compare.question import CompareQuestion
from haltpoint.evidence.compare.results import Ranking
from haltpoint.evidence.compare.suspects import ranking
from haltpoint.evidence.compare.suspects.presenting import present
from haltpoint.evidence.compare.suspects.spectra import Experiment, Place, Spectrum, Statement
from haltpoint.evidence.compare.trials import OutOfTime, Trials
from haltpoint.inside.probe.spectrum.scope import is_test_module
from haltpoint.runners.base import Disturbance

_LOADING_SECONDS, _SURVEY_SECONDS, _STUDY_SECONDS = 1.5, 3.0, 6.0
_READ_FILES, _LOADED_FILES = 300, 30
_STUDIED, _FLAKY_ATTEMPTS, _NAMED = 200, 4, 3


async def find(trials: Trials, question: CompareQuestion) -> Ranking:
    search = _Search(trials, question)
    with contextlib.suppress(OutOfTime):
        await search.survey()
        if search.statements:
            await search.study()
    if not search.statements:
        return Ranking(basis=search.obstacle, notes=search.notes)
    return present(search.runs, search.statements, search.experiments, search.notes)


class _Search:
    def __init__(self, trials: Trials, question: CompareQuestion) -> None:
        self._trials, self._question = trials, question
        self._files: dict[str, str] = {}
        self._was_silent = False
        self.runs: list[Spectrum] = []
        """The failing one first."""
        self.statements: dict[Place, Statement] = {}
        self.experiments: list[Experiment] = []
        self.notes: list[str] = []
        self.obstacle = "time ran out before its statements were recorded; allow more timeout_ms"

    async def survey(self) -> None:
        trials = self._trials
        has_others = bool(trials.test and (self._question.passing or not trials.passing))
        share = trials.seconds_left / (2 if self._question.passing else 4)
        seconds = share if self._question.passing else min(share, _SURVEY_SECONDS * self._patience)
        asked: Json = {
            "seconds": seconds if has_others else 0,
            "files": self._test_files() if has_others else [],
        }
        reports = await self._until_seen(asked, passes=False)
        if (
            not reports and self._was_silent and asked["files"][1:]
        ):  # Another file kept the runner from starting.
            reports = await self._until_seen(asked | {"files": asked["files"][:1]}, passes=False)
        if not reports:
            return
        self.obstacle = "no source was seen to run in its process"
        self._add(reports, passes=False)
        for report in reports:
            self._files |= report.get("files", {})
            self.statements |= {each.place: each for each in map(_statement, report["statements"])}
            self._note_gaps(report)
        if self.statements and all(each.is_test for each in self.statements.values()):
            self.notes.append("Only the tests' own code was seen to run. packages names installed code.")
        if trials.passing and not has_others:
            self._add(await self._until_seen({"seconds": 0}, passes=True), passes=True)

    async def study(self) -> None:
        trials, failing = self._trials, self.runs[0]
        ranked = ranking.rank(self.runs, self.statements)
        chosen = [each for each in ranked if each.place in failing.counts][:_STUDIED]
        others = ranking.nearest(self.runs, ranking.NEAREST)
        twin = next((each for each in others if each.name == failing.name), None)
        runs = [failing, *(each for each in others if each is not twin)]
        # A flaky test may pass whatever is changed.
        is_steady = trials.test and not trials.is_flaky
        asked = {
            "test": trials.test and failing.name,
            "watched": {each.name: _watched(each, chosen) for each in runs},
            "suspects": [_planned(each.place, failing) for each in chosen if is_steady and not each.is_test],
            "files": list(dict.fromkeys(self._files[e.name] for e in runs if e.name in self._files)),
            "seconds": _STUDY_SECONDS * self._patience,
            "loading_seconds": trials.seconds_left,
        }
        for report in await self._ask(asked, passes=False):
            _add_values(runs, report)
            self._add_experiments(report)
        if twin:
            asked |= {"watched": {twin.name: _watched(twin, chosen)}, "suspects": []}
            for report in await self._ask(asked, passes=True):
                _add_values([twin], report)
        if not failing.values:
            self.notes.append("No values were read: the run for them ran out of time, or did not fail.")

    @property
    def _patience(self) -> float:
        """A caller who sets a long timeout gets more tests and experiments for it."""
        return 1 if self._trials.inquiry.waits_for_progress else max(self._trials.inquiry.seconds / 20, 1)

    async def _until_seen(self, asked: Json, passes: bool) -> list[Json]:
        for _ in range(_FLAKY_ATTEMPTS if self._trials.is_flaky else 1):
            if reports := [each for each in await self._ask(asked, passes) if "runs" in each]:
                return reports
        return []

    async def _ask(self, asked: Json, passes: bool) -> list[Json]:
        """Each process's report. A flaky program gives none unless it ends as `passes` says."""
        trials = self._trials
        question = {
            "test": trials.test,
            "name": "the program",
            "passes": passes,
            "root": str(trials.plan.root),
            "packages": list(self._question.packages),
            "passing": list(self._question.passing),
            "files": [],
            "loading_seconds": _LOADING_SECONDS * self._patience,
            "latest_seconds": trials.seconds_left - 0.5,
        }
        under: Disturbance | None = trials.passing if passes else None
        target = trials.selection([trials.test]) if trials.test else None
        trial = await trials.run(None, {"spectrum": question | asked}, under=under, target=target)
        reports = [each.trace for each in trial.processes if each.trace]
        trials.count += max(sum(each.get("count", 0) for each in reports) - 1, 0)
        self._was_silent = not (reports or trial.timed_out)
        if not trial.timed_out:
            self.obstacle = (
                "it did not fail in the run that recorded its statements"
                if reports
                else "its statements could not be recorded: that takes pytest, unittest or a normal exit"
            )
        is_as_usual = trials.test or not trials.is_flaky or trial.has_failed(None) is not passes
        return reports if is_as_usual else []

    def _add(self, reports: Sequence[Json], passes: bool) -> None:
        """Each report begins with the run that was asked for. A program's processes make one run."""
        if reports:
            first = [each["runs"][0] for each in reports]
            self.runs.append(_spectrum(first, passes))
            self.runs += [_spectrum([each], True) for each in reports[0]["runs"][1:]]

    def _add_experiments(self, report: Json) -> None:
        self.experiments += [
            Experiment(Place(each["file"], each["line"]), each["change"], each["tried"], each["broken"])
            for each in report.get("cures", ())
        ]
        if report.get("skipped"):
            self.notes.append(f"No experiments: {report['skipped']}.")
        elif report.get("tried"):
            found = f"{len(self.experiments)} made it pass, which need not make them fixes"
            self.notes.append(
                f"Experiments: {report['tried']} small changes were tried in memory, each in a fork; "
                f"{found if self.experiments else 'none made it pass'}."
            )

    def _note_gaps(self, report: Json) -> None:
        if report["was_displaced"]:
            self.notes.append("Another tracer took the place of ours, so some statements were not seen.")
        if unknown := report.get("unknown"):
            self.notes.append(f"passing: no test was found for {_listed(unknown)}.")
        if self._question.passing and report.get("not_passing"):
            self.notes.append(f"passing: left out {_listed(report['not_passing'])}, which did not pass.")
        if self._question.passing and report.get("unreached"):
            self.notes.append(f"passing: time ran out before {report['unreached']} of them.")
        ran = {part.lower() for place in self.statements for part in Path(place.file).with_suffix("").parts}
        idle = [e for e in self._question.packages if e.replace("-", "_").split(".")[0].lower() not in ran]
        if idle:
            self.notes.append(f"packages: no code of {_listed(idle)} was seen to run. Use the import's name.")

    def _test_files(self) -> list[str]:
        """The failing test's file, then those of `passing`, or else those that share most words with it."""
        cwd = self._trials.target.cwd
        own = _files_of(str(self._trials.test), cwd)[:1]
        if not own:
            return []
        if self._question.passing:
            others = [file for each in self._question.passing for file in _files_of(each, cwd)]
        else:
            found = [each for each in project_files(cwd) if is_test_module(each.name)]
            found.sort(key=lambda each: -len(os.path.commonpath([each, own[0]])))
            words = _words(own[0])
            shares = {e: len(words & (its := _words(e))) / len(words | its) for e in found[:_READ_FILES]}
            others = sorted(shares, key=lambda each: -shares[each])[:_LOADED_FILES]
        return list(dict.fromkeys(map(str, own + others)))


def _files_of(test: str, cwd: Path) -> list[Path]:
    """The files that an id names, by a path or by a module's dotted name."""
    path = Path(os.path.normpath(cwd / test.partition("::")[0]))
    if os.path.isdir(path):
        return [each for each in project_files(path) if is_test_module(each.name)]
    if os.path.isfile(path):
        return [path]
    parts = test.split(".")
    endings = ["/".join(parts[:count]) for count in range(len(parts), 0, -1)]
    files = [each for each in project_files(cwd) if each.stem in parts and each.suffix == ".py"]
    return [f for e in endings for f in files if f.with_suffix("").as_posix().endswith(f"/{e}")][:1]


def _words(file: Path) -> set[str]:
    return {"", *re.findall(r"\w{3,}", "\n".join(source_lines(file))[:100_000])}


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _statement(row: Json) -> Statement:
    lines = source_lines(row["file"])[row["line"] - 1 : row["end_line"]]
    place, source = Place(row["file"], row["line"]), " ".join(each.strip() for each in lines)
    return Statement(
        place, row["end_line"], row["function"], source, row["is_test"], row["parent"], row["constants"]
    )


def _spectrum(parts: Sequence[Json], passed: bool) -> Spectrum:
    counts, last, steps = dict[Place, int](), dict[Place, int](), set[tuple[Place, int]]()
    for file, rows in (each for part in parts for each in part["ran"].items()):
        for line, count, time, following in rows:
            place = Place(file, line)
            counts[place], last[place] = counts.get(place, 0) + max(count, 1), time
            steps.update((place, each) for each in following)
    return Spectrum(parts[0]["name"], passed, counts, last, steps)


def _watched(run: Spectrum, chosen: Sequence[Statement]) -> list[tuple[str, int, int]]:
    return [(*each.place, run.counts[each.place]) for each in chosen if each.place in run.counts]


def _planned(place: Place, failing: Spectrum) -> Json:
    ways = sum(origin == place for origin, _ in failing.steps)
    return {"file": place.file, "line": place.line, "passes": failing.counts[place], "is_one_way": ways == 1}


def _add_values(runs: Sequence[Spectrum], report: Json) -> None:
    for run in runs:
        rows = report.get("values", {}).get(run.name, ())
        run.values = {**run.values, **{Place(file, line): seen for file, line, seen in rows}}
