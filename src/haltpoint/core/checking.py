"""Checks and converts a value by its annotation.

Loading pydantic takes longer than a short diagnosis does. So a value that plainly fits is taken here, and
pydantic gets the rest: it makes every other conversion, and words every refusal.
"""

import re
import types
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self, Union, dataclass_transform, get_args, get_origin

_BOOLEANS = {"true": True, "false": False}


class Invalid(ValueError):
    """A refusal. `problems` are as pydantic's `errors()` gives them."""

    def __init__(self, problems: Sequence[Mapping[str, Any]]) -> None:
        super().__init__("; ".join(f"{each['loc']}: {each['msg']}" for each in problems))
        self.problems = problems


class Mark:
    """Metadata for `Annotated`. This class itself changes no value."""

    def take(self, value: Any, inner: Callable[[Any], Any]) -> Any:
        """The value, after `inner` and this mark. Raises ValueError to leave it to pydantic."""
        return inner(value)


class Limits(Mark):
    """`ge` and `le` for a number, or `min_length` and an anchored `pattern` for a text. It comes first."""

    def __init__(self, **limits: Any) -> None:
        self._limits = limits

    def take(self, value: Any, inner: Callable[[Any], Any]) -> Any:
        value, limit = inner(value), self._limits.get
        if isinstance(value, str):
            fits = len(value) >= limit("min_length", 0) and re.fullmatch(limit("pattern", "(?s).*"), value)
        else:
            fits = limit("ge", value) <= value <= limit("le", value)
        if not fits:
            raise ValueError
        return value

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(source) | self._limits


class Before(Mark):
    """A function of the value as it was given. It may run twice, and raises ValueError to refuse."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def take(self, value: Any, inner: Callable[[Any], Any]) -> Any:
        return inner(self._function(value))

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_before_validator_function(self._function, handler(source))


class After(Before):
    """The same, for the value once it has its type."""

    def take(self, value: Any, inner: Callable[[Any], Any]) -> Any:
        return self._function(inner(value))

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(self._function, handler(source))


class Checker:
    def __init__(self, annotation: Any) -> None:
        self._annotation = annotation

    def check(self, value: Any) -> Any:
        """The value as the annotation has it. Raises Invalid."""
        try:
            return _take(value, self._annotation)
        except ValueError:
            return self.check_with_pydantic(value)

    def check_with_pydantic(self, value: Any) -> Any:
        from pydantic import ValidationError

        try:
            return self._adapter.validate_python(value)
        except ValidationError as error:
            raise Invalid(error.errors()) from None

    @cached_property
    def _adapter(self) -> Any:
        from pydantic import TypeAdapter

        return TypeAdapter(self._annotation)


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Table:
    """Named values, each checked and each with a default. `vars` of one holds those that were given."""

    fields: ClassVar[Mapping[str, Any]]
    """The annotations, by name."""
    _checker: ClassVar[Checker]

    def __init_subclass__(cls) -> None:
        cls.fields, cls._checker = cls.__annotations__, Checker(cls)

    def __init__(self, **given: Any) -> None:
        vars(self).update(vars(self._checker.check(given)))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(getattr(self, e) == getattr(other, e) for e in self.fields)

    def as_dict(self, only_given: bool = False) -> dict[str, Any]:
        """Its values, with the tables among them as dicts too."""

        def plain(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: plain(each) for key, each in value.items()}
            return value.as_dict(only_given) if isinstance(value, Table) else value

        return {name: plain(getattr(self, name)) for name in (vars(self) if only_given else self.fields)}

    @classmethod
    def prepared(cls, given: Any) -> Any:
        """What was given, before any of it is checked."""
        return vars(given) if isinstance(given, cls) else given

    @classmethod
    def holding(cls, checked: Mapping[str, Any]) -> Self:
        table = cls.__new__(cls)
        vars(table).update(checked)
        return table

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        fields = {
            name: core_schema.typed_dict_field(handler.generate_schema(annotation), required=False)
            for name, annotation in cls.fields.items()
        }
        table = core_schema.typed_dict_schema(fields, extra_behavior="forbid")
        return core_schema.no_info_after_validator_function(
            cls.holding, core_schema.no_info_before_validator_function(cls.prepared, table)
        )


def _take(value: Any, annotation: Any) -> Any:
    """What pydantic would make of the value, if that is plain to see. Raises ValueError if not."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated and isinstance(parts[-1], Mark):
        inner = Annotated[parts[:-1]] if len(parts) > 2 else parts[0]
        return parts[-1].take(value, lambda each: _take(each, inner))
    if origin in (Union, types.UnionType) and parts[1:] == (types.NoneType,):
        return None if value is None else _take(value, parts[0])
    if origin is list and type(value) is list:
        return [_take(each, parts[0]) for each in value]
    if origin is dict and type(value) is dict:
        return {_take(key, parts[0]): _take(each, parts[1]) for key, each in value.items()}
    if origin is None and isinstance(annotation, type) and issubclass(annotation, Table):
        given, fields = annotation.prepared(value), annotation.fields
        if type(given) is dict and given.keys() <= fields.keys():
            return annotation.holding({name: _take(each, fields[name]) for name, each in given.items()})
    if type(value) is str:
        value.encode()  # Raises for a lone surrogate.
        if annotation is int and value.isascii() and value.isdecimal():
            return int(value)
        if annotation is bool and value in _BOOLEANS:
            return _BOOLEANS[value]
        if origin is Literal and value in parts:
            return value
    if annotation is Any or (annotation in (str, int, bool) and type(value) is annotation):
        return value
    raise ValueError
