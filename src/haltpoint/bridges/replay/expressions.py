"""Evaluates expressions on recorded values. It walks the syntax tree itself, and never calls `eval`."""

import ast
import builtins
import contextlib
import datetime
import decimal
import operator
import re
from collections.abc import Iterator
from typing import Any

from haltpoint.bridges.replay.budget import MAX_DEPTH, Budget, TooCostly, check_depth
from haltpoint.core.errors import HaltpointError, NotSupported
from haltpoint.recording.errors import NotRecorded
from haltpoint.recording.records import Described, Reference
from haltpoint.recording.state import State

MAX_CHARS = 4000
_STEPS_PER_MEMBER = 4
_EXPRESSION_ERRORS = (LookupError, TypeError, ArithmeticError, ValueError, AttributeError)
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

Scopes = list[tuple[int, str]]
"""Where a name is looked for, in order: a frame, and the prefix that the name has there."""


class ExpressionFailed(HaltpointError):
    """The expression raised an error, as it would have in the program."""


class Undefined(NotRecorded):
    """There is no such variable or attribute at this moment."""


class _Opaque:
    """A placeholder for a value that cannot be computed with. Any use of it raises `NotRecorded`."""

    def __init__(self, value: Any, why: str) -> None:
        self.value, self.why = value, why

    def _refuse(self, *others: object) -> Any:
        raise NotRecorded(self.why)

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __bool__ = __repr__ = __str__ = _refuse
    __len__ = __iter__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __contains__ = _refuse


def parse(expression: str) -> ast.expr:
    if len(expression) > MAX_CHARS:
        raise TooCostly(f"it has over {MAX_CHARS:,} characters")
    try:
        node = ast.parse(expression.strip(), mode="eval").body
    except (RecursionError, MemoryError):  # The parser's own limits on nesting, which lie beyond ours.
        raise TooCostly(f"it is nested over {MAX_DEPTH} deep") from None
    except (SyntaxError, ValueError) as error:
        if "too many nested" in str(error):
            raise TooCostly(f"it is nested over {MAX_DEPTH} deep") from None
        raise NotSupported("it is not an expression, and a recording cannot be changed") from None
    waiting: list[tuple[ast.AST, int]] = [(node, 0)]
    for each, depth in waiting:
        # Each `for` of a comprehension runs within the one before it.
        depth += isinstance(each, ast.expr) + len(getattr(each, "generators", ()))
        check_depth(depth)
        waiting += [(inner, depth) for inner in ast.iter_child_nodes(each)]
    return node


@contextlib.contextmanager
def _expression_errors() -> Iterator[None]:
    try:
        yield
    except _EXPRESSION_ERRORS as error:
        raise ExpressionFailed(f"{type(error).__name__}: {str(error)[:300]}") from None


