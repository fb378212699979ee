"""What is read from source text, with no debugger."""

import pytest

from haltpoint.languages.registry import outline
from haltpoint.languages.syntax import tree


@pytest.fixture
def read(tmp_path):
    def read(suffix, source):
        (tmp_path / f"a.{suffix}").write_text(source, encoding="utf-8")
        return outline(str(tmp_path / f"a.{suffix}"))

    return read


def written(paths):
    return ["".join(each) for each in paths]


@pytest.mark.parametrize(
    ("suffix", "line", "used"),
    [
        ("c", 'struct node *n = find(p->next, "a b", items[i + 1]); // c', ["p->next", "items[i + 1]", "i"]),
        ("cpp", "total += stock.take(count++) * std::max(a, b);", ["total", "stock", "count", "a", "b"]),
        ("go", "sum, err := pkg.Add(c.items[k], `x`)", ["pkg", "c.items[k]", "k"]),
        (
            "rs",
            'let n = self.items.len() + low..high; println!("{size}");',
            ["self.items", "low", "high", "size"],
        ),
        (
            "js",
            "const s = `${user?.name}: text` + this.#size + f(/a b/, t);",
            ["user?.name", "this.#size", "t"],
        ),
        ("rb", '@total += order.price * $rate # "why', ["@total", "order", "$rate"]),
    ],
)
def test_a_line_uses_values_and_never_calls(read, suffix, line, used):
    assert written(read(suffix, line).statement(1).used) == used


@pytest.mark.parametrize(
    ("suffix", "source", "owners", "lines"),
    [
        ("c", "int add(int);\nstatic int *\nadd(int a)\n{\n  return add(a);\n}", (), (3, 6)),
        ("cpp", "int Cart::add(int a) const {\n  if (add(a)) { }\n}", ("Cart",), (1, 3)),
        ("go", "func (c *Cart) add(v interface{}) struct{} {\n\treturn '}'\n}", ("Cart",), (1, 3)),
        (
            "rs",
            "impl<T> Sum for Cart<T> {\n    fn add<'a>(&'a self) -> [u8; 2] {\n    }\n}",
            ("Cart",),
            (2, 3),
        ),
        ("js", "class Cart {\n  async add({ a }) {\n    add(a);\n  }\n}", ("Cart",), (2, 4)),
        ("js", "add(1);\nconst add = (\n  a,\n) => {\n};", (), (2, 5)),
        ("js", "Cart.prototype.add = function (a) {\n};", ("Cart",), (1, 2)),
        ("rb", "class Cart\n  def self.add(a)\n    1\n  rescue\n    2\n  end\nend", ("Cart",), (2, 6)),
    ],
)
def test_a_definition_is_told_from_calls_and_declarations(read, suffix, source, owners, lines):
    (function,) = read(suffix, source).functions("add")
    assert (function.owners, (function.first, function.last)) == (owners, lines)


def marked(source):
    """The numbers of the lines that end in two spaces."""
    return [number for number, line in enumerate(source.split("\n"), 1) if line.endswith("  ")]


@pytest.mark.parametrize(
    ("suffix", "source", "used", "assigned"),
    [
        ("c", "int error = range - match;", ["range", "match"], ["error"]),
        ("cpp", "{ std::lock_guard<std::mutex> guard(mutex); }", ["mutex"], []),
        ("go", "class.n += int32(new) + this", ["class.n", "new", "this"], ["class.n"]),
        ("rs", 'assert_eq!(a.b[i], f(new), "{int:?} {{x}}");', ["a.b[i]", "i", "new", "int"], []),
        ("ts", "range[i++] = f<T>({ error, key: größe });", ["range", "i", "error", "größe"], ["i"]),
        ("rb", 'order.total = "#{int}"', ["order", "int"], []),
        ("cs", "List<Item> all = this.items[i].Take(range);", ["this.items[i]", "i", "range"], ["all"]),
        ("zig", "total += order.price;", ["total", "order.price"], ["total"]),
    ],
)
def test_only_a_language_s_own_keywords_are_no_variables(read, suffix, source, used, assigned):
    statement = read(suffix, source).statement(1)
    assert (written(statement.used), written(statement.assigned)) == (used, assigned)


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        ("c", "int f() {\n  if (a &&  \n      b)  \n    c();\n}"),
        ("js", "a();\nb = c  \n  ? d  \n  : e(() => {  \n  f();\n});"),
        ("go", "func f() {\n\tg(a,  \n\t\tb)  \n\th()\n}"),
        ("rs", "fn f() {\n    let a = b  \n        .c();  \n    d\n}"),
        ("rb", "def f\n  a = b +  \n    c  \nend"),
    ],
)
def test_a_statement_spans_its_lines_without_its_block(read, suffix, source):
    lines, code = marked(source), read(suffix, source)
    assert {(each.first, each.last) for each in map(code.statement, lines)} == {(lines[0], lines[-1])}


@pytest.mark.parametrize(
    ("suffix", "source", "facts"),
    [
        ("c", "void *f(int a) {}", {"returns_nothing": False, "parameters": {"a"}}),
        ("c", "void f(void) {\n  each(a, b) {\n  }\n}", {"returns_nothing": True, "name": "f"}),
        ("go", "func f(a int) (n int, e error) {}", {"named_results": {"n", "e"}}),
        ("rs", "fn f(g: impl Fn() -> i32) {}", {"returns_nothing": True}),
        ("rs", "async fn f() -> Vec<u8> {}", {"has_plain_result": False, "is_async": True}),
        ("js", "function f() { g(() => { return 1; }); }", {"returns_nothing": True, "name": "f"}),
        ("js", "async function* f() {}", {"is_async": True, "is_generator": True, "returns_nothing": False}),
        ("js", "it('adds up', () => {\n});", {"test_title": "adds up"}),
        ("js", "/*é😀*/ f = () => {};", {"body": (1, 20)}),
        ("tsx", "const f = (p: P) => <a>{p.x} don't</a>;", {"name": "f", "returns_nothing": False}),
        ("cs", "class A { async void F(int a) {} }", {"is_async": True, "returns_nothing": True}),
    ],
)
def test_a_function_is_described(read, suffix, source, facts):
    code = read(suffix, source)
    function = code.function_at(min(2, code.length))
    assert {name: getattr(function, name) for name in facts} == facts


