import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from runtree.integrations.sdks.event_source import EventSource


@given(
    st.lists(st.dictionaries(st.text(max_size=3), st.text(max_size=8), max_size=2), max_size=5),
    st.sampled_from(["\n", "\r\n"]),
    st.sets(st.integers(0, 200)),
)
def test_events_are_found_wherever_the_bytes_are_split(events, line_end, cuts):
    lines = []
    for event in events:
        data = json.dumps(event, ensure_ascii=False, indent=0).split("\n")
        lines += [": ping", "", "event: any", *(f"data: {line}" for line in data), ""]
    sent, found = "".join(line + line_end for line in lines).encode(), []
    source = EventSource(found.append)
    for start, end in pairwise([0, *sorted(cuts), None]):
        source.feed(sent[start:end])
    assert found == events
