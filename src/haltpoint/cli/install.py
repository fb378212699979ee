"""`haltpoint install`."""

import sys
from pathlib import Path

import click

from haltpoint.cli import options

_PROGRESS_SECONDS = 0.1


@click.command()
@click.argument("adapter")
@options.config
def install(adapter: str, config: Path | None) -> None:
    """Install a debugger into haltpoint's own folder.

    ADAPTER is dlv, js-debug, codelldb or netcoredbg, or a language such as go.
    """
    import asyncio

    click.echo(asyncio.run(_install(adapter, config)))


async def _install(adapter: str, config: Path | None) -> str:
    from haltpoint.core.settings import load_settings
    from haltpoint.languages.obtaining import obtain

    job = obtain(adapter, load_settings(config))
    if isinstance(job, str):
        return job
    if not sys.stderr.isatty():
        return str(await job.outcome())

    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        while (message := await job.outcome(_PROGRESS_SECONDS)) is None:
            status.update(Text(f"{adapter}: {job.progress}"))
    return message
