"""Installs heavy peers apart from the project's own packages."""

import subprocess
import sys
from pathlib import Path

import platformdirs


def python_with(requirements: list[str], base: str = sys.executable) -> Path:
    folder = platformdirs.user_cache_path("runtree-tests") / requirements[0]
    python, done = folder / "bin/python", folder / "installed"
    if not done.exists():
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True, stdout=sys.stderr)
        done.touch()
    return python
