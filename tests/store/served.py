"""`RemoteStore` as an engine of the suite: each store is mounted under its own prefix in one real server."""

import threading
import uuid
from contextlib import contextmanager

import uvicorn
from starlette.routing import Mount, Router

from runtree import open_store
from runtree.server import create_app, running
from runtree.store.remote import RemoteStore


class ServedStore(RemoteStore):
    """Closing it also ends its app."""

    def __init__(self, host, url, path):
        self._host, self._behind = host, open_store(path)
        self._mount = Mount(f"/{uuid.uuid4()}", create_app(self._behind, "token"))
        host.routes.append(self._mount)
        super().__init__(url + self._mount.path, "token")

    def close(self):
        super().close()
        self._host.routes.remove(self._mount)
        self._mount.app.state.backend.close()
        self._behind.close()


@contextmanager
def hosting():
    """Gives a function from a path to a store. It runs on a thread, where a test's patches reach it."""
    host = Router()
    server = uvicorn.Server(uvicorn.Config(host, ws="none", log_config=None))
    with running.listen("127.0.0.1", 0, has_token=False) as listener:
        url, thread = running.url_of(listener), threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield lambda path: ServedStore(host, url, path)
        finally:
            server.should_exit = True
            thread.join()
