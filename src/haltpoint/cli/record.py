"""`haltpoint record`."""

import sys
from pathlib import Path

import click

from haltpoint.cli import options


@click.command()
@options.program_and_args
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The file to save."
)
@click.option("--module", help="As in python -m.")
@click.option("--test", help="A test id.")
@click.option("--record-packages", "packages", multiple=True, help="An installed package to record too.")
@click.option("--runtime", help="The interpreter; by default the project's.")
@click.option("--cwd")
@click.option("--stdin", default="", help="Text for the program's input.")
@options.config
def record(
    words: tuple[str, ...], output: Path, packages: tuple[str, ...], config: Path | None, **given: str
) -> None:
    """Run a Python program and save a recording of it, which `attach` opens through `dump`.

    It exits as the program did. Ctrl+C ends the program and saves what there is."""
    import asyncio

    from haltpoint.core.errors import BadRequest
    from haltpoint.core.settings import load_settings
    from haltpoint.process.system import on_shutdown_signal, user_name
    from haltpoint.session.registry import Registry
    from haltpoint.tools.targets import TargetParameters

    settings, rest = load_settings(config), list(words)
    program = rest.pop(0) if rest and not options.names_target(given) else None
    saving = {"saveTo": str(output.absolute())}
    plan = TargetParameters(program=program, args=rest, adapter_args=saving, **given).plan(settings, packages)  # type: ignore[arg-type]
    if plan.adapter_name != "replay":
        raise BadRequest("Only a Python program's recording can be saved.")
    if not output.absolute().parent.is_dir():
        raise BadRequest(f"There is no folder {output.absolute().parent}. Make it first.")

    async def run() -> int:
        registry = Registry(settings)
        try:
            session = await registry.open(user_name(), plan)
            on_shutdown_signal(lambda: session.run.adapter.stop_recording())
            printed = 0
            while True:
                is_over = session.state != "starting"
                click.echo(
                    session.output.read(max(printed, session.output.start), session.output.end), nl=False
                )
                printed = session.output.end
                if is_over:
                    break
                await session.next_change(0.2)
            if session.run.failure:
                raise session.run.failure
            code = await session.run.resources.program.wait() if session.run.resources.program else 0
            return 128 - code if code < 0 else code
        finally:
            await registry.close()

    code = asyncio.run(run())
    click.echo(f"haltpoint: saved {output}. Open it with: haltpoint debug attach --dump {output}", err=True)
    sys.exit(code)
