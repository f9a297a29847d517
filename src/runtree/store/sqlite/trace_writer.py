"""Merges runs into one trace, and brings its row up to date without reading its other runs."""

from typing import Any

import msgspec
from msgspec import structs
from xxhash import xxh3_64_intdigest

from runtree.model.entries import DEFAULT_PROJECT, RunEntry
from runtree.store import totals
from runtree.store.facts import Facts, facts_of, label, labels_of, parsed, unreadable_run
from runtree.store.leaders import Leaders, offer, said
from runtree.store.merging import Merged, merge, ranked
from runtree.store.previews import previews_of
from runtree.store.sharing import SharedValues
from runtree.store.sqlite.connections import Db
from runtree.store.sqlite.packs import Packer, Packs
from runtree.store.sqlite.sql import FACTS, LISTED, listed, next_change
from runtree.store.totals import NOT_ARRIVED, NOTHING, TOP, Link, Sums
from runtree.wire.records import encode

_COLUMNS = ["pack", "labels", *Facts.__struct_fields__]
_UPDATES = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS if name != "span_id")
_SET_RUN = f"""
INSERT INTO runs (trace, {", ".join(_COLUMNS)}) VALUES (?{", ?" * len(_COLUMNS)})
ON CONFLICT (span_id, trace) DO UPDATE SET {_UPDATES}
"""
_decode_leaders = msgspec.msgpack.Decoder(Leaders.__value__).decode


