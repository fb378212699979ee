"""What a failed Go test shows."""

import pytest

from haltpoint.adapters.dlv_values import contents_first
from haltpoint.evidence.compare.expectation import expected_and_actual
from tests.support import needs
from tests.support.agent import values

pytestmark = pytest.mark.anyio
SLOW = {"timeout_ms": 110_000}


@pytest.fixture
def package(write):
    needs.debugger("dlv")
    write("go.mod", "module example.com/shop\ngo 1.21\n")
    return lambda text: write("shop_test.go", f'package shop\nimport "testing"\n{text}\n')


async def test_a_table_test_shows_its_subtest_and_its_row(ask, package):
    package("""func TestLength(t *testing.T) {
        for _, tc := range []struct { name, in string; want int }{{"one", "a", 1}, {"two words", "a b", 2}} {
            t.Run(tc.name, func(t *testing.T) {
                if len(tc.in) != tc.want {
                    t.Errorf("got %d, want %d", len(tc.in), tc.want)
                }
            })
        }
    }""")
    answer = await ask("diagnose", test="TestLength", **SLOW)
    assert answer["verdict"] == "failed test: TestLength/two_words: got 3, want 2"
    assert values(answer["frames"][0])["tc"] == '{name: "two words", in: "a b", want: 2}'


async def test_a_value_that_is_asked_for_is_not_cut(ask, package):
    package(f'func TestText(t *testing.T) {{\n text := "{"word " * 60}end"\n t.Log(text)\n}}')
    answer = await ask("trace_values", test="TestText", at=["shop_test.go:5"], expressions=["text"], **SLOW)
    assert 'word end"' in str(answer["values"])


async def test_a_race_under_the_debugger_shows_both_accesses(ask, package):
    needs.program("cc")
    package("""func add(n *int) { *n++ }
    func TestAdd(t *testing.T) {
        n, done := 0, make(chan bool)
        go func() { add(&n); done <- true }()
        add(&n)
        <-done
    }""")
    answer = await ask("diagnose", test="TestAdd", adapter_args={"buildFlags": "-race"}, **SLOW)
    assert answer["verdict"].startswith("failed test: TestAdd: data race: ")
    assert answer["verdict"].count("in add (shop_test.go:3)") == 2
    assert answer["related"][0]["title"].startswith("earlier ")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("struct { a/b.x struct { a/b.y int } } {x: struct { a/b.y int } {y: 1}}", "{x: {y: 1}}"),
        ('b.U {At: *b.Place {City: "x: b.T {"}, Next: *b.U nil}', 'b.U {At: {City: "x: b.T {"}, Next: nil}'),
        ('b.U {M: map[string]int ["x": 1, ], S: []int len: 1, cap: 1, [2]}', 'b.U {M: ["x": 1], S: [2]}'),
    ],
)
def test_contents_come_before_types(text, shown):
    assert contents_first(text) == shown


@pytest.mark.parametrize(
    ("message", "sides"),
    [
        ("got 1, want 2; got 3, want 4", ("2", "1")),
        ("Sum(1) = 1; want 2; Sum(2) = 3; want 4", ("2", "1")),
        ("n = 7 is odd; got 3, want 4", ("4", "3")),
        ("want 1; got 2; want 3; got 4", ("1", "2")),
        ('got "a; b", want "a; c"; done', ('"a; c"', '"a; b"')),
    ],
)
def test_joined_messages_are_read_one_at_a_time(message, sides):
    assert expected_and_actual(message, "") == sides


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("b.U {B: []uint8 len: 3, cap: 3, [34,195,169]}", 'b.U {B: b"\\"é"}'),
        ("b.U {B: []uint8 len: 2, cap: 2, [0,104]}", "b.U {B: [0,104]}"),
        ("b.U {B: []uint8 len: 9, cap: 9, [104,105,...+7 more]}", 'b.U {B: b"hi"...+7 more}'),
        ("b.U {D: interface {}(string) *(*interface {})(0x71), N: 1}", "b.U {D: string(…), N: 1}"),
        ("b.U {D: interface {} nil, S: map[int]struct {} nil}", "b.U {D: nil, S: nil}"),
        ("b.U {mu: sync.Mutex {state: 1, sema: 0}, N: 1}", "b.U {mu: {state: 1, …}, N: 1}"),
        ('b.U {S: "mu: sync.Mutex {"}', 'b.U {S: "mu: sync.Mutex {"}'),
    ],
)
def test_bytes_interfaces_and_locks_are_readable(text, shown):
    assert contents_first(text) == contents_first(shown) == shown


async def test_a_versioned_package_shows_its_name_and_its_own_fields(ask, package, write):
    write("go.mod", "module example.com/shop/v2\ngo 1.21\n")
    package("""import ("context"; "sync")
    type pool struct { mu sync.Mutex; rw sync.RWMutex; ctx context.Context; wg sync.WaitGroup; size int }
    func TestPool(t *testing.T) {
        ctx, cancel := context.WithCancel(context.Background())
        defer cancel()
        var held any = &pool{ctx: ctx, size: 3}
        data, password := []byte("hello"), []byte("hunter" + "22")
        t.Fatal(held != nil, len(data), len(password))
    }""")
    frame = (await ask("diagnose", test="TestPool", **SLOW))["frames"][0]
    shown = values(frame)
    assert frame["name"] == "shop.TestPool"
    assert shown["held"].endswith("{mu: {…}, rw: {…}, ctx: context.cancelCtx(…), wg: {…}, size: 3}")
    assert (shown["data"], shown["ctx"]) == ('len 5 b"hello"', "context.cancelCtx(…)")
    assert "hunter" not in shown["password"]
