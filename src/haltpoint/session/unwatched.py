"""What to say of the processes under a command that were not entered."""

import json
import signal
from collections.abc import Container, Iterable
from pathlib import Path

from haltpoint.core.blind_spots import BlindSpot
from haltpoint.languages import registry as languages
from haltpoint.languages.base import Language
from haltpoint.process.spawn import Process
from haltpoint.process.system import describe_exit, program_name
from haltpoint.process.tree import ProcessTree, Started
from haltpoint.runners.base import Runner
from haltpoint.runners.registry import RUNNERS, understanding

FOLLOWED = " and ".join(each.title.partition(",")[0] for each in languages.FOLLOWED)
_FAULTS = {
    getattr(signal, name, None) for name in ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP")
}
_LISTED = 3


def joined() -> str:
    return ", ".join(each.title.partition(",")[0] for each in languages.JOINED)


def missed(tree: ProcessTree, entered: Container[int | None]) -> list[Started]:
    """The processes of a followed language that may have run the project's code unseen."""

    def runs_nothing(words: list[str]) -> bool:  # Tools ask an interpreter about itself.
        return words[-1:] in (["--version"], ["-V"], ["-v"]) or {"-I", "-c"} <= set(words)

    return [
        each
        for each in tree.started.values()
        if language_of(each)
        if each.process_id not in entered and not runs_nothing(each.words) and not _is_a_debuggers(each)
    ]


def tools(tree: ProcessTree, followed: Container[type[Language]]) -> set[int]:
    """The build tools of the languages that were followed. Nothing was missed by leaving them alone."""
    runners = [each for each in RUNNERS if each.language in followed]
    return {e.process_id for e in tree.started.values() if any(r.is_own_process(e.words) for r in runners)}


def language_of(process: Started) -> type[Language] | None:
    """Its language, if that is one whose processes can be entered. A compiler's name may begin alike."""
    language = languages.of_runtime(name := program_name(process.executable))
    if language in languages.FOLLOWED:
        return language
    return language if language and language in languages.ON_DEMAND and name in language.runtimes else None


def _is_a_debuggers(process: Started) -> bool:
    scripts = (
        each.helper_script for language in languages.FOLLOWED for each in languages.adapters_of(language)
    )
    return any(script and script in word for script in scripts for word in process.words)


def crashed(tree: ProcessTree, entered: Container[int | None], root: Process) -> list[Started]:
    """Those that have died of a fault, if the command has failed."""
    if root.returncode and root.returncode < 0 and root.pid in tree.started:
        tree.started[root.pid].signal = -root.returncode
    dead = [each for each in tree.started.values() if each.signal and each.signal in _FAULTS]
    return [each for each in dead if root.returncode and each.process_id not in entered]


def call_for(process: Started) -> str:
    arguments = {"program": process.executable, "args": process.words[1:], "cwd": process.folder}
    given = {key: value for key, value in arguments.items() if value}
    return f"diagnose {json.dumps(given, ensure_ascii=False)}"


def describe_crash(process: Started) -> str:
    ending = describe_exit(-(process.signal or 0))
    return f"`{process.command}` was {ending}. For its stack, call {call_for(process)}"


def missed_notes(tree: ProcessTree, entered: Container[int | None]) -> list[str]:
    tested = {
        runner.language for _, runner in test_commands(tree, entered)
    }  # These have a note of their own.
    processes = [each for each in missed(tree, entered) if language_of(each) not in tested]
    commands = list(dict.fromkeys(f"`{each.command}`" for each in processes))
    more = f" and {len(commands) - _LISTED} more" if len(commands) > _LISTED else ""
    unasked = {each for each in map(language_of, processes) if each and each in languages.ON_DEMAND}
    unasked -= {language_of(each) for each in tree.started.values() if each.process_id in entered}
    steps = "".join(f" To watch {each.title}, pass adapter={each.name}." for each in unasked)
    told = f"Could not enter {', '.join(commands[:_LISTED])}{more}, so nothing there was seen.{steps}"
    return [told] if commands else []


def blind_spots(tree: ProcessTree, entered: Container[int | None]) -> list[BlindSpot]:
    texts = [f"could not enter `{each.command}`" for each in missed(tree, entered)]
    if tree.log is None:
        texts.append("a short-lived process may have been missed, as starts cannot be logged here")
    return [BlindSpot("process", text) for text in texts]


def other_programs(tree: ProcessTree, entered: Container[int | None], root: Path) -> list[BlindSpot]:
    """The project's programs in languages that are not entered, where an unseen function may have run."""

    def is_projects(process: Started) -> bool:
        path = Path(process.folder, process.executable)
        if path.is_relative_to(root) and languages.LIBRARY_FOLDERS.isdisjoint(path.relative_to(root).parts):
            return bool(languages.of_contents(path))
        return bool(languages.of_runtime(program_name(process.executable)))

    others = [e for e in tree.started.values() if e.process_id not in entered and not language_of(e)]
    found = [*filter(is_projects, others), *(each for each, _ in test_commands(tree, entered))]
    told = "`{}` ran unwatched: pass it as program or command"
    return [BlindSpot("process", told.format(each.command)) for each in found[:1]]


def test_commands(tree: ProcessTree, entered: Container[int | None] = ()) -> list[tuple[Started, Runner]]:
    """The processes that are the command of a runner whose language was not entered."""
    started = [each for each in tree.started.values() if each.words]
    seen = {language_of(each) for each in started if each.process_id in entered}
    found = [(each, runner) for each in started for runner in understanding(each.words)]
    return [(each, runner) for each, runner in found if runner.language not in seen]


def runner_notes(tree: ProcessTree, entered: Container[int | None] = ()) -> list[str]:
    told = "`{0.command}` ran unwatched. To see its tests, pass it as command, with cwd {0.folder}."
    return list(dict.fromkeys(told.format(each) for each, _ in test_commands(tree, entered)))[:_LISTED]


def copy_notes(tree: ProcessTree, files: Iterable[Path]) -> list[str]:
    """For files whose breakpoints have not fired: the installed copies that may have run in their place."""
    starters = {Path(each.folder, each.words[0]) for each in tree.started.values() if each.words}
    return [
        f"The command's environment has its own copy of {file.name}. To stop there, use {copy}."
        for file in files
        if (language := languages.of_file(file))
        for copy in {language.installed_copy(file, each) for each in starters} - {None, file}
    ]


def notes(tree: ProcessTree, entered: Container[int | None], root: Process) -> list[str]:
    crashes = map(describe_crash, crashed(tree, entered, root)[:_LISTED])
    return [*crashes, *missed_notes(tree, entered), *runner_notes(tree, entered)]
