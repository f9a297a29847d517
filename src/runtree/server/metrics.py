"""What one app has done, for Prometheus. No label holds anything that a client chose."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

lazy import prometheus_client as prometheus

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Level(NamedTuple):
    meaning: str
    read: Callable[[], float]


class _Instruments:
    def __init__(self, levels: Mapping[str, Level]) -> None:
        self.registry = registry = prometheus.CollectorRegistry()  # a host app may have its own metrics
        prometheus.ProcessCollector(registry=registry)
        self.requests = prometheus.Counter(
            "runtree_requests", "Requests answered", ["method", "route", "status"], registry=registry
        )
        self.durations = prometheus.Histogram(
            "runtree_request_duration_seconds",
            "Time until the answer began",
            ["method", "route"],
            buckets=_SECONDS,
            registry=registry,
        )
        entries = prometheus.Counter(
            "runtree_entries", "Entries that the store kept or refused", ["outcome"], registry=registry
        )
        self.stored, self.refused = entries.labels("stored"), entries.labels("refused")
        for name, level in levels.items():
            prometheus.Gauge(name, level.meaning, registry=registry).set_function(level.read)


class Metrics:
    """The library is loaded at the first use, so that it does not delay the start."""

    def __init__(self, levels: Mapping[str, Level]) -> None:
        self._levels = levels

    @cached_property
    def _instruments(self) -> _Instruments:
        return _Instruments(self._levels)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._instruments.requests.labels(method, route, status).inc()
        self._instruments.durations.labels(method, route).observe(seconds)

    def count_entries(self, *, stored: int, refused: int) -> None:
        self._instruments.stored.inc(stored)
        self._instruments.refused.inc(refused)

    def text(self) -> str:
        return prometheus.generate_latest(self._instruments.registry).decode()
