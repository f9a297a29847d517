"""Where a store is: a file, a runtree server or an OpenSearch cluster."""

from runtree.model.invocation import TracingModules

__lazy_modules__ = TracingModules()

import os
import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path
from typing import Literal, NamedTuple

import platformdirs

from runtree.model import variables
from runtree.model.options import shown

type Db = str | os.PathLike[str] | None
type Kind = Literal["file", "server", "opensearch"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("http", "https"), "server"),
    **dict.fromkeys(("opensearch+http", "opensearch+https"), "opensearch"),
}
_MISTYPED = r"(?i)opensearch[+:]|https?:|[\w.-]{2,}:(.*@|\d+([/,]|$))"


class Address(NamedTuple):
    kind: Kind
    text: str  # an absolute path, or a URL

    def __str__(self) -> str:
        """Without a URL's user and password."""
        scheme, _, rest = self.text.partition("://")
        return self.text if self.kind == "file" else f"{scheme}://{rest.rpartition('@')[2]}"

    def __repr__(self) -> str:
        return f"<the store at {self}>"


def address_of(db: Db = None) -> Address:
    """By default RUNTREE_DB, or else one file in the user's data folder."""
    if not isinstance(db, str | os.PathLike | None):
        raise TypeError(f"db={shown(db)} is not allowed; pass a path or an address")
    text = os.fspath(db or "").strip() or variables.text("RUNTREE_DB")
    scheme, is_url, rest = text.partition("://")
    if not is_url:
        if re.match(_MISTYPED, text):  # it is not quoted, since it may hold a password
            raise ValueError(
                "the store's address lacks its start, http(s):// or opensearch+http(s)://; "
                "add that, or put ./ before a file of such a name"
            )
        path = (
            Path(text).expanduser() if text else platformdirs.user_data_path("runtree", False) / "traces.db"
        )
        return Address("file", str(path.absolute()))
    if scheme.lower() not in _KINDS:
        raise ValueError(
            f"{scheme}:// is no kind of store; give a file's path, or a server's http(s):// address, "
            "or a cluster's opensearch+http(s):// one"
        )
    return Address(_KINDS[scheme.lower()], f"{scheme.lower()}://{rest.rstrip('/')}")


@lru_cache(256)
def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")


def token_of(given: str | None = None) -> str | None:
    """A server's token: by default RUNTREE_TOKEN, if that is set."""
    token = variables.text("RUNTREE_TOKEN") if given is None else given.strip()
    if given is not None and not token:
        raise ValueError("the token is empty; give a long random one, or leave the option out")
    if not (token.isascii() and token.isprintable()):
        raise ValueError("the token cannot be sent in a header; use ASCII letters, digits and punctuation")
    return token or None
