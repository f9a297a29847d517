"""Picks the engine for an address."""

from collections.abc import Callable
from functools import partial

from runtree.store.address import Address, Db, address_of
from runtree.store.base import Store
from runtree.store.errors import StoreError
lazy from runtree.store.remote import RemoteStore
lazy from runtree.store.sqlite.store import SQLiteStore


def open_store(db: Db = None) -> Store:
    """Open a file, which is made if it is missing, or a runtree server. Close it, or use `with`.

    By default it is RUNTREE_DB, or else one file in the user's data folder.
    """
    return opener_for(address_of(db))()


def opener_for(address: Address) -> Callable[[], Store]:
    """Imports the engine now, so that a delivery thread can open it later."""
    if address.kind == "file":
        return partial(SQLiteStore, address.text)
    if address.kind == "server":
        return partial(RemoteStore, address.text)
    raise StoreError(f"{address} is an OpenSearch cluster, which this version of runtree cannot use")
