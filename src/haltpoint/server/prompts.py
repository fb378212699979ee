"""Prompts: the shortest way through five kinds of trouble, with completion of their arguments."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import mcp_types as types
from mcp.shared.exceptions import MCPError

from haltpoint.core.errors import did_you_mean
from haltpoint.core.sources import project_files
from haltpoint.core.target import relative
from haltpoint.server.context import Context, OwnerOf, refuse_cursor
from haltpoint.session.registry import Registry
from haltpoint.workspace.roots import roots

_SOURCES = (".py", ".go", ".c", ".cc", ".cpp", ".rs", ".js", ".mjs", ".ts", ".rb", ".csproj")
_FINISH = " Name the cause, with the values that show it, before you propose a fix."
_MAX_COMPLETIONS = 100


@dataclass(frozen=True)
class _Prompt:
    description: str
    arguments: dict[str, str]
    """All but `notes` are required."""
    text: str


_PROGRAM = {"program": "The file to run"}
PROMPTS = {
    "crash": _Prompt(
        "Find why a program crashes",
        _PROGRAM,
        "Find why {program} crashes. Call diagnose with it as program. If a value in the verdict was already "
        "wrong when it got there, call trace_call on the function that made it.",
    ),
    "failing_test": _Prompt(
        "Find why a test fails",
        {"test": "The test's id, or its file"},
        "Find why the test {test} fails. Call diagnose with it as test. If an assertion fails, or the test "
        "passes alone or only sometimes, call compare with it. Then call trace_call, with the same test, on "
        "the function of the likeliest suspect.",
    ),
    "hang": _Prompt(
        "Find why a program hangs",
        _PROGRAM,
        "Find why {program} hangs. Call diagnose with it as program, and a timeout_ms a little longer than a "
        "good run takes; if it is running already, pass its process_id instead. If it is only slow, "
        "call profile.",
    ),
    "wrong_value": _Prompt(
        "Find where a value goes wrong",
        {**_PROGRAM, "value": "What is wrong, and what it should be"},
        "{program} computes a wrong value: {value}. If other arguments give a right one, call compare with "
        "those as passing_args. Find the line that sets it, and call trace_values there "
        "with an expect that a right value would meet. Then call trace_call on the function that gave the "
        "first wrong one, with a when that picks out that call.",
    ),
    "dump": _Prompt(
        "Triage a core or a minidump",
        {"dump": "The dump file"},
        "Triage the crash dump {dump}. Call diagnose with it as dump, adding program and symbol_paths if you "
        "have them. Heed a warning of a doubtful stack. To look further, call debug attach with dump.",
    ),
}


async def list_prompts(context: Context, parameters: object) -> types.ListPromptsResult:
    def described(name: str, prompt: _Prompt) -> types.Prompt:
        needed = [
            types.PromptArgument(name=key, description=text, required=True)
            for key, text in prompt.arguments.items()
        ]
        notes = types.PromptArgument(name="notes", description="Arguments, input, or what you have seen")
        return types.Prompt(name=name, description=prompt.description, arguments=[*needed, notes])

    refuse_cursor(parameters)
    return types.ListPromptsResult(prompts=[described(*each) for each in PROMPTS.items()])


async def get_prompt(context: Context, parameters: types.GetPromptRequestParams) -> types.GetPromptResult:
    prompt, given = PROMPTS.get(parameters.name), parameters.arguments or {}
    if prompt is None:
        near = did_you_mean(parameters.name, PROMPTS)
        raise MCPError(types.INVALID_PARAMS, f"There is no prompt {parameters.name[:100]}.{near}")
    missing = [name for name in prompt.arguments if not given.get(name)]
    if missing or given.keys() - {*prompt.arguments, "notes"}:
        raise MCPError(
            types.INVALID_PARAMS, f"{parameters.name} takes {', '.join(prompt.arguments)}, and perhaps notes."
        )
    text = prompt.text.format_map(given) + _FINISH + (f"\n\n{given['notes']}" if given.get("notes") else "")
    message = types.PromptMessage(role="user", content=types.TextContent(text=text))
    return types.GetPromptResult(description=prompt.description, messages=[message])


class Completer:
    def __init__(self, registry: Registry, owner_of: OwnerOf) -> None:
        self._registry = registry
        self._owner_of = owner_of

    async def __call__(
        self, context: Context, parameters: types.CompleteRequestParams
    ) -> types.CompleteResult:
        name, begun = parameters.argument.name, parameters.argument.value
        if name == "session_id":
            choices: Iterator[str] = (each.id for each in self._registry.owned_by(self._owner_of(context)))
        else:
            choices = self._files(name)
        found = list(
            islice((each for each in choices if begun.lower() in each.lower()), _MAX_COMPLETIONS + 1)
        )
        return types.CompleteResult(
            completion=types.Completion(
                values=found[:_MAX_COMPLETIONS], has_more=len(found) > _MAX_COMPLETIONS
            )
        )

    def _files(self, argument: str) -> Iterator[str]:
        for root in roots(self._registry.settings) if argument in ("program", "test", "dump", "path") else ():
            for path in project_files(root):
                is_source, is_test = path.suffix in _SOURCES, "test" in path.name.lower()
                is_dump = path.suffix in (".dmp", ".core") or (path.name.startswith("core") and not is_source)
                if argument == "path":
                    yield path.as_uri().removeprefix("file://")
                elif {"program": is_source, "test": is_source and is_test, "dump": is_dump}[argument]:
                    yield relative(path, Path.cwd())
