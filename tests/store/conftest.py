"""Each engine gives an address for a new, empty store, and the interface's tests run on them all."""

from contextlib import nullcontext

import pytest

from runtree import open_store
from tests.store.served import hosting


def sqlite_address(request):
    return request.getfixturevalue("tmp_path_factory").mktemp("store") / "traces.db"


ENGINES = {"sqlite": sqlite_address, "server": sqlite_address}


def pytest_itemcollected(item):
    if item.name == "test_any_order_and_any_number_of_times[server]":  # it makes hundreds of apps
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="module", params=ENGINES)
def new_store(request):
    with hosting() if request.param == "server" else nullcontext(open_store) as opener:
        yield lambda: opener(ENGINES[request.param](request))


@pytest.fixture
def store(new_store):
    with new_store() as store:
        yield store
