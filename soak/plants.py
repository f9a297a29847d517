"""Faults for `--plant`, which show that the checks can fail."""

import itertools
import socket
import threading

from runtree.export.outbox import Outbox
from runtree.export.spool import Item
from runtree.wire import records


def plant() -> None:
    """Each worker loses one run in silence, stores one twice, and leaks memory, a thread and a socket."""
    put, finished, leaked = Outbox.put, itertools.count(), list[object]()

    def put_badly(outbox: Outbox, items: list[Item]) -> None:
        for item in [item for item in items if item.runs]:
            leaked.append([object() for _ in range(50)])
            match next(finished):
                case 10:
                    items.remove(item)
                case 20:
                    entry = records.decode(item.data)
                    entry.span_id, entry.id = entry.span_id[::-1], None
                    items.append(Item(records.encode(entry), 1))
                case 30:
                    leaked.append(socket.socket())
                    threading.Thread(target=threading.Event().wait, daemon=True).start()
        put(outbox, items)

    Outbox.put = put_badly
