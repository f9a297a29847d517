import pytest

from tests.chains.calling import WAYS
from tests.stream.conftest import _nothing_is_left_behind, reader  # noqa: F401


@pytest.fixture(params=WAYS)
def way(request):
    return request.param
