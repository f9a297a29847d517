import pytest

from tests.server.serving import serving


@pytest.fixture(scope="session")
def otlp_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("otlp") / "runs.db", token="the-token") as server:
        yield server
