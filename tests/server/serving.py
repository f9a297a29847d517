"""A real `runtree serve` process on a free port."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import httpx


class Server:
    """`http` is a client for its address that sends its token."""

    def __init__(self, db, *arguments, token=None, port=0, env=None, **process_options):
        self.db, self.token = db, token
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115 - closed by `stop`
        self.process = subprocess.Popen(
            [sys.executable, "-m", "runtree", "serve", "--db", str(db), "--port", str(port), *arguments],
            env=os.environ | {"RUNTREE_TOKEN": token or ""} | (env or {}),
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            **process_options,
        )
        self.first_line = self.process.stdout.readline()
        found = re.search(r" at http://\S+:(\d+)$", self.first_line)
        assert found, self.log()
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"x-api-key": token} if token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def get(self, path, **query):
        """The JSON of a request that must succeed."""
        response = self.http.get(path, params=query or None)
        assert response.status_code == 200, response.text
        return response.json()

    def store_named(self, way):
        """One of the ways in which a program can name this server's store."""
        return {"url": self.url, "localhost": f"http://localhost:{self.port}", "file": str(self.db)}[way]

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.http.close()
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()
            self.process.stdout.close()
            sys.stderr.write(self.log())  # pytest shows it if the test failed
            self._log.close()


@contextmanager
def serving(db, *arguments, **options):
    server = Server(db, *arguments, **options)
    try:
        yield server
    finally:
        server.stop()


def eventually(check, seconds=30):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
