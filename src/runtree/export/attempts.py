"""One batch's requests: what each answer means, and the splitting of what is refused."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from runtree.export.counters import Counters
from runtree.export.sender import Connection, Reply, Sender
from runtree.export.spool import Item, drop, runs_in
from runtree.model.wording import shorten

REFUSED_PAUSE_SECONDS = 60.0
LONGEST_PAUSE_SECONDS = 3600.0

_ALREADY_THERE = 409
_TOO_LARGE = 413
_INVALID = 422  # LangSmith's answer to one field that is too large, too
_CRASHED = 500
_ABOUT_CONTENT = frozenset({400, _ALREADY_THERE, _TOO_LARGE, _INVALID})
_ABOUT_KEY = frozenset({401, 403, 407})
_ABOUT_ENDPOINT = frozenset({*range(300, 400), 404, 405, 415})
_SMALLEST_CUT = {_TOO_LARGE: 512, _INVALID: 8192}


class Setback(NamedTuple):
    """The rest of the batch has to wait: for at least `seconds`, if the receiver said so."""

    seconds: float
    cause: str
    may_be_content: bool = False  # rather than an outage


def deliver(
    items: list[Item],
    sender: Sender,
    connection: Connection,
    counters: Counters,
    settle: Callable[[int], None],
) -> Setback | None:
    """Send `items` in order, calling `settle` with the number of each stretch that was sent or dropped."""
    parts = [items]
    while parts:
        part = parts.pop()
        reply = sender.send(connection, [item.data for item in part])
        status, runs = reply.status, runs_in(part)
        if setback := _setback(reply, sender, counters):
            return setback
        if status in _ABOUT_CONTENT and len(part) > 1:
            parts += part[len(part) // 2 :], part[: len(part) // 2]
            continue
        if status in _SMALLEST_CUT and (smaller := _shrunk(part[0], sender, _SMALLEST_CUT[status])):
            counters.warn_once(
                "cut", f"a run was too large for {sender.hints.target}, so it is sent cut down"
            )
            parts.append([smaller])
            continue
        if 200 <= status < 300 or status == _ALREADY_THERE:
            lost = min(reply.rejected, runs)
            counters.add("sent", runs - lost)
            counters.drop(lost, "it rejected them in a partial success", _quote(reply))
        else:
            drop(part, counters, f"it refused them with status {status}", _quote(reply))
        settle(len(part))
    return None


def _setback(reply: Reply, sender: Sender, counters: Counters) -> Setback | None:
    cause = f"status {reply.status}{_quote(reply)}" if reply.status else _said(reply) or "no answer"
    if reply.status == 0 or reply.status in sender.retried_statuses:
        return Setback(min(reply.retry_after or 0, LONGEST_PAUSE_SECONDS), cause, reply.status == _CRASHED)
    if reply.status in _ABOUT_KEY | _ABOUT_ENDPOINT:
        setting = sender.hints.key if reply.status in _ABOUT_KEY else sender.hints.endpoint
        # The answer is not quoted: it may repeat the key.
        message = f"{sender.hints.target} answered {reply.status}, so no run is arriving; check {setting}"
        counters.warn_once(setting, message)
        return Setback(REFUSED_PAUSE_SECONDS, "")
    return None


def _shrunk(item: Item, sender: Sender, smallest_bytes: int) -> Item | None:
    """Halve it, until that makes no real difference."""
    size = len(item.data)
    data = sender.shrink(item.data, size // 2) if size > smallest_bytes else item.data
    return msgspec.structs.replace(item, data=data) if len(data) < size * 0.9 else None


def _said(reply: Reply) -> str:
    return shorten(reply.body[:2000].decode(errors="replace").strip(), 300)


def _quote(reply: Reply) -> str:
    return f" ({said})" if (said := _said(reply)) else ""