@pytest.mark.parametrize(
    ("suffix", "source", "returned"),
    [
        ("c", "int f() {\n  g();\n  return a +\n    1;\n}", {3: "a + 1", 4: "a + 1"}),
        (
            "rs",
            "fn f() -> u8 {\n  g();\n  match a {\n    1 => b,\n    _ => return c,\n  }\n}",
            {4: "b", 5: "c"},
        ),
        (
            "rb",
            "def f\n  return 1 if a\n  if b\n    c\n  end\n  d\nrescue\n  e\nend",
            {2: "1", 6: "d", 8: "e"},
        ),
    ],
)
def test_what_a_line_returns(read, suffix, source, returned):
    code = read(suffix, source)
    assert {n: found.text for n in range(1, code.length + 1) if (found := code.returned(n))} == returned


@pytest.mark.parametrize(
    ("suffix", "body", "held"),
    [
        ("go", "s.a.Lock()\ndefer s.a.Unlock()\nb.RLock()\nb.RUnlock()", ["s.a"]),
        ("go", "a.Lock()\nif x {\na.Unlock()\nreturn\n}", ["a"]),
        ("rs", "let g = a.lock().unwrap();\nlet h = b.read()?;\ndrop(h);\nc.lock().unwrap().push(1);", ["a"]),
        ("rs", "{\nlet g = a.lock().unwrap();\n}\nlet _ = b.lock();\nlet n = c.lock().unwrap().len();", []),
    ],
)
def test_a_lock_is_held_until_it_is_released(read, suffix, body, held):
    code = read(suffix, f"{'func' if suffix == 'go' else 'fn'} f() {{\n{body}\nwait();\n}}")
    assert code.held_locks(code.length - 1) == held


def test_a_spawned_closure_holds_none_of_its_parent_s_guards(read):
    code = read(
        "rs", "fn f() {\nlet g = a.lock();\nthread::spawn(move || {\nlet h = b.lock();\nwait();\n});\n}"
    )
    assert code.held_locks(5) == ["b"]


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        ("js", "try {  \n  a();  \n} catch {  \n  b();\n}\ntry {\n  c();\n} finally {}"),
        ("js", "assert.throws(() => {  \n  a();  \n});  \nexpect(b).toThrow();  \nc();"),
        ("js", "a().then(() => {  \n  b();  \n}).catch(() => {  \n  c();\n});"),
        ("cpp", "void f() {\n  try { a(); } catch (...) {}  \n  b();\n}"),
        ("rs", "fn f() {\n  panic::catch_unwind(|| a());  \n  b();\n}"),
    ],
)
def test_a_line_is_guarded_where_its_errors_are_caught(read, suffix, source):
    code = read(suffix, source)
    assert list(filter(code.is_guarded, range(code.length + 2))) == marked(source)


@pytest.mark.parametrize(
    ("suffix", "source", "first", "is_module"),
    [
        ("js", "#!/bin/node\n'use strict';\nasync function f() {\nawait g();\n}\nlet a;\n  f();", 7, False),
        (
            "ts",
            "import a from 'a';\ninterface B {}\ntype C = B;\nexport class D {}\nexport const e = 1;",
            5,
            True,
        ),
        ("js", "const a = await f();", 1, True),
        ("js", "/*\nimport a from 'a';\n*/", None, False),
    ],
)
def test_how_a_script_is_loaded(read, suffix, source, first, is_module):
    code = read(suffix, source)
    assert (code.first_statement(), code.is_module()) == (first, is_module)


def test_a_local_is_unassigned_until_its_line_has_run(read):
    code = read("c", "int f(int a) {\n  // b\n  int b = a;\n  for (int i = 0; ; ) {}\n}")
    assigned = {line: [name for name in "abiz" if code.is_assigned(name, line)] for line in (3, 4)}
    assert assigned == {3: ["a", "z"], 4: ["a", "b", "i", "z"]}


@pytest.mark.parametrize("suffix", ["c", "cpp", "cs", "go", "js", "ts", "rb", "rs", "unknown"])
@pytest.mark.parametrize(
    "source",
    ["", "\0é{)\"'", "f(" * 1200 + "a" + ")" * 1200, "f() {\n" * 1200, "a" + ".a" * 1200],
    ids=["empty", "garbage", "deep", "unclosed", "long"],
)
def test_any_text_can_be_asked_about(read, monkeypatch, suffix, source):
    monkeypatch.setattr(tree, "PARSE_SECONDS", 0.2)
    code = read(suffix, source)
    for line in (-1, 0, 1, code.length, code.length + 1):
        statement = code.statement(line)
        assert len(statement.used) + len(statement.assigned) + len(statement.locks) <= len(source)
        for question in (
            code.function_at,
            code.returned,
            code.held_locks,
            code.loops_around,
            code.is_guarded,
        ):
            question(line)
    assert all(each.name == "f" for each in code.functions("f"))


def test_parsing_ends_when_its_time_is_up(read, monkeypatch):
    monkeypatch.setattr(tree, "PARSE_SECONDS", 0.02)
    code = read("js", "function f() {}\n" * 500_000)
    assert (code.function_at(1).name, code.function_at(code.length)) == ("f", None)
