"""`runtree token`: a server's further tokens, which its store keeps as digests."""

import argparse
import sys
from datetime import UTC, datetime
from typing import Any

from runtree.cli.options import filled
from runtree.cli.output import print_json
from runtree.model.options import shown
from runtree.model.wording import printable
from runtree.store.opening import open_store
from runtree.store.results import Token
lazy from runtree.server.access import digest_of, new_token


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "token", description="Manage further tokens, for a server that has a token of its own."
    )
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add = actions.add_parser("add", help="make a token and print it, this once")
    add.add_argument("name", type=_name, help="what it is for, such as ci")
    add.add_argument("--write-only", action="store_true", help="it can neither read nor delete")
    add.add_argument("--project", type=_name, help="it writes to this project, and sees no other")
    ls = actions.add_parser("ls", help="list the tokens")
    ls.add_argument("--json", action="store_true", help="print an array")
    revoke = actions.add_parser("revoke", help="end a token, also in running servers")
    revoke.add_argument("name", type=_name)
    for action, execute in [(add, _add), (ls, _list), (revoke, _revoke)]:
        action.add_argument(
            "--db", type=filled, help="the store (default: RUNTREE_DB, or a file in your data folder)"
        )
        action.set_defaults(execute=execute)


def _name(text: str) -> str:
    if not text.strip() or not text.strip().isprintable():
        raise argparse.ArgumentTypeError(f"{shown(text)} is no name; give some printable text")
    return text.strip()


def _add(arguments: argparse.Namespace) -> None:
    secret = new_token()
    token = Token(
        name=arguments.name,
        digest=digest_of(secret),
        can_read=not arguments.write_only,
        project=arguments.project,
        created=datetime.now(UTC),
    )
    with open_store(arguments.db) as store:
        if any(other.name == token.name for other in store.tokens()):
            raise ValueError(f"there is a token {shown(token.name)} already; revoke it, or use another name")
        store.set_token(token.name, token)
    print(secret, flush=True)
    print("Copy it now: it is not kept. It works on a server that has a token of its own.", file=sys.stderr)


def _list(arguments: argparse.Namespace) -> None:
    with open_store(arguments.db) as store:
        tokens = store.tokens()
    if arguments.json:
        public = [field for field in Token.__struct_fields__ if field != "digest"]
        print_json([{name: getattr(token, name) for name in public} for token in tokens])
        return
    for token in tokens:
        rights = "reads and writes" if token.can_read else "writes"
        scope = "every project" if token.project is None else f"project {token.project}"
        print(printable(f"{token.name}: {rights} {scope}, since {token.created.astimezone():%Y-%m-%d %H:%M}"))


def _revoke(arguments: argparse.Namespace) -> None:
    with open_store(arguments.db) as store:
        if all(token.name != arguments.name for token in store.tokens()):
            raise ValueError(f"there is no token {shown(arguments.name)}; `runtree token ls` lists them")
        store.set_token(arguments.name, None)
