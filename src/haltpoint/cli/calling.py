"""Commands that are one call of a tool. Their options come from the tool's definition."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

import click

from haltpoint.cli import options
from haltpoint.cli.painting import BOLD, GREEN, RED, show
from haltpoint.core.settings import load_settings
from haltpoint.process.system import on_shutdown_signal, user_name
from haltpoint.session.registry import Registry
from haltpoint.tools.definition import Tool
from haltpoint.tools.dispatch import OnProgress, call_tool
from haltpoint.tools.parameters import Parameter
from haltpoint.tools.reply import Reply

FOUND_A_FAULT, FAILED, INTERRUPTED = 1, 2, 130
_GIVEN = "haltpoint.given"


class _Command(click.Command):
    """Keeps the words as they were given, since click forgets where `--` stood."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_GIVEN] = list(args)
        return super().parse_args(ctx, args)


def command_for(tool: Tool) -> click.Command:
    """The command `haltpoint NAME [PROGRAM] [OPTIONS] [-- ARGS]`, which calls the tool once."""

    def run(words: tuple[str, ...], config: Path | None, **given: Any) -> None:
        arguments = arguments_from(given, tool.parameters)
        rest = list(words)
        arguments |= options.take_target(click.get_current_context().meta[_GIVEN], rest, arguments)
        reply = asyncio.run(_call(tool, arguments | ({"args": rest} if rest else {}), config))
        headline = RED if reply.tells_of_fault else GREEN if tool.name == "diagnose" else BOLD
        show(reply.text, reply.is_error, reply.data is not None, headline, has_shares=tool.name == "profile")
        sys.exit(FAILED if reply.is_error else FOUND_A_FAULT if reply.tells_of_fault else 0)

    flags = [
        option_for(each, tool.glossary.get(name)) for name, each in tool.parameters.items() if name != "args"
    ]
    summary = tool.only_action.help if tool.only_action else ""
    command = _Command(tool.name.replace("_", "-"), callback=run, params=[*flags], help=summary)
    return options.config(options.program_and_args(command))


def option_for(parameter: Parameter, meaning: str | None, may_require: bool = True) -> click.Option:
    schema, flag = parameter.schema(), f"--{parameter.name.replace('_', '-')}"
    if schema["type"] == "boolean":
        return click.Option([f"{flag}/--no-{flag[2:]}"], default=None, help=meaning)
    kind = click.Choice(schema["enum"]) if "enum" in schema else int if schema["type"] == "integer" else str
    metavar = "KEY=VALUE" if schema["type"] == "object" else None
    repeats = schema["type"] in ("array", "object")
    return click.Option(
        [flag],
        type=kind,
        multiple=repeats,
        metavar=metavar,
        required=may_require and parameter.required,
        help=meaning,
    )


def arguments_from(given: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """A tool's arguments, from the options that click has parsed."""
    return {name: _argument(parameters[name], each) for name, each in given.items() if each not in (None, ())}


def _argument(parameter: Parameter, value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    # An object is given as KEY=VALUE pairs, or as JSON.
    if parameter.schema()["type"] == "object" and all("=" in pair and pair[0] != "{" for pair in value):
        return dict(pair.split("=", 1) for pair in value)
    return value[0] if len(value) == 1 else list(value)


async def _call(tool: Tool, arguments: Mapping[str, Any], config: Path | None) -> Reply:
    registry = Registry(load_settings(config))
    async with _progress_line() as on_progress:
        call = asyncio.create_task(call_tool(tool, arguments, registry, user_name(), on_progress))
        on_shutdown_signal(call.cancel)
        try:
            return await call
        except asyncio.CancelledError:
            sys.exit(INTERRUPTED)
        finally:
            await registry.close()


@contextlib.asynccontextmanager
async def _progress_line() -> AsyncIterator[OnProgress | None]:
    """A function that shows progress on one line; None if stderr is not a terminal."""

    async def report(seconds: float, doing: str) -> None:
        click.echo(f"\r\x1b[K{click.style(f'{seconds:.0f} s: {doing[:70]}', dim=True)}", nl=False, err=True)

    if not sys.stderr.isatty():
        yield None
        return
    try:
        yield report
    finally:
        click.echo("\r\x1b[K", nl=False, err=True)
