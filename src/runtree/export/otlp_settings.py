"""Where and how spans are sent: `OTLPTracer`'s arguments, and OpenTelemetry's standard variables."""

import math
import re
import ssl
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from runtree.export.http import check_endpoint
from runtree.model import variables
from runtree.model.options import shown
from runtree.model.redaction import DEFAULT_REDACTOR
from runtree.model.snapshot import snapshot

_GENERAL, _FOR_TRACES = "OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_TRACES_"
_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_ROUTE = "/v1/traces"
_DEFAULT_ENDPOINT = "http://localhost:4318"
_DEFAULT_TIMEOUT_SECONDS = 10.0
_FEWEST_MILLISECONDS = 500
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")
_SAMPLERS = ("always_on", "always_off", "traceidratio")


class Tls(NamedTuple):
    """Paths to PEM files, under urllib3's names for them."""

    ca_certs: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


class Target(NamedTuple):
    url: str
    headers: dict[str, str]
    compression: str
    timeout_seconds: float
    tls: Tls
    endpoint_setting: str
    headers_setting: str


class Sampler(NamedTuple):
    rate: float
    follows_parent: bool


def target(endpoint: object, headers: object) -> Target:
    """The environment's headers and client certificate go only to the host that they were set for."""
    endpoint_name = _variable("ENDPOINT")
    usual = variables.text(endpoint_name)
    if endpoint is None:
        _check_protocol()
        whole = "" if endpoint_name.startswith(_FOR_TRACES) else f"{_ROUTE}/?$"
        url = _with_route(check_endpoint(endpoint_name, usual or _DEFAULT_ENDPOINT), unless=whole)
    else:
        url = _with_route(check_endpoint("endpoint", endpoint), unless=r"/traces?(/|$)")
    is_usual = endpoint is None or not usual or _origin(url) == _origin(usual)
    headers_name = _variable("HEADERS")
    usual_headers = _checked_headers(headers_name, _pairs(headers_name)) if is_usual else {}
    return Target(
        url,
        usual_headers | _checked_headers("headers", {} if headers is None else headers),
        _choice(_variable("COMPRESSION"), ("none", "gzip", "deflate")),
        _timeout_seconds(),
        _tls() if is_usual and url.startswith("https:") else Tls(),
        endpoint_name if endpoint is None else "OTLPTracer's endpoint",
        headers_name if headers is None and is_usual else "OTLPTracer's headers",
    )


def resource() -> dict[str, str]:
    described = _pairs("OTEL_RESOURCE_ATTRIBUTES")
    if service := variables.text("OTEL_SERVICE_NAME"):
        described["service.name"] = service
    masked: dict[str, str] = DEFAULT_REDACTOR.view(snapshot(described))
    return masked


def sampler() -> Sampler:
    based = [f"parentbased_{name}" for name in _SAMPLERS]
    name = _choice("OTEL_TRACES_SAMPLER", (*based, *_SAMPLERS))
    rate = _number("OTEL_TRACES_SAMPLER_ARG", most=1) if name.endswith("ratio") else None
    return Sampler(float(not name.endswith("off")) if rate is None else rate, name in based)


def captures_content() -> bool:
    on, off = ("span_only", "span_and_event", *variables.YES), ("no_content", "event_only", *variables.NO)
    return _choice(_CONTENT, on + off) in on


def longest_value() -> int | None:
    for name in ("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"):
        if (limit := _number(name)) is not None:
            return int(limit)
    return None


def _variable(suffix: str) -> str:
    """The one for traces if it is set, and else the general one."""
    return (_FOR_TRACES if variables.text(_FOR_TRACES + suffix) else _GENERAL) + suffix


def _origin(url: str) -> list[str]:
    return url.lower().split("/")[:3]


def _with_route(url: str, *, unless: str) -> str:
    """Add the route of traces, unless the path has this pattern."""
    parts = urlsplit(url)
    bare = parts.path.rstrip("/")
    if not re.search(unless, parts.path):
        return parts._replace(path=bare + _ROUTE).geturl()
    return parts._replace(path=bare).geturl() if bare.endswith(_ROUTE) else url


def _check_protocol() -> None:
    """A receiver of JSON takes protobuf on the same route, but one of gRPC is on another port."""
    name = _variable("PROTOCOL")
    if _choice(name, ("http/protobuf", "http/json", "http", "grpc")) == "grpc":
        raise ValueError(
            f"{name}=grpc is not supported, as runtree sends OTLP over HTTP; set it to http/protobuf, "
            "or pass the receiver's HTTP address (usually on port 4318) as OTLPTracer(endpoint=)"
        )


def _pairs(name: str) -> dict[str, str]:
    """Values may be keys, so no message quotes one."""
    pairs = {}
    for number, member in enumerate(variables.text(name).split(","), 1):
        key, equals, value = member.partition("=")
        if equals and key.strip():
            pairs[unquote(key.strip())] = unquote(value.strip().strip("\"'")).strip()
        elif member.strip():
            raise ValueError(
                f"entry {number} of {name} is not understood; write key=value,key=value, "
                "with %2C for a comma inside a value"
            )
    return pairs


def _checked_headers(option: str, headers: object) -> dict[str, str]:
    if not isinstance(headers, Mapping):
        raise TypeError(f'{option} is a {type(headers).__name__}; pass a dict, as {{"api-key": "..."}}')
    for number, (name, value) in enumerate(headers.items(), 1):
        if not (isinstance(name, str) and _HEADER_NAME.fullmatch(name)):
            raise ValueError(f"the name of entry {number} of {option} is no header's name, such as api-key")
        if not (isinstance(value, str) and _HEADER_VALUE.fullmatch(value.strip())):
            raise ValueError(f"the value of {name} in {option} is not allowed; give one line of ASCII text")
    return {name.lower(): value.strip() for name, value in headers.items()}


def _timeout_seconds() -> float:
    """The specification counts milliseconds and Python's SDK seconds, so the size has to tell."""
    number = _number(_variable("TIMEOUT")) or _DEFAULT_TIMEOUT_SECONDS
    return number / 1000 if number >= _FEWEST_MILLISECONDS else number


def _tls() -> Tls:
    names = [_variable(suffix) for suffix in ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")]
    tls = Tls(*[variables.text(name) or None for name in names])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    blamed = names[0]
    try:
        if tls.ca_certs:
            context.load_verify_locations(tls.ca_certs)
        blamed = f"{names[1]} with {names[2]}"
        if tls.cert_file or tls.key_file:
            context.load_cert_chain(tls.cert_file or "", tls.key_file, password="")  # never prompts
    except OSError as error:
        raise ValueError(f"{blamed} cannot be used ({error}); give the path of a PEM file") from None
    return tls


def _choice(name: str, choices: tuple[str, ...]) -> str:
    """The first is the default."""
    value = variables.text(name)
    if value and value.lower() not in choices:
        raise ValueError(f"{name}={shown(value)} is not supported; use one of {', '.join(choices)}")
    return value.lower() or choices[0]


def _number(name: str, most: float = math.inf) -> float | None:
    if not (value := variables.text(name)):
        return None
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-\d+)?", value, re.ASCII) or float(value) > most:
        bound = "up" if most == math.inf else f"to {most}"
        raise ValueError(f"{name}={shown(value)} is not understood; set it to a number from 0 {bound}")
    return float(value)
