"""Prints the pages of a query, as a table or as one JSON array."""

import argparse
import sys
from collections.abc import Callable, Iterator
from typing import Any

from runtree.cli import output
from runtree.cli.tables import Column, Table
from runtree.store.paging import pages
from runtree.store.results import Page


def print_pages[T](
    arguments: argparse.Namespace,
    query: Callable[..., Page[T]],
    columns_for: Callable[[list[T]], list[Column[T]]],
) -> bool:
    """Returns whether there was anything to print."""
    cursor, total = None, 0

    def batches() -> Iterator[list[Any]]:
        nonlocal cursor, total
        for page in pages(query, limit=arguments.limit, cursor=arguments.cursor):
            cursor, total = page.next, total + len(page.items)
            yield page.items

    if arguments.json:
        output.print_json_array(batches())
    else:
        table = None
        for items in filter(None, batches()):
            table = table or Table(columns_for(items))
            table.print(items)
    if cursor is not None:
        is_read_by_eye = sys.stdout.isatty() and not (arguments.json or arguments.cursor)
        output.note(
            f"There are more: add --all, or {'raise --limit' if is_read_by_eye else f'--cursor={cursor}'}"
        )
    return total > 0
