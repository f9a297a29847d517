"""Compares the ledger with the store's file, which it reads with SQL alone, and with the warnings."""

import json
import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from soak import ledger
from soak.ledger import Key

_RUNS = """
SELECT runs.name, runs.tags, runs.status, runs.parent_span_id IS NULL AND input_preview IS NULL
FROM runs JOIN traces ON traces.key = runs.trace WHERE runs.name IS NOT NULL
"""
_MISCOUNTED = """
SELECT trace_id FROM traces WHERE run_count != (SELECT count(*) FROM runs WHERE trace = traces.key)
"""


class Audit(NamedTuple):
    made: int
    lost: int
    counted: int  # in warnings. A run whose request was under way as its worker left may yet have arrived.
    faults: dict[str, list[object]]


def audit(folder: Path, db: Path) -> Audit:
    faults: dict[str, list[object]] = defaultdict(list)
    made: dict[Key, tuple[int, str]] = {}
    for worker, key, status in ledger.notes(folder):
        if status == "running" and key in made:
            faults["ran twice"].append(key)
        made[key] = worker, status

    seen, ended, without_inputs = set[Key](), set[Key](), set[Key]()
    with closing(sqlite3.connect(db)) as store:
        for name, tags, status, lacks_inputs in store.execute(_RUNS):
            key = _key_of(name, tags)
            if key in seen:
                faults["stored twice"].append(key)
            seen.add(key)
            if status == "running":
                continue
            ended.add(key)
            if lacks_inputs:
                without_inputs.add(key)
            noted = made[key][1] if key in made else None
            # A worker that ends cancels its open runs, perhaps just before one's body begins.
            if status != noted and not (status == "cancelled" and noted in ("running", None)):
                faults["stored with the wrong status"].append((key, status, noted))
        faults["traces with a wrong total"] += store.execute(_MISCOUNTED)
        faults["damage to the file"] += set(store.execute("PRAGMA quick_check")) - {("ok",)}

    # For each worker apart, so that what one has counted cannot hide what another lost.
    lost = made.keys() - ended
    for what, keys in {"run": lost, "run start": without_inputs & made.keys()}.items():
        for worker, count in Counter(made[key][0] for key in keys).items():
            if (silent := count - _dropped(folder / f"{worker}.log", what)) > 0:
                faults[f"{what}s lost without a count"].append(f"{silent} by worker {worker}")
    counted = sum(_dropped(path.with_suffix(".log"), "run") for path in folder.glob("*.ledger"))
    return Audit(len(made), len(lost), counted, {fault: cases for fault, cases in faults.items() if cases})


def _dropped(log: Path, what: str) -> int:
    counts = re.findall(rf"(?m)^runtree: dropped ([\d,]+) (?:more )?{what}s? for ", log.read_text())
    return sum(int(count.replace(",", "")) for count in counts)


def _key_of(name: str, tags: str) -> Key:
    values = dict(tag.split("=") for tag in json.loads(tags))
    return Key(int(values["request"]), int(values.get("step", 0)), name)
