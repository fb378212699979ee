"""Arrays, tensors and tables, values that are asked for by name, and where two values first differ."""

import os

import pytest

from haltpoint.inside.differences import first_difference
from haltpoint.inside.preview import preview
from tests.support import needs

pytestmark = pytest.mark.anyio


async def test_a_merge_that_adds_rows_and_a_change_in_place_are_shown(agent, write):
    source = """
        import pandas as pd
        def join(sales, shops):
            sales = sales.merge(shops, on="shop")
            sales.loc[500, "sum"] = None
            len(sales)
        sales = pd.DataFrame({"shop": [7] * 26 + [1] * 974, "sum": map(float, range(1000))})
        join(sales, pd.DataFrame({"shop": [1, 7, 7], "town": ["a", "b", "c"]}))
    """
    runtime = needs.python_with("pandas")
    answer = await agent("@trace_call", program=write("p.py", source), function="join", runtime=runtime)
    merged, changed, read = ([each["value"] for each in step.get("changed", ())] for step in answer["steps"])
    assert "DataFrame[1000x2] {'shop': int64 1..7, 'sum': float64 0.0..999.0}" in str(answer)
    assert merged[0].startswith("DataFrame[1026x3] {")
    assert changed[0].startswith("DataFrame[1026x3] missing(sum=1) {")
    assert not read


async def test_polars_is_summed_up_and_no_code_of_the_program_runs(agent, write):
    source = """
        import pandas as pd, polars as pl
        def ran(*_):
            print("RAN")
        class Loud:
            __eq__ = __hash__ = __ne__ = ran
        class Own(pd.DataFrame):
            shape = dtypes = property(ran)
        def edit(table, lazy, own):
            table[3, "n"] = None
            return lazy, own
        table = pl.DataFrame({"n": range(10), "x": [0.5, float("nan")] * 5})
        edit(table, table.lazy().map_batches(ran), Own({"o": [Loud(), None]}))
    """
    runtime = needs.python_with("pandas", "polars")
    text = await agent.text("@trace_call", program=write("p.py", source), function="edit", runtime=runtime)
    assert "table=DataFrame[10x2] missing(n=1, x=5) {'n': Int64 0..9, 'x': Float64 0.5..0.5}" in text
    assert "lazy=<LazyFrame, not collected>" in text
    assert "own=Own[2x1] missing(o=1) {'o': object [Loud(), None]}" in text
    assert "RAN" not in text


async def test_a_tensor_is_summed_up_unseen_by_its_subclass(agent, write):
    runtime = os.environ.get("HALTPOINT_TEST_TORCH_PYTHON")
    if not runtime:  # At over 1 GB, not even CI has it.
        pytest.skip("PyTorch is not installed (HALTPOINT_TEST_TORCH_PYTHON)")
    source = """
        import torch
        class Loud(torch.Tensor):
            @classmethod
            def __torch_function__(cls, *_, **__):
                print("RAN")
        def spoil(weights, loud):
            weights.data[70] = torch.nan
        spoil(torch.ones(100, requires_grad=True), torch.ones(2).as_subclass(Loud))
    """
    text = await agent.text("@trace_call", program=write("p.py", source), function="spoil", runtime=runtime)
    assert "weights=Tensor float32[100] requires_grad min=1.0 max=1.0 nan=1" in text
    assert "loud=Loud float32[2] min=1.0" in text
    assert "RAN" not in text


async def test_a_recording_has_each_change_in_place(agent, write):
    source = """
        import numpy as np, pandas as pd
        def main():
            grid, held = np.arange(100), {"table": pd.DataFrame({"x": np.ones(50)})}
            grid[50] = 7
            held["table"].loc[9, "x"] = None
            grid[60] = -1
            1 / 0
        main()
    """
    runtime = needs.python_with("pandas")
    await agent("launch", program=write("p.py", source), record=True, runtime=runtime, timeout_ms=60_000)
    assert (await agent.value("grid")).startswith("int64[100] min=-1 max=99")
    listed = (await agent("history", name="grid"))["changes"]
    assert [each["line"] for each in listed] == [3, 4, 6]  # The first change leaves the summary as it was.
    last = (await agent("history", name="held['table']"))["changes"][-1]
    assert (last["line"], last["new"][:28]) == (5, "DataFrame[50x1] missing(x=1)")


async def test_a_value_asked_for_by_name_is_whole_and_a_broken_expect_says_where(agent, write):
    program = write("p.py", "got = list(range(100, 140))\nwant = [*got[:30], 0, *got[31:]]\npass\n")
    text = await agent.text(
        "@trace_values", program=program, at="p.py:3", expressions=["got"], expect="got == want"
    )
    assert f"got: {list(range(100, 140))}" in text
    assert "first difference: [30]: 130 != 0" in text


@pytest.mark.parametrize("check", ["assert rows(4) == rows(5)", "self.assertEqual(rows(4), rows(5))"])
async def test_a_failed_test_says_where_its_results_first_differ(agent, write, check):
    source = f"""
        import unittest
        def rows(last):
            return [{{"id": n, "qty": last if n == 37 else 1}} for n in range(50)]
        class Test(unittest.TestCase):
            def test_rows(self):
                {check}
    """
    text = await agent.text("@diagnose", test=write("test_p.py", source), runtime=needs.python_with("pytest"))
    assert "first difference: [37]['qty']: 4 != 5" in text


async def test_tables_differ_at_a_cell(agent, write):
    source = """
        import pandas as pd
        one = pd.DataFrame({"a": [None, *range(3000)], "b": "x"})
        two = one.copy()
        two.loc[2500, "b"] = "y"
        pd.testing.assert_frame_equal(one, two)
    """
    text = await agent.text("@diagnose", program=write("p.py", source), runtime=needs.python_with("pandas"))
    assert "first difference: row 2500 column 'b': 'x' != 'y'" in text


async def test_texts_that_another_language_prints_are_compared(agent, write):
    needs.program("node")
    source = "const a = 'word '.repeat(12);\nthrow new Error(`expected: ${a}cat, got: ${a}cot`);\n"
    text = await agent.text("@diagnose", program=write("p.js", source))
    assert "first difference: as printed, index 61: …' word word cat' != …' word word cot'" in text


class Anything:
    def __eq__(self, other):
        raise AssertionError

    __hash__ = None


@pytest.mark.parametrize(
    ("left", "right", "found"),
    [
        (
            "a\n" * 20 + "b",
            "a\n" * 20,
            r"index 40 (line 21): …'a\na\na\na\na\na\nb' != …'a\na\na\na\na\na\n'",
        ),
        ({"k": [0] * 20}, {"k": [0] * 21}, "['k'][20]: (absent) != 0 (lengths 20 and 21)"),
        (set(range(30)), set(range(1, 31)), "only left {0}, only right {30}"),
        ([Anything(), *range(20)], [0, *range(1, 21)], None),
        ({"n": "x" * 30, "token": "k9Qz7" * 8}, {"n": "x" * 30, "token": "k9Qz7" * 9}, "['token'] index 40"),
        ([1], [2], None),
    ],
)
def test_first_difference(left, right, found):
    assert first_difference(left, right) == found


def test_contents_come_before_the_names_of_nested_classes():
    def made(name, **fields):
        value = type(name, (), {})()
        vars(value).update(fields)
        return value

    order = made("Order", to=made("InternationalPostalAddress", city="Oslo", zip=150), id=4)
    assert preview(order, 50) == "Order(to=(city='Oslo', zip=150), id=4)"
