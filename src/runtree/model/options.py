"""Checks of the options that several calls share. Each error names the value and the remedy."""

from collections.abc import Iterable, Mapping
lazy import reprlib
lazy import uuid

from runtree.model.run_types import RUN_TYPES, RunType
lazy from runtree.model.secrets import mask_text
lazy from runtree.model.snapshot import NO_FIELDS, Snapshot, snapshot


def shown(value: object) -> str:
    """A wrong value as an error message quotes it."""
    return mask_text(reprlib.Repr(maxstring=200, maxother=200).repr(value))


def check_text(option: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError(f"{option}={shown(value)} is not allowed; pass a string that is not empty")
    text: str = value if type(value) is str and value.isprintable() else snapshot(value).data
    return text


def check_texts(option: str, values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    if isinstance(values, str):
        raise TypeError(f"{option}={shown(values)} is one string; pass a list, as {option}=[{shown(values)}]")
    texts = tuple(values) if isinstance(values, Iterable) else (values,)
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{option}={shown(values)} is not allowed; pass a list of strings")
    return tuple(dict.fromkeys(snapshot(texts).data))


def check_metadata(metadata: object) -> Snapshot:
    if metadata is None:
        return NO_FIELDS
    if not isinstance(metadata, Mapping):
        raise TypeError(f"metadata={shown(metadata)} is not allowed; pass a dict")
    return snapshot(dict(metadata))


def check_run_type(run_type: object) -> RunType:
    for known in RUN_TYPES:
        if run_type == known:
            return known
    raise ValueError(f"run_type={shown(run_type)} is unknown; use one of {', '.join(RUN_TYPES)}")


def check_id(option: str, value: object) -> str:
    """An id of the user's own choosing, as text."""
    if isinstance(value, bool) or not isinstance(value, str | int | uuid.UUID) or value == "":
        raise TypeError(f"{option}={shown(value)} is not allowed; pass a string, a number or a UUID")
    return check_text(option, str(value))


def check_seconds(option: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
        raise ValueError(f"{option}={shown(value)} is not allowed; pass a number of seconds from 0 up")
    return value


def check_rate(option: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ValueError(f"{option}={shown(value)} is not allowed; pass a number from 0 to 1")
    return value


def check_trace_id(trace_id: object) -> str:
    try:
        return str(uuid.UUID(str(trace_id).strip()))
    except ValueError:
        raise ValueError(f"trace_id={shown(trace_id)} is no UUID; give a trace's whole id") from None


def check_run_id(run_id: object) -> str:
    try:
        return str(uuid.UUID(str(run_id)))
    except ValueError:
        raise ValueError(f"run_id={shown(run_id)} is no UUID; make one with uuid.uuid7()") from None
