import random
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtree.model.sampling import keeps

RATES = st.floats(0, 1)


@given(st.uuids(), RATES, RATES)
def test_a_higher_rate_keeps_all_that_a_lower_one_does(trace_id, one, other):
    low, high = sorted([one, other])
    assert keeps(str(trace_id), low) <= keeps(str(trace_id), high)


@pytest.mark.parametrize("trace_id", [uuid.NIL, uuid.MAX])
def test_the_extremes(trace_id):
    assert (keeps(str(trace_id), 0), keeps(str(trace_id), 1)) == (False, True)


@pytest.mark.parametrize("version", [4, 7])
@pytest.mark.parametrize("rate", [0.01, 0.25, 0.9])
def test_the_share_kept_is_the_rate_for_ids_of_one_moment(version, rate):
    chance = random.Random(0)
    ids = [str(uuid.UUID(int=chance.getrandbits(80), version=version)) for _ in range(10_000)]
    assert sum(keeps(each, rate) for each in ids) / len(ids) == pytest.approx(rate, abs=0.012)
