"""Writes entries to a file or a cluster, with no server between."""

from runtree.export.sender import Hints, Reply
from runtree.export.store_sender import StoreSender, reply_to
from runtree.store.address import Address
from runtree.store.base import Store
from runtree.store.errors import StoreError
from runtree.store.opening import opener_for
from runtree.wire import records
lazy from runtree.store.opensearch.target import target_of


class _Connection:
    store: Store | None = None

    def close(self) -> None:
        if self.store is not None:
            self.store.close()


class DirectSender(StoreSender[_Connection]):
    """The store is opened for the first run, so a program that makes none leaves no file."""

    retried_statuses = frozenset[int]()
    most_requests = 1

    def __init__(self, address: Address) -> None:
        self._open = opener_for(address)
        self.identity, self.login = (self.item_format, *_place_of(address)), address.text
        self.hints = Hints(f"the store at {address}", "RUNTREE_DB, or db=", "RUNTREE_DB, or db=")

    def connect(self) -> _Connection:
        return _Connection()

    def send(self, connection: _Connection, items: list[bytes]) -> Reply:
        try:
            connection.store = connection.store or self._open()
            return reply_to(connection.store.write(list(map(records.decode, items))), items)
        except StoreError as error:
            return Reply(0, str(error).encode(errors="replace"))


def _place_of(address: Address) -> list[str]:
    """A cluster is the same whatever the password, the options and the order of its hosts."""
    if address.kind == "file":
        return [address.text]
    target = target_of(address.text)
    return [target.prefix, *sorted(f"{host.lower()}:{port}" for host, port in target.hosts)]
