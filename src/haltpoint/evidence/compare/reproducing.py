"""Command lines that make a test fail, each seen to do so."""

import dataclasses
import os
import shlex
from collections.abc import Sequence

from haltpoint.core.target import Launch, relative
from haltpoint.evidence.compare.trials import Trials
from haltpoint.process.system import which
from haltpoint.runners.base import Disturbance


async def checked(trials: Trials, tests: Sequence[str], under: Disturbance, times: int = 1) -> str | None:
    """The command for these tests, or for the target if there are none. None unless it fails each time."""
    written = trials.spelling(tests)
    target = await trials.prepared(under.applied(written))
    if under.config and not (target := trials.configured(target, under)).command:
        return None
    for _ in range(times):
        if not (await trials.run(target=target, under=Disturbance())).has_failed(trials.test):
            return None
    asked, language = trials.asked, trials.inquiry.plan.language
    ours = language.variables_for_command(dataclasses.replace(asked, env={})) if asked.command else {}
    given = {name: value for name, value in asked.env.items() if ours.get(name, "") != value}
    own = {name: value for name, value in written.env.items() if trials.target.env.get(name) != value}
    runner = trials.plan.runner
    command = runner.for_people(target.command) if runner else target.command
    return _line(
        dataclasses.replace(target, command=tuple(command), env={**given, **own, **under.env}), trials
    )


def _line(target: Launch, trials: Trials) -> str:
    def short(word: str) -> str:
        return word.removeprefix(f"{target.cwd}{os.sep}") or word

    program, *words = target.command
    if which(os.path.basename(program), os.environ.get("PATH", "")) == program:
        program = os.path.basename(program)
    elif short(program) != program:
        program = os.path.join(".", short(program))
    unset = [word for name, value in target.env.items() if value is None for word in ("-u", name)]
    variables = [f"{name}={shlex.quote(value)}" for name, value in target.env.items() if value is not None]
    line = " ".join(
        [*(["env", *unset] if unset else []), *variables, shlex.join([program, *map(short, words)])]
    )
    root = trials.inquiry.plan.target.cwd
    return line if target.cwd == root else f"cd {shlex.quote(relative(target.cwd, root))} && {line}"
