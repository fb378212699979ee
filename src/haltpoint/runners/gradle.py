"""Gradle's test tasks."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch, relative
from haltpoint.languages.java.projects import Project
from haltpoint.runners.base import Disturbance, Outcome, shuffle, with_args, with_command
from haltpoint.runners.junit import JUnit
from haltpoint.runners.junit_ids import Selection

_SCRIPT = f"--init-script={Path(__file__).with_name('gradle_tests.gradle')}"
_SELECTS = "-Dhaltpoint.selects=true"
_TESTING = re.compile(r"(.*:)?(test|check|build|(?!clean|compile|assemble)\w+Test)")
_RUNNING = re.compile(r"(.*:)?(run|\w+Run)")
_DAEMON = ("--daemon", "--no-daemon")


class Gradle(JUnit):
    name = "gradle"
    tool = "gradle"
    launcher = r"gradlew?(\.bat)?|org\.gradle\.\w+\.Gradle(Wrapper)?Main|gradle-(wrapper|\S*cli-main\S*)\.jar"
    folder_flags = ("-p", "--project-dir")
    valued_flags = (
        *folder_flags,
        *("--tests", "-x", "--exclude-task", "-I", "--init-script", "-g", "--gradle-user-home", "-D", "-P"),
        *("--console", "--max-workers", "--warning-mode", "--args", "--include-build", "--project-cache-dir"),
    )
    finished = r" > .*(PASSED|FAILED|SKIPPED)"
    passed = r"^.* > .*(STARTED|PASSED)\S*\r?\n"

    def understands(self, command: Sequence[str]) -> bool:
        goals = self.goals(command)
        is_other = any(map(_RUNNING.fullmatch, goals)) or bool({"-m", "--dry-run"} & {*command})
        return any(map(_TESTING.fullmatch, goals)) and not is_other

    def command_for(self, project: Project, selection: Selection) -> list[str]:
        return ["-p", str(selection.module), "test", *_selecting(selection.tests)]

    def reporting(self, command: Sequence[str]) -> Sequence[str]:
        """A daemon's tests would be no processes of the command's, to be examined and ended with it."""
        return [*(each for each in command if each not in (*_DAEMON, _SCRIPT)), "--no-daemon", _SCRIPT]

    def together(self, target: Launch, tests: Sequence[Outcome]) -> Launch:
        alike = [each for each in tests if each.suite == tests[0].suite]
        return self.selecting(self.suite(target, tests[0]), [self.id_of(each) for each in alike])

    def hooked(self, target: Launch, option: str) -> Launch:
        return with_command(target, *self.reporting(target.command), f"-Dhaltpoint.agent={option}")

    def is_own_process(self, words: Sequence[str]) -> bool:
        return bool(self.split(words)[0]) or any(each.endswith(".GradleDaemon") for each in words)

    def is_building(self, output: str) -> bool:
        steps = re.findall(r"(?m)^> Task |( > .*(?:STARTED|PASSED|FAILED))", output)
        return not (steps and steps[-1])

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        """Starts a daemon that lasts as long as the trials, unless one is running: it saves seconds a run."""
        target = self.as_own_command(target)
        head = self.split(target.command)[0]
        kept = [e for e in self.grouped(target.command) if e[0] not in (*_DAEMON, _SCRIPT)]
        kept = [each for each in kept if each[0].startswith("-") or _TESTING.fullmatch(each[0])]
        flags = [word for each in kept if _is_general(each[0]) for word in each]
        host.progress("starting Gradle")
        starter = await host.start_task(
            [*head, *flags, "--daemon", "help"], target.cwd, target.environment(), lambda text: None
        )
        starter.stdin.close()
        await starter.wait()
        return with_command(target, *head, *(word for each in kept for word in each), "--daemon", _SCRIPT)

    def suite(self, target: Launch, test: Outcome) -> Launch:
        """Each task has a process to itself. Its reports are in `MODULE/build/test-results/TASK`."""
        groups = self.grouped(target.command)
        flags = [each for each in groups if _is_general(each[0]) and each[0] != _SELECTS]
        folder = next((e for e in Path(test.suite).parents if e.name == "test-results"), None)
        if folder:
            flags = [each for each in flags if each[0].partition("=")[0] not in self.folder_flags]
            task = Path(test.suite).relative_to(folder).parts[0]
            flags.append(("-p", relative(folder.parent.parent, target.cwd), task))
        else:
            flags.append(("test",))
        return with_command(target, *self.split(target.command)[0], *(word for e in flags for word in e))

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        return with_args(suite, *_selecting(tests))

    def for_people(self, command: Sequence[str]) -> Sequence[str]:
        needs_script = any(each.startswith("-Djunit.") for each in command)
        return [e for e in command if e not in ("--daemon", _SELECTS) and (needs_script or e != _SCRIPT)]

    def shuffled(self, seed: int) -> Disturbance:
        return shuffle(
            "-Djunit.jupiter.testclass.order.default=org.junit.jupiter.api.ClassOrderer$Random",
            "-Djunit.jupiter.testmethod.order.default=org.junit.jupiter.api.MethodOrderer$Random",
            f"-Djunit.jupiter.execution.order.random.seed={seed}",
        )

    def report_folders(self, module: Path) -> Iterable[Path]:
        return module.glob("*/test-results")

    def problem(self, output: str) -> list[str]:
        reasons = re.findall(r"(?s)\* What went wrong:\s+(.*?)\n\* Try:", output)
        errors = re.findall(r"(?m)^\s*(\S.*:\d+: error: .*|e: .*)", output)
        said = [each for each in reasons if "There were failing tests" not in each]
        lines = [line.strip() for each in said for line in each.splitlines() if line.strip()]
        return [lines[0], *errors] if lines and errors else lines


def _is_general(word: str) -> bool:
    """Whether it is a flag of Gradle's, rather than a task or a test task's flag."""
    return word.startswith("-") and word.partition("=")[0] not in ("--tests", "--fail-fast", "--rerun")


def _selecting(tests: Sequence[str]) -> list[str]:
    filters = [word for each in tests for word in ("--tests", each.replace("#", "."))]
    return [*filters, _SELECTS] if filters else []
