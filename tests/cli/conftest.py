import pytest

from tests.cli.commands import Commands, shop


@pytest.fixture
def bare(tmp_path, capfd, monkeypatch):
    """Commands on a file that does not exist yet."""
    return Commands(tmp_path / "traces.db", capfd, monkeypatch)


@pytest.fixture
def cli(bare):
    bare.write(*shop())
    return bare
