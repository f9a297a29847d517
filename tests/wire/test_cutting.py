from hypothesis import given
from hypothesis import strategies as st
from msgspec.json import encode

from runtree.wire.cutting import cut_down

leaves = (
    st.none() | st.integers(0, 99) | st.builds(str.__mul__, st.text("a 好", max_size=3), st.integers(0, 999))
)
values = st.recursive(
    leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text("abc"), inner), max_leaves=8
)


@given(st.dictionaries(st.text("abc"), values), st.integers(64, 5000))
def test_any_data_fits_and_is_marked_only_if_it_was_cut(data, most_bytes):
    cut = cut_down(data, most_bytes)
    assert type(cut) is dict
    assert len(encode(cut)) <= most_bytes
    assert cut == data if len(encode(data)) <= most_bytes else b"<cut: " in encode(cut)


def test_short_values_beside_a_long_one_stay_whole():
    cut = cut_down({"question": "why?", "document": "word " * 10_000, "limit": 3}, 2000)
    assert (cut["question"], cut["limit"]) == ("why?", 3)
    assert cut["document"].startswith("word " * 100)
