import pytest

import runtree


@pytest.fixture(autouse=True)
def _no_named_hosts():
    yield
    runtree.propagate([])
