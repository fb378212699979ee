"""A target, resolved once into its language, its test runner and its adapter."""

import dataclasses
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, cast

from haltpoint import commands
from haltpoint.adapters import registry as adapters
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.host import Host
from haltpoint.core import binaries, sanitizers
from haltpoint.core.data import dataclass
from haltpoint.core.errors import BadRequest, HaltpointError, NotSupported, did_you_mean
from haltpoint.core.settings import Settings
from haltpoint.core.target import Attach, Dump, Launch, Target, command_of, is_page
from haltpoint.languages import registry as languages
from haltpoint.languages.base import Language
from haltpoint.runners import registry as known_runners
from haltpoint.runners.base import Runner, unknown_test


class Setup(Protocol):
    """Work around each run, such as an editor's tasks or the search for a dump's symbols."""

    async def before(self, host: Host) -> Target:
        """Runs first, and gives the target as it then stands."""

    async def after(self, host: Host) -> None:
        """Runs when the program has ended."""

    def should_retry(self, failure: HaltpointError) -> bool:
        """Whether a run that has failed should be followed by another."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    target: Target
    adapter_name: str
    adapter: type[Adapter]
    language: type[Language]
    runner: Runner | None = None
    is_remote: bool = False
    """The adapter runs on another machine or in a container, where our files are not."""
    setup: Setup | None = None
    name: str | None = None
    """The launch configuration that the target came from."""
    project: Path | None = None
    later: tuple[Launch, ...] = ()
    """Once prepared: the further executables of a command, to run after `target` has ended."""
    ends_at_failure: bool = False
    """None of `later` runs after an executable that has failed."""

    @property
    def label(self) -> str:
        return self.name or self.target.label

    @property
    def root(self) -> Path:
        """The folder that the caller's paths start from."""
        return self.project or self.target.cwd

    @property
    def follows_command(self) -> bool:
        """Whether the target runs as it is, and the processes under it are entered as they start."""
        command = command_of(self.target)
        is_one_program = not self.runner and self.language.builds(command) if command else True
        return self.language in languages.JOINED and not is_one_program

    def followed(self, files: Iterable[Path]) -> list[type[Language]]:
        """The languages that a debugger enters under the command, given the files that have breakpoints."""
        usual = languages.FOLLOWED if self.language in languages.FOLLOWED else (self.language,)
        signs = {
            *usual,
            *map(languages.of_file, files),
            None if self.runner else languages.of_path(self.root),
        }
        return [each for each in languages.JOINED if each in signs]

    def tracing(self, files: Iterable[str | None]) -> "Plan":
        """Under a command, the plan that sees those files, if their language has no collector."""
        own = (languages.of_file(each or "") for each in files if self.follows_command and not self.runner)
        language = next((each for each in own if each in languages.ON_DEMAND), None)
        return self.for_language(language) if language else self

    def for_language(self, language: type[Language]) -> "Plan":
        """The part of a followed command's plan that serves one language."""
        name = language.adapters[0]
        return dataclasses.replace(
            self, language=language, adapter_name=name, adapter=adapters.ADAPTERS[name]
        )

    def new_adapter(self, host: Host) -> Adapter:
        return self.adapter(self.adapter_name, self.target, self.language.name, host)

    def new_language(self) -> Language:
        return self.language(self.target, self.root, self.is_remote)

    async def prepare(self, host: Host, is_debugged: bool = True) -> "Plan":
        """The plan with its target ready for the debugger, after the setup, the runner and the language."""
        plan = dataclasses.replace(self, project=self.root)
        if self.setup:  # Only now may there be a program to look at.
            target = await self.setup.before(host)
            language, runner = _for_adapter(self.adapter, *_recognise(target))
            plan = dataclasses.replace(plan, target=target, language=language, runner=runner)
        target = plan.target
        own = plan.new_language()
        own.is_debugged = is_debugged
        if not isinstance(target, Launch):
            return dataclasses.replace(plan, target=await own.prepare(target, host))
        if plan.language.toolchain and is_debugged and not plan.follows_command:
            await plan.new_adapter(host).command()  # A missing debugger is reported before a long build.
        if plan.runner and not target.command:
            plan = dataclasses.replace(
                plan, target=(target := await plan.runner.command(target, host, plan.is_remote))
            )
        if plan.follows_command:
            return dataclasses.replace(plan, runner=plan.runner and plan.runner.for_run(target, time.time()))
        own.target = target
        found = await (plan.runner or own).programs(target, host) if target.command else [target]
        if not found:
            if plan.runner and target.test:
                raise unknown_test(target.test, plan.runner.known_tests(target))
            raise BadRequest(
                f"`{target.label}` runs no executable that can be debugged. Check what it selects."
            )
        first, *later = [cast(Launch, await own.prepare(each, host)) for each in found]
        if is_debugged and plan.language.failures.has_sanitizers:
            first, *later = [_without_leak_check(each, host) for each in (first, *later)]
        ends = bool(plan.runner and plan.runner.ends_at_failure(target.command))
        return dataclasses.replace(plan, target=first, later=tuple(later), ends_at_failure=ends)


def _without_leak_check(target: Launch, host: Host) -> Launch:
    """Under a debugger LeakSanitizer ends the program with a fatal error of its own."""
    if not (target.program and sanitizers.checks_leaks(target.program)):
        return target
    host.note(sanitizers.NO_LEAK_CHECK)
    options = f"{target.environment().get('LSAN_OPTIONS', '')}:detect_leaks=0".lstrip(":")
    return dataclasses.replace(target, env={**target.env, "LSAN_OPTIONS": options})


def load_registries() -> None:
    """Loads every language, adapter and runner now, for a server. A single command loads what it meets."""
    for each in adapters.ADAPTERS.values():
        languages.served_by(each)
    known_runners.names()


