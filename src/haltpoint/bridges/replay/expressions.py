"""Evaluates expressions on recorded values. It walks the tree itself, so no code of anyone's is run."""

import ast
import builtins
import datetime
import decimal
import operator
import re
from collections.abc import Iterator
from typing import Any

from haltpoint.bridges.replay.state import Described, NotRecorded, Reference, State

_LARGEST = 1_000_000
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.LShift: operator.lshift, ast.RShift: operator.rshift,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.In: lambda a, b: a in b, ast.NotIn: lambda a, b: a not in b,
}  # fmt: skip
_PURE = """abs all any bin bool chr dict divmod enumerate float frozenset hex int len list max min ord range
repr reversed round set sorted str sum tuple zip"""
_FUNCTIONS = {name: getattr(builtins, name) for name in _PURE.split()}
_METHODS = {
    "count", "decode", "endswith", "find", "get", "hex", "index", "isalpha", "isdigit", "isoformat", "items",
    "join", "keys", "lower", "lstrip", "rstrip", "split", "splitlines", "startswith", "strip",
    "total_seconds", "upper", "values", "weekday",
}  # fmt: skip
_FIELDS = {"year", "month", "day", "hour", "minute", "second", "microsecond", "real", "imag"}
_BUILDERS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset, "namedtuple": tuple}


class Refusal(Exception):
    """The expression is not one that a recording can answer."""


class _Opaque:
    """Stands in a container for what cannot be computed with. Any use of it says so."""

    def __init__(self, value: Any, why: str) -> None:
        self.value, self.why = value, why

    def _refuse(self, *others: object) -> Any:
        raise NotRecorded(self.why)

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __bool__ = __repr__ = __str__ = _refuse
    __len__ = __iter__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __contains__ = _refuse


