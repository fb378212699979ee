"""Edits between brackets, which JSON and YAML's flow style write alike."""

import json
import re
from typing import Any

from haltpoint.core.jsonc import Node

JSON_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
YAML_COMMENT = r"#[^\r\n]*"


def inline(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def start_of(child: Node) -> int:
    return (child.key or child).start


def line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def insert(text: str, parent: Node, key: str | None, value: Any, comment: str) -> str:
    """The text with one more member or item, laid out like its neighbours."""
    label, close = f"{inline(key)}: " if key else "", parent.end - 1
    last = parent.children[-1] if parent.children else None
    comma = _comma(text, last.end, comment) if last else None
    at = len(text[:close].rstrip())
    if last and "\n" not in text[parent.start : close]:
        return f"{text[: last.end]}, {label}{inline(value)}{text[last.end :]}"
    if comment == YAML_COMMENT:
        at = last.end if last else close
        return f"{text[:at]}{', ' if last else ''}{label}{inline(value)}{text[at:]}"
    first_indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    unit = first_indent[1] if first_indent else "  "
    outer = _indent(text, parent.start)
    own_line = last and line_start(text, start_of(last)) > parent.start
    indent = _indent(text, start_of(last)) if last and own_line else outer + unit
    body = json.dumps(value, indent=unit, ensure_ascii=False)
    if isinstance(value, list):
        body = inline(value)
    new = f"\n{label}{body}".replace("\n", "\n" + indent) + ("" if comma is None else ",")
    if ending := re.search(r"\r?\n", text[at:close]):
        at += ending.start()
        text = text[:at] + new + text[at:]
    else:
        text = f"{text[:at]}{new}\n{outer}{text[close:]}"
    return f"{text[: last.end]},{text[last.end :]}" if last and comma is None else text


def delete(text: str, parent: Node, child: Node, comment: str) -> str:
    """The text without a member or item. The comments around it stay."""
    index = next(index for index, each in enumerate(parent.children) if each is child)
    start, end = start_of(child), child.end
    comma = _comma(text, end, comment)
    if comma is not None:
        text = text[:comma] + text[comma + 1 :]
    before, after = text[:start].rstrip(" \t"), text[end:]
    if before.endswith("\n"):
        blank = re.match(r"[ \t]*\r?\n", after)
        before, after = (before, after[blank.end() :]) if blank else (text[:start], after.lstrip(" \t"))
    emptied = before[parent.start :].strip() in ("{", "[") and after.lstrip()[0] in "}]"
    if len(parent.children) == 1 and emptied:
        return before.rstrip() + after.lstrip()
    text = before + after
    if comma is None and index and (comma := _comma(text, parent.children[index - 1].end, comment)):
        return text[:comma] + text[comma + 1 :]
    return text


def _comma(text: str, at: int, comment: str) -> int | None:
    found = re.compile(rf"(?:[\s\ufeff\u200b]|{comment})*+,", re.DOTALL).match(text, at)
    return found.end() - 1 if found else None


def _indent(text: str, at: int) -> str:
    line = text[line_start(text, at) : at]
    return line[: len(line) - len(line.lstrip(" \t"))]