def resolve(target: Target, settings: Settings) -> Plan:
    """Raises BadRequest or NotSupported if no debugger can take the target. Starts nothing."""
    if isinstance(target, Launch) and target.command:
        target = _with_command_read(target)
    language, runners = _recognise(target)
    if isinstance(target, Launch) and target.test and not target.command:
        if not runners and not target.adapter:
            raise _no_runner(target)
        if command := runners[0].as_command(target) if runners else ():
            target = dataclasses.replace(target, command=(*command, *target.args), args=())
    name = _recorder(_adapter_for(target, language, settings), target, settings)
    adapter = adapters.adapter_type(name, settings)
    language, runner = _for_adapter(adapter, language, runners)
    if isinstance(target, Launch) and target.test and runner is None:
        raise NotSupported(
            f"{name} cannot run the test id {target.test[:100]}. "
            "Pass the test runner as program, or attach to it by process_id."
        )
    is_remote = target.pipe is not None or adapters.is_remote(name, settings)
    if command_of(target) and (is_remote or target.path_map):
        raise NotSupported("A command runs on this machine. For a remote debugger, pass program.")
    is_followed = language in languages.JOINED
    if command_of(target) and not (runner or is_followed or language.builds(command_of(target))):
        raise NotSupported(f"{name} cannot follow this command. Leave out adapter, or pass program.")
    return Plan(
        target=target,
        adapter_name=name,
        adapter=adapter,
        language=language,
        runner=runner,
        is_remote=is_remote,
    )


def _with_command_read(target: Launch) -> Launch:
    """It becomes a program if only a program can be debugged, recorded or stopped on entry."""
    target = commands.read(target)
    plain = None if known_runners.understanding(target.command) else commands.as_program(target)
    language = plain and languages.of_target(plain)
    if plain and (language not in languages.FOLLOWED or target.stop_on_entry or target.record is not None):
        return plain
    if target.record is not None:
        raise NotSupported("A command cannot be recorded. Pass program, module or test.")
    has_entry = languages.of_command(target).builds(target.command)
    return dataclasses.replace(target, stop_on_entry=target.stop_on_entry and has_entry)


def _no_runner(target: Launch) -> HaltpointError:
    inside = f" in {target.program.name}" if target.program else ""
    return NotSupported(
        f"No known test runner takes {str(target.test)[:200]}{inside}. Check the id and cwd, pass runner "
        f"({known_runners.names()}), or pass the project's own test command as command."
    )


def named_adapter(written: str, settings: Settings) -> str:
    """The adapter that a caller means by a debugger's or a language's name."""
    if written in settings.adapters:
        return written
    if names := languages.adapters_named(written):
        return adapters.first_installed(names, settings)
    known = [*adapters.ADAPTERS, *settings.adapters]
    near = did_you_mean(written, known)
    raise BadRequest(f"There is no adapter {written[:50]}.{near} There are: {', '.join(known)}.")


def _recognise(target: Target) -> tuple[type[Language] | None, list[Runner]]:
    """The target's language, and the runners that could run it."""
    if not isinstance(target, Launch) or is_page(target):
        return languages.of_target(target), []
    runners = known_runners.runners_for(target)
    if (target.test or target.command or target.runner) and runners:
        return runners[0].language, runners
    if target.command:
        return languages.of_command(target), runners
    return languages.of_target(target), runners


def _adapter_for(target: Target, language: type[Language] | None, settings: Settings) -> str:
    if isinstance(target, Dump) and target.is_recording:
        return "replay"
    if is_page(target) and language:
        own = language.adapters[0]
        named = named_adapter(target.adapter, settings) if target.adapter else own
        if named not in (own, adapters.ADAPTERS[own].stands_in_for):
            raise NotSupported(f"{named} cannot debug a page. Leave out adapter.")
        return own
    if target.adapter:
        named = named_adapter(target.adapter, settings)
        if named in languages.PAGE_ADAPTERS and not isinstance(target, Attach):
            raise BadRequest("A browser opens pages. Pass url or an .html program, or leave out adapter.")
        return named
    if adapters.needs_engine(target):
        return adapters.first_installed(adapters.engines_for(target), settings)
    suffix = target.program.suffix.lower() if target.program else ""
    if declared := next((name for name, own in settings.adapters.items() if suffix in own.extensions), None):
        return declared
    if language is None:
        known = ", ".join([*adapters.ADAPTERS, *settings.adapters])
        raise BadRequest(f"Cannot tell which debugger {target.label} needs. Pass adapter: one of {known}.")
    is_built = (isinstance(target, Attach) and target.process_id) or (
        target.program and binaries.holds(target.program, b"")
    )
    spare = language.spare_adapters if is_built else ()
    return adapters.first_installed((*language.adapters, *spare), settings)


def _recorder(name: str, target: Target, settings: Settings) -> str:
    """The adapter that takes over from another if the run is to be recorded."""
    if not isinstance(target, Launch) or target.record is None:
        return name
    recorder = adapters.adapter_type(name, settings).recorder
    is_another_debugger = recorder != name and recorder in adapters.ADAPTERS
    if recorder and not (is_another_debugger and target.adapter):
        return recorder
    raise NotSupported(
        f"{name} cannot record. Only Python and, with gdb, native programs can: leave out record."
    )


def _for_adapter(
    adapter: type[Adapter], language: type[Language] | None, runners: list[Runner]
) -> tuple[type[Language], Runner | None]:
    """The language and runner to use with an adapter: to a native debugger, a Go program is one in C."""
    runner = next((each for each in runners if languages.serves(adapter, each.language)), None)
    if language and languages.serves(adapter, language):
        return language, runner if runner and runner.language is language else None
    return runner.language if runner else next(iter(languages.served_by(adapter)), Language), runner
