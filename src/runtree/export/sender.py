"""What a target adds to the one delivery path: how items are posted, and how one is made smaller."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol

from runtree.model.limits import MIB


class Reply(NamedTuple):
    status: int  # 0 where no answer came, and `body` then says why
    body: bytes = b""
    retry_after: float | None = None
    rejected: int = 0  # how many items a successful reply turned down, for the reason in `body`


class Connection(Protocol):
    def close(self) -> None: ...


class Hints(NamedTuple):
    """What a warning calls the target, and the settings that it tells the user to check."""

    target: str
    endpoint: str
    key: str


class Sender[C: Connection = Any](ABC):
    """Posts items, each of which is the self-contained encoding of one run, or of part of its life.

    Items wait in the spool as they are, so their encoding is a stored format. Methods run on the
    delivery threads, several at once, and must import nothing: that can deadlock a fork.
    """

    hints: Hints
    identity: tuple[str, ...]
    """The kind and version of its items, then all that decides where they go, a tenant's key too.

    Senders that agree on it share their spooled runs. Only its digest is stored.
    """

    login = ""
    """What opens the destination without choosing it. Runs that a wrong one left wait for the right one."""

    retried_statuses: frozenset[int]
    most_requests = 4
    batch_items = 512
    batch_bytes = 2 * MIB

    @abstractmethod
    def connect(self) -> C:
        """For one thread, which closes it when it is idle."""

    @abstractmethod
    def send(self, connection: C, items: list[bytes]) -> Reply:
        """Make one attempt. Retries, and splitting what is refused, are the caller's job."""

    @abstractmethod
    def shrink(self, item: bytes, most_bytes: int) -> bytes:
        """The item cut down to about that size and marked so, or as small as it can be made."""
