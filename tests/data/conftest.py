import pytest


@pytest.fixture
def write(tmp_path):
    """Save text or bytes under a name, and return the path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in the folder that `write` saves to."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def enter_case(shared, monkeypatch):
    return lambda name: monkeypatch.chdir(shared / "cases/files" / name)
