"""Bounds on a request. docs/reference.md states them; keep the two in step."""

import time
from array import array
from itertools import accumulate

from starlette.exceptions import HTTPException

from runtree.model.limits import MIB
from runtree.store.checking import MOST_DEPTH
from runtree.store.errors import StoreBusyError

BODY_BYTES = 64 * MIB  # as sent, and again after decompression
FRAMES = 100  # of one compressed body
BATCH_ITEMS = 100_000
NESTING = MOST_DEPTH
UPLOAD_SECONDS = 300.0

# Past either of these the server is not keeping up.
HELD_BYTES = 256 * MIB
WAIT_SECONDS = 5.0

_BEHIND = "the server is not keeping up; try again shortly"
_ALL_BUT_STRUCTURE = bytes(set(range(256)).difference(b'[]{}"'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def check_size(size: int, what: str = "the body") -> None:
    if size > BODY_BYTES:
        raise HTTPException(413, f"{what} is larger than {BODY_BYTES // MIB} MiB; send smaller batches")


def check_length(count: int) -> None:
    if count > BATCH_ITEMS:
        raise HTTPException(413, f"the batch has more than {BATCH_ITEMS:,} items; send smaller batches")


def check_held(size: int) -> None:
    if size > HELD_BYTES:
        raise StoreBusyError(_BEHIND)


def check_wait(since: float) -> None:
    if time.monotonic() - since > WAIT_SECONDS:
        raise StoreBusyError(_BEHIND)


def check_nesting(json: bytes) -> None:
    """Raises `ValueError` for JSON that is nested too deeply, without parsing it."""
    if len(json) <= NESTING or json.count(b"[") + json.count(b"{") <= NESTING:
        return
    structure = json.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _ALL_BUT_STRUCTURE)
    steps = b"".join(structure.replace(b'""', b"").split(b'"')[::2])
    if b"\x01" * (NESTING + 1) in steps or max(accumulate(array("b", steps)), default=0) > NESTING:
        raise ValueError(f"the JSON is nested more than {NESTING} levels deep")
