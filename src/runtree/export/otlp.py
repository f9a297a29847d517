"""`OTLPTracer`: sends finished runs as spans over OTLP/HTTP."""

import zlib
from collections.abc import Mapping
from typing import Any

from runtree.core.span import Span
from runtree.export import otlp_settings
from runtree.export.exporter import Exporter, Route
from runtree.export.http import Http
from runtree.export.sender import Hints, Reply, Sender
from runtree.model import sampling, variables
from runtree.wire import otlp, otlp_replies

_WINDOW_BITS = {"gzip": 31, "deflate": 15}
_NOT_FOUND = 404
_SAMPLED = 0x01


class OTLPTracer(Exporter):
    """Sends each finished run to an OpenTelemetry backend, as a span with the GenAI attributes.

    `endpoint` is the receiver's address, with or without `/v1/traces`. What is not given comes
    from the standard `OTEL_*` variables, which are read now.
    """

    def __init__(self, endpoint: str | None = None, headers: Mapping[str, str] | None = None) -> None:
        sender = OTLPSender(otlp_settings.target(endpoint, headers))
        encoder = otlp.Encoder(
            otlp_settings.resource(),
            content=otlp_settings.captures_content(),
            longest_value=otlp_settings.longest_value(),
        )
        self._arguments = endpoint, None if headers is None else dict(headers)
        self._sampler = otlp_settings.sampler()
        if variables.flag("OTEL_SDK_DISABLED"):
            self._sampler = otlp_settings.Sampler(0, follows_parent=False)
        super().__init__(Route(sender, lambda run, phase: encoder.encode(run)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def _route_for(self, span: Span) -> Route | None:
        trace, sampler = span.state.trace, self._sampler
        if trace.remote is not None and sampler.follows_parent and trace.remote.otel_flags is not None:
            if not trace.remote.otel_flags & _SAMPLED:
                return None
        elif sampler.rate < 1 and not sampling.keeps(trace.id, sampler.rate):
            return None
        span.is_otel_span = True
        return self._route


class OTLPSender(Sender[Http]):
    retried_statuses = frozenset({429, 502, 503, 504})

    def __init__(self, target: otlp_settings.Target) -> None:
        self._target = target
        self._headers = {"user-agent": "runtree", **target.headers, "content-type": "application/x-protobuf"}
        if target.compression != "none":
            self._headers["content-encoding"] = target.compression
        self.hints = Hints("the OTLP receiver", target.endpoint_setting, target.headers_setting)
        headers = [f"{name}: {value}" for name, value in sorted(target.headers.items())]
        self.identity = (otlp.ITEM_FORMAT, target.url, target.tls.cert_file or "", *headers)

    def connect(self) -> Http:
        tls = {name: path for name, path in self._target.tls._asdict().items() if path}
        return Http(self._target.url, timeout=self._target.timeout_seconds, **tls)

    def send(self, http: Http, items: list[bytes]) -> Reply:
        body = otlp.request_of(items)
        if window_bits := _WINDOW_BITS.get(self._target.compression):
            body = zlib.compress(body, zlib.Z_BEST_SPEED, window_bits)
        reply = http.request("POST", self._target.url, self._headers, body)
        if not reply.body or not reply.status:
            return reply
        if not 200 <= reply.status < 300:
            return reply._replace(body=otlp_replies.failure(reply.body) or reply.body)
        if reply.body.lstrip().startswith(b"<"):  # a backend's viewer or login page answers on any path
            return Reply(_NOT_FOUND)
        rejected, reason = otlp_replies.partial_success(reply.body)
        return reply._replace(body=reason, rejected=rejected)

    def shrink(self, item: bytes, most_bytes: int) -> bytes:
        return otlp.shrink(item, most_bytes)