class Evaluator:
    """Each kind of syntax node is evaluated by the method that has its name, such as `_binop`."""

    def __init__(self, state: State, scopes: Scopes, bound: dict[str, Any] | None = None) -> None:
        """A name is looked for in `bound` first."""
        self._state, self._scopes = state, scopes
        self._bound = bound or {}
        self._budget = Budget()

    def value(self, node: ast.expr) -> Any:
        """The expression's result: a plain value, a `Reference` or a `Described`."""
        with _expression_errors():
            self._budget.spend_on_value(value := self._value(node))
            return value

    def holds(self, node: ast.expr) -> bool:
        with _expression_errors():
            return self._is_true(self._value(node))

    def _value(self, node: Any) -> Any:
        self._budget.spend()
        visit = getattr(self, f"_{type(node).__name__.lower()}", None)
        if visit is None:
            raise NotSupported(f"a recording cannot evaluate {ast.unparse(node)[:80] if node else '**'}")
        found = visit(node)
        return found.value if isinstance(found, _Opaque) else found

    def _operand(self, node: Any) -> Any:
        return self._to_python(self._value(node))

    def _is_true(self, value: Any) -> bool:
        if isinstance(value, Reference) and (contents := self._state.contents(value)).kind != "object":
            return contents.size > 0
        return bool(self._to_python(value))

    def _to_python(self, value: Any, within: tuple[int, ...] = ()) -> Any:
        """A recorded value as a Python object, whose size is charged to the budget."""
        if not isinstance(value, Reference):
            self._budget.spend_on_value(plain := _from_text(value) if isinstance(value, Described) else value)
            return plain
        check_depth(len(within) + 1)
        try:
            kind, keys, size, values, _ = self._state.contents(value)
            if kind == "object" or value.number in within:
                raise NotRecorded(
                    f"what a {value.type} does in this case is not recorded. Use its attributes"
                )
            self._budget.spend(_STEPS_PER_MEMBER * len(values))
            inner = (*within, value.number)
            items = [self._to_python(self._state.member(value, index), inner) for index in range(size)]
            if kind != "dict":
                return _BUILDERS[kind](items)
            return dict(zip([self._to_python(key, inner) for key in keys or ()], items, strict=True))
        except NotRecorded as error:
            return _Opaque(value, str(error))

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
        raise Undefined(
            f"{node.id} is not set here, or is a global that this code does not use. "
            "Modules, classes and functions are not recorded"
        )

    def _attribute(self, node: ast.Attribute) -> Any:
        owner = self._value(node.value)
        if isinstance(owner, Reference):
            contents = self._state.contents(owner)
            self._budget.spend(len(contents.values) // 16)
            is_mangled = node.attr.startswith("__")
            for index, key in enumerate(contents.keys or () if contents.has_attributes else ()):
                if key == node.attr or (is_mangled and str(key).endswith(node.attr)):
                    return self._state.member(owner, index)
        elif node.attr in _FIELDS and not isinstance(plain := self._to_python(owner), _Opaque):
            return getattr(plain, node.attr)
        raise Undefined(f"{ast.unparse(node)} is not recorded: only an object's own attributes are")

    def _subscript(self, node: ast.Subscript) -> Any:
        owner, key = self._value(node.value), self._operand(node.slice)
        if not isinstance(owner, Reference) or isinstance(key, slice):
            whole = self._to_python(owner)
            return whole._refuse() if isinstance(whole, _Opaque) else whole[key]
        kind, keys, size, _, _ = self._state.contents(owner)
        if keys is None or kind == "object":
            why = f": it has {size}" if keys is None else ""
            raise NotRecorded(f"the items of this {owner.type} are not recorded{why}")
        if "set" in kind:
            raise TypeError("a set has no indexes")
        if kind != "dict":
            return self._state.member(owner, range(size)[key])
        self._budget.spend(size // 4)
        known = [self._to_python(each) for each in keys]
        if key not in known:
            raise KeyError(key)
        return self._state.member(owner, known.index(key))

    def _slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self._operand(part) for part in (node.lower, node.upper, node.step)))

    def _binop(self, node: ast.BinOp) -> Any:
        left, right = self._operand(node.left), self._operand(node.right)
        is_formatting = isinstance(node.op, ast.Mod) and isinstance(left, str | bytes)
        if is_formatting or type(node.op) not in _OPERATORS:
            raise NotSupported(f"a recording will not compute {ast.unparse(node)[:80]}")
        self._budget.spend_on_operator(node.op, left, right)
        return _OPERATORS[type(node.op)](left, right)

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return not self._is_true(self._value(node.operand))
        return _OPERATORS[type(node.op)](self._operand(node.operand))

    def _boolop(self, node: ast.BoolOp) -> Any:
        for each in node.values[:-1]:
            if self._is_true(value := self._value(each)) == isinstance(node.op, ast.Or):
                return value
        return self._value(node.values[-1])

    def _ifexp(self, node: ast.IfExp) -> Any:
        return self._value(node.body if self._is_true(self._value(node.test)) else node.orelse)

    def _compare(self, node: ast.Compare) -> bool:
        left = self._value(node.left)
        for sign, right in zip(node.ops, map(self._value, node.comparators), strict=True):
            if isinstance(sign, ast.Is | ast.IsNot):
                holds = _is_same(left, right) == isinstance(sign, ast.Is)
            else:
                holds = _OPERATORS[type(sign)](self._to_python(left), self._to_python(right))
            if not holds:
                return False
            left = right
        return True

    def _list(self, node: ast.List | ast.Tuple | ast.Set) -> Any:
        return _BUILDERS[type(node).__name__.lower()](map(self._operand, node.elts))

    _tuple = _set = _list

    def _dict(self, node: ast.Dict) -> Any:
        pairs = zip(node.keys, node.values, strict=True)
        return {self._operand(key): self._operand(value) for key, value in pairs}

    def _listcomp(self, node: ast.ListComp) -> Any:
        earlier = dict(self._bound)
        try:
            return [self._operand(node.elt) for _ in self._iterate(node.generators)]
        finally:
            self._bound = earlier

    _generatorexp = _listcomp

    def _iterate(self, generators: list[ast.comprehension]) -> Iterator[None]:
        first, *rest = generators
        targets = first.target.elts if isinstance(first.target, ast.Tuple) else [first.target]
        names, is_unpacked = list(map(ast.unparse, targets)), isinstance(first.target, ast.Tuple)
        self._budget.spend(len(names))
        for item in self._operand(first.iter):
            self._budget.spend()
            self._bound.update(zip(names, item if is_unpacked else [item], strict=True))
            if all(self._is_true(self._value(each)) for each in first.ifs):
                yield from self._iterate(rest) if rest else [None]

    def _call(self, node: ast.Call) -> Any:
        owner = None
        if isinstance(node.func, ast.Attribute) and (name := node.func.attr) in _METHODS:
            owner = self._operand(node.func.value)
            function = owner._refuse if isinstance(owner, _Opaque) else getattr(owner, name)
        elif isinstance(node.func, ast.Name) and (name := node.func.id) in (*_FUNCTIONS, "type"):
            function = _FUNCTIONS.get(name)
        else:
            raise NotSupported(
                f"{ast.unparse(node.func)[:80]} cannot be called: a recording runs none of the program's code"
            )
        values = list(map(self._value, node.args))
        if function is None:
            (first,) = values
            kind = self._state.type_name(first)
            return Described("", None) if kind in ("", "masked") else Described("type", f"<class '{kind}'>")
        if name == "len" and len(values) == 1 and isinstance(values[0], Reference):
            kind, _, size, _, _ = self._state.contents(values[0])
            if kind != "object":
                return size
        arguments = list(map(self._to_python, values))
        named = {each.arg or "": self._operand(each.value) for each in node.keywords}
        self._budget.spend_on_call(name, owner, [*arguments, *named.values()])
        result = function(*arguments, **named)
        is_lazy = hasattr(result, "__next__") or type(result).__name__.startswith("dict_")
        return list(result) if is_lazy else result


def _is_same(one: Any, other: Any) -> bool:
    if not any(each is None or isinstance(each, bool | Reference) for each in (one, other)):
        raise NotRecorded("the identity of such values is not recorded. Compare with ==")
    if any(isinstance(each, Described) and not each.type for each in (one, other)):
        raise NotRecorded("it is not recorded in a distant caller")
    return one == other if isinstance(one, Reference) else one is other


def _from_text(value: Described) -> Any:
    """The date or decimal that a value's text stands for; else an `_Opaque`."""
    text = value.text or ""
    if found := re.fullmatch(r"datetime\.(datetime|date|time)\(([\d, ]+)\)", text):
        return getattr(datetime, found[1])(*map(int, found[2].split(",")))
    if found := re.fullmatch(r"Decimal\('([-+.\dE]+)'\)", text):
        return decimal.Decimal(found[1])
    what = "a masked secret" if value.type == "masked" else f"this {value.type or 'value'}"
    return _Opaque(value, f"the state of {what} is not recorded")
