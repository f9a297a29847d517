"""The HTTP requests of exporters. They follow no redirect, which would hand a key to another host."""

import encodings.idna  # noqa: F401 - the first look-up of a host would import it on a delivery thread
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import urllib3

from runtree.export.sender import Reply
from runtree.model.limits import MIB
from runtree.model.options import shown
from runtree.wire.connections import login_headers, pool_for

_MOST_REPLY_BYTES = MIB


def check_endpoint(option: str, value: object) -> str:
    """An http(s) address, without the spaces around it."""
    with suppress(ValueError):
        parts = urlsplit(value.strip() if isinstance(value, str) else "")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.geturl()
    raise ValueError(f"{option}={shown(value)} is no address; give one that starts with http:// or https://")


class Http:
    """Connections to the host of `url`, through the environment's proxy. `tls` goes to urllib3."""

    def __init__(self, url: str, *, timeout: float = 10.0, **tls: Any) -> None:
        self._login = login_headers(url)
        self._pool = pool_for(url, retries=False, timeout=timeout, **tls)

    def request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Reply:
        try:
            response = self._pool.request(
                method,
                url,
                body=body,
                headers={**self._login, **headers},
                redirect=False,
                preload_content=False,
            )
            with response:
                return Reply(response.status, response.read(_MOST_REPLY_BYTES), _retry_after(response))
        except (urllib3.exceptions.HTTPError, OSError) as error:
            return Reply(0, f"{type(error).__name__}: {error}".encode(errors="replace"))

    def close(self) -> None:
        self._pool.clear()


def _retry_after(response: urllib3.BaseHTTPResponse) -> float | None:
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return urllib3.Retry().get_retry_after(response)
    return None
