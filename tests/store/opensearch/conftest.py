import pytest

from runtree import open_store
from tests.store.opensearch import node


@pytest.fixture
def store():
    with node.EmptiedStore(node.address()) as store:
        yield store


@pytest.fixture
def other(store):
    """The same store, as another server has it."""
    with open_store(store.address) as other:
        yield other


@pytest.fixture
def ask(store):
    """Sends a request of the test's own to the node."""
    return store._indices.request
