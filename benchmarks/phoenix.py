"""Arize Phoenix on SQLite, in an environment of its own, bound to loopback and with telemetry off."""

import os
import subprocess
from pathlib import Path

from benchmarks.environments import python_with

REQUIREMENTS = ["arize-phoenix==20.26.1", "opentelemetry-sdk<1.46"]
PYTHON = "python3.14"  # the latest that this Phoenix supports
PRIVATE = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
}
# Phoenix has no setting that switches its gRPC listener off.
SERVE = """
from phoenix.server.grpc_server import GrpcServer

original = GrpcServer.__init__
GrpcServer.__init__ = lambda *args, **options: original(*args, **options | {"disabled": True})

from phoenix.server.main import main
main()
"""


def install() -> Path:
    return python_with(REQUIREMENTS, PYTHON)


def start(folder, port, **options) -> subprocess.Popen:
    env = os.environ | PRIVATE | {"PHOENIX_PORT": str(port), "PHOENIX_WORKING_DIR": str(folder)}
    return subprocess.Popen([install(), "-c", SERVE, "serve"], env=env, cwd=folder, **options)
