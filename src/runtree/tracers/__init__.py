"""Handlers that come with runtree."""
