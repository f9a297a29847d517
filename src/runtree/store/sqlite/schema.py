"""The file's tables. Its version is the number of steps applied: append a step, and never edit one."""

import sqlite3

from runtree.store.errors import StoreError

APPLICATION_ID = int.from_bytes(b"rntr")

_FIRST_TABLES = """
CREATE TABLE state (last_change INTEGER NOT NULL, holds_erased_text INTEGER NOT NULL);
INSERT INTO state VALUES (0, 0);

CREATE TABLE traces (
    key INTEGER PRIMARY KEY, trace_id TEXT NOT NULL UNIQUE, change INTEGER NOT NULL,
    project TEXT NOT NULL, thread_id TEXT, user_id TEXT,
    head TEXT, name TEXT, status TEXT, writer TEXT, labels INTEGER,
    start_us INTEGER, duration_us INTEGER, first_token_after_us INTEGER,
    run_count INTEGER NOT NULL, error_count INTEGER NOT NULL,
    input_tokens INTEGER, output_tokens INTEGER, total_tokens INTEGER, cost REAL,
    unpriced_calls INTEGER, silent_calls INTEGER,
    input_preview TEXT, output_preview TEXT, leaders BLOB
);
CREATE INDEX traces_by_change ON traces (change);
CREATE INDEX traces_by_start ON traces (start_us);
CREATE INDEX traces_by_project ON traces (project, start_us);
CREATE INDEX traces_by_thread ON traces (thread_id, start_us) WHERE thread_id IS NOT NULL;
CREATE INDEX traces_by_user ON traces (user_id, start_us) WHERE user_id IS NOT NULL;
CREATE INDEX traces_with_errors ON traces (start_us) WHERE error_count > 0;
CREATE INDEX open_traces ON traces (start_us) WHERE status = 'running';

CREATE TABLE runs (
    key INTEGER PRIMARY KEY, trace INTEGER NOT NULL, pack INTEGER NOT NULL, labels INTEGER,
    span_id TEXT NOT NULL, id TEXT, parent_span_id TEXT, name TEXT, run_type TEXT, status TEXT,
    start_us INTEGER, duration_us INTEGER, first_token_after_us INTEGER,
    model TEXT, tags TEXT, usage TEXT, error TEXT, origin INTEGER, is_answer INTEGER, writer TEXT
);
CREATE UNIQUE INDEX runs_by_span ON runs (span_id, trace);
CREATE INDEX runs_by_trace ON runs (trace);
CREATE INDEX runs_by_id ON runs (id) WHERE id IS NOT NULL;
CREATE INDEX runs_by_start ON runs (start_us);
CREATE INDEX failed_runs ON runs (start_us) WHERE status = 'error';

CREATE TABLE labels (trace INTEGER, digest INTEGER, json TEXT, PRIMARY KEY (trace, digest)) WITHOUT ROWID;
CREATE TABLE sums_below (
    trace INTEGER, span_id TEXT, calls INTEGER, silent_calls INTEGER, sums BLOB, PRIMARY KEY (trace, span_id)
) WITHOUT ROWID;

CREATE TABLE packs (key INTEGER PRIMARY KEY AUTOINCREMENT, trace INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX packs_by_trace ON packs (trace);
CREATE TABLE shared (trace INTEGER, digest TEXT, pack INTEGER, PRIMARY KEY (trace, digest)) WITHOUT ROWID;
CREATE VIRTUAL TABLE search USING fts5 (terms, content='', detail=none, columnsize=0, tokenize=ascii);
INSERT INTO search (search, rank) VALUES ('automerge', 8);

CREATE TABLE feedback (
    id TEXT PRIMARY KEY, run_id TEXT NOT NULL, span_id TEXT NOT NULL, trace INTEGER, named_trace_id TEXT,
    project TEXT NOT NULL, is_confined INTEGER NOT NULL,
    key TEXT NOT NULL, time_us INTEGER NOT NULL, score REAL, entry BLOB NOT NULL
);
CREATE INDEX feedback_by_trace ON feedback (trace, span_id);
CREATE INDEX feedback_by_run ON feedback (run_id);
CREATE INDEX feedback_by_time ON feedback (time_us);
CREATE INDEX waiting_feedback ON feedback (named_trace_id) WHERE trace IS NULL;

CREATE TABLE texts (
    trace_id TEXT, span_id TEXT, number INTEGER, offset INTEGER, text TEXT,
    project TEXT, change INTEGER, arrived_us INTEGER, PRIMARY KEY (trace_id, span_id, number)
) WITHOUT ROWID;
CREATE INDEX texts_by_change ON texts (change);

CREATE TABLE deleted (change INTEGER PRIMARY KEY, trace_id TEXT UNIQUE, project TEXT, time_us INTEGER);
CREATE TABLE writers (writer TEXT PRIMARY KEY, seen_us INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE declared_projects (key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE revoked_tokens (digest TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE tokens (name TEXT PRIMARY KEY, token BLOB NOT NULL) WITHOUT ROWID
"""

MIGRATIONS = [_FIRST_TABLES]


def version_of(db: sqlite3.Connection, path: str) -> int:
    """0 for an empty database. Only reads, so a file that is refused stays as it was."""
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise StoreError(f"{path} is another program's database; give another path")
    check_version(version, path)
    return int(version)


def check_version(version: int, path: str) -> None:
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} is from a newer version of runtree (format {version}, and this one reads up to "
            f"{len(MIGRATIONS)}); upgrade runtree"
        )


def migrate(db: sqlite3.Connection, path: str) -> None:
    """Inside a write transaction, since another process may be doing the same."""
    for step in MIGRATIONS[version_of(db, path) :]:
        for statement in step.split(";"):
            db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
