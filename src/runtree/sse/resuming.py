"""`Streams`: holds streams for the clients that have left and may come back."""

import threading
import time

from runtree.core.context import untraced_context
from runtree.model.faults import warn
from runtree.model.limits import MIB
from runtree.model.options import check_seconds, shown
from runtree.model.wording import counted
from runtree.sse.feed import Feed

_LONGEST_SLEEP_SECONDS = 3600  # the grace period may be infinite


class Streams:
    """Make one for the application, and pass it to each response as `resume=`.

    A stream is held for `grace_seconds` after its client has left, with the last `buffer_bytes` of
    what it sent. At most `max_waiting` are held without a client. They live in this process, and
    any thread or loop may use them.
    """

    def __init__(
        self, *, grace_seconds: float = 30.0, buffer_bytes: int = MIB, max_waiting: int = 1000
    ) -> None:
        self.grace_seconds = check_seconds("grace_seconds", grace_seconds)
        self.buffer_bytes = _check_count("buffer_bytes", buffer_bytes)
        self.max_waiting = _check_count("max_waiting", max_waiting)
        self._lock = threading.RLock()
        self._feeds: dict[str, Feed] = {}
        self._deadlines: dict[Feed, float] = {}  # of those without a client, the soonest first
        self._reaper: threading.Thread | None = None
        self._crowded_out = 0

    def _find(self, stream_id: str) -> Feed | None:
        return self._feeds.get(stream_id)

    def _attach(self, feed: Feed, client: object, number: int) -> bool:
        with self._lock:
            if is_attached := feed.attach(client, number):
                self._feeds[feed.id] = feed
                self._deadlines.pop(feed, None)
            return is_attached

    def _detach(self, feed: Feed, client: object) -> None:
        """Also after the last frame: what was written need not have arrived."""
        with self._lock:
            if not feed.detach(client):
                return
            self._deadlines[feed] = time.monotonic() + self.grace_seconds
            if not (self.grace_seconds and self._start_reaper()):
                self._drop(feed)
            elif len(self._deadlines) > self.max_waiting:
                self._make_room()

    def _make_room(self) -> None:
        feed = next((feed for feed in self._deadlines if feed.is_all_sent), None)
        if feed is None:
            feed = next(iter(self._deadlines))
            self._crowded_out += 1
            if self._crowded_out.bit_count() == 1:  # ever more rarely
                warn(
                    f"gave up {counted(self._crowded_out, 'stream')} before the end of the grace period, as "
                    f"over {self.max_waiting:,} were waiting; raise max_waiting or lower grace_seconds."
                )
        self._drop(feed)

    def _drop(self, feed: Feed) -> None:
        del self._feeds[feed.id], self._deadlines[feed]
        feed.abandon()

    def _start_reaper(self) -> bool:
        if self._reaper is None or not self._reaper.is_alive():
            self._reaper = threading.Thread(
                target=self._reap, name="runtree-grace", daemon=True, context=untraced_context()
            )
            try:
                self._reaper.start()
            except RuntimeError:  # no more threads can be started, or the process is ending
                return False
        return True

    def _reap(self) -> None:
        while seconds := self._drop_expired():
            time.sleep(min(seconds, _LONGEST_SLEEP_SECONDS))

    def _drop_expired(self) -> float | None:
        """Returns the time until the next deadline."""
        with self._lock:
            while self._deadlines:
                feed, deadline = next(iter(self._deadlines.items()))
                if (seconds := deadline - time.monotonic()) > 0:
                    return seconds
                self._drop(feed)
            self._reaper = None
            return None


def _check_count(option: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise ValueError(f"{option}={shown(value)} is not allowed; pass a whole number from 1 up")
    return value
