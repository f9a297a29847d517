"""Carries traces over HTTP: into ASGI and WSGI applications, and out through HTTP clients."""
