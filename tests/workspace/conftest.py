import pytest


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The server's folder. What else the test writes is outside the roots."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
