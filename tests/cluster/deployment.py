"""Two servers on one cluster, behind nginx as docs/scaling.md sets it up."""

import re
from contextlib import ExitStack, contextmanager

import httpx

from tests.cluster.nodes import running_cluster
from tests.server.serving import Server, eventually
from tests.sse.servers import free_port, running_nginx
from tests.support import ROOT

TOKEN = "the-token"


class Balancer:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, headers={"x-api-key": TOKEN}, timeout=90, trust_env=False)

    get = Server.get


class Deployment:
    def __init__(self, cluster, folder, held):
        self.cluster, self.key, self._held = cluster, {"RUNTREE_TOKEN": TOKEN}, held
        self.servers = [self._new_server(0), self._new_server(0)]
        port = free_port()
        [settings] = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/scaling.md").read_text(), re.DOTALL)
        settings = settings.replace("listen 4318", f"listen 127.0.0.1:{port}")
        for number, server in enumerate(self.servers, 1):
            settings = settings.replace(f"runtree-{number}:4318", f"127.0.0.1:{server.port}")
        held.enter_context(running_nginx(settings, port, folder))
        self.balancer = Balancer(port)
        held.enter_context(self.balancer.http)

    def restore(self):
        """Starts again whatever was killed."""
        if len(self.cluster.living_ports()) < len(self.cluster.ports):
            self.cluster.stop()
            self.cluster.start()
        self.servers = [
            server if server.process.poll() is None else self._new_server(server.port)
            for server in self.servers
        ]
        eventually(lambda: all(server.http.get("/readyz").is_success for server in self.servers), 120)

    def _new_server(self, port):
        server = Server(self.cluster.address, token=TOKEN, port=port)
        self._held.callback(server.stop)
        return server


@contextmanager
def deployed(folder):
    # The quick compiler alone starts sooner.
    with running_cluster(3, java_options="-XX:TieredStopAtLevel=1") as cluster, ExitStack() as held:
        yield Deployment(cluster, folder, held)
