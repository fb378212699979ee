"""Running tasks inside a session, which owns their processes."""

import asyncio
import os
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed, HaltpointError
from haltpoint.core.target import environment
from haltpoint.core.waiting import first_of
from haltpoint.languages.building import build_failure
from haltpoint.process.spawn import Process
from haltpoint.process.system import describe_exit, find_program, which
from haltpoint.vscode.matchers import Matcher
from haltpoint.vscode.tasks import Task
from haltpoint.vscode.words import local_path

_COLOURS = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|c)")
_LINE_CHARS = 1000
_LINES_KEPT = 200

Outcomes = dict[str, "asyncio.Future[HaltpointError | None]"]


@dataclass
class Shared:
    """What the sessions of one launch know of each other's tasks."""

    outcomes: Outcomes = field(default_factory=dict)
    """Of their first runs, in which each task runs once between them."""
    watchers: dict[str, Process] = field(default_factory=dict)


class Runner:
    def __init__(self, host: Host, shared: Shared, *, afresh: bool) -> None:
        self._host = host
        self._outcomes: Outcomes = {} if afresh else shared.outcomes
        self._watchers = shared.watchers

    async def run(self, task: Task) -> None:
        """Returns when the task has succeeded or, in the background, is ready."""
        if task.label in self._outcomes:
            self._host.progress(f'waiting for task "{task.label}"')
            if failure := await asyncio.shield(self._outcomes[task.label]):
                raise failure
            return
        outcome = self._outcomes[task.label] = asyncio.get_running_loop().create_future()
        try:
            await self._run_needs(task)
            if task.argv:
                await self._execute(task)
            outcome.set_result(None)
        except HaltpointError as error:
            outcome.set_result(error)
            raise
        finally:
            if not outcome.done():
                outcome.set_result(AdapterFailed(f'Task "{task.label}" was interrupted. Call restart.'))

    async def _run_needs(self, task: Task) -> None:
        if task.in_sequence:
            for each in task.needs:
                await self.run(each)
            return
        try:
            async with asyncio.TaskGroup() as group:
                for each in task.needs:
                    group.create_task(self.run(each))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _execute(self, task: Task) -> None:
        if not os.path.isdir(task.cwd):
            raise AdapterFailed(f'The cwd of task "{task.label}", {task.cwd}, is not a folder. Correct it.')
        # On a pipe, Python would hold back the line that says it is ready.
        env = environment(task.env, {"PYTHONUNBUFFERED": "1"})
        argv = [_executable(task, env), *task.argv[1:]]
        if task.background:
            await self._watch(task, task.background, argv, env)
            return
        done = await self._host.build(argv, task.cwd, env)
        if done.code:
            raise TaskFailed.of(task, describe_exit(done.code), done.stdout + done.stderr)

    async def _watch(self, task: Task, matcher: Matcher, argv: list[str], env: Mapping[str, str]) -> None:
        if task.label in self._watchers and self._watchers[task.label].returncode is None:
            return
        ready, lines, partial, failed = asyncio.Event(), deque[str](maxlen=_LINES_KEPT), "", False
        doing = (
            f'waiting for task "{task.label}" to print /{matcher.ends[0].pattern}/' if matcher.ends else ""
        )

        def on_output(text: str) -> None:
            nonlocal partial, failed
            if ready.is_set():
                return
            *whole, partial = re.split(r"[\r\n]+", partial[:_LINE_CHARS] + text)
            if not text:  # The output has ended.
                whole, partial = [partial], ""
            for line in (_COLOURS.sub("", each[:_LINE_CHARS]) for each in whole if each):
                lines.append(line)
                failed = failed or any(each.search(line) for each in matcher.errors)
                if any(each.search(line) for each in matcher.ends):
                    ready.set()
                    return
            if lines:
                self._host.progress(f"{doing}: {lines[-1][:150]}")

        if not matcher.ends:
            ready.set()
            self._host.note(f'Task "{task.label}" has no endsPattern, so it was started and not waited for.')
        process = self._watchers[task.label] = await self._host.start_task(argv, task.cwd, env, on_output)
        if not ready.is_set():
            self._host.progress(doing)
            await first_of(ready.wait(), _failure_or_end(process))
        if not ready.is_set():
            await process.end()
            await asyncio.sleep(0)  # What it printed last is being read.
        if failed or (process.returncode and not ready.is_set()):
            how = "errors" if failed else describe_exit(process.returncode or 0)
            raise TaskFailed.of(task, how, "\n".join([*lines, partial]))


class TaskFailed(AdapterFailed):
    summary = ""
    """The failure, where no launch depended on it."""

    @classmethod
    def of(cls, task: Task, how: str, output: str) -> "TaskFailed":
        output = _COLOURS.sub("", output).strip() or "nothing"
        error = cls(str(build_failure(f'Task "{task.label}" ({how})', output)))
        error.summary = f'Task "{task.label}" failed ({how}): {output[-600:]}'
        return error


async def _failure_or_end(process: Process) -> None:
    # A task may start a server and return.
    if await process.wait() == 0:
        await process.wait_tree()


def _executable(task: Task, env: Mapping[str, str]) -> str:
    name = task.argv[0]
    beside = local_path(name, task.cwd)
    is_bare = not re.search(r"[/\\]", name)
    on_path = is_bare and (which(name, env.get("PATH", "")) or find_program(name))
    if not on_path and not os.path.isfile(beside) and not which(str(beside), ""):
        raise AdapterFailed(
            f'Task "{task.label}" runs {name[:200]}, which was not found. Install it, or correct the task.'
        )
    return str(on_path or beside)
