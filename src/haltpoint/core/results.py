"""The base of every typed result, and its conversion to and from JSON.

A record's fields are its JSON keys, in order, with inherited fields last. A field without a default is always
written, even as null. One with a default is left out when it is None, or when it and its default are empty.
"""

import dataclasses
import inspect
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, cast, dataclass_transform, get_args

from haltpoint.core.data import declare

Json = dict[str, Any]

_T = TypeVar("_T")
_Record = TypeVar("_Record", bound="Record")

Inline = Annotated[_T, "inline"]
"""A field whose own keys go directly into its parent's JSON. Inline `Json` takes any other keys."""


class _Field(NamedTuple):
    name: str
    default: object
    record: "type[Record] | None"
    """The type of its value, or of its items, if that is a record."""
    is_inline: bool

    @property
    def json_keys(self) -> set[str]:
        if not self.is_inline:
            return {self.name}
        return self.record.json_keys if self.record else set()


@dataclass_transform(eq_default=False)
class Record:
    """A part of a result. Every subclass is a dataclass."""

    json_fields: ClassVar[tuple[_Field, ...]] = ()
    json_keys: ClassVar[set[str]]

    def __init_subclass__(cls, kw_only: bool = False) -> None:
        declare(cls, eq=False, repr=False, kw_only=kw_only)
        annotations = inspect.get_annotations(cls)
        own = [
            _Field(each.name, each.default, _record_in(each.type), _is_inline(each.type))
            for each in dataclasses.fields(cast(Any, cls))
            if each.name in annotations
        ]
        cls.json_fields = (*own, *cls.json_fields)
        cls.json_keys = {key for each in cls.json_fields for key in each.json_keys}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


def _is_inline(hint: object) -> bool:
    return "inline" in getattr(hint, "__metadata__", ())


def _record_in(hint: object) -> type[Record] | None:
    if arguments := get_args(hint):
        return _record_in(arguments[0])
    return hint if isinstance(hint, type) and issubclass(hint, Record) else None


class Result(Record):
    """What an action returns. This class itself means "done"."""

    def lines(self) -> Iterable[str]:
        """Its text, without `Partial.more` and the snapshot."""
        return ()

    @property
    def unmasked_keys(self) -> tuple[str, ...]:
        """Those that hold a secret of our own making, which the caller has asked for."""
        return ()

    @property
    def shows_fault(self) -> bool:
        """Whether it is evidence that the program went wrong."""
        return False


class Partial(Result, kw_only=True):
    """A result that may be only a part of what there is."""

    more: str | None = None
    """How to get the rest."""


def to_json(value: Any) -> Any:
    """A deep copy, with each record as a dict."""
    if isinstance(value, Record):
        data: Json = {}
        for name, default, _, is_inline in value.json_fields:
            item = getattr(value, name)
            if is_inline:
                data.update(to_json(item) or {})
            elif item or default is dataclasses.MISSING or (default is None and item is not None):
                data[name] = to_json(item)
        return data
    if isinstance(value, (list, tuple)):
        return [to_json(item) for item in value]
    return {key: to_json(item) for key, item in value.items()} if isinstance(value, dict) else value


def from_json(kind: type[_Record], data: Mapping[str, Any]) -> _Record:
    """The record that the data describes. Unknown keys are dropped, and missing required ones are None."""
    values: Json = {}
    for name, default, record, is_inline in kind.json_fields:
        item = data.get(name)
        if is_inline and record is None:
            values[name] = {key: data[key] for key in data if key not in kind.json_keys}
        elif is_inline and record:
            is_absent = default is None and record.json_keys.isdisjoint(data)
            values[name] = None if is_absent else from_json(record, data)
        elif record and item is not None:
            is_list = isinstance(item, list)
            values[name] = [from_json(record, each) for each in item] if is_list else from_json(record, item)
        elif name in data or default is dataclasses.MISSING:
            values[name] = item
    return kind(**values)


def result_type(data: Mapping[str, Any], kind: type[Result] = Result) -> type[Result] | None:
    """The first type of result that has exactly these keys, for JSON that comes without its type."""
    required = [each for each in kind.json_fields if each.default is dataclasses.MISSING]
    if data.keys() <= kind.json_keys and all(data.keys() & each.json_keys for each in required):
        return kind
    return next(filter(None, (result_type(data, each) for each in kind.__subclasses__())), None)