class TraceWriter:
    def __init__(self, db: Db, trace_id: str, values: SharedValues) -> None:
        self._db = db
        self._trace_id = trace_id
        self._values = values
        query = "SELECT key, project, run_count, error_count, head, leaders FROM traces WHERE trace_id = ?"
        row = db.execute(query, (trace_id,)).fetchone()
        self._is_new = row is None
        self.key: int = (
            row[0] if row else db.execute("SELECT ifnull(max(key), 0) + 1 FROM traces").fetchone()[0]
        )
        self.project: str | None = row[1] if row else None
        self._run_count: int = row[2] if row else 0
        self._error_count: int = row[3] if row else 0
        self._head: str | None = row[4] if row else None
        self._leaders: Leaders = _decode_leaders(row[5]) if row else {}
        self._packs = Packs(db, self.key, values)
        self._held: dict[str, tuple[int, Facts]] = {}
        self._labels: dict[bytes, tuple[int | None, dict[str, str]]] = {}

    def write(self, arrived: dict[str, Merged], packer: Packer) -> list[Facts]:
        """Returns the runs that changed."""
        runs = self._merged(arrived)
        if not runs:
            return []
        changed = [facts_of(merged.run, self._packs.value) for merged in runs]
        sums = self._recount(changed)
        rows, leaders_hold = [], True
        for merged, facts, pack in zip(
            runs, changed, packer.add(self.key, runs, self._new_values()), strict=True
        ):
            digest, labels = self._labels_of(merged.run)
            leaders_hold &= offer(self._leaders, merged.run, labels)
            rows.append((self.key, pack, digest, *structs.astuple(facts)))
            held = self._held.get(facts.span_id)
            self._run_count += held is None
            self._error_count += (facts.status == "error") - (held is not None and held[1].status == "error")
        self._db.executemany(_SET_RUN, rows)
        if not leaders_hold:
            self._leaders = {}
            for run in self._stored_runs():
                offer(self._leaders, run, self._labels_of(run)[1])
        self._save_row({merged.run.span_id: merged.run for merged in runs}, sums)
        return changed

    def _merged(self, arrived: dict[str, Merged]) -> list[Merged]:
        if self._is_new:
            return list(arrived.values())
        self._load(list(arrived))
        runs = []
        for span_id, new in arrived.items():
            held = self._stored(*self._held[span_id]) if span_id in self._held else None
            merged = merge(held, new)
            if held is None or merged.sources != held.sources:
                runs.append(merged)
        return runs

    def _load(self, span_ids: list[str]) -> None:
        query = f"SELECT pack, {FACTS} FROM runs r INDEXED BY runs_by_span "
        query += f"WHERE span_id IN {LISTED} AND trace = ?"
        for pack, *facts in self._db.execute(query, (listed(span_ids), self.key)):
            self._held[facts[0]] = pack, Facts(*facts)

    def _stored(self, pack: int, facts: Facts) -> Merged:
        if merged := self._packs.run(pack, facts.span_id):
            return merged
        remains = ranked(unreadable_run(facts, self._trace_id), b"")
        return Merged(remains.run, [((ended, 0, 0), fields) for (ended, _, _), fields in remains.sources])

    def _stored_runs(self) -> list[RunEntry]:
        rows = self._db.execute(f"SELECT pack, {FACTS} FROM runs r WHERE trace = ?", (self.key,)).fetchall()
        return [self._stored(pack, Facts(*facts)).run for pack, *facts in rows]

    def _new_values(self) -> dict[str, Any]:
        values = dict(self._values)
        if values and not self._is_new:
            query = f"SELECT digest FROM shared WHERE trace = ? AND digest IN {LISTED}"
            for (digest,) in self._db.execute(query, (self.key, listed(values))):
                del values[digest]
        return values

    def _labels_of(self, run: RunEntry) -> tuple[int | None, dict[str, str]]:
        """Most runs of a trace have the same metadata, so it is kept once."""
        encoded = encode(run.metadata)
        if encoded not in self._labels:
            labels = labels_of(run.metadata or {}, self._packs.value)
            digest = xxh3_64_intdigest(text := encode(labels)) >> 1 if labels else None
            if labels:
                self._db.execute(
                    "INSERT OR IGNORE INTO labels VALUES (?, ?, ?)", (self.key, digest, text.decode())
                )
            self._labels[encoded] = digest, labels
        return self._labels[encoded]

    def _recount(self, changed: list[Facts]) -> Sums:
        below = totals.recount({facts.span_id: totals.link_of(facts) for facts in changed}, self._held_link)
        self._db.executemany(
            "REPLACE INTO sums_below VALUES (?, ?, ?, ?, ?)",
            [
                (self.key, span_id, sums.calls, sums.silent_calls, encode(sums))
                for span_id, sums in below.items()
            ],
        )
        return below[TOP]

    def _held_link(self, span_id: str) -> tuple[Link, Sums]:
        if self._is_new:
            return NOT_ARRIVED, NOTHING
        query = f"SELECT {FACTS} FROM runs r WHERE span_id = ? AND trace = ?"
        facts = self._db.execute(query, (span_id, self.key)).fetchone()
        query = "SELECT sums FROM sums_below WHERE span_id = ? AND trace = ?"
        sums = self._db.execute(query, (span_id, self.key)).fetchone()
        link = totals.link_of(Facts(*facts)) if facts else NOT_ARRIVED
        return link, Sums(*parsed(sums[0])) if sums else NOTHING

    def _save_row(self, changed: dict[str, RunEntry], sums: Sums) -> None:
        precedence, head = self._leaders["head"]
        first_token_us = said(self._leaders, "first_token_us")
        columns = {
            "change": next_change(self._db),
            "project": label(said(self._leaders, "project") or DEFAULT_PROJECT),
            "thread_id": said(self._leaders, "thread_id"),
            "user_id": said(self._leaders, "user_id"),
            "first_token_after_us": first_token_us and max(int(first_token_us) - precedence[2], 0),
            "run_count": self._run_count,
            "error_count": self._error_count,
            "input_tokens": sums.input_tokens if sums.calls else None,
            "output_tokens": sums.output_tokens if sums.calls else None,
            "total_tokens": sums.total_tokens if sums.calls else None,
            "cost": sums.cost,
            "unpriced_calls": sums.unpriced_calls,
            "silent_calls": sums.silent_calls,
            "leaders": msgspec.msgpack.encode(self._leaders),
        }
        if head in changed:
            columns |= self._described_by(changed[head])
        elif head != self._head:
            self._load([head])
            columns |= self._described_by(self._stored(*self._held[head]).run)
        names, marks = ", ".join(columns), ", ".join("?" * len(columns))
        statement = (
            f"INSERT INTO traces ({names}, key, trace_id) VALUES ({marks}, ?, ?)"
            if self._is_new
            else f"UPDATE traces SET ({names}) = ({marks}) WHERE key = ? AND trace_id = ?"
        )
        self._db.execute(statement, (*columns.values(), self.key, self._trace_id))

    def _described_by(self, head: RunEntry) -> dict[str, Any]:
        facts = facts_of(head, self._packs.value)
        input_preview, output_preview = previews_of(head, facts, self._packs.value)
        return {
            "head": facts.span_id,
            "name": facts.name,
            "status": facts.status,
            "writer": facts.writer,
            "labels": self._labels_of(head)[0],
            "start_us": facts.start_us,
            "duration_us": facts.duration_us,
            "input_preview": input_preview,
            "output_preview": output_preview,
        }
