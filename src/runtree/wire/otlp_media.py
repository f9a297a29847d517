"""The providers' blocks of media as the GenAI conventions' parts: `blob`, `uri` and `file`."""

import re
from typing import Any

from runtree.model.fields import DICT_TYPES

type Object = dict[str, Any]

# By the types of OpenAI's, Anthropic's and LangChain's blocks.
MODALITIES = {
    **dict.fromkeys(("image", "image_url", "input_image"), "image"),
    **dict.fromkeys(("audio", "input_audio"), "audio"),
    **dict.fromkeys(("document", "file", "input_file"), "document"),
    "video": "video",
}
_URLS = ("url", "image_url", "file_url", "file_data")
_DATA = ("data", "base64", "file_data")
_DATA_URL = re.compile(r"data:([^;,]*)(?:;[^;,]*)*?;base64,")


def media_part(block: Object) -> Object | None:
    """None where it names no content. Its other keys, such as `detail` and `filename`, stay."""
    fields = dict(block)
    kind = fields.pop("type")
    for key in (kind, "source"):  # OpenAI and Anthropic nest the fields
        if type(fields.get(key)) in DICT_TYPES:
            fields |= fields.pop(key)
    if fields.pop("type", fields.pop("source_type", None)) == "text":
        return None  # a document whose `data` is no base64
    part: Object = {"modality": MODALITIES[kind]}
    if mime_type := _take(fields, "mime_type", "media_type"):
        part["mime_type"] = mime_type
    elif part["modality"] == "audio" and (encoding := _take(fields, "format")):
        part["mime_type"] = f"audio/{'mpeg' if encoding == 'mp3' else encoding}"
    if found := _take_data_url(fields):
        part |= {"type": "blob", "content": found.string[found.end() :]}
        part |= {"mime_type": found[1]} if found[1] else {}
    elif content := _take(fields, *_DATA):
        part |= {"type": "blob", "content": content}
    elif uri := _take(fields, *_URLS):
        part |= {"type": "uri", "uri": uri}
    elif file_id := _take(fields, "file_id"):
        part |= {"type": "file", "file_id": file_id}
    else:
        return None
    return fields | part


def _take_data_url(fields: Object) -> re.Match[str] | None:
    for key in _URLS:
        if type(fields.get(key)) is str and (found := _DATA_URL.match(fields[key])):
            del fields[key]
            return found
    return None


def _take(fields: Object, *keys: str) -> str | None:
    return next((fields.pop(key) for key in keys if type(fields.get(key)) is str), None)
