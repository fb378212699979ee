"""JavaScript's values."""

import dataclasses
import json
import pathlib
import re

from haltpoint.adapters.js_expressions import RECORDER, unrenamed
from haltpoint.core.frames import StackFrame, Variable
from haltpoint.dap.client import Refused
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.languages.rules.reader import StopReader
from haltpoint.languages.rules.values import MEMBER_CHARS, HitRecorder, ValueRules
from haltpoint.languages.syntax.tree import Path

_SHOWN_MEMBERS = 10
_CLASS_ALONE = re.compile(r"(?!Promise$)[A-Z]\w*(\(\d+\))?")
# A getter is the program's code, unless it is built in, as a Map's size is.
_PROPERTY = (
    "((o,k)=>{{if(Object(k)===k)throw 0;const g=globalThis.process,"
    "t=(g?.getBuiltinModule?.('util')??g?.mainModule?.require('util'))?.types;"
    "for(let p=o;p!=null;p=Object.getPrototypeOf(p)){{"
    "if(t?.isProxy(p))throw 0;const d=Object.getOwnPropertyDescriptor(p,k);"
    "if(d?.get&&!/native code/.test(d.get))throw 0;if(d)break}}return o[k]}})({},{})"
)
_DESCRIBING = pathlib.Path(INSIDE, "node", "values.cjs").read_text(encoding="utf-8")
_PAGE_UTIL = pathlib.Path(INSIDE, "node", "page_util.cjs").read_text(encoding="utf-8")
_IS_PROXY = pathlib.Path(INSIDE, "node", "page_is_proxy.cjs").read_text(encoding="utf-8")
_BINDING = "__haltpointHit"
_IN_NODE = """const load = (name) => process.getBuiltinModule?.(name) ?? process.mainModule.require(name);
  const {openSync, writeSync} = load('fs'), file = openSync(PATH, 'a');
  const write = (line) => writeSync(file, line);"""
_IN_PAGE = f"""const write = globalThis.{_BINDING}, util = {{}}, load = () => util.exports;
  if (!write) throw new Error('no binding');
  delete globalThis.{_BINDING};
  ((module, looksLikeProxy) => {{{_PAGE_UTIL}}})(util, {_IS_PROXY});"""
_INSTALL = """((key) => {
  if (globalThis[key]) return 0;
  PLATFORM
  const module = {};
  ((require) => {DESCRIBING})(load);
  const {counted, engine, errorText, preview} = module.exports, {targetOf} = load('util');
  if (targetOf) engine.slotsOf = (value) => ({'[[Target]]': targetOf(value)});
  const attempt = (read) => { try { return read(); } catch (e) { return errorText(e).slice(0, 200); } };
  const show = (value) => {
    const [type, text, size] = Number.isFinite(value) ? ['number', preview(value)] : counted(value);
    return [type, text[0] === '[' && typeof size === 'number' ? `(${size}) ${text}` : text];
  };
  let failed = false;
  Object.defineProperty(globalThis, key, {value(site, when, expect, ...values) {
    const row = [site, attempt(() => !!when())];
    if (row[1] === true) row.push(attempt(() => !!expect()), ...values.map((v) => attempt(() => show(v()))));
    write(JSON.stringify(row) + '\\n');
    return row[1] === true && row[2] !== true && !failed && (failed = true);
  }});
  return 1;
})(Symbol.for('haltpoint'))""".replace("DESCRIBING", _DESCRIBING)
_RECORDER = HitRecorder(
    _INSTALL.replace("PLATFORM", _IN_NODE), f"({RECORDER}?.(ARGUMENTS) ?? true)", "() => (CODE\n)"
)


class Values(ValueRules):
    not_a_value = r"ƒ |class |global \{"
    size = r"\((\d+)\) \["
    unset_value = "undefined"
    hit_recorder = _RECORDER
    _property = _PROPERTY

    def tidy(self, text: str) -> str:
        return re.sub(r"(?s)\n +at .*", "", text)  # An error's text is its whole stack.

    def is_variable(self, name: str) -> bool:
        return name.isupper() or not name[0].isupper()  # The others are classes.

    def member_expression(self, path: Path, key: str, holder: Variable | None, is_exact: bool) -> str | None:
        if holder is None:
            return None
        if key.startswith("#"):
            return "".join(path)
        reading = self._property.replace("IS_PROXY", _IS_PROXY.replace("{", "{{").replace("}", "}}"))
        return reading.format("".join(path[:-1]), key if path[-1][0] == "[" else json.dumps(key))

    async def completed(self, reader: StopReader, local: Variable) -> Variable:
        """js-debug gives `this` and a result by their class alone."""
        if not (local.reference and _CLASS_ALONE.fullmatch(local.value)):
            return local
        try:
            listed, total = await reader.read_members(local, 0, _SHOWN_MEMBERS)
        except Refused:
            return local
        is_array = local.value.startswith("Array(")
        shown = [
            ("" if is_array else f"{each.name}: ") + self.text_of(reader, each, MEMBER_CHARS)
            for each in listed
            if self.is_worth_showing(each) and (each.name.isdecimal() or not is_array)
        ]
        inner = ", ".join([*shown, "…"] if total > len(listed) else shown)
        text = (
            f"{local.value} [{inner}]" if is_array else f"{local.value} {{{inner}}}".removeprefix("Object ")
        )
        return dataclasses.replace(local, value=text)

    def column_of(self, frame: StackFrame) -> int | None:
        return frame.column


class PageValues(Values):
    _property = _PROPERTY.replace("t?.isProxy(p)", "(IS_PROXY)(Object(p))")
    # The stopped frame may have a `Map` of its own, or an import that js-debug would rename in our code.
    hit_recorder = _RECORDER._replace(
        install=f"(0, eval)({json.dumps(_INSTALL.replace('PLATFORM', _IN_PAGE))})",
        binding=_BINDING,
        spelled=unrenamed,
    )
