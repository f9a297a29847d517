"""Helpers that several test modules share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]


def shape(run):
    """A tree as names: "leaf", or ("parent", [children])."""
    return (run.name, [shape(child) for child in run.child_runs]) if run.child_runs else run.name


def shapes(collector):
    return [shape(root) for root in collector.traced_runs]


def outline(events):
    return [(event["event"], event["name"]) for event in events]


def run_python(*arguments, env=None, check=True, **options):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        **{"text": True, "timeout": 100} | options,
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def write_program(folder, source, name="app.py"):
    path = folder / name
    path.write_text(textwrap.dedent(source))
    return path


def run_program(folder, source, **options):
    """Run `source` as a script in a new interpreter."""
    return run_python(write_program(folder, source), **options)
