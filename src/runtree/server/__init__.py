"""The viewer, the API and the ingest routes of a store, as one ASGI app."""

lazy from runtree.server.app import create_app

__all__ = ["create_app"]
