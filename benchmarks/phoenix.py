"""Arize Phoenix on SQLite, in an environment of its own, bound to loopback and with telemetry off."""

import os
import subprocess
import sys
from pathlib import Path

import platformdirs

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
    folder = platformdirs.user_cache_path("runtree-tests") / REQUIREMENTS[0]
    python, done = folder / "bin/python", folder / "installed"
    if not done.exists():
        subprocess.run([PYTHON, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *REQUIREMENTS], check=True, stdout=sys.stderr)
        done.touch()
    return python


def start(folder, port, **options) -> subprocess.Popen:
    env = os.environ | PRIVATE | {"PHOENIX_PORT": str(port), "PHOENIX_WORKING_DIR": str(folder)}
    return subprocess.Popen([install(), "-c", SERVE, "serve"], env=env, cwd=folder, **options)
