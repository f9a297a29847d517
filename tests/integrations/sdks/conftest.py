import logging

import pytest

import runtree
from runtree.model import faults
from tests.integrations.sdks.clients import Clients
from tests.mock_apis import MockApis


@pytest.fixture(autouse=True)
def _instrumented():
    runtree.instrument()
    yield
    runtree.uninstrument()
    runtree.set_prices({})


@pytest.fixture(autouse=True)
def logged(caplog):
    """runtree contains its own faults, so a test that expects one must take it from here."""
    faults._reported.clear()
    taken = []

    def take():
        messages = [record.getMessage() for record in caplog.get_records("call") if record.name == "runtree"]
        fresh = messages[len(taken) :]
        taken.extend(fresh)
        return fresh

    with caplog.at_level(logging.WARNING, "runtree"):
        yield take
        assert take() == []


@pytest.fixture
def server():
    with MockApis() as server:
        yield server


@pytest.fixture
async def clients(server):
    clients = Clients(server.url)
    yield clients
    await clients.close()
