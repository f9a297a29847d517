"""`runtree serve`: the viewer, the API and ingest on one port."""

import argparse
import logging
import math
import sys
from contextlib import suppress
from typing import Any

from runtree.cli.options import checked, filled
from runtree.store import quantities, reaching
from runtree.store.address import address_of, token_of
lazy from runtree.server import running
lazy from runtree.server.app import create_app

_WELCOME = """\
runtree is serving {store} at {url}
Open that address for the viewer, and send traces to it from
  runtree        RUNTREE_DB={url}{token}
  LangSmith      LANGSMITH_TRACING=true LANGSMITH_ENDPOINT={url} LANGSMITH_API_KEY={key}
  OpenTelemetry  OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf OTEL_EXPORTER_OTLP_ENDPOINT={url}{header}"""


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "serve", description="Take traces from runtree, LangSmith's SDKs and OpenTelemetry, and show them."
    )
    parser.add_argument(
        "--db", type=filled, help="the store (default: RUNTREE_DB, or a file in your data folder)"
    )
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs a token")
    parser.add_argument("--port", type=int, default=4318, help="0 takes a free one (default: 4318)")
    parser.add_argument("--token", help="guards reading and writing (default: RUNTREE_TOKEN)")
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name by which it is reached, beside localhost; may be repeated",
    )
    parser.add_argument(
        "--retention", metavar="LIMIT", help="erase traces past an age or a total size: 30d, 10GB or 30d,10GB"
    )
    parser.add_argument("--keep-failed", action="store_true", help="spare failed traces from --retention")
    parser.add_argument(
        "--drain",
        type=checked(_whole_seconds),
        default=0,
        metavar="DURATION",
        help="after SIGTERM, fail /readyz but go on answering for this long, such as 10s",
    )
    parser.set_defaults(execute=_execute)


def _whole_seconds(text: str) -> int:
    return math.ceil(quantities.duration("drain", text).total_seconds())


def _execute(arguments: argparse.Namespace) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    sys.setswitchinterval(0.001)  # a read regains the GIL after each row, from threads that decode batches
    token = token_of(arguments.token)
    with running.listen(arguments.host, arguments.port, has_token=bool(token)) as listener:
        app = create_app(
            arguments.db,
            token,
            allowed_hosts=arguments.allow_host,
            retention=arguments.retention,
            keep_failed=arguments.keep_failed,
        )
        welcome = _WELCOME.format(
            store=address_of(arguments.db),
            url=running.url_of(listener),
            token=" RUNTREE_TOKEN=<token>" if token else "",
            key="<token>" if token else "none",
            header=" OTEL_EXPORTER_OTLP_HEADERS=x-api-key=<token>" if token else "",
        )
        reaching.announce(address_of(arguments.db), listener.getsockname()[1])
        print(welcome, flush=True)
        with suppress(KeyboardInterrupt):
            running.run(app, listener, drain_seconds=arguments.drain)
