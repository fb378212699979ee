import pytest

from benchmarks.faults_harness.processes import Skipped
from haltpoint.process.system import LINUX
from tests.support import needs


@pytest.fixture
def folder(tmp_path_factory):
    """Its path is short enough to hold a socket."""
    if not LINUX:
        pytest.skip("the harness looks into processes through /proc")
    return tmp_path_factory.mktemp("f")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Skipped as why:
        what, lacks, _ = str(why).partition(" is not installed")
        return needs.missing(what) if lacks else pytest.skip(str(why))
