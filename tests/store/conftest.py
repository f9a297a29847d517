"""Each engine gives an address for a new, empty store, and the interface's tests run on them all."""

from contextlib import nullcontext

import pytest

from runtree import open_store
from tests.store.opensearch import node
from tests.store.served import hosting


def sqlite_address(request):
    return request.getfixturevalue("tmp_path_factory").mktemp("store") / "traces.db"


ENGINES = {
    "sqlite": (sqlite_address, lambda: nullcontext(open_store)),
    "server": (sqlite_address, hosting),
    "opensearch": (lambda request: node.address(), lambda: nullcontext(node.EmptiedStore)),
}


def pytest_itemcollected(item):
    # It makes hundreds of apps, or thousands of requests. OpenSearch has a shorter one, against SQLite.
    if item.name.startswith("test_any_order_and_any_number_of_times[") and "sqlite" not in item.name:
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="module", params=ENGINES)
def new_store(request):
    address, opening = ENGINES[request.param]
    with opening() as opener:
        yield lambda: opener(address(request))


@pytest.fixture
def store(new_store):
    with new_store() as store:
        yield store
