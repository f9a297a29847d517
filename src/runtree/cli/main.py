"""Reads the command line."""

import argparse
from importlib.metadata import version

from runtree.cli import run, serve


def main() -> None:
    parser = argparse.ArgumentParser(prog="runtree", description="Trace LLM applications.")
    parser.add_argument("--version", action="version", version=f"runtree {version('runtree')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run.add_command(commands)
    serve.add_command(commands)
    arguments = parser.parse_args()
    arguments.execute(arguments)
