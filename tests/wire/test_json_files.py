import gzip
import io
import json
import tracemalloc
from compression import zstd
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtree.wire import json_files
from runtree.wire.json_files import Fault, Record

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.lists(st.dictionaries(st.text(max_size=3), VALUES, max_size=4), min_size=1, max_size=5)
LAYOUTS = {
    "lines": lambda objects: "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in objects),
    "indented": lambda objects: "\n".join(json.dumps(item, indent=2) for item in objects),
    "array": json.dumps,
    "indented array": lambda objects: json.dumps(objects, indent="\t"),
    "page": lambda objects: json.dumps({"cursors": {"next": None}, "runs": objects, "more": 1}, indent=1),
}


def read(data, chunk=json_files.CHUNK_CHARACTERS):
    data = data.encode() if isinstance(data, str) else data
    with mock.patch.object(json_files, "CHUNK_CHARACTERS", chunk):
        return list(json_files.read(io.BufferedReader(io.BytesIO(data))))


def outline(items):
    return [(item.line, item.value if isinstance(item, Record) else "fault") for item in items]


@given(OBJECTS, st.sampled_from(list(LAYOUTS)), st.integers(1, 40))
def test_any_layout_gives_the_same_records_however_it_is_cut(objects, layout, chunk):
    text = LAYOUTS[layout](objects)
    items = read(text, chunk)
    assert [item.value for item in items] == objects
    assert outline(items) == outline(read(text))


@given(OBJECTS, st.data(), st.integers(1, 40))
def test_a_line_that_is_cut_anywhere_loses_only_itself(objects, data, chunk):
    lines = [json.dumps(item) for item in [{"first": 1}, *objects]]
    index = data.draw(st.integers(0, len(lines) - 1))
    expected = [(n, "fault" if n == index + 1 else json.loads(line)) for n, line in enumerate(lines, 1)]
    lines[index] = lines[index][: data.draw(st.integers(1, len(lines[index]) - 1))]
    assert outline(read("\n".join(lines) + "\n", chunk)) == expected


@given(st.lists(st.sampled_from([*'{}[]",:\n 1x\\', '"runs":', '"resourceSpans":', '"scopeSpans":'])))
def test_any_text_ends_in_records_and_faults(pieces):
    text = "".join(pieces)
    assert all(1 <= item.line <= text.count("\n") + 1 for item in read(text, 3))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: zstd.compress(text.encode()),
        lambda text: text.replace("\n{", "\n\ufeff{").encode(),
    ],
    ids=["windows", "utf-16", "gzip", "zstd", "joined"],
)
def test_a_file_as_other_programs_save_it(save):
    assert outline(read(save('{"a": "你好"}\n\n{"b": 2}\n'))) == [(1, {"a": "你好"}), (3, {"b": 2})]


def test_a_bad_item_of_an_indented_array_loses_only_itself():
    text = json.dumps([{"a": [1]}, {"b": [{"c": 2}]}, {"d": 3}], indent=2).replace('"c":', '"c"')
    first, fault, last = read(text)
    assert (first.value, last.value) == ({"a": [1]}, {"d": 3})
    assert fault == Fault(7, "it is no JSON: expecting ':' delimiter on line 10")


def test_spans_know_their_resource_even_if_it_follows_them():
    group = {"scopeSpans": [{"spans": [{"name": "a"}], "scope": "library"}], "resource": "service"}
    text = json.dumps({"resourceSpans": [group]}).encode()
    seen = [json.dumps(item.within) for item in json_files.read(io.BufferedReader(io.BytesIO(text)))]
    assert list(map(json.loads, seen)) == [
        [["resourceSpans", {}], ["scopeSpans", {"resource": "service"}], ["spans", {"scope": "library"}]]
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"a": "caf\xe9"}', "it is not UTF-8; save the file in that encoding"),
        (b"```json", "it is no JSON: expecting a value, and found '```json'"),
        (b'{"a": "cut', "it is no JSON: the line ends in the middle of a string"),
        (b'{"a":' + b"[" * 500_000, "it is nested too deeply"),
        (b"[" * 500_000, "it is nested too deeply"),
        (b'{"a": "' + b"x" * (3 << 20) + b'"}', "it is longer than the limit of 2 MiB"),
    ],
    ids=["bytes", "fence", "cut", "deep", "deep lists", "long"],
)
def test_a_fault_names_its_cause(line, cause, monkeypatch):
    monkeypatch.setattr(json_files, "MOST_RECORD_CHARACTERS", 2 << 20)
    assert read(b"{}\n" + line + b"\n{}\n") == [Record(1, {}), Fault(2, cause), Record(3, {})]


def test_an_empty_file_is_a_fault_and_an_empty_list_is_not():
    assert (read(""), read("\n"), read("[]")) == (*[[Fault(1, "the file is empty")]] * 2, [])


def test_a_file_of_another_kind_is_given_up_early():
    faults = read("name,status\n" * 1000)
    assert (len(faults), faults[-1].cause) == (11, "this is no file of JSON, so the rest is not read")


def test_a_cut_archive_keeps_what_came_before():
    packed = gzip.compress("".join(f'{{"n": {n}}}\n' for n in range(30_000)).encode())
    *kept, fault = read(packed[:-100])
    assert len(kept) > 20_000
    assert fault.cause.startswith("the rest of the file cannot be read")


@pytest.mark.parametrize(
    "outer", ["[%s]", '{"resourceSpans":[{"resource":{},"scopeSpans":[{"scope":{},"spans":[%s]}]}]}']
)
def test_a_huge_document_is_never_held_whole(outer, tmp_path):
    path = tmp_path / "huge.json"
    path.write_text(outer % ",".join([json.dumps({"text": "x" * 5000})] * 4000))
    tracemalloc.start()
    with path.open("rb") as file:
        count = sum(isinstance(item, Record) for item in json_files.read(file))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 1_000_000) == (4000, True)
