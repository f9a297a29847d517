"""Real servers and nginx on loopback, and a client of theirs."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

from tests.sse.frames import PATIENCE, eventually, read_frames
from tests.support import ROOT

COMMANDS = {
    "fastapi": "uvicorn --factory tests.sse.apps:fastapi_app",
    "django-asgi": "uvicorn --factory tests.sse.apps:django_asgi_app --lifespan off",
    "flask": "gunicorn tests.sse.apps:flask_app()",
    "django": "gunicorn tests.sse.apps:django_wsgi_app()",
}
_OPTIONS = {
    "uvicorn": "--port {port} --log-level warning --timeout-graceful-shutdown 1",
    "gunicorn": "--bind 127.0.0.1:{port} --threads 8 --log-level warning --graceful-timeout 1"
    " --no-control-socket",
}
# Debian's settings, with its files moved.
_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    sendfile on;
    tcp_nopush on;
    gzip on;
    access_log off;
    {temporary_paths}
    {site}
}}
"""
# Only /impatient/ differs from the defaults, so that a minute passes sooner.
_SITE = """
server {{
    listen 127.0.0.1:{port};
    proxy_set_header Host $host;
    location / {{ proxy_pass http://127.0.0.1:{upstream}; }}
    location /impatient/ {{ proxy_pass http://127.0.0.1:{upstream}/; proxy_read_timeout 2s; }}
}}
"""


def program(name):
    path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    assert path, f"{name} is missing; scripts/install installs it"
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, port, log, env=None):
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=ROOT, stdout=output, stderr=output, env=os.environ | (env or {})
        )

    def is_settled():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0 or process.poll() is not None

    try:
        eventually(is_settled, True)
        assert process.poll() is None, log.read_text()
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()


def running_nginx(site, port, folder):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(_NGINX.format(site=site, temporary_paths=paths))
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return running(command, port, folder / "nginx.log")


@contextmanager
def behind_nginx(upstream, folder):
    port = free_port()
    with running_nginx(_SITE.format(port=port, upstream=upstream), port, folder):
        yield port


@contextmanager
def serving(name, folder):
    port, command = free_port(), COMMANDS[name].split()
    command = [sys.executable, "-m", *command, *_OPTIONS[command[0]].format(port=port).split()]
    with running(command, port, folder / "server.log"), behind_nginx(port, folder) as proxy:
        yield proxy


class Client:
    """Its key sets its job apart from those of other tests."""

    def __init__(self, port):
        self.port = port
        self.key = uuid.uuid4().hex
        self._responses = []

    def path(self, function, **options):
        return "/stream?" + urlencode({"function": function, "key": self.key} | options)

    def open(self, path, last_id=None, method="GET", timeout=PATIENCE):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        headers = {"Connection": "close"} | ({} if last_id is None else {"Last-Event-ID": last_id})
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.frames = read_frames(iter(response.read1, b""))
        self._responses.append(response)
        return response

    def state(self, query=""):
        with self.open(f"/control?key={self.key}{query}") as response:
            return json.load(response)

    def runs(self):
        return self.state()["runs"]

    def release(self):
        self.state("&release=1")

    def close(self):
        for response in self._responses:
            response.close()


@contextmanager
def unreliable_network(upstream, path, budgets):
    """A relay that cuts each answer for `path` after the next of `budgets` bytes, even within a frame."""
    listener = socket.create_server(("127.0.0.1", 0))

    def relay(client):
        with client, socket.create_connection(("127.0.0.1", upstream)) as server, suppress(OSError):
            if not (request := client.recv(65536)):
                return
            server.sendall(request.replace(b"keep-alive", b"close"))
            left = budgets.pop(0) if budgets and path in request.splitlines()[0] else sys.maxsize
            while left and (data := server.recv(min(left, 65536))):
                client.sendall(data)
                left -= len(data)
            if not left:  # a browser may discard what arrives together with the break
                client.settimeout(0.2)
                client.recv(1)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    with listener:
        yield listener.getsockname()[1]
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)
