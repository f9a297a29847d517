import pytest

import runtree
from tests.core.recording import Hooks


@pytest.fixture
def hooks():
    handler = Hooks()
    runtree.configure(handlers=[handler])
    return handler


@pytest.fixture(params=["idle", "recorded", "disabled"])
def any_mode(request):
    """Each takes a path of its own through the wrappers."""
    if request.param != "idle":
        runtree.configure(handlers=[runtree.RunCollector()])
    if request.param == "disabled":
        with runtree.tracing(enabled=False):
            yield
    else:
        yield
