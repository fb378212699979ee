"""`haltpoint doctor`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from haltpoint.cli import options

if TYPE_CHECKING:
    from haltpoint.languages.health import Health

_HEADINGS = ("Language", "Debugger", "Status", "Version", "Command")
_COLOURS = {"ok": "green", "missing": "yellow", "broken": "red", "unchecked": "cyan"}


@click.command()
@options.config
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
def doctor(config: Path | None, form: str) -> None:
    """Show each language's debugger, its version, and what would fix it."""
    import asyncio
    import dataclasses
    import json

    from haltpoint import __version__
    from haltpoint.core.folders import adapters_folder, config_file
    from haltpoint.core.settings import load_settings
    from haltpoint.languages.health import examine

    findings = asyncio.run(examine(load_settings(config)))
    settings_file = config or config_file()
    if form == "json":
        report = {
            "version": __version__,
            "settings_file": str(settings_file) if settings_file.exists() else None,
            "adapters_folder": str(adapters_folder()),
            "debuggers": [dataclasses.asdict(each) for each in findings],
        }
        click.echo(json.dumps(report, indent=2))
        return
    click.echo(f"haltpoint {__version__}")
    click.echo(f"Settings: {settings_file}{'' if settings_file.exists() else ' (absent)'}")
    click.echo(f"Installed adapters: {adapters_folder()}\n")
    (_show_table if sys.stdout.isatty() else _show_plain)(findings)
    if fixes := [f"{each.language}: {each.fix}" for each in findings if each.fix]:
        click.echo("\n".join(["", *fixes]))


def _cells(finding: "Health") -> tuple[str, ...]:
    return finding.language, finding.adapter, finding.status, finding.version or "-", finding.command or "-"


def _show_plain(findings: Sequence["Health"]) -> None:
    rows = [_HEADINGS, *map(_cells, findings)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _show_table(findings: Sequence["Health"]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in _HEADINGS), box=None, pad_edge=False)
    for finding in findings:
        cells = [Text(cell) for cell in _cells(finding)]
        cells[_HEADINGS.index("Status")].stylize(_COLOURS[finding.status])
        table.add_row(*cells)
    Console().print(table)
