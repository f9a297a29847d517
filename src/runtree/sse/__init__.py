"""Streams as server-sent events, for ASGI and WSGI applications."""

from runtree.sse.resuming import Streams
from runtree.sse.selection import public_part
from runtree.sse.wsgi import wsgi_response

# A WSGI application need not load Starlette.
lazy from runtree.sse.asgi import EventSourceResponse

__all__ = ["EventSourceResponse", "Streams", "public_part", "wsgi_response"]
