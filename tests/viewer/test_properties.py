"""The front end's own logic, on seeded random input."""

import subprocess
from pathlib import Path


def test_properties():
    done = subprocess.run(
        ["node", Path(__file__).with_name("properties.mjs")], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
