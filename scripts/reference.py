"""Writes docs/reference.md from the tool definitions. Run it with a Python that has haltpoint installed."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from haltpoint.tools.definition import Action, Tool
from haltpoint.tools.parameters import Parameter
from haltpoint.tools.toolsets import TOOLSETS

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"


def render() -> str:
    """The whole page."""
    blocks = [
        "# Reference",
        "Generated from the tool definitions by `scripts/reference.py`; edit those, not this page.",
        _table(
            ["`haltpoint serve --toolset`", "Tools"],
            ([f"`{name}`", _links(tool.name for tool in tools)] for name, tools in TOOLSETS.items()),
        ),
    ]
    for tool in {tool.name: tool for tools in TOOLSETS.values() for tool in tools}.values():
        blocks += _tool(tool)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _tool(tool: Tool) -> Iterator[str]:
    yield f"## `{tool.name}`"
    yield _prose(tool.description)
    if only := tool.only_action:
        yield from _details(tool, only, [*only.parameters.values(), *tool.common.values()])
        return
    yield f"`action` is one of {_links(tool.actions)}."
    if tool.common:
        yield "Every action takes:"
        yield _parameters(tool, tool.common.values())
    for action in tool.actions.values():
        yield f"### `{action.name}`"
        yield _prose(action.help)
        yield from _details(tool, action, action.parameters.values())


def _details(tool: Tool, action: Action, parameters: Iterable[Parameter]) -> Iterator[str]:
    yield _parameters(tool, parameters)
    notes = [f"`{other}` is accepted for `{name}`." for other, name in action.spellings.items()]
    if action.wait_ms and "timeout_ms" in tool.common:
        notes.append(f"`timeout_ms` defaults to {action.wait_ms}.")
    yield " ".join(notes)
    example = dict(action.example) if tool.only_action else {"action": action.name, **action.example}
    yield f"```json\n{json.dumps(example)}\n```" if example else ""


def _parameters(tool: Tool, parameters: Iterable[Parameter]) -> str:
    rows = [
        [f"`{each.name}`", each.kind, _default(each), _prose(tool.glossary.get(each.name, ""))]
        for each in parameters
    ]
    return _table(["Parameter", "Type", "Default", "Notes"], rows) if rows else ""


def _default(parameter: Parameter) -> str:
    if parameter.required:
        return "required"
    return "" if parameter.default in (None, "") else f"`{json.dumps(parameter.default)}`"


def _table(heading: list[str], rows: Iterable[list[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _links(names: Iterable[str]) -> str:
    return ", ".join(f"[`{name}`](#{name})" for name in names)


def _prose(text: str) -> str:
    """Text written for a model, made safe for Markdown outside its code spans."""
    parts = text.split("`")
    parts[::2] = [part.replace("<", "&lt;").replace("*", r"\*").replace("__", r"\_\_") for part in parts[::2]]
    return "`".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8", newline="\n")
