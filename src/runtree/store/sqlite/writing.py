"""Applies one batch, inside one transaction."""

from operator import attrgetter

from runtree.model import ids
from runtree.model.entries import DEFAULT_PROJECT, TextEntry
from runtree.store.batches import Batch
from runtree.store.checking import DELETED, FOREIGN
from runtree.store.facts import label
from runtree.store.results import Refusal
from runtree.store.sqlite import feedback
from runtree.store.sqlite.connections import Db
from runtree.store.sqlite.packs import Packer
from runtree.store.sqlite.sql import LISTED, listed, next_change
from runtree.store.sqlite.trace_writer import TraceWriter

_ADD_TEXT = """
INSERT INTO texts VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
SET offset = excluded.offset, text = excluded.text, change = excluded.change
WHERE (excluded.offset, excluded.text) > (offset, text)
"""
_HAS_ENDED = "SELECT 1 FROM runs WHERE span_id = ? AND trace = ? AND status != 'running'"


def write(db: Db, batch: Batch) -> list[Refusal]:
    refusals, now_us = list(batch.refusals), ids.now_us()
    confined_to = batch.project and label(batch.project)
    db.executemany("REPLACE INTO writers VALUES (?, ?)", [(writer, now_us) for writer in batch.writers])

    trace_ids = [listed(batch.traces)]
    deleted = {
        row[0] for row in db.execute(f"SELECT trace_id FROM deleted WHERE trace_id IN {LISTED}", trace_ids)
    }
    speaking = {
        row[0] for row in db.execute(f"SELECT trace_id FROM texts WHERE trace_id IN {LISTED}", trace_ids)
    }
    has_waiting_feedback = db.execute("SELECT 1 FROM feedback WHERE trace IS NULL LIMIT 1").fetchall()
    packer = Packer(db)
    for trace_id, part in batch.traces.items():
        trace = TraceWriter(db, trace_id, part.values)
        if trace_id in deleted or (confined_to and trace.project not in (None, confined_to)):
            refusals += [
                Refusal(index, DELETED if trace_id in deleted else FOREIGN) for index in part.indices
            ]
            continue
        changed = trace.write(part.runs, packer)
        if trace_id in speaking:
            ended = [(trace_id, facts.span_id) for facts in changed if facts.status != "running"]
            db.executemany("DELETE FROM texts WHERE trace_id = ? AND span_id = ?", ended)
        if has_waiting_feedback and changed:
            feedback.attach_waiting(db, [facts.span_id for facts in changed])
        for text in part.texts:
            _add_text(db, trace.key, text, now_us)
    for index, entry in batch.feedback:
        if reason := feedback.add(db, entry, is_confined=bool(confined_to)):
            refusals.append(Refusal(index, reason))
    packer.finish()
    return sorted(refusals, key=attrgetter("index"))


def _add_text(db: Db, trace: int, text: TextEntry, now_us: int) -> None:
    if not db.execute(_HAS_ENDED, (text.span_id, trace)).fetchall():
        piece = text.trace_id, text.span_id, text.number, text.offset, text.text
        db.execute(_ADD_TEXT, (*piece, label(text.project or DEFAULT_PROJECT), next_change(db), now_us))
