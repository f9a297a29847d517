"""HTTP connections that go through the environment's proxy."""

from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3


def pool_for(url: str, **options: Any) -> urllib3.PoolManager:
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return urllib3.PoolManager(**options)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    return urllib3.ProxyManager(proxy, proxy_headers=login_headers(proxy, "proxy_basic_auth"), **options)


def login_headers(url: str, kind: str = "basic_auth") -> dict[str, str]:
    """For the user and password in `url`."""
    parts = urlsplit(url)
    if parts.username is None:
        return {}
    login: dict[str, Any] = {kind: unquote(f"{parts.username}:{parts.password or ''}")}
    return urllib3.make_headers(**login)
