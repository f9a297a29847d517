"""OpenSearch nodes that can be killed, and started again with their ports and data."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import psutil
import urllib3

from tests.support import ROOT


class Cluster:
    def __init__(self, folder, nodes, heap, java_options):
        self._env = os.environ | {"OPENSEARCH_JAVA_OPTS": java_options}
        self._command = [sys.executable, ROOT / "scripts/opensearch", "--until-input-ends", f"--heap={heap}"]
        self._command += [f"--nodes={nodes}", f"--data={folder}"]
        self._script, self.pids, self.ports = None, [], _neighbouring_ports(nodes)
        self.http = urllib3.PoolManager(retries=False, timeout=600)

    def start(self):
        command = [*self._command, f"--port={self.ports[0]}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._script, printed = subprocess.Popen(command, text=True, env=self._env, **pipes), ""
        for line in self._script.stdout:
            if line.startswith("opensearch+http://"):
                self.address, self.pids = line.strip(), list(map(int, re.findall(r"process (\d+)", printed)))
                return self.wait_until_green()
            printed += line
        raise AssertionError(printed)

    def stop(self):
        if self._script:
            self._script.communicate("")
            self._script = None

    def living_ports(self):
        nodes = zip(self.ports, self.pids, strict=True)
        return [port for port, pid in nodes if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE]

    def wait_until_green(self):
        self.get("/_cluster/health", wait_for_status="green", timeout="300s")

    def request(self, method, path, **options):
        reply = self.http.request(method, f"http://127.0.0.1:{self.living_ports()[0]}{path}", **options)
        assert reply.status == 200, reply.data
        return reply.json()

    def get(self, path, **fields):
        return self.request("GET", path, fields=fields)


@contextmanager
def running_cluster(nodes, heap="512m", java_options=""):
    with tempfile.TemporaryDirectory(prefix="runtree-cluster-") as folder:
        os.chmod(folder, 0o711)  # under root, the nodes run as another user
        cluster = Cluster(folder, nodes, heap, java_options)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


def _neighbouring_ports(count):
    """Below those that the system hands out, so that they stay free while a node is down."""
    used = {connection.laddr.port for connection in psutil.net_connections("tcp")}
    firsts = range(20_000 + os.getpid() % 1000 * 10, 32_000, 10)
    return next(ports for first in firsts if used.isdisjoint(ports := range(first, first + count)))
