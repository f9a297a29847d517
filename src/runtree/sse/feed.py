"""One stream's frames, between the pump that makes them and the client that takes them."""

import threading
from collections import deque
from collections.abc import Callable

from runtree.sse import frames

type Wake = Callable[[], None]

UNSENT_BYTES = 64 * 1024
_FRAME_BYTES = 48  # what a frame costs in memory beside its text


class Feed:
    """Safe from any thread. It has one client at a time, and a newer one takes over.

    Nothing here blocks: a caller that has to wait leaves a function that wakes it.
    """

    def __init__(self, run_id: str, *, replay_bytes: int, cancel: Callable[[], None] | None) -> None:
        self.id = frames.new_stream_id()
        self._encoded_id = self.id.encode()
        self._replay_bytes = replay_bytes
        self._cancel = cancel
        # The garbage collector can close a response, and so detach it, in the middle of any method.
        self._lock = threading.RLock()
        self._sent: deque[bytes] = deque()
        self._unsent: list[bytes] = []
        self._sent_bytes = self._unsent_bytes = self._count = 0
        self._has_ended = self._is_abandoned = False
        self._client: object = None
        self._wake_client: Wake | None = None
        self._wake_pump: Wake | None = None
        self._append(frames.first_frame(frames.json_line({"run_id": run_id}), self._encoded_id))

    @property
    def is_all_sent(self) -> bool:
        return self._has_ended and not self._unsent

    def add(self, kind: bytes, value: object) -> bool:
        """Queue a frame, and say whether the pump should now wait for room. For the pump alone."""
        self._append(frames.frame(kind, frames.json_line(value), self._encoded_id, self._count))
        return self._unsent_bytes > UNSENT_BYTES

    def end(self, status: str) -> None:
        with self._lock:
            self._has_ended, self._cancel = True, None
            self._append(frames.end_frame(frames.json_line({"status": status}), self._encoded_id))

    def is_full(self, wake: Wake) -> bool:
        """If it is, `wake` is called once there is room."""
        with self._lock:
            self._wake_pump = wake
            return self._unsent_bytes > UNSENT_BYTES

    def holds(self, number: int) -> bool:
        """Whether a client can go on from the frame with this number, and miss none."""
        with self._lock:
            oldest = self._count - len(self._unsent) - len(self._sent)
            return not self._is_abandoned and oldest <= number < self._count + (not self._has_ended)

    def attach(self, client: object, number: int) -> bool:
        with self._lock:
            if not self.holds(number):
                return False
            kept = [*self._sent, *self._unsent]
            split = len(kept) - (self._count - number)
            self._sent, self._unsent = deque(kept[:split]), kept[split:]
            self._sent_bytes, self._unsent_bytes = _size(kept[:split]), _size(self._unsent)
            self._client = client
            self._notify_client()
            self._notify_pump()
            return True

    def detach(self, client: object) -> bool:
        """False if another client has taken over."""
        with self._lock:
            if self._client is not client:
                return False
            self._client = self._wake_client = None
            return True

    def take(self, client: object, wake: Wake | None = None) -> bytes | None:
        """The unsent frames, or None if this client gets no more. With none, the next calls `wake`."""
        with self._lock:
            if self._client is not client or self.is_all_sent:
                return None
            taken = self._unsent
            if not taken:
                self._wake_client = wake
                return b""
            if self._replay_bytes:
                self._keep_for_replay(taken)
            self._unsent, self._unsent_bytes = [], 0
            self._notify_pump()
            return b"".join(taken)

    def abandon(self) -> None:
        """No client will come. The work is cancelled, or goes on unheard."""
        with self._lock:
            self._is_abandoned = True
            self._sent, self._unsent, self._sent_bytes, self._unsent_bytes = deque(), [], 0, 0
            cancel, self._cancel = self._cancel, None
        if cancel is not None:
            cancel()
        with self._lock:
            self._notify_pump()

    def _append(self, frame: bytes) -> None:
        with self._lock:
            if not self._is_abandoned:
                self._unsent.append(frame)
                self._unsent_bytes += len(frame) + _FRAME_BYTES
                self._count += 1
                if self._wake_client is not None:
                    self._notify_client()

    def _keep_for_replay(self, taken: list[bytes]) -> None:
        """The newest write is kept whatever its size, as it is the likeliest to be lost."""
        self._sent_bytes += self._unsent_bytes
        while self._sent and self._sent_bytes > self._replay_bytes:
            self._sent_bytes -= len(self._sent.popleft()) + _FRAME_BYTES
        self._sent += taken

    def _notify_client(self) -> None:
        wake, self._wake_client = self._wake_client, None
        if wake is not None:
            wake()

    def _notify_pump(self) -> None:
        wake, self._wake_pump = self._wake_pump, None
        if wake is not None:
            wake()


def _size(kept: list[bytes]) -> int:
    return sum(map(len, kept)) + len(kept) * _FRAME_BYTES
