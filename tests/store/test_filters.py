from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtree.store import quantities
from runtree.store.address import address_of
from runtree.store.filters import Filter


@pytest.mark.parametrize(
    "typed",
    [
        "2027-01-05T14:00Z",
        "2027-01-05t15:00+01:00",
        " 2027/1/5 14:00:00 UTC ",
        datetime(2027, 1, 5, 14, tzinfo=UTC),
    ],
)
def test_spellings_of_a_time(typed):
    assert Filter(since=typed).since == datetime(2027, 1, 5, 14, tzinfo=UTC)


@pytest.mark.parametrize("typed", ["2027-01-05", "20270105", date(2027, 1, 5)], ids=repr)
def test_a_date_is_local_midnight(typed):
    assert Filter(until=typed).until == datetime(2027, 1, 5).astimezone()


@pytest.mark.parametrize("typed", ["90m", "1h30m", "1.5 Hours ago", timedelta(minutes=90)])
def test_an_age(typed):
    assert abs(datetime.now(UTC) - timedelta(minutes=90) - Filter(since=typed).since) < timedelta(seconds=30)


def test_other_values_as_typed():
    typed = [("status", "Error, OK"), ("min_duration_ms", "1.5s"), ("min_cost", "$0.5"), ("has_error", "No")]
    typed += [("metadata", "url=a=b"), ("run_type", "Tool"), ("project", "")]
    assert Filter.from_pairs(typed) == Filter(
        status=["error", "ok"],
        min_duration_ms=1500,
        min_cost=0.5,
        has_error=False,
        metadata={"url": "a=b"},
        run_type="tool",
    )
    assert [quantities.size("size", text) for text in ("2GiB", "500 mb", "7")] == [2 << 30, 500_000_000, 7]


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("since", "01/05/2027", "year first"),
        ("since", "99999999y", "year first"),
        ("status", "failed", "use one of"),
        ("min_cost", "nan", "a number"),
        ("max_duration_ms", "soon", "a duration"),
        ("metadata", "tenant", "KEY=VALUE"),
        ("trace_id", "abc", "UUID"),
        ("colour", "red", "no filter"),
    ],
)
def test_a_wrong_value_is_named(name, value, remedy):
    with pytest.raises(ValueError, match=remedy):
        Filter.from_pairs([(name, value)])


@given(
    st.builds(
        Filter,
        q=st.text(),
        tag=st.lists(st.text(min_size=1)),
        metadata=st.dictionaries(st.text("abc"), st.text() | st.booleans()),
        since=st.datetimes(datetime(1980, 1, 1), datetime(2200, 1, 1)),
        is_root=st.none() | st.booleans(),
        min_duration_ms=st.floats(0, 1e12),
    )
)
def test_a_filter_survives_a_query_string(where):
    assert Filter.from_pairs(where.pairs()) == where


def test_an_address_never_shows_its_password():
    address = address_of("OpenSearch+HTTPS://admin:p@ss@one:9200,two:9200/runtree/")
    assert str(address) == "opensearch+https://one:9200,two:9200/runtree"
    assert "p@ss" not in repr(address)
