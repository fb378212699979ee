import pytest


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A HALTPOINT_HOME of the test's own, so that nothing touches the user's settings or ledger."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HALTPOINT_HOME", str(folder))
    return folder
