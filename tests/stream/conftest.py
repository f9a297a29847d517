import asyncio

import pytest

from tests.stream.reading import own_threads, until


@pytest.fixture(params=["sync", "async"])
def reader(request):
    return request.param


@pytest.fixture(autouse=True)
async def _nothing_is_left_behind():
    before = set(own_threads())
    yield
    await until(lambda: set(own_threads()) <= before and len(asyncio.all_tasks()) == 1)
