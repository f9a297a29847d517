"""Tells whether what another SDK sends to its endpoint ends up in a given store.

Nothing is asked of that endpoint, which may be anyone's. A server of a file locks the byte at its
port's number in an empty file beside it. Unlike a written note, a lock ends with its process.
"""

import os
import sys
from contextlib import suppress
from urllib.parse import urlsplit

from runtree.store.address import Address, is_loopback


def announce(address: Address, port: int) -> None:
    """Says, until this process ends, that it serves the store on that port."""
    if address.kind == "file" and sys.platform != "win32":
        with suppress(OSError):  # a folder that can only be read has no writers to tell
            descriptor = os.open(_ports_file(address), os.O_RDWR | os.O_CREAT, 0o600)
            os.lseek(descriptor, port, os.SEEK_SET)
            os.lockf(descriptor, os.F_TLOCK, 1)


def reaches(endpoint: str, address: Address) -> bool:
    try:
        if address.kind == "server":
            return _place(endpoint) == _place(address.text)
        host, port, path = _place(endpoint)
    except ValueError:
        return False
    return address.kind == "file" and (host, path) == ("localhost", "") and _is_announced(address, port)


def _place(url: str) -> tuple[str, int, str]:
    """The same for each spelling of one server's address."""
    parts = urlsplit(url.lower())
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    return "localhost" if is_loopback(host) else host, port, parts.path.rstrip("/")


def _is_announced(address: Address, port: int) -> bool:
    if sys.platform != "win32":
        with suppress(OSError), open(_ports_file(address), "rb", buffering=0) as ports:
            ports.seek(port)
            try:
                os.lockf(ports.fileno(), os.F_TEST, 1)
            except BlockingIOError, PermissionError:
                return True
    return False


def _ports_file(address: Address) -> str:
    return f"{os.path.realpath(address.text)}-ports"
