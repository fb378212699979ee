"""`haltpoint setup`."""

from pathlib import Path

import click

CLIENTS = (
    "claude-desktop",
    "claude-code",
    "codex",
    "cursor",
    "vscode",
    "continue",
    "gemini",
    "windsurf",
    "dsh",
)


@click.command(epilog="\b\nClients: " + ", ".join(CLIENTS))
@click.argument("client", type=click.Choice(CLIENTS, case_sensitive=False), metavar="CLIENT")
@click.option("--print", "only_print", is_flag=True, help="Print the entry, and change nothing.")
@click.option("--remove", is_flag=True, help="Take the entry out.")
@click.option("--profile", metavar="NAME", help="The dsh profile; web by default.")
@click.option("--file", type=click.Path(path_type=Path), help="The file to edit, in place of the usual one.")
def setup(client: str, only_print: bool, remove: bool, profile: str | None, file: Path | None) -> None:
    """Add haltpoint to an MCP client's configuration."""
    from haltpoint.cli.clients import catalog, editing

    if only_print and remove:
        raise click.UsageError("--print changes nothing, so it cannot go with --remove. Give one of them.")
    if profile is not None and (client != "dsh" or file):
        raise click.UsageError(
            "--profile chooses the file for dsh. Leave it out with other clients or --file."
        )
    chosen = catalog.CLIENTS[client]
    path = file.expanduser().absolute() if file else catalog.usual_file(client, profile)
    if only_print:
        click.echo(f"For {path}:", err=True)
        click.echo(chosen.format.add("", str(path), editing.own_command()), nl=False)
    elif remove:
        click.echo(editing.remove(chosen, path))
    else:
        if not file:
            catalog.refuse_to_hide_settings(client, path)
        click.echo(editing.add(chosen, path))
