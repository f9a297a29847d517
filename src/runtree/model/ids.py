"""Run ids and the times that go with them. Times are microseconds since the epoch."""

import random
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from runtree.model.forks import after_fork

NIL_ID = "00000000-0000-0000-0000-000000000000"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RANDOM_BITS = 0x0FFF_3FFF_FFFF_FFFF_FFFF
_VERSION_AND_VARIANT = 0x7000_8000_0000_0000_0000

# A generator of our own: the program's seeded sequence stays as it was, and cannot repeat our ids.
_random = random.Random()
after_fork(_random.seed)


def now_us() -> int:
    return time.time_ns() // 1000


def new_id(time_us: int) -> str:
    """A UUIDv7 for that time, at a quarter of the cost of `str(uuid.uuid7())`."""
    number = (time_us // 1000) << 80 | _random.getrandbits(80) & _RANDOM_BITS | _VERSION_AND_VARIANT
    digits = number.to_bytes(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def to_datetime(time_us: int) -> datetime:
    return _EPOCH + timedelta(0, 0, time_us)


def from_datetime(time: datetime) -> int:
    return (time.astimezone(UTC) - _EPOCH) // timedelta(microseconds=1)


def to_iso(time_us: int) -> str:
    seconds, micros = divmod(time_us, 1_000_000)
    return f"{_second(seconds)[0]}.{micros:06}+00:00"


def dotted_segment(time_us: int, run_id: str) -> str:
    seconds, micros = divmod(time_us, 1_000_000)
    return f"{_second(seconds)[1]}{micros:06}Z{run_id}"


@lru_cache(maxsize=64)
def _second(seconds: int) -> tuple[str, str]:
    """With and without punctuation. Formatting is slow, and many runs share a second."""
    text = to_datetime(seconds * 1_000_000).isoformat()[:19]
    return text, text.replace("-", "").replace(":", "")
