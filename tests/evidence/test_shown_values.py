import pytest

from tests.support import needs
from tests.support.agent import values

pytestmark = pytest.mark.anyio


async def test_a_repr_that_reads_a_thread_local_is_not_shown_wrongly(agent, write):
    source = """
        import threading
        state = threading.local()
        class Basket:
            def __repr__(self):
                return f"<Basket {getattr(state, 'items', [])}>"
        class Label:
            def __repr__(self):
                return "<label>"
        state.items = [1, 2]
        basket, label = Basket(), Label()
        1 / 0
    """
    await agent("launch", program=write("p.py", source))
    shown = values(await agent.snap("continue"))
    assert (shown["basket"], shown["label"]) == ("Basket()", "<label>")
    assert await agent.value("repr(basket)") == "'<Basket [1, 2]>'"


async def test_a_numpy_array_changed_in_place_is_shown_with_its_range(agent, write):
    source = """
        import numpy
        def adjust(pixels, weights):
            pixels += 10
            weights[70] = numpy.nan
            len(pixels)
        adjust(numpy.arange(250, dtype="uint8").reshape(10, 25), numpy.ones(100))
    """
    runtime = needs.python_with("numpy")
    text = await agent.text("@trace_call", program=write("p.py", source), function="adjust", runtime=runtime)
    assert text.count("uint8[10,25] min=0 max=249") == 1
    assert text.count("uint8[10,25] min=0 max=255") == 1  # It wraps round.
    assert "weights=float64[100] min=1.0 max=1.0 nan=1" in text


async def test_the_fields_that_the_function_names_come_first(agent, write):
    source = """
        class Queue:
            def drain(self):
                left = self.field59
                raise ValueError(left, self)

        queue = Queue()
        vars(queue).update({f"field{n}": n for n in range(60)})
        queue.drain()
        """
    answer = await agent("@diagnose", program=write("p.py", source))
    assert values(answer["frames"][0])["self"].startswith("Queue(field59=59, field0=0")


async def test_more_time_is_not_advised_for_a_loop_in_which_nothing_changes(agent, write):
    path = write("test_p.py", "def test_spin():\n    n = 0\n    while n < 1:\n        n *= 2\n")
    answer = await agent("@diagnose", test=str(path), timeout_ms=4000)
    assert "none of its values changed" in answer["verdict"]
    assert "timeout_ms" not in str(answer)
