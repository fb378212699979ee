"""Finds the references that keep traced objects alive, and words them. None of the program's code runs."""

from __future__ import annotations

import sys
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterator
from gc import get_referents
from itertools import count, islice
from types import (
    CellType,
    CodeType,
    CoroutineType,
    FrameType,
    FunctionType,
    GeneratorType,
    MethodType,
    ModuleType,
)
from typing import Any

from .. import guarded, masking, preview
from ..frames import callers, is_ours
from ..guarded import type_name
from . import endings
from .allocations import Origins, Stack

Roots = list[tuple[str, object]]
_WIDTH, _ENOUGH, _MAX_OBJECTS, _MAX_STEPS = 1_000, 40, 400_000, 7
_CONTAINERS = (OrderedDict, dict, list, tuple, set, frozenset, deque)
_NOT_ENTERED = frozenset(map(id, (ModuleType, CodeType)))
_module_names = vars(ModuleType)["__dict__"].__get__


def local_roots(function: str, variables: endings.Variables) -> Roots:
    return [(f"{name} (local of {function})", value) for name, value in variables]


class Search:
    """A breadth-first walk: from the user's globals, then their functions' variables, then libraries'."""

    def __init__(self, is_own: Callable[[str], bool], wanted: set[Stack], needed: set[Stack]) -> None:
        self._needed = needed
        """The stacks for which libraries are searched too."""
        self._is_own, self._wanted, self._origins = is_own, wanted, Origins()
        self._holders: dict[int, Any] = {}
        self._root_names: dict[int, str] = {}
        self._found: dict[Stack, list[object]] = {}

    def chains(self, ended: Roots, used: Callable[[], float]) -> dict[Stack, str]:
        """`used` gives the share of the allowed time that has passed."""
        groups = self._roots(ended)
        for index, roots in enumerate(groups):
            self._walk(roots, used, 1 if index == len(groups) - 1 else 0.5 + used() / 2)
            if index and self._found.keys() >= self._needed:
                break
        return {stack: self._commonest(stack, found) for stack, found in self._found.items()}

    def _roots(self, ended: Roots) -> list[Roots]:
        own: Roots = []
        others: Roots = []
        for name, module in list(sys.modules.items()):
            if issubclass(type(module), ModuleType) and type(name) is str:
                names = _module_names(module)
                self._holders[id(names)] = None
                file = names.get("__file__") if type(names.get("__file__")) is str else ""
                if name == "__main__" and file:
                    name = file.replace("\\", "/").rpartition("/")[2].removesuffix(".py")
                if not name.startswith("_haltpoint"):
                    items = [each for each in list(names.items()) if type(each[0]) is str]
                    is_own = name == "__main__" or (file and self._is_own(file))
                    (own if is_own else others).extend((f"{name}.{key}", value) for key, value in items)
        self._holders[id(sys.modules)] = None
        own_locals = list(ended)
        other_locals: Roots = []
        for innermost in sys._current_frames().values():
            frames = list(callers(innermost))
            for frame in reversed(frames):
                code = frame.f_code
                if is_ours(code.co_filename) and "profiler" in code.co_filename[-30:]:
                    break
                if code.co_flags & 1 and not is_ours(code.co_filename):
                    found = local_roots(code.co_name, endings.variables(frame))
                    (own_locals if self._is_own(code.co_filename) else other_locals).extend(found)
            del frames, frame, innermost  # Our own frame is among them.
        return [own, own_locals, others + other_locals]

    def _walk(self, roots: Roots, used: Callable[[], float], share: float) -> None:
        holders, queue = self._holders, deque[object]()
        for name, value in roots:
            if id(value) not in holders:
                holders[id(value)], self._root_names[id(value)] = None, name
                queue.append(value)
        limit = len(holders) + _MAX_OBJECTS
        for turn in count():
            if not queue or len(holders) > limit or (turn % 64 == 63 and used() > share):
                return
            value = queue.popleft()
            kind = type(value)
            if id(kind) in _NOT_ENTERED:
                continue
            for stack, _ in self._origins.of(value):
                if stack in self._wanted:
                    self._found.setdefault(stack, []).append(value)
            children = get_referents(value)
            if len(children) > _WIDTH:
                # An odd step takes both a dict's keys and its values. The newest items are the last.
                children = children[:: -(len(children) // _WIDTH | 1)]
            for child in children:
                if id(child) not in holders and child is not kind:
                    holders[id(child)] = value
                    queue.append(child)

    def _path(self, value: object) -> list[object]:
        path = [value]
        while (holder := self._holders[id(path[-1])]) is not None:
            path.append(holder)
        return path[::-1]

    def _commonest(self, stack: Stack, found: list[object]) -> str:
        """The chain of the kind that leads to most objects. An instance counts for more than its parts."""
        weights: Counter[tuple[int, ...]] = Counter()
        examples = {}
        for value in found[:: len(found) // _ENOUGH + 1]:
            path = self._path(value)
            made = (index for index, each in enumerate(path) if self._origins.of_itself(each) == stack)
            del path[max(next(made, len(path)), 1) + 1 :]
            shape = (id(path[0]), *(id(type(each)) for each in path[:_MAX_STEPS]))
            is_builtin = guarded.full_name(type(path[-1])).startswith("builtins.")
            weights[shape] += 1 if is_builtin else 3
            examples[shape] = path
        text = self._worded(examples[weights.most_common(1)[0][0]])
        return masking.mask(text) if preview.redact else text

    def _worded(self, path: list[Any]) -> str:
        steps = [self._root_names[id(path[0])]]
        index = 0
        while index < len(path):
            value, rest = path[index], path[index + 1 : index + 4]
            name, skipped = self._edge(value, rest) if rest else ("", 0)
            if " (local of " in name:
                steps = [name]
            elif (
                name and index == 0 and "(" not in steps[0] and issubclass(type(value), (type, FunctionType))
            ):
                steps[0] += name
            elif type(value) is not CellType:
                steps.append(_label(value) + name)
            index += 1 + skipped
        if len(steps) > _MAX_STEPS:
            steps[4:-2] = ["..."]
        return " -> ".join(step[:80] for step in steps)

    def _edge(self, value: Any, rest: list[Any]) -> tuple[str, int]:
        """How a value refers to what follows, and how many of those are only its own plumbing."""
        frame = value if type(value) is FrameType else None
        if type(value) is CoroutineType or type(value) is GeneratorType:
            frame = value.cr_frame if type(value) is CoroutineType else value.gi_frame
        if frame is not None and self._is_own(frame.f_code.co_filename):
            names = local_roots(frame.f_code.co_name, endings.variables(frame))
        else:
            names = list(_parts(value))
        for skipped, child in enumerate(rest):
            for name, part in names:
                if part is child:
                    return name, skipped
            if not any(type(child) is kind for kind in (dict, tuple, CellType)):
                break
        return "", 0


def _parts(value: Any) -> Iterator[tuple[str, object]]:
    if type(value) is FunctionType:
        code, defaults = value.__code__, value.__defaults__ or ()
        pairs = [*zip(code.co_varnames[: code.co_argcount][::-1], defaults[::-1])]
        for name, default in pairs + list((value.__kwdefaults__ or {}).items()):
            yield f" (default of {name})", default
        for name, cell in zip(code.co_freevars, value.__closure__ or ()):
            yield from ((f" (closure's {name})", each) for each in get_referents(cell))
    if issubclass(type(value), type):
        parts = list(guarded.namespace(value).items())
    else:
        parts = [] if type(value) is MethodType else guarded.attributes(value, 200)
    yield from ((f".{name}", part) for name, part in islice(parts, 500) if type(name) is str)


def _label(value: Any) -> str:
    kind = type(value)
    if kind is MethodType and type(value.__func__) is FunctionType:
        return f"method {value.__func__.__name__}"
    if kind is FunctionType:
        return f"function {value.__name__}"
    if issubclass(kind, type):
        return f"class {type_name(value)}"
    if guarded.full_name(kind) == "functools._lru_cache_wrapper":
        return f"lru_cache[{kind.cache_info(value)[3]:,}]"
    for base in _CONTAINERS:
        if any(base is each for each in guarded.bases(kind) or ()):
            return f"{type_name(kind)}[{base.__len__(value):,}]"
    return type_name(kind)
