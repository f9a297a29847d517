"""`runtree serve`: the viewer, the API and ingest on one port."""

import argparse
import logging
import sys
from contextlib import suppress
from typing import Any

lazy from runtree.server import running
lazy from runtree.server.app import create_app, own_token
lazy from runtree.store.address import address_of
lazy from runtree.store.errors import StoreError


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "serve",
        help="serve the viewer, the API and ingest on one port",
        description="Take traces from runtree, LangSmith's SDKs and OpenTelemetry, and show them.",
    )
    parser.add_argument("--db", help="the store (default: RUNTREE_DB, or a file in your data folder)")
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs a token")
    parser.add_argument("--port", type=int, default=4318, help="0 takes a free one (default: 4318)")
    parser.add_argument("--token", help="guards reading and writing (default: RUNTREE_TOKEN)")
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="a name that it is reached by"
    )
    parser.set_defaults(execute=_execute)


def _execute(arguments: argparse.Namespace) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    try:
        token = own_token(arguments.token)
        listener = running.listen(arguments.host, arguments.port, has_token=bool(token))
        app = create_app(arguments.db, token, allowed_hosts=arguments.allow_host)
    except (ValueError, StoreError) as error:
        sys.exit(f"runtree serve: {error}")
    print(f"runtree is serving {address_of(arguments.db)} at {running.url_of(listener)}", flush=True)
    with suppress(KeyboardInterrupt):
        running.run(app, listener)
