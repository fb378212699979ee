"""Hits collected inside Node or Ruby, by a breakpoint's condition that writes each one to a file.

The program then stops only for the first failure of `expect`, and in a process that has no recorder yet.
A line of the file is JSON: the site's number, the outcome of `when`, and for a hit the outcome of `expect`
and each value. An outcome is a boolean or an error's text; a value is a type and a text, or an error's text.
"""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from haltpoint.adapters.base import Adapter
from haltpoint.adapters.js_debug import JsDebug
from haltpoint.adapters.rdbg import Rdbg
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.session.reading import Reader


class _Dialect(NamedTuple):
    install: str
    """Gives 1 if it has installed the recorder, and 0 if that was there. PATH is the file."""
    call: str
    deferred: str


_NODE = _Dialect(
    """((key) => {
  if (globalThis[key]) return 0;
  const load = (name) => process.getBuiltinModule?.(name) ?? process.mainModule.require(name);
  const {openSync, writeSync} = load('fs'), {inspect} = load('util'), file = openSync(PATH, 'a');
  const style = {depth: 1, breakLength: Infinity, compact: true, customInspect: false, maxArrayLength: 20,
    maxStringLength: 2000};
  const attempt = (read) => { try { return read(); } catch (error) { return String(error).slice(0, 200); } };
  const show = (value) => [
    typeof value === 'object' ? Object.prototype.toString.call(value).slice(8, -1) : typeof value,
    (Array.isArray(value) ? `(${value.length}) ` : '') + inspect(value, style).slice(0, 2000)];
  let failed = false;
  Object.defineProperty(globalThis, key, {value(site, when, expect, ...values) {
    const row = [site, attempt(() => !!when())];
    if (row[1] === true) row.push(attempt(() => !!expect()), ...values.map((v) => attempt(() => show(v()))));
    writeSync(file, JSON.stringify(row) + '\\n');
    return row[1] === true && row[2] !== true && !failed && (failed = true);
  }});
  return 1;
})(Symbol.for('haltpoint'))""",
    "(globalThis[Symbol.for('haltpoint')]?.(ARGUMENTS) ?? true)",
    "() => (CODE\n)",
)
_RUBY = _Dialect(
    """::Haltpoint.respond_to?(:record) ? 0 : ::File.open(PATH, 'a').then { |file|
  failed = false
  attempt = ->(&read) { begin; read.call; rescue ::StandardError, ::ScriptError => error
    ::Haltpoint.explain(error)[0, 200]; end }
  show = ->(value) { [::Haltpoint::Values.ask(value, :class).to_s, ::Haltpoint::Values.preview(value, 100)] }
  ::Haltpoint.define_singleton_method(:record) { |site, filter, expect, *values|
    row = [site, attempt.call { !!filter.call }]
    row << attempt.call { !!expect.call } if row[1] == true
    values.each { |value| row << attempt.call { show.call(value.call) } } if row[1] == true
    file.syswrite(::JSON.generate(row) + "\\n")
    row[1] == true && row[2] != true && !failed && (failed = true)
  }
  1
}""",
    "(::Haltpoint.respond_to?(:record) ? ::Haltpoint.record(ARGUMENTS) : true)",
    "-> { CODE\n}",
)


class Rows:
    """The file of recorded passes."""

    def __init__(self, file: Path) -> None:
        self._file = file
        file.touch()
        self._rows = file.open("rb")

    def rows(self) -> Iterator[list[Any]]:
        """Those that are unread at this moment. The program may write faster than we read."""
        end = os.fstat(self._rows.fileno()).st_size
        while self._rows.tell() < end:
            if not (line := self._rows.readline()).endswith(b"\n"):
                self._rows.seek(-len(line), 1)
                return
            yield json.loads(line.decode("utf-8", "replace"))

    def skip(self) -> int:
        """Gives up on the unread rows, and counts them."""
        return sum(1 for _ in self._rows)

    def close(self) -> None:
        self._rows.close()


class InProgram(Rows):
    def __init__(self, dialect: _Dialect, file: Path) -> None:
        super().__init__(file)
        self._dialect = dialect

    @classmethod
    def of(cls, adapter: Adapter) -> "InProgram | None":
        dialect = _NODE if isinstance(adapter, JsDebug) else _RUBY if isinstance(adapter, Rdbg) else None
        if dialect is None or adapter.is_remote or adapter.target.connect:
            return None
        return cls(dialect, adapter.host.scratch() / "hits.jsonl")

    async def install(self, reader: Reader, frame: Body) -> bool | None:
        """Whether the process lacked the recorder. None if it cannot have one."""
        path = json.dumps(str(self._file), ensure_ascii=False)
        script = self._dialect.install.replace("PATH", path.replace("#", "\\#"))
        try:
            return bool((await reader.evaluate(script, frame))["value"] == "1")
        except Refused:
            return None

    def condition(self, site: int, when: str | None, expect: str | None, expressions: Sequence[str]) -> str:
        codes = [when or "true", expect or "true", *expressions]
        listed = ", ".join(self._dialect.deferred.replace("CODE", each) for each in codes)
        return self._dialect.call.replace("ARGUMENTS", f"{site}, {listed}")
