"""What Ruby's runners share: reading their commands."""

import dataclasses
import os
from collections.abc import Sequence

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.languages.ruby import Ruby
from haltpoint.process.system import program_name
from haltpoint.runners.base import as_command, with_command


def unbundled(command: Sequence[str]) -> list[str]:
    """The command without `bundle exec`, and with its program by name alone."""
    is_bundled = program_name(command[0]).startswith("bundle") and list(command[1:2]) == ["exec"]
    first, *rest = command[2:] or [""] if is_bundled else command
    return [os.path.basename(first).rstrip("0123456789."), *rest]


async def as_ruby_command(original: Launch, target: Launch, host: Host) -> Launch:
    """A Ruby program as a command, under Bundler if the original command was."""
    ready = await Ruby(target, target.cwd, False).prepare(target, host)
    assert isinstance(ready, Launch)
    is_bundled = original.command and program_name(original.command[0]).startswith("bundle")
    ready = as_command(dataclasses.replace(ready, runtime=ready.runtime or "ruby"))
    return with_command(ready, *(original.command[:2] if is_bundled else ()), *ready.command)
