"""Works out an expression of C++ or Rust by reading memory. It calls none of the program's code.

The debuggers cannot call what was inlined or never instantiated, and a call such as `m["key"]` would change
the program. A result is a `Value` in the program, or a number, bytes or `Variant` of our own.
"""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from typing import Any

from . import methods, objects
from .objects import Value, Variant, shape_of
from .parsing import Char, Node, Unsigned, Unsupported, parse
from .texts import quote

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
_CONSTANTS = {
    "None": Variant("None"),
    "std::nullopt": Variant("None"),
    "std::string::npos": methods.NOT_FOUND,
    "string::npos": methods.NOT_FOUND,
}


class Evaluator:
    def __init__(self, variable: Callable[[str], Value], is_rust: bool) -> None:
        self._variable, self.is_rust = variable, is_rust
        self.was_needed = False
        """It has met something that the debugger's own evaluator gets wrong, or calls the program for."""

    def evaluate(self, text: str) -> Any:
        tree = parse(text, self.is_rust)
        if tree is None or tree[:2] == ("unary", "&"):  # An address is the debugger's to give.
            raise Unsupported("")
        try:
            return self._value(tree)
        except TypeError:
            raise Unsupported("the types of its operands do not fit") from None

    def answer(self, text: str, has_failed: bool, as_result: Callable[[Value], Any]) -> dict[str, Any]:
        """For the server: a result, or why the debugger should try, which it has if `has_failed`."""
        try:
            found = self.evaluate(text)
        except Unsupported as why:
            return {"why": str(why)}
        except Exception:
            if self.was_needed:
                raise
            return {"why": ""}
        if not (self.was_needed or has_failed):
            return {"why": ""}
        if isinstance(found, Value):
            return dict(as_result(found))
        return dict(zip(("type", "result"), self.describe(found)))

    def _value(self, node: Node) -> Any:
        found = getattr(self, f"_{node[0]}")(*node[1:])
        return found.at(0) if isinstance(found, Value) and found.kind == "reference" else found

    def _literal(self, value: Any) -> Any:
        return value

    def _name(self, name: str) -> Any:
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if (
            self.is_rust
            and re.fullmatch(r"(\w+::)*[A-Z]\w*::[A-Z]\w*", name)
            and not name.rpartition(":")[2][1:].isupper()
        ):
            return Variant(name.rpartition(":")[2])
        return self._variable(name)

    def behind(self, value: Any) -> Any:
        """Rust looks through references and smart pointers by itself."""
        while isinstance(value, Value) and (
            value.kind == "reference"
            or (self.is_rust and (value.kind == "pointer" or shape_of(value) == "pointer"))
        ):
            self.was_needed = True
            value = objects.target_of(value)
        return value

    def _followed(self, value: Any) -> Any:
        if not isinstance(value, Value):
            if self.is_rust:
                return value
        elif value.kind == "pointer" or shape_of(value) in ("pointer", "optional"):
            self.was_needed |= value.kind != "pointer"
            return objects.target_of(value)
        elif self.is_rust:
            return value  # Our methods give values where Rust's give references.
        raise Unsupported("only a pointer, a smart pointer or an optional can be followed")

    def _holder(self, node: Node, sign: str) -> Any:
        value = self._value(node)
        return self._followed(value) if sign == "->" else self.behind(value)

    def _member(self, node: Node, name: str, sign: str) -> Any:
        holder = self._holder(node, sign)
        if not isinstance(holder, Value):
            raise Unsupported(f"it has no member {name}")
        found = objects.field(holder, name)
        if found is None:
            known = ", ".join([each.removeprefix("__") for each, _ in holder.fields() if each][:12])
            listing = f" (it has {known})" if known and not shape_of(holder) else ""
            raise Unsupported(f"{objects.short_type(holder)} has no member {name}{listing}")
        return found

    def _index(self, node: Node, index: Node) -> Any:
        holder, key = self.behind(self._value(node)), self._value(index)
        if isinstance(holder, Value) and not self.is_rust and holder.kind in ("pointer", "array"):
            return holder.at(operator.index(self.plain(key)))
        self.was_needed = True
        return methods.item(self, holder, key)

    def _method(self, node: Node, name: str, sign: str, arguments: tuple[Node, ...]) -> Any:
        holder, self.was_needed = self._holder(node, sign), True
        return methods.call(self, holder, name, [self._value(each) for each in arguments])

    def _call(self, name: str, arguments: tuple[Node, ...]) -> Any:
        if self.is_rust and name.rpartition(":")[2][0].isupper():
            return Variant(name.rpartition(":")[2], tuple(map(self._value, arguments)))
        if name in ("strlen", "strcmp", "std::string", "String::from"):
            texts = [self.text(self._value(each)) for each in arguments]
            self.was_needed = True
            if len(texts) == 2 and name == "strcmp":
                return next((a - b for a, b in zip(texts[0] + b"\0", texts[1] + b"\0") if a != b), 0)
            if len(texts) == 1 and name != "strcmp":
                return Unsigned(len(texts[0])) if name == "strlen" else texts[0]
        raise Unsupported("")

    def _unary(self, sign: str, node: Node) -> Any:
        value = self._value(node)
        if sign == "*":
            return self._followed(value)
        if sign == "&":
            if self.is_rust:
                return value
            raise Unsupported("")
        if sign == "-":
            return self._arithmetic("-", 0, self.plain(value))
        if self.is_rust and not isinstance(self.plain(value), bool):
            raise Unsupported("")
        return not self.truth(value)

    def _binary(self, sign: str, first: Node, second: Node) -> Any:
        left = self._value(first)
        if sign in ("&&", "||"):
            is_settled = self.truth(left) == (sign == "||")
            return sign == "||" if is_settled else self.truth(self._value(second))
        right = self._value(second)
        if sign in ("==", "!="):
            return self.equal(left, right) == (sign == "==")
        if sign in _COMPARISONS:
            return _COMPARISONS[sign](*self._alike(left, right))
        if not self.is_rust and any(getattr(each, "kind", "") == "pointer" for each in (left, right)):
            raise Unsupported("")
        return self._arithmetic(sign, self.plain(left), self.plain(right))

    def _arithmetic(self, sign: str, left: Any, right: Any) -> Any:
        unsigned = _unsigned_type(left) if sign in ("<<", ">>") else _unsigned_type(left, right)
        if unsigned and not self.is_rust:
            left, right = left % (1 << unsigned.bits), right % (1 << unsigned.bits)
        if sign in _ARITHMETIC:
            found = _ARITHMETIC[sign](left, right)
        elif not right:
            raise ValueError("division by zero")
        elif isinstance(left, float) or isinstance(right, float):
            found = left / right if sign == "/" else math.fmod(left, right)
        else:
            quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
            found = quotient if sign == "/" else left - quotient * right
        if unsigned and self.is_rust and found < 0:
            raise ValueError("the subtraction overflows")
        return unsigned(found % (1 << unsigned.bits)) if unsigned else found

    def _alike(self, left: Any, right: Any) -> tuple[Any, Any]:
        """Two operands as C converts them, except that a char* beside a string is its text."""
        a, b = self.plain(left), self.plain(right)
        if isinstance(a, bytes) or isinstance(b, bytes):
            self.was_needed = True
            return self.text(left), self.text(right)
        if not self.is_rust and (unsigned := _unsigned_type(a, b)):
            return a % (1 << unsigned.bits), b % (1 << unsigned.bits)
        if self.is_rust and "f32" in (getattr(each, "type_name", "") for each in (left, right)):
            return methods.single(a), methods.single(b)
        return a, b

    def equal(self, left: Any, right: Any) -> bool:
        a, b = self._alike(left, right)
        if isinstance(a, Variant) and isinstance(b, Variant):
            return a.name == b.name and len(a.held) == len(b.held) and all(map(self.equal, a.held, b.held))
        if isinstance(a, (int, float, bytes, methods.Position)) and isinstance(
            b, (int, float, bytes, methods.Position)
        ):
            return bool(a == b)
        if not self.is_rust and isinstance(a, Variant):
            return bool(a.held) and self.equal(a.held[0], right)
        if all(
            isinstance(each, Value) and shape_of(each) == "list" and (self.is_rust or each.kind != "array")
            for each in (a, b)
        ):
            self.was_needed = True
            return len(a.items()) == len(b.items()) and all(
                map(self.equal, objects.walked(iter(a.items())), b.items())
            )
        raise Unsupported("these cannot be compared as wholes; compare their members, as in a.id == b.id")

    def plain(self, value: Any) -> Any:
        """A number, bytes or a `Variant` where the value is one; else the value."""
        value = self.behind(value)
        if not isinstance(value, Value):
            return value
        if value.kind == "enum" and self.is_rust:
            self.was_needed = True
            return Variant(value.label().rpartition(":")[2])
        if value.kind in ("number", "enum", "pointer"):
            return value.number()
        shape = shape_of(value)
        if shape == "string":
            found: Any = objects.text_of(value)
        elif shape == "pointer":
            found = objects.pointer_in(value).number()
        elif shape == "optional":
            found = (
                Variant("Some", (objects.target_of(value),)) if objects.is_engaged(value) else Variant("None")
            )
        elif self.is_rust and (case := value.variant()):
            found = Variant(case[0], tuple(each for _, each in case[1].fields()))
        else:
            return value
        self.was_needed = True
        return found

    def text(self, value: Any) -> bytes:
        found = self.plain(value)
        if isinstance(found, Char):
            return chr(found).encode() if self.is_rust else bytes([found % 256])
        if isinstance(value, Value) and not isinstance(found, bytes):
            found = value.c_string()
        if not isinstance(found, bytes):
            raise Unsupported("a string is compared with what is no string")
        return found

    def truth(self, value: Any) -> bool:
        found = self.plain(value)
        if isinstance(found, Variant) and not self.is_rust:
            return bool(found.held)
        if not isinstance(found, (int, float)):
            raise Unsupported("it is neither true nor false; compare it with something")
        return bool(found)

    def describe(self, found: Any) -> list[str]:
        """The type and text of a result of our own."""
        if isinstance(found, Value):
            plain = self.plain(found) if self.is_rust else found
            return [found.type_name, plain.label() if isinstance(plain, Value) else self.describe(plain)[1]]
        if isinstance(found, Variant):
            held = ", ".join(self.describe(each)[1] for each in found.held)
            return ["", f"{found.name}({held})" if held else found.name]
        if isinstance(found, bytes):
            return ["&str" if self.is_rust else "std::string", quote(found)]
        if isinstance(found, bool):
            return ["bool", str(found).lower()]
        if isinstance(found, Char):
            return ["char", f"{int(found)} {chr(found % 256 if found < 0 else found)!r}"]
        if isinstance(found, methods.Position):
            raise ValueError("an iterator can only be compared with end(); use at(key) or count(key)")
        return ["double" if isinstance(found, float) else "", repr(found)]


def _unsigned_type(*numbers: Any) -> type[Unsigned] | None:
    if not all(isinstance(each, int) for each in numbers):
        return None
    bits = max(getattr(each, "bits", 32) for each in numbers)
    return next((type(each) for each in numbers if isinstance(each, Unsigned) and each.bits == bits), None)


def attempt(evaluator: Evaluator, text: str, own: Callable[[], Any]) -> Any:
    """Our result where we are needed, and else that of `own`, the debugger's evaluator."""
    found = why = None
    try:
        found = evaluator.evaluate(text)
        if evaluator.was_needed:
            return found
    except Unsupported as unsupported:
        why = str(unsupported)
    except Exception:
        if evaluator.was_needed:
            raise
    try:
        return own()
    except Exception:
        if found is not None:
            return found
        if why:
            raise Unsupported(why) from None
        raise
