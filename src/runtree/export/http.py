"""The HTTP requests of exporters. They follow no redirect, which would hand a key to another host."""

import encodings.idna  # noqa: F401 - the first look-up of a host would import it on a delivery thread
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from runtree.model.limits import MIB
from runtree.model.options import shown

_MOST_REPLY_BYTES = MIB


class Reply(NamedTuple):
    status: int  # 0 where no answer came, and `body` then says why
    body: bytes = b""
    retry_after: float | None = None
    rejected: int = 0  # how many items a successful reply turned down, for the reason in `body`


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
        options = {"retries": False, "timeout": timeout, **tls}
        parts, proxies = urlsplit(url), getproxies()
        proxy = proxies.get(parts.scheme) or proxies.get("all")
        self._login = _login(url, "basic_auth")
        self._pool = urllib3.PoolManager(**options)
        if proxy and not proxy_bypass(parts.netloc.rpartition("@")[2]):
            proxy = proxy if "://" in proxy else f"http://{proxy}"
            self._pool = urllib3.ProxyManager(
                proxy, proxy_headers=_login(proxy, "proxy_basic_auth"), **options
            )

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


def _login(url: str, kind: str) -> dict[str, str]:
    parts = urlsplit(url)
    if parts.username is None:
        return {}
    login: dict[str, Any] = {kind: unquote(f"{parts.username}:{parts.password or ''}")}
    return urllib3.make_headers(**login)


def _retry_after(response: urllib3.BaseHTTPResponse) -> float | None:
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return urllib3.Retry().get_retry_after(response)
    return None
