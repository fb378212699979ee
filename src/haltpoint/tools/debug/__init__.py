"""The `debug` tool. Importing a module of actions adds them to it, in the order that `help` lists them."""

# isort: off
from haltpoint.tools.debug import (  # noqa: F401
    lifecycle,
    configs,
    stopping,
    moving,
    values,
    program,
    memory,
    machine,
    history,
    sharing,
    about,
)
from haltpoint.tools.debug.tool import DEBUG

__all__ = ["DEBUG"]
