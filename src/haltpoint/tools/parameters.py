"""Parameters: their schemas, and reading arguments in the loose forms that clients send."""

import inspect
import json
import re
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from haltpoint.core.checking import Before, Checker, Invalid, Limits, Mark
from haltpoint.core.errors import BadRequest, OverLimit, did_you_mean
from haltpoint.process.system import split_arguments

MAX_ARGUMENT_CHARS = 1_000_000

Count = Annotated[int, Limits(ge=1, le=1_000_000)]
Index = Annotated[int, Limits(ge=0, le=2**53)]
Id = Annotated[int, Limits(ge=-(2**31), le=2**31 - 1)]
Offset = Annotated[int, Limits(ge=-(2**53) + 1, le=2**53 - 1)]
_MAY_BE_EMPTY, _SPLIT_AS_SHELL = Mark(), Mark()
Text = Annotated[str, _MAY_BE_EMPTY]
Words = Annotated[list[str], _SPLIT_AS_SHELL]

_TYPES = {str: "string", int: "integer", bool: "boolean", list: "array", dict: "object"}
_EXPECTED = {
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
}
_TABLE = "an object or, in a flag, KEY=VALUE"


class ShownAs(Mark):
    """Marks a parameter that takes more than the one type that its schema may give."""

    def __init__(self, type: str) -> None:
        self.type = type


@dataclass(frozen=True)
class Bundle:
    """Parameters that several actions share. They reach the handler as one object."""


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any
    default: Any = None

    @classmethod
    def all_of(cls, function: Callable[..., Any]) -> dict[str, "Parameter"]:
        hints = get_type_hints(function, include_extras=True)
        declared = inspect.signature(function).parameters.values()
        return {each.name: cls(each.name, hints[each.name], each.default) for each in declared}

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    def schema(self, description: str | None = None) -> dict[str, Any]:
        return _schema(self.annotation) | ({"description": description} if description else {})

    @property
    def kind(self) -> str:
        """Its type in a few words."""
        schema = self.schema()
        if "items" in schema:
            return f"list of {schema['items']['type']}s"
        return "|".join(schema.get("enum", ())) or str(schema["type"])

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self.annotation)

    def is_absent(self, value: object) -> bool:
        if value == "":
            return _MAY_BE_EMPTY not in _metadata(self.annotation)
        return value is None or (value == "null" and self.schema()["type"] != "string")

    def read(self, value: Any) -> Any:
        try:
            return self._checker.check(_coerce(value, self.annotation))
        except Invalid as error:
            problem = error.problems[0]
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
            message = problem["msg"].removeprefix("Value error, ").partition(", unable")[0]
            reason = message.replace("Input", "it", 1).replace("a valid dictionary", _TABLE)
        except (ValueError, RecursionError):
            place, reason = "", f"it should be {_EXPECTED.get(self.schema()['type'], 'text')}"
        given = repr(value)[:80]
        what = f"{self.name}{place} in {given}" if place else f"{given} as {self.name}"
        raise BadRequest(f"Cannot use {what}: {reason}.")


def read_arguments(
    given: Mapping[str, Any], accepted: Mapping[str, Parameter], of: str, spellings: Mapping[str, str] = {}
) -> dict[str, Any]:
    """The arguments, checked and converted. `of` names the tool or action, for errors."""
    values: dict[str, Any] = {}
    for written, value in given.items():
        name = spellings.get(written, written)
        if name not in accepted:
            # Some clients fill in every property of the schema.
            if value is None or value in ("", [], {}):
                continue
            takes = ", ".join(accepted) or "no parameters"
            near = did_you_mean(
                re.sub("[A-Z]", lambda c: f"_{c[0].lower()}", name[:100]), accepted, cutoff=0.6
            )
            raise BadRequest(f"{of} has no parameter {name[:100]}.{near} It takes: {takes}.")
        if accepted[name].is_absent(value):
            continue
        if len(value if isinstance(value, str) else repr(value)) > MAX_ARGUMENT_CHARS:
            raise OverLimit(
                f"{name} is longer than {MAX_ARGUMENT_CHARS:,} characters. Pass less, or use a file."
            )
        value = accepted[name].read(value)
        if values.setdefault(name, value) != value:
            raise BadRequest(f"{name} is given twice, once as {written}. Pass one.")
    if missing := [name for name, each in accepted.items() if each.required and name not in values]:
        raise BadRequest(f"{of} needs {' and '.join(f'{name} ({accepted[name].kind})' for name in missing)}.")
    return values


def record_from(key: str) -> Before:
    """Lets a list's item be one value, which stands for a record with that value under `key`."""
    return Before(lambda item: item if isinstance(item, dict) else {key: item})


def _bare(annotation: Any) -> Any:
    """The type, less `| None` and `Annotated`."""
    while get_origin(annotation) in (Annotated, Union, types.UnionType):
        annotation = get_args(annotation)[0]
    return annotation


def _metadata(annotation: Any) -> list[object]:
    marks: list[object] = []
    while get_origin(annotation) in (Annotated, Union, types.UnionType):
        annotation, *more = get_args(annotation)
        marks += more
    return marks


def _schema(annotation: Any) -> dict[str, Any]:
    if shown := next((mark for mark in _metadata(annotation) if isinstance(mark, ShownAs)), None):
        return {"type": shown.type}
    kind = _bare(annotation)
    if get_origin(kind) is Literal:
        return {"type": _TYPES[type(get_args(kind)[0])], "enum": list(get_args(kind))}
    if get_origin(kind) is list:
        return {"type": "array", "items": _schema(get_args(kind)[0])}
    return {"type": _TYPES.get(get_origin(kind) or kind, "object")}


def _coerce(value: Any, annotation: Any) -> Any:
    kind, wanted = _bare(annotation), _schema(annotation)["type"]
    is_record = hasattr(kind, "model_fields")  # A model of pydantic's.
    openers = "[{" if wanted == "array" else "{" if wanted == "object" or is_record else ""
    if isinstance(value, str) and value.lstrip().startswith(tuple(openers)):
        try:
            value = json.loads(value)
        except ValueError:
            if wanted == "object" or value.lstrip().startswith(('["', "['", "[{")):
                raise
    if wanted == "array":
        item = get_args(kind)[0]
        if isinstance(value, str) and _SPLIT_AS_SHELL in _metadata(annotation):
            value = split_arguments(value)
        elif isinstance(value, str) and _schema(item)["type"] == "integer":
            value = value.replace(",", " ").split()
        return [_coerce(each, item) for each in (value if isinstance(value, list | tuple) else [value])]
    if isinstance(value, dict) and is_record:
        fields = {name.replace("_", ""): name for name in kind.model_fields}
        named = {str(fields.get(key.replace("_", "").lower(), key)): item for key, item in value.items()}
        hints = get_type_hints(kind)
        return {
            key: _coerce(item, hints.get(key, Any)) for key, item in named.items() if item not in (None, "")
        }
    if isinstance(value, dict) and get_origin(kind) is dict:
        return {key: _coerce(item, get_args(kind)[1]) for key, item in value.items()}
    if kind is str and isinstance(value, bool | int | float):
        return json.dumps(value)
    if wanted == "integer" and isinstance(value, bool):
        raise ValueError(value)
    if wanted == "integer" and isinstance(value, str) and re.fullmatch(r"0x[0-9a-fA-F]{1,16}", value):
        return int(value, 16)
    return value
