"""Makes recorded data fit a receiver's size limit, with a mark at each cut."""

from itertools import islice

from msgspec.json import encode

from runtree.model.fields import Json
lazy from runtree.model.snapshot import byte_size, cut_text

_SHORTEST_TEXT = 64
_BYTES_PER_ITEM = 16


def cut_down(data: Json, most_bytes: int) -> Json:
    """The longest texts and containers are cut first. A dict stays a dict, and a list a list."""
    cut, text_bytes = data, most_bytes
    while len(encode(cut)) > most_bytes:
        if text_bytes < _SHORTEST_TEXT:
            mark = f"<cut: {len(encode(data))} bytes>"
            return {"<cut>": mark} if isinstance(data, dict) else [mark] if isinstance(data, list) else mark
        text_bytes //= 2
        cut = _cut(data, text_bytes, text_bytes // _BYTES_PER_ITEM)
    return cut


def _cut(data: Json, text_bytes: int, items: int) -> Json:
    if isinstance(data, str):
        return cut_text(data, text_bytes) if byte_size(data) > text_bytes + _SHORTEST_TEXT else data
    if not isinstance(data, dict | list):
        return data
    marks = [f"<cut: {len(data) - items} more items>"] if len(data) > items else []
    if isinstance(data, list):
        return [_cut(item, text_bytes, items) for item in data[:items]] + marks
    kept = {key: _cut(item, text_bytes, items) for key, item in islice(data.items(), items)}
    return kept | ({"<cut>": marks[0]} if marks else {})
