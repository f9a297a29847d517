"""What the two ways to a store share."""

from runtree.export.sender import Connection, Reply, Sender
from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.store.results import Refusal
from runtree.wire import records


class StoreSender[C: Connection](Sender[C]):
    item_format = f"records-{records.VERSION}"

    def shrink(self, item: bytes, most_bytes: int) -> bytes:
        return records.shrink(item, most_bytes)


def reply_to(refusals: list[Refusal], items: list[bytes]) -> Reply:
    """A run counts once, at its end."""
    lost = [refusal for refusal in refusals if _is_counted(items[refusal.index])]
    return Reply(200, lost[0].reason.encode() if lost else b"", rejected=len(lost))


def _is_counted(item: bytes) -> bool:
    entry = records.decode(item)
    return isinstance(entry, FeedbackEntry) or (isinstance(entry, RunEntry) and entry.end_us is not None)
