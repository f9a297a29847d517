"""Reads a cluster's address. No message here quotes it, since a mistyped one can hold a password anywhere."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

_FORM = "opensearch+https://USER:PASSWORD@HOST:PORT,HOST:PORT/PREFIX"
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?", re.IGNORECASE | re.ASCII)
_PREFIX = re.compile(r"[a-z0-9][a-z0-9_-]{0,99}")  # no dot, so that one store's indices never match another's
_DEFAULT_PORT = 9200
_MOST = {"shards": 1024, "replicas": 16}


@dataclass(frozen=True)
class Target:
    hosts: list[tuple[str, int]]
    prefix: str
    tls: ssl.SSLContext | None
    login: str | None = field(repr=False)  # USER:PASSWORD
    shards: int | None
    replicas: int | None

    def __str__(self) -> str:
        hosts = ",".join(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.hosts)
        return f"opensearch+http{'s' * bool(self.tls)}://{hosts}/{self.prefix}"


def target_of(address: str) -> Target:
    scheme, _, rest = address.partition("://")
    login, _, rest = rest.rpartition("@")
    rest, _, query = rest.partition("?")
    hosts, _, prefix = rest.partition("/")
    prefix = prefix.strip("/").lower() or "runtree"
    if login and ":" not in login:
        raise ValueError(f"the OpenSearch address has a user and no password; write it as {_FORM}")
    if not _PREFIX.fullmatch(prefix):
        raise ValueError("the OpenSearch address must end in a prefix of letters, digits, - and _: /runtree")
    pairs = (pair.partition("=") for pair in query.split("&") if pair)
    options = {name.strip().lower(): unquote(value).strip() for name, _, value in pairs}
    if options.keys() - {"ca", *_MOST}:
        raise ValueError("the OpenSearch address has an unknown option; use ca=, shards= or replicas=")
    is_secure = scheme.endswith("https")
    if "ca" in options and not is_secure:
        raise ValueError("ca= needs an address that starts with opensearch+https://")
    return Target(
        [_host(text) for text in hosts.split(",")],
        prefix,
        _trusting(options.get("ca")) if is_secure else None,
        unquote(login) or None,
        _count(options, "shards", 1),
        _count(options, "replicas", 0),
    )


def _host(text: str) -> tuple[str, int]:
    match = _HOST.fullmatch(text.strip())
    if match is None or not 0 < (port := int(match[3] or _DEFAULT_PORT)) < 65_536:
        raise ValueError(f"the OpenSearch address has a wrong host or port; write it as {_FORM}")
    return match[1] or match[2], port


def _count(options: dict[str, str], name: str, least: int) -> int | None:
    if (text := options.get(name)) is None:
        return None
    if not (re.fullmatch(r"[0-9]{1,4}", text) and least <= int(text) <= _MOST[name]):
        raise ValueError(f"{name}= in the OpenSearch address must be a number from {least} to {_MOST[name]}")
    return int(text)


def _trusting(ca_file: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file and Path(ca_file).expanduser())
    except OSError as error:
        cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise ValueError(f"ca={ca_file} cannot be used: {cause}; give the path of a PEM file") from None
    # Strict checks refuse the usual home-made authority, which names no key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
