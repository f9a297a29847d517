"""Hands runs to a reader while they happen, as events or as a log."""
