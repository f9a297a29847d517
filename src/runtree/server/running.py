"""Runs the app on uvicorn."""

import errno
import socket

import uvicorn
from starlette.applications import Starlette

from runtree.model.limits import MIB
from runtree.store.address import is_loopback


def listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    """Binds at once, so that the port is known and early requests wait instead of failing."""
    if not 0 <= port <= 65535:
        raise ValueError(f"there is no port {port}; give one from 1 to 65535, or 0 for a free one")
    try:
        found = socket.getaddrinfo(host.strip().strip("[]"), port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if not has_token and not is_loopback(str(address[0])):
            raise ValueError(f"other machines could reach {host}; set RUNTREE_TOKEN or pass --token")
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ValueError(f"port {port} is in use; choose another with --port") from None
        raise ValueError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit it. asyncio sets it only on sockets of its own, and small replies would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: Starlette, listener: socket.socket, *, drain_seconds: int = 0) -> None:
    """Until SIGINT or SIGTERM. Live feeds then end, and requests that have begun are finished.

    For `drain_seconds` before that it is not ready but still answers, while load balancers notice.
    """
    config = uvicorn.Config(
        app,
        ws="none",
        h11_max_incomplete_event_size=MIB,  # a query may list many ids
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than load balancers and exporters keep an idle connection
        timeout_lame_duck=drain_seconds,
        timeout_graceful_shutdown=20,
    )
    server = uvicorn.Server(config)
    app.state.backend.readiness.is_stopping = lambda: server.should_exit
    server.run([listener])
