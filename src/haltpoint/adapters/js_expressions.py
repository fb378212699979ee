"""Rewrites JavaScript as its source spells it into what V8 can evaluate in the compiled, stopped program."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from haltpoint.core.sources import source_lines
from haltpoint.inside.boot import FOLDER as INSIDE

RECORDER = "globalThis[Symbol.for('haltpoint')]"
"""The function that a trace's conditions call."""
ONLY_NODE = "_HALTPOINT_ONLY_NODE"
"""Set for `inside/node/environment.cjs` if children that are not Node are to be left alone."""
_SETTLED = Path(INSIDE, "node", "settled.cjs").read_text(encoding="utf-8")
_TEXT = re.compile(r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\"""")
_NAME = re.compile(r"(?<![\w$#])(?:(?<=\.\.\.)|(?<!\.))[A-Za-z_$][\w$]*")
_AWAIT = re.compile(r"(?<![\w$.])await\b\s*")
_OPERAND_PART = re.compile(r"\s*\??\.(?:\s*#?[\w$]+|(?=[(\[]))")
_IMPORT = re.compile(r"""(?m)^[ \t]*import\s+(?!type\s+[\w{*])(?:([^'";()]+?)\s*from\s*)?['"]([^'"]+)['"]""")
# `held` has what each of a compiler's names holds. `index` is the import's place, if vite has kept them all.
_LOOK_UP = """((name, key, own, held, vite, index, count) => {
  const read = (get) => { try { return [get()]; } catch { return []; } };
  const plain = read(own);
  if (plain.length && !(name in globalThis && plain[0] === globalThis[name])) return plain[0];
  const numbered = vite.flatMap(read), isCounted = numbered.length === count;
  const likely = isCounted ? [numbered[index]] : key && key !== 'default' ? numbered : [];
  const having = [...held.flatMap(read), ...likely].filter((each) => !key || key in Object(each));
  const values = [...new Set(having.map((each) => (key ? each[key] : each)))];
  if (values.length === 1 || plain.length) return values.length === 1 ? values[0] : plain[0];
  throw new ReferenceError(`the compiler has renamed or dropped the import ${name}. Write ` +
    `${numbered.length ? '__vite_ssr_import_N__' : 'MODULE'}${key ? '.' + key : ''}, by the name that ` +
    "this frame's outer scopes have for its module.");
})"""


class _Import(NamedTuple):
    name: str
    key: str
    """What the module exports it as. Empty for the whole module."""
    module: str
    position: int
    """Its statement's place among the file's imports."""


def _without_texts(code: str) -> str:
    return _TEXT.sub(lambda found: "0" * len(found[0]), code)


def _imports(statements: list[tuple[str, str]]) -> Iterator[_Import]:
    for index, (clause, module) in enumerate(statements):
        outside, _, inside = re.sub(r"(?s)//[^\n]*|/\*.*?\*/", "", clause).partition("{")
        for words in map(str.split, outside.replace("*", "* ").split(",")):
            if words:
                yield _Import(words[-1], "" if words[0] == "*" else "default", module, index)
        for words in map(str.split, inside.partition("}")[0].split(",")):
            if len(words) in (1, 3):  # The others begin with `type`.
                yield _Import(words[-1], words[0], module, index)


def _holders(module: str, count: int) -> list[str]:
    """What esbuild, tsc, Babel and webpack call a module."""
    path = PurePosixPath(module)
    stems = (path.stem, path.name, *([path.parent.name] if path.stem == "index" else ()))
    names = []
    for word in dict.fromkeys(re.sub(r"\W+", "_", each).strip("_") for each in stems):
        camel = re.sub(r"_(\w)", lambda found: found[1].upper(), word)
        names += [f"import_{word}", f"import_{word}2", f"{word}_1", f"{word}_2", f"_{camel}", f"_{camel}2"]
    whole = re.sub(r"\W+", "_", module)
    # A compiler may have added imports of its own, as for JSX.
    names += [f"{whole}__WEBPACK_IMPORTED_MODULE_{number}__" for number in range(count + 8)]
    return list(filter(str.isidentifier, names))


def _with_default(holder: str) -> str:
    """webpack holds a CommonJS module as it is, and that is its default export."""
    is_raw = "__WEBPACK_" in holder
    return f"({holder}.__esModule ? {holder} : {{default: {holder}}})" if is_raw else holder


def _readers(names: list[str]) -> str:
    return f"[{', '.join(f'() => {each}' for each in names)}]"


def with_imports(expression: str, file: str | None) -> str:
    """An expression in which the names that `file` imports work, whatever a compiler has made of them."""
    statements = _IMPORT.findall("\n".join(source_lines(Path(file)))) if file else []
    used = set(_NAME.findall(_without_texts(expression)))
    wanted = {each.name: each for each in _imports(statements) if each.name in used}
    if not wanted or re.match(r"\s*(var|let|const|if|for|while|try|throw)\b", expression):
        return expression
    count = len(statements)
    vite = _readers([f"__vite_ssr_import_{number}__" for number in range(count + 1)])
    mocked = [f"__vi_import_{number}__" for number in range(count)]
    values = []
    for name, key, module, index in wanted.values():
        holders = _holders(module, count) + (mocked if key not in ("", "default") else [])
        held = _readers([_with_default(each) for each in holders] if key == "default" else holders)
        given = f"{json.dumps(name)}, {json.dumps(key)}, () => {name}, {held}, {vite}, {index}, {count}"
        values.append(f"{_LOOK_UP}({given})")
    return f"(({', '.join(wanted)}) => ({expression.rstrip('; ')}\n))({', '.join(values)})"


def _operand_end(code: str, start: int) -> int:
    """The end of a chain of names, calls and indexes."""
    first = re.compile(r"(?:new\s+)?[\w$]*").match(code, start)
    end, depth = first.end() if first else start, 0
    while end < len(code):
        if not depth and (part := _OPERAND_PART.match(code, end)):
            end = part.end()
        elif depth or code[end] in "([":
            depth += (code[end] in "([{") - (code[end] in ")]}")
            end += 1
        else:
            break
    return end


def without_await(expression: str) -> str:
    """An expression in which each `await` reads a promise that has settled, or else says that it has not."""
    code = _without_texts(expression)
    if re.search(r"\basync\b", code):
        return expression  # Its awaits may be its own function's.
    for found in reversed(list(_AWAIT.finditer(code))):
        end = _operand_end(code, found.end())
        operand = expression[found.end() : end]
        if operand:
            is_new = json.dumps(code[found.end() : end].endswith(")"))
            named = json.dumps("PROMISE" if "\n" in operand else operand)
            call = f"({_SETTLED})({operand}, {is_new}, {named})"
            expression = expression[: found.start()] + call + expression[end:]
            code = code[: found.start()] + f"({'0' * (len(call) - 2)})" + code[end:]
    return expression


def unrenamed(expression: str, file: str | None) -> str:
    """js-debug 1.112 renames a default import to `default`, so imports are hidden from it in `eval`."""
    spelled = with_imports(expression, file)
    code = without_await(spelled)
    return code if spelled == expression else f"eval({json.dumps(code)})"
