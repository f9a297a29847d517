"""The plain values of LangSmith's format, in each spelling that its SDKs and exports use."""

import json
import re
import uuid
from datetime import UTC, datetime, timedelta

import msgspec

from runtree.model import ids
from runtree.model.fields import Json
from runtree.model.options import shown
from runtree.model.secrets import mask_text

UUID_FORM = r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"

_is_uuid = re.compile(UUID_FORM).fullmatch
_decode = msgspec.json.Decoder().decode
_LATEST_US = ids.from_datetime(datetime(2200, 1, 1, tzinfo=UTC))
_EPOCHS = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
_MOST_SECONDS = 1e11  # a larger number counts milliseconds


def read_json(data: bytes) -> Json:
    try:
        try:
            return _decode(data)
        except ValueError:  # JavaScript writes lone surrogates and Python NaN, and strict JSON has neither
            return json.loads(data.decode("utf-8-sig", "replace"))
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"it is not JSON: {error}") from None


def read_id(name: str, value: object) -> str:
    if type(value) is str:
        if _is_uuid(value):
            return value
        try:
            return str(uuid.UUID(value.strip()))
        except ValueError:
            pass
    raise ValueError(f"{name} is missing" if value is None else f"{name}={quoted(value)} is no UUID")


def read_time(name: str, value: object) -> int | None:
    """In microseconds, from ISO 8601, which is in UTC unless it says otherwise, or from an epoch time."""
    if value is None or value == "":
        return None
    time_us: float = -1
    if type(value) is str:
        try:
            moment = datetime.fromisoformat(value)
            time_us = (moment - _EPOCHS[moment.tzinfo is None]) // timedelta.resolution
        except ValueError:
            pass
    elif type(value) is int or type(value) is float:
        time_us = value * (1_000_000 if value < _MOST_SECONDS else 1000)
    if not 0 <= time_us < _LATEST_US:
        raise ValueError(
            f"{name}={quoted(value)} is no time from 1970 to 2199; give ISO 8601 or epoch milliseconds"
        )
    return round(time_us)


def quoted(value: object) -> str:
    """For a refusal, which is logged."""
    return mask_text(shown(mask_text(value) if type(value) is str else value))
