"""Turns the spans of any OpenTelemetry SDK into entries. `wire.otlp.decode` is the way in."""
