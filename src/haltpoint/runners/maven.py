"""Maven, with Surefire and Failsafe."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.java.projects import Project
from haltpoint.runners.base import Disturbance, Outcome, shuffle, with_args, with_command
from haltpoint.runners.junit import JUnit
from haltpoint.runners.junit_ids import Selection

_AFTER_PACKAGING = ("package", "integration-test", "verify", "install", "deploy")
_TESTING = re.compile(rf"test|{'|'.join(_AFTER_PACKAGING)}|.*(surefire|failsafe)\S*:(integration-)?test")
_RUNNING = re.compile(r".*:(java|exec|run|dev)(@.*)?")
_SKIPPING = re.compile(r"-D(skipTests|maven\.test\.skip)(=true)?")
_SELECTING = re.compile(r"-D(it\.)?test=.*")
# Without these, a module that has none of the chosen tests fails.
_LENIENT = ("-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false")
_LENIENT_IT = ("-Dfailsafe.failIfNoSpecifiedTests=false", "-Dit.failIfNoSpecifiedTests=false")


class Maven(JUnit):
    name = "maven"
    tool = "maven"
    launcher = r"mvnw?(\.cmd)?|org\.codehaus\.plexus\.classworlds\.launcher\.Launcher|.*\.MavenWrapperMain"
    folder_flags = ("-f", "--file")
    valued_flags = (
        *folder_flags,
        *("-pl", "--projects", "-P", "--activate-profiles", "-s", "--settings", "-gs", "--global-settings"),
        *("-T", "--threads", "-rf", "--resume-from", "-D", "--define", "-l", "--log-file", "-t", "--color"),
    )
    finished = r"Tests run: \d+.*Time elapsed"
    passed = r"^\S*INFO\S* (Running .*|Tests run: .*Time elapsed.*|-*|Download.*)\n"

    def understands(self, command: Sequence[str]) -> bool:
        goals = self.goals(command)
        is_other = any(map(_RUNNING.fullmatch, goals)) or any(map(_SKIPPING.fullmatch, command))
        return any(map(_TESTING.fullmatch, goals)) and not is_other

    def command_for(self, project: Project, selection: Selection) -> list[str]:
        module = os.path.relpath(selection.module, project.root)
        where = ["-pl", module, "-am"] if module != "." else []
        return ["-f", str(project.root / "pom.xml"), *where, "test", *_selecting(selection.tests, False)]

    def together(self, target: Launch, tests: Sequence[Outcome]) -> Launch:
        return self.selecting(self.suite(target, tests[0]), [self.id_of(each) for each in tests])

    def hooked(self, target: Launch, option: str) -> Launch | None:
        """`argLine` would lose to the pom's own. Tests that are not forked run in Maven's own process."""
        project = self.project_of(target)
        poms = [each / "pom.xml" for each in project.modules()] if project else []
        said = " ".join([*target.command, *(line for each in poms for line in source_lines(each))])
        if re.search(r"forkCount[=>]\s*0\b(?!\.)|forkMode[=>]\s*never", said):
            return None
        return with_args(target, f"-Dmaven.surefire.debug={option}", f"-Dmaven.failsafe.debug={option}")

    def is_own_process(self, words: Sequence[str]) -> bool:
        runs_code = any(_RUNNING.fullmatch(e) and not e.endswith(":exec") for e in self.goals(words))
        return bool(self.split(words)[0]) and not runs_code

    def is_building(self, output: str) -> bool:
        steps = re.findall(r"Scanning for projects| --- .* @ |(T E S T S|Running [\w.$]+\s)", output)
        return bool(steps) and not steps[-1]

    def is_between_tests(self, target: Launch, running: Sequence[Sequence[str]]) -> bool:
        """With `-q`, nothing that it prints tells a build from a test."""
        is_alone = len(running) == 1 and self.is_own_process(running[0])
        return is_alone and self.hooked(target, "") is not None

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        target = self.as_own_command(target)
        return self._repeatable(target, "verify" if self._reaches(target, "integration-test") else "")

    def _reaches(self, target: Launch, phase: str) -> bool:
        return bool({*_AFTER_PACKAGING[_AFTER_PACKAGING.index(phase) :]} & {*self.goals(target.command)})

    def _repeatable(self, target: Launch, goal: str) -> Launch:
        """The command with one goal, so that it neither cleans, installs nor deploys."""
        flags = [word for each in self.grouped(target.command) if each[0].startswith("-") for word in each]
        project = self.project_of(target)
        needs_jars = self._reaches(target, "package") and project and len(project.modules()) > 1
        goal = goal or ("package" if needs_jars else "test")
        return with_command(target, *self.split(target.command)[0], goal, *flags)

    def suite(self, target: Launch, test: Outcome) -> Launch:
        target = self._repeatable(target, "verify" if "failsafe" in os.path.basename(test.suite) else "")
        ours = (*_LENIENT, *_LENIENT_IT)
        return with_command(target, *(e for e in target.command if not (_SELECTING.match(e) or e in ours)))

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        return with_args(suite, *_selecting(tests, "verify" in self.goals(suite.command)))

    def shuffled(self, seed: int) -> Disturbance:
        """The first two keep their order among any few of the tests, as a search needs."""
        if seed <= 2:
            return shuffle(f"-Dsurefire.runOrder={'reverse' if seed == 1 else ''}alphabetical")
        return shuffle(
            "-Djunit.jupiter.testmethod.order.default=org.junit.jupiter.api.MethodOrderer$Random",
            f"-Djunit.jupiter.execution.order.random.seed={seed}",
        )

    def report_folders(self, module: Path) -> Iterable[Path]:
        return [*module.glob("*/surefire-reports"), *module.glob("*/failsafe-reports")]

    def problem(self, output: str) -> list[str]:
        start = re.search(
            r"(?m)^\[ERROR\] (Failed to execute|The build could not|The goal|Unknown|No )", output
        )
        said = output[start.start() :] if start else ""
        if re.match(r".*There (are|were) test failures", said) and "forked" not in said:
            return []
        said = re.split(r"\[ERROR\] (?:-> \[Help|To see the full)", said)[0]
        lines = (
            each.removeprefix("[ERROR]").removesuffix("-> [Help 1]").strip() for each in said.splitlines()
        )
        return [re.sub(r"^Failed to execute goal \S+ \(\S+\) on ", "", each) for each in lines if each]


def _selecting(tests: Sequence[str], is_integration: bool) -> list[str]:
    methods: dict[str, list[str]] = {}
    for test in tests:
        owner, _, method = test.partition("#")
        methods.setdefault(owner, []).append(method)
    # JUnit 4 names the cases of a method `method[0]`.
    patterns = ",".join(
        f"{owner}#{'+'.join(f'{each}+{each}[*]' for each in names)}" if all(names) else owner
        for owner, names in methods.items()
    )
    if is_integration:
        return [f"-Dit.test={patterns}", "-Dtest=NoUnitTests", *_LENIENT, *_LENIENT_IT]
    return [f"-Dtest={patterns}", *_LENIENT] if patterns else []
