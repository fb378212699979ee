"""`haltpoint debug ACTION`: commands made from the actions' definitions, to parse, help and complete."""

import functools
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import click

from haltpoint.cli.calling import arguments_from, option_for
from haltpoint.cli.options import take_target
from haltpoint.core.errors import BadRequest, did_you_mean
from haltpoint.tools.debug import DEBUG
from haltpoint.tools.definition import Action

_OPTIONAL_POSITIONAL = {
    "launch": "program",
    "help": "topic",
    "send_input": "text",
    "breakpoints": "add",
    "attach": "process_id",
    "variables": "variables_ref",
}


def _positional(action: Action) -> list[str]:
    """The parameters that may be given without their flags."""
    required = [name for name, each in action.parameters.items() if each.required]
    return required or ([_OPTIONAL_POSITIONAL[action.name]] if action.name in _OPTIONAL_POSITIONAL else [])


def _command(action: Action) -> click.Command:
    parameters = {**action.parameters, **DEBUG.common}
    options = [
        option_for(each, DEBUG.glossary.get(name), may_require=False) for name, each in parameters.items()
    ]
    words = click.Argument(
        ["words"], nargs=-1, metavar=" ".join(f"[{name.upper()}]" for name in _positional(action))
    )
    settings = {
        "token_normalize_func": lambda token: action.spellings.get(token.replace("-", "_"), token).replace(
            "_", "-"
        )
    }
    return click.Command(action.name, settings, params=[words, *options], help=action.help)


@functools.cache
def commands() -> dict[str, click.Command]:
    ending = click.Command("quit", help="End every session, and the background server.")
    return {name: _command(action) for name, action in DEBUG.actions.items()} | {"quit": ending}


def parse(words: Sequence[str]) -> dict[str, Any]:
    """The arguments of the `debug` tool for a command line."""
    name = words[0].replace("-", "_")
    if words[0].startswith("-"):
        raise BadRequest("The action comes before its flags: haltpoint debug ACTION --flag VALUE.")
    if name == "quit":
        raise BadRequest("quit takes nothing more: it ends every session. To end one, use disconnect.")
    if name not in DEBUG.actions:
        near = did_you_mean(name, [*DEBUG.actions, "quit"], cutoff=0.4)
        raise BadRequest(f"There is no action {words[0][:100]}.{near} `haltpoint debug help` lists them all.")
    action = DEBUG.actions[name]
    parameters = {**action.parameters, **DEBUG.common}
    try:
        given = _parse_options(action, _rewrite_booleans(words[1:], action))
    except click.exceptions.Exit:
        return {"action": "help", "topic": name}
    except click.ClickException as error:
        raise BadRequest(f"{error.format_message()} See `haltpoint debug {name} --help`.") from None
    rest = list(given.pop("words"))
    arguments = arguments_from(given, parameters)
    if name == "launch":
        arguments |= take_target(words, rest, arguments)
        positional = []
    else:
        positional = [each for each in _positional(action) if each not in arguments]
    for key in positional[: len(rest)]:
        is_list = parameters[key].schema()["type"] == "array"
        arguments[key], rest = (rest, []) if is_list else (rest[0], rest[1:])
    if rest and "args" not in parameters:
        raise BadRequest(f"{name} has no place for {rest[0][:100]!r}. Quote a value that has spaces.")
    if rest:
        arguments["args"] = [*parameters["args"].read(arguments.get("args", [])), *rest]
    return {"action": name, **arguments}


def _parse_options(action: Action, words: list[str]) -> dict[str, Any]:
    command = _command(action)
    try:
        return command.make_context(action.name, [*words]).params
    except click.NoSuchOption as error:
        if "args" in action.parameters:
            hint = "The program's own arguments go after --."
            raise click.UsageError(f"{error.format_message()} {hint}") from None
        if error.option_name.startswith("--"):
            raise
    # No flag has a single dash, so this is a value, such as the expression -x.
    return command.make_context(action.name, [*words], ignore_unknown_options=True).params


def asks_for_json(words: Sequence[str]) -> bool:
    """Whether the words hold `--format json`, even if they cannot be parsed."""
    return "--format=json" in words or ("--format", "json") in pairwise(words)


def _rewrite_booleans(words: Sequence[str], action: Action) -> list[str]:
    """The words with `--flag false` and `--flag=false` as `--no-flag`, and likewise `true` as `--flag`."""
    switches = {f"--{name}" for name, each in action.parameters.items() if each.schema()["type"] == "boolean"}
    done: list[str] = []
    for index, word in enumerate(words):
        if word == "--":
            return [*done, *words[index:]]
        flag, _, value = (
            word.partition("=") if word.startswith("--") else (done[-1] if done else "", "", word)
        )
        if f"--{flag[2:].replace('-', '_')}" in switches and value.lower() in ("true", "false"):
            done[len(done) - (value == word) :] = [flag if value.lower() == "true" else f"--no-{flag[2:]}"]
        else:
            done.append(word)
    return done
