"""A program's own OpenTelemetry spans. This module does not import OpenTelemetry; `nesting` does."""

from runtree.core.imports import when_imported
lazy from runtree.integrations.opentelemetry import nesting


def install() -> None:
    when_imported("opentelemetry.trace", lambda module: nesting.install())
