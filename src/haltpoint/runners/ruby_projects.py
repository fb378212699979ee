"""What Ruby's runners share: reading their commands."""

import os
from collections.abc import Sequence

from haltpoint.process.system import program_name


def unbundled(command: Sequence[str]) -> list[str]:
    """The command without `bundle exec`, and with its program by name alone."""
    is_bundled = program_name(command[0]).startswith("bundle") and list(command[1:2]) == ["exec"]
    first, *rest = command[2:] or [""] if is_bundled else command
    return [os.path.basename(first).rstrip("0123456789."), *rest]
