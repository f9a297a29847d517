import uuid
import warnings

import langsmith
import pytest

from tests.server.serving import serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("langsmith") / "traces.db", token="the-token") as server:
        yield server


@pytest.fixture
def project():
    return f"project-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def client(server):
    """It sends each call at once."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*\bdeprecated\b")  # most of what programs read with
        client = langsmith.Client(api_url=server.url, api_key=server.token, auto_batch_tracing=False)
        yield client
        client.close()
