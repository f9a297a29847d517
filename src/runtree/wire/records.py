"""runtree's own format, for its server and for exported files: a header line, then an entry a line."""

from collections.abc import Callable, Iterable

import msgspec

from runtree.model.entries import Entry
from runtree.wire.cutting import cut_down

VERSION = 1
HEADER = b'{"kind":"runtree","version":%d}\n' % VERSION
CONTENT_TYPE = "application/x-ndjson"
CUT_MARK = "runtree_cut"

_VALUES = ("inputs", "outputs", "error", "metadata", "events", "value", "comment", "correction")

encode = msgspec.json.Encoder().encode
"""One entry as a line, without its line end."""

decode: Callable[[bytes], Entry] = msgspec.json.Decoder(Entry).decode
"""Raises `msgspec.DecodeError`, which names the field that is wrong."""


def body_of(lines: Iterable[bytes]) -> bytes:
    return HEADER + b"\n".join([*lines, b""])


def shrink(line: bytes, most_bytes: int) -> bytes:
    fields = msgspec.json.decode(line)
    present = [name for name in _VALUES if name in fields]
    sizes = {name: len(encode(fields[name])) for name in present}
    room = most_bytes - len(line) + sum(sizes.values())
    for index, name in enumerate(sorted(present, key=sizes.__getitem__)):
        share = max(room // (len(present) - index), 64)
        if sizes[name] > share:
            fields[name] = [] if name == "events" else cut_down(fields[name], share)
        room -= min(sizes[name], share)
    if fields["kind"] == "run":
        fields["metadata"] = fields.get("metadata", {}) | {CUT_MARK: True}
    return encode(fields)
