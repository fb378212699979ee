"""A target, resolved once into its language, its test runner and its adapter."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from haltpoint.adapters import registry as adapters
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.host import Host
from haltpoint.core import binaries
from haltpoint.core.errors import BadRequest, HaltpointError, NotSupported, did_you_mean
from haltpoint.core.settings import Settings
from haltpoint.core.target import Attach, Dump, Launch, Target
from haltpoint.languages import registry as languages
from haltpoint.languages.base import Language
from haltpoint.runners.base import Runner
from haltpoint.runners.registry import runners_for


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

    @property
    def label(self) -> str:
        return self.name or self.target.label

    @property
    def root(self) -> Path:
        """The folder that the caller's paths start from."""
        return self.project or self.target.cwd

    def new_adapter(self, host: Host) -> Adapter:
        return self.adapter(self.adapter_name, self.target, self.language.name, host)

    def new_language(self) -> Language:
        return self.language(self.target, self.root, self.is_remote)

    async def prepare(self, host: Host) -> "Plan":
        """The plan with its target ready for the debugger, after the setup, the runner and the language."""
        plan = dataclasses.replace(self, project=self.root)
        if self.setup:  # Only now may there be a program to look at.
            target = await self.setup.before(host)
            language, runner = _for_adapter(self.adapter, *_recognise(target))
            plan = dataclasses.replace(plan, target=target, language=language, runner=runner)
        target = plan.target
        if plan.language.toolchain and isinstance(target, Launch):
            await plan.new_adapter(host).command()  # A missing debugger is reported before a long build.
        if plan.runner and isinstance(target, Launch):
            target = await plan.runner.command(target, host, plan.is_remote)
        return dataclasses.replace(plan, target=await plan.new_language().prepare(target, host))


def resolve(target: Target, settings: Settings) -> Plan:
    """Raises BadRequest or NotSupported if no debugger can take the target. Starts nothing."""
    language, runners = _recognise(target)
    name = _recorder(_adapter_for(target, language, settings), target, settings)
    adapter = adapters.adapter_type(name, settings)
    language, runner = _for_adapter(adapter, language, runners)
    if isinstance(target, Launch) and target.test and runner is None:
        raise NotSupported(
            f"{name} cannot run the test id {target.test[:100]}. "
            "Pass the test runner as program, or attach to it by process_id."
        )
    is_remote = adapters.is_remote(name, settings)
    return Plan(
        target=target,
        adapter_name=name,
        adapter=adapter,
        language=language,
        runner=runner,
        is_remote=is_remote,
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
    if not isinstance(target, Launch):
        return languages.of_target(target), []
    runners = runners_for(target)
    if target.test and runners:
        return runners[0].language, runners
    return languages.of_target(target), runners


def _adapter_for(target: Target, language: type[Language] | None, settings: Settings) -> str:
    if isinstance(target, Dump) and target.is_recording:
        return "replay"
    if target.adapter:
        return named_adapter(target.adapter, settings)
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
    served = languages.served_by(adapter)
    runner = next((each for each in runners if each.language in served), None)
    if language in served and language:
        return language, runner if runner and runner.language is language else None
    return runner.language if runner else next(iter(served), Language), runner
