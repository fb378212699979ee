"""What a trace says of how its run ended."""

import pytest

pytestmark = pytest.mark.anyio


async def test_a_test_file_that_cannot_be_imported_gives_its_error(ask, write):
    tests = write("test_it.py", "import not_installed\ndef test_it():\n    pass\n")
    answer = await ask("trace_call", test=f"{tests}::test_it", cwd=tests.parent, function="test_it")
    assert answer["ended"].endswith("ModuleNotFoundError: No module named 'not_installed'")
