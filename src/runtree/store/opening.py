"""Picks the engine for an address."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from runtree.store.address import Address, Db, address_of
from runtree.store.base import Store
from runtree.store.errors import StoreError
lazy from runtree.store.opensearch.store import OpenSearchStore
lazy from runtree.store.opensearch.target import target_of
lazy from runtree.store.remote import RemoteStore
lazy from runtree.store.sqlite.store import SQLiteStore


def open_store(db: Db = None) -> Store:
    """Open a file, which is made if it is missing, a runtree server or OpenSearch. Close it, or use `with`.

    By default it is RUNTREE_DB, or else one file in the user's data folder.
    """
    return opener_for(address_of(db))()


def opener_for(address: Address, *, sets_up: bool = True) -> Callable[[], Store]:
    """Imports the engine now, so that a delivery thread can open it later.

    Without `sets_up`, a cluster must have the store already.
    """
    if address.kind == "file":
        return partial(SQLiteStore, address.text)
    if address.kind == "server":
        return partial(RemoteStore, address.text)
    target = target_of(address.text)
    if find_spec("opensearchpy") is None:
        raise StoreError(f"{target} needs OpenSearch's driver; run: pip install 'runtree[opensearch]'")
    return partial(OpenSearchStore, target, sets_up=sets_up)
