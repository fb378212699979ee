"""What is read from source text, with no debugger."""

import pytest

from haltpoint.evidence.debugged.source import outline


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