def parse(expression: str) -> ast.expr:
    try:
        return ast.parse(expression.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Refusal("it is not an expression, and a recording cannot be changed") from None


class Evaluator:
    def __init__(
        self, state: State, scopes: list[tuple[int, str]], bound: dict[str, Any] | None = None
    ) -> None:
        """A name is looked for in `bound`, then in each scope: a frame, and a prefix for the name."""
        self._state, self._scopes = state, scopes
        self._bound = bound or {}
        self._steps = 0

    def value(self, node: Any) -> Any:
        """A plain value, a `Reference` or a `Described`."""
        self._steps += 1
        visit = getattr(self, f"_{type(node).__name__.lower()}", None)
        if visit is None or self._steps > _LARGEST:
            raise Refusal(f"a recording cannot evaluate {ast.unparse(node)[:80]}")
        found = visit(node)
        return found.value if isinstance(found, _Opaque) else found

    def plain(self, node: Any) -> Any:
        return self._plain(self.value(node), ())

    def holds(self, node: Any) -> bool:
        value = self.value(node)
        if isinstance(value, Reference) and (contents := self._state.contents(value)).kind != "object":
            return contents.size > 0
        return bool(self._plain(value, ()))

    def _plain(self, value: Any, within: tuple[int, ...]) -> Any:
        if isinstance(value, Described):
            return _revived(value)
        if not isinstance(value, Reference):
            return value
        try:
            kind, keys, size = self._state.contents(value)
            if kind == "object" or value.number in within:
                raise NotRecorded(
                    f"what a {value.type} does in this case is not recorded. Use its attributes"
                )
            inner = (*within, value.number)
            items = [self._plain(self._state.member(value, index), inner) for index in range(size)]
            return (
                dict(zip([self._plain(k, inner) for k in keys or ()], items, strict=True))
                if kind == "dict"
                else _BUILDERS[kind](items)
            )
        except NotRecorded as absence:
            return _Opaque(value, str(absence))

    def _constant(self, node: ast.Constant) -> Any:
        return node.value

    def _name(self, node: ast.Name) -> Any:
        if node.id in self._bound:
            return self._bound[node.id]
        for frame, prefix in self._scopes:
            try:
                return self._state.variable(frame, prefix + node.id)
            except KeyError:
                continue
        raise NotRecorded(f"{node.id} is not set here, or is a global that this code does not use")

    def _attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        if isinstance(owner, Reference):
            kind, keys, _ = self._state.contents(owner)
            named = [
                n
                for n, key in enumerate(keys or ())
                if key == node.attr or (node.attr[:2] == "__" and str(key).endswith(node.attr))
            ]
            if named and kind in ("object", "namedtuple"):
                return self._state.member(owner, named[0])
        elif node.attr in _FIELDS and not isinstance(plain := self._plain(owner, ()), _Opaque):
            return getattr(plain, node.attr)
        raise NotRecorded(f"{ast.unparse(node)} is not recorded: only an object's own attributes are")

    def _subscript(self, node: ast.Subscript) -> Any:
        owner, key = self.value(node.value), self.plain(node.slice)
        if not isinstance(owner, Reference) or isinstance(key, slice):
            whole = self._plain(owner, ())
            return whole._refuse() if isinstance(whole, _Opaque) else whole[key]
        kind, keys, size = self._state.contents(owner)
        if keys is None or kind == "object":
            raise NotRecorded(
                f"the items of this {owner.type} are not recorded" + f": it has {size}" * (keys is None)
            )
        if "set" in kind:
            raise TypeError("a set has no indexes")
        if kind != "dict":
            return self._state.member(owner, range(size)[key])
        known = [self._plain(each, ()) for each in keys]
        if key not in known:
            raise KeyError(key)
        return self._state.member(owner, known.index(key))

    def _slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.plain(part) for part in (node.lower, node.upper, node.step)))

    def _binop(self, node: ast.BinOp) -> Any:
        left, right = self.plain(node.left), self.plain(node.right)
        sizes = [len(each) if isinstance(each, str | bytes | list | tuple) else 0 for each in (left, right)]
        numbers = [abs(each) for each in (left, right) if isinstance(each, int)]
        is_huge = isinstance(node.op, ast.Mult) and max(sizes) * max(numbers, default=0) > _LARGEST
        if isinstance(node.op, ast.Pow | ast.LShift) and len(numbers) == 2:
            is_huge = left.bit_length() * right > _LARGEST
        if is_huge or type(node.op) not in _OPERATORS or (isinstance(node.op, ast.Mod) and sizes[0]):
            raise Refusal(f"a recording will not compute {ast.unparse(node)[:80]}")
        return _OPERATORS[type(node.op)](left, right)

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        return (
            not self.holds(node.operand)
            if isinstance(node.op, ast.Not)
            else _OPERATORS[type(node.op)](self.plain(node.operand))
        )

    def _boolop(self, node: ast.BoolOp) -> Any:
        decisive = (each for each in node.values[:-1] if self.holds(each) == isinstance(node.op, ast.Or))
        return self.value(next(decisive, node.values[-1]))

    def _ifexp(self, node: ast.IfExp) -> Any:
        return self.value(node.body if self.holds(node.test) else node.orelse)

    def _compare(self, node: ast.Compare) -> bool:
        for sign, left, right in zip(
            node.ops, [node.left, *node.comparators], node.comparators, strict=False
        ):
            if isinstance(sign, ast.Is | ast.IsNot):
                one, other = self.value(left), self.value(right)
                if {
                    one is None or isinstance(one, bool | Reference),
                    other is None or isinstance(other, bool | Reference),
                } == {False}:
                    raise NotRecorded("the identity of such values is not recorded. Compare with ==")
                if any(isinstance(each, Described) and not each.type for each in (one, other)):
                    raise NotRecorded("it is not recorded in a distant caller")
                holds = (one == other if isinstance(one, Reference) else one is other) == isinstance(
                    sign, ast.Is
                )
            else:
                holds = _OPERATORS[type(sign)](self.plain(left), self.plain(right))
            if not holds:
                return False
        return True

    def _list(self, node: ast.List) -> Any:
        return [self.plain(each) for each in node.elts]

    def _tuple(self, node: ast.Tuple) -> Any:
        return tuple(self.plain(each) for each in node.elts)

    def _set(self, node: ast.Set) -> Any:
        return {self.plain(each) for each in node.elts}

    def _dict(self, node: ast.Dict) -> Any:
        return {self.plain(key): self.plain(value) for key, value in zip(node.keys, node.values, strict=True)}

    def _listcomp(self, node: ast.ListComp) -> Any:
        earlier = dict(self._bound)
        try:
            return [self.plain(node.elt) for _ in self._rounds(node.generators)]
        finally:
            self._bound = earlier

    _generatorexp = _listcomp

    def _rounds(self, generators: list[ast.comprehension]) -> Iterator[None]:
        first, *rest = generators
        for item in self.plain(first.iter):
            names, items = (
                (first.target.elts, item) if isinstance(first.target, ast.Tuple) else ([first.target], [item])
            )
            self._bound |= {ast.unparse(name): each for name, each in zip(names, items, strict=True)}
            if all(map(self.holds, first.ifs)):
                yield from self._rounds(rest) if rest else [None]

    def _call(self, node: ast.Call) -> Any:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        first = self.value(node.args[0]) if node.args and name in ("len", "type") else None
        if name == "type" and node.args:
            kind = first.type if isinstance(first, Reference | Described) else type(first).__name__
            return (
                Described("type", f"<class '{kind}'>") if kind not in ("", "masked") else Described("", None)
            )
        if (
            name == "len"
            and isinstance(first, Reference)
            and (contents := self._state.contents(first)).kind != "object"
        ):
            return contents.size
        if isinstance(node.func, ast.Attribute) and node.func.attr in _METHODS:
            owner = self.plain(node.func.value)
            function = owner._refuse if isinstance(owner, _Opaque) else getattr(owner, node.func.attr)
        elif name in _FUNCTIONS:
            function = _FUNCTIONS[name or ""]
        else:
            raise Refusal(
                f"{ast.unparse(node.func)[:80]} cannot be called: a recording runs none of the program's code"
            )
        result = function(
            *map(self.plain, node.args), **{each.arg or "": self.plain(each.value) for each in node.keywords}
        )
        if isinstance(result, range) and len(result) > _LARGEST:
            raise Refusal("that range is too long")
        is_lazy = hasattr(result, "__next__") or type(result).__name__.startswith("dict_")
        return list(result) if is_lazy else result


def _revived(value: Described) -> Any:
    """Dates and decimals come back from their text. Anything else can only be shown."""
    text = value.text or ""
    if found := re.fullmatch(r"datetime\.(datetime|date|time)\(([\d, ]+)\)", text):
        return getattr(datetime, found[1])(*map(int, found[2].split(",")))
    if found := re.fullmatch(r"Decimal\('([-+.\dE]+)'\)", text):
        return decimal.Decimal(found[1])
    what = "a masked secret" if value.type == "masked" else f"this {value.type or 'value'}"
    return _Opaque(value, f"the state of {what} is not recorded")
