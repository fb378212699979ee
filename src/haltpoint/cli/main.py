"""The `haltpoint` command. Each subcommand imports what it needs, so that the others start quickly."""

import sys
from pathlib import Path
from typing import TextIO

import click

from haltpoint import __version__
from haltpoint.cli import options
from haltpoint.cli.doctor import doctor
from haltpoint.cli.install import install
from haltpoint.cli.loading import (
    TOOL_COMMANDS,
    begin_loading,
    defer_packages,
    finish_loading,
)
from haltpoint.cli.record import record
from haltpoint.cli.setup import setup
from haltpoint.core.errors import HaltpointError

# Their `__init__` imports the SDK's client and its high-level server, which we do not use.
_SDK_PACKAGES = ("mcp", "mcp.server")


class _Commands(click.Group):
    """Adds the commands that are built from tool definitions, which load only when asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys([*TOOL_COMMANDS, "debug", *super().list_commands(ctx)]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in TOOL_COMMANDS:
            return super().get_command(ctx, cmd_name)
        from haltpoint.cli.calling import command_for
        from haltpoint.tools.toolsets import debug_tool

        return command_for(debug_tool(cmd_name.replace("-", "_")))


def _actions() -> dict[str, click.Command]:
    from haltpoint.cli.debug import commands

    return commands()


class _Actions(click.Group):
    """The actions of `debug`, for help and completion: `entry` runs them."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_actions())

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        self.commands = _actions()
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _actions().get(cmd_name)


def _action_name(word: str) -> str:
    return word if word in _actions() else word.replace("-", "_")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="haltpoint %(version)s")
def haltpoint() -> None:
    """A debugger for AI agents."""
    finish_loading()


@haltpoint.command()
@click.option(
    "--toolset",
    "toolsets",
    multiple=True,
    type=click.Choice(["debug", "windbg", "workspace"]),
    help="Repeats; replaces debug.",
)
@options.config
@click.option(
    "--http", "port", type=click.IntRange(0, 65535), metavar="PORT", help="Serve HTTP; 0 picks a port."
)
@click.option("--host", help="The address that --http listens on, if not 127.0.0.1.")
@click.option("--allow-host", "names", multiple=True, help="A name that clients may reach this machine by.")
@click.option("--log-file", type=click.File("a", encoding="utf-8"), help="Where logs go, in place of stderr.")
@click.option("--max-requests-per-minute", type=int)
@click.option("--auto-install-adapters/--no-auto-install-adapters", default=None)
@click.option("--redact-secrets/--no-redact-secrets", default=None)
@click.option("--request-timeout-ms", type=int)
@click.option("--step-timeout-ms", type=int)
@click.option("--session-idle-timeout-ms", type=int)
@click.option("--max-sessions-per-owner", type=int)
@click.option("--max-result-chars", type=int)
@click.option("--max-stack-frames", type=int)
@click.option("--max-variables", type=int)
@click.option("--max-output-chars", type=int)
def serve(
    toolsets: tuple[str, ...],
    config: Path | None,
    port: int | None,
    host: str | None,
    names: tuple[str, ...],
    log_file: TextIO | None,
    **flags: object,
) -> None:
    """Serve MCP, on the standard streams or over HTTP."""
    if port is None and (host or names):
        raise click.UsageError("--host and --allow-host go with --http.")
    begin_loading()
    import asyncio
    import logging

    from haltpoint.core.settings import load_settings

    settings = load_settings(config, flags)
    logging.basicConfig(stream=log_file or sys.stderr, level=logging.WARNING, format="haltpoint: %(message)s")

    from haltpoint.languages.toolchains import complete_path
    from haltpoint.tools.toolsets import tools_of

    complete_path()
    tools = tools_of(toolsets or ["debug"])
    defer_packages(*_SDK_PACKAGES)
    if port is None:
        from haltpoint.server.stdio import serve_stdio

        finish_loading()
        asyncio.run(serve_stdio(settings, tools))
    else:
        from haltpoint.server.http import serve_http

        finish_loading()
        asyncio.run(serve_http(settings, tools, host or "127.0.0.1", port, names))


@haltpoint.group(cls=_Actions, context_settings={"token_normalize_func": _action_name})
def debug() -> None:
    """Drive a debugger. Sessions last between commands, in a background server that starts by itself.

    Exit codes: 0 done, 2 bad request, 3 no session, 4 wrong state, 5 not supported, 6 any other failure.
    """


@haltpoint.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands. Use: eval "$(haltpoint completion bash)"."""
    from click.shell_completion import shell_complete

    shell_complete(haltpoint, {}, "haltpoint", "_HALTPOINT_COMPLETE", f"{shell}_source")


haltpoint.add_command(doctor)
haltpoint.add_command(install)
haltpoint.add_command(record)
haltpoint.add_command(setup)


def main() -> None:
    try:
        haltpoint(prog_name="haltpoint")
    except HaltpointError as error:
        click.echo(f"haltpoint: {error}", err=True)
        sys.exit(2)
