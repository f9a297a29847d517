"""The SQLite file: its size, privacy and damage, and many processes at once."""

import os
import random
import sqlite3
import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import batched

import pytest

from benchmarks import agent_traces
from runtree import Filter, open_store
from runtree.store.errors import StoreBusyError, StoreError
from runtree.store.sqlite import connections, erasing, schema
from tests.store.samples import call, keep, numbers, opened, opinion, piece, run, trace_id
from tests.support import ROOT, run_program

PRELUDE = """
import os, sys, threading
from runtree import open_store
from tests.store.samples import *
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "traces.db"


@pytest.fixture
def store(path):
    with open_store(path) as store:
        yield store


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def on_disk(path):
    """Read by another process, since closing a file drops this one's locks on it."""
    return subprocess.check_output(["cat", *path.parent.iterdir()])


def program(path, source):
    return run_program(path.parent, PRELUDE + source, env={"PYTHONPATH": str(ROOT), "DB": str(path)})


def noise(seed, size):
    return random.Random(seed).randbytes(size // 2).hex(" ", 4)


def test_files_are_private(path, store):
    keep(store, run(1))
    assert [file.stat().st_mode & 0o777 for file in path.parent.iterdir()] == [0o600] * 3
    assert path.parent.stat().st_mode & 0o777 == 0o700


def test_an_empty_file_becomes_a_private_store(tmp_path):
    (path := tmp_path / "made?by #touch.db").touch(0o644)
    with open_store(path) as store:
        keep(store, run(1))
    assert [(file, file.stat().st_mode & 0o777) for file in tmp_path.iterdir()] == [(path, 0o600)]
    with pytest.raises(StoreError, match="closed"):
        store.traces()


def newer(path):
    open_store(path).close()
    sql(path, "PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("x"), "is not a database"),
        (lambda path: path.write_text("notes\n" * 2000), "is not a database"),
        (lambda path: sql(path, "CREATE TABLE orders (id)"), "another program's database"),
        (newer, "newer version of runtree"),
    ],
    ids=["short", "text", "other", "newer"],
)
def test_a_foreign_file_is_refused_and_left_untouched(tmp_path, make, cause):
    make(path := tmp_path / "file")
    before = path.read_bytes(), path.stat().st_mode
    with pytest.raises(StoreError, match=cause):
        open_store(path)
    assert (path.read_bytes(), path.stat().st_mode) == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_path_that_cannot_be_a_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="is a folder"):
        open_store(tmp_path)
    with pytest.raises(StoreError, match="Not a directory"):
        open_store(tmp_path / "file" / "traces.db")


def test_a_migration_keeps_the_runs_and_stops_older_programs(path, store, monkeypatch):
    keep(store, run(1))
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "ALTER TABLE traces ADD COLUMN extra"])
        for _ in range(2):
            with open_store(path) as migrated:
                assert numbers(migrated.traces()) == [1]
    with pytest.raises(StoreError, match="newer version"):
        store.write([run(2)])


def test_a_resent_history_is_kept_once(path, store):
    messages = [{"role": "user", "content": noise(number, 4000)} for number in range(60)]
    for number in range(1, 61):
        keep(store, call(number, inputs={"messages": messages[:number]}))
    assert sql(path, "SELECT sum(length(data)) FROM packs")[0][0] < 60 * 4000
    assert store.bodies(trace_id(1))[-1].inputs == {"messages": messages}


def test_bytes_a_span(path):
    entries = [entry for trace in agent_traces.traces(300, until_us=10**15) for entry in trace]
    with open_store(path) as store:
        for batch in batched(entries, 500, strict=False):
            keep(store, *batch)
    assert path.stat().st_size / len(entries) < 1290


def test_the_work_of_one_more_run_does_not_grow_with_its_trace(store):
    def steps(trace, size):
        keep(store, opened(1, trace=trace), *(call(number, 1, trace) for number in range(2, size)))
        counted = []
        [db] = store._database.idle
        db.set_progress_handler(lambda: counted.append(1), 10)
        keep(store, call(size, 1, trace), run(1, trace=trace))
        db.set_progress_handler(None, 0)
        return len(counted)

    assert steps(1, 10) * 2 > steps(2, 3000)


@pytest.mark.parametrize(("others", "can_erase_in_place"), [(3, True), (900, True), (900, False)])
def test_deleting_leaves_no_text_in_any_file(path, store, monkeypatch, others, can_erase_in_place):
    monkeypatch.setattr(erasing, "CAN_ERASE_IN_PLACE", can_erase_in_place and erasing.CAN_ERASE_IN_PLACE)
    secret = "qzxjkvw 机密档案"
    keep(store, opened(1, name=secret, inputs={"q": secret}, metadata={"user_id": secret}, tags=[secret]))
    keep(
        store, piece(1, 0, secret), opinion("a", comment=secret), run(2, 1, outputs={"a": f"{secret} " * 50})
    )
    for traces in batched(range(2, others + 2), 50, strict=False):
        keep(store, *(run(1, trace=trace, inputs={"q": f"kept {noise(trace, 40)}"}) for trace in traces))
    [(pack,)] = sql(path, "SELECT substr(data, 20, 30) FROM packs WHERE key = 1")
    remains = [pack, b"zxjk", b"jkvw", "密档".encode()]
    assert all(text in on_disk(path) for text in remains)
    assert store.delete(Filter(q=secret)) == 1
    assert [text for text in remains if text in on_disk(path)] == []
    assert len(store.traces(Filter(q="kept"), limit=1000).items) == others
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_deletion_that_was_cut_short_is_finished_by_the_next(path, store):
    def interrupt(done):
        raise KeyboardInterrupt

    keep(store, run(1, inputs={"q": "机密档案"}))
    with pytest.raises(KeyboardInterrupt):
        store.delete(Filter(), progress=interrupt)
    assert store.delete(Filter()) == 0
    assert "密档".encode() not in on_disk(path)


def test_pruning_shrinks_the_file_to_the_size(path, store):
    keep(store, *(run(1, trace=trace, inputs={"q": noise(trace, 1000)}) for trace in range(200)))
    deleted = store.prune(most_bytes=500_000)
    assert 400_000 < len(on_disk(path)) - os.path.getsize(f"{path}-shm") < 520_000
    assert numbers(store.traces(limit=200)) == list(range(199, deleted - 1, -1))


def test_an_unreadable_run_spares_the_others(path, store):
    message = {"role": "user", "content": "needle " * 50}
    keep(store, opened(1, inputs={"messages": [message]}))
    keep(store, run(2, 1, inputs={"messages": [message], "own": "needle"}), run(1, trace=2))
    sql(path, "UPDATE packs SET data = substr(data, 1, 40) WHERE key = 1")
    assert [body.inputs for body in store.bodies(trace_id(1))] == [
        {"input": "<unreadable>"},
        {"messages": ["<unreadable>"], "own": "needle"},
    ]
    assert numbers(store.runs(Filter(q="needle"))) == [(1, 2)]
    keep(store, run(1, outputs={"a": 1}))
    assert [row.status for row in store.tree(trace_id(1)).runs] == ["ok", "ok"]
    assert store.delete(Filter(trace_id=trace_id(1))) == 1
    assert numbers(store.traces()) == [2]


def test_a_full_disk_is_an_error_and_loses_nothing_else(path, store):
    keep(store, run(1))
    large = [run(1, trace=trace, inputs={"q": noise(trace, 100_000)}) for trace in (2, 3)]
    store._database.idle[0].execute("PRAGMA max_page_count = 1")
    with pytest.raises(StoreError, match="full"):
        store.write(large)
    assert numbers(store.traces()) == [1]
    with open_store(path) as with_room:
        keep(with_room, *large)
    assert numbers(store.traces()) == [3, 2, 1]


def test_a_disk_too_full_to_open_the_store_is_named_as_the_cause(path, tmp_path):
    with open_store(path) as store:
        keep(store, run(1))
    source = f"""
        import resource, runtree, sys
        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        runtree.open_store({str(path)!r})
    """
    assert run_program(tmp_path, source, check=False).stderr.endswith("its disk is full\n")


def test_a_lock_that_is_never_released_stops_only_writes(path, store, monkeypatch):
    monkeypatch.setattr(connections, "BUSY_SECONDS", 0.1)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreBusyError):
            store.write([run(1)])
        assert store.traces().items == []
    keep(store, run(1))


def test_a_file_that_is_removed_is_made_again(path, store):
    keep(store, run(1))
    for file in path.parent.iterdir():
        file.unlink()
    keep(store, run(1, trace=2))
    with open_store(path) as other:
        assert numbers(other.traces()) == [2]


def test_threads_share_a_store(store):
    def work(number):
        keep(store, call(number, 999))
        return store.tree(trace_id(1))

    with ThreadPoolExecutor(8) as pool:
        trees = list(pool.map(work, range(1, 81)))
    assert all(tree.trace.total_tokens == 15 * len(tree.runs) for tree in trees)
    assert store.tree(trace_id(1)).trace.run_count == 80


def test_eight_processes_make_and_fill_one_file_and_are_killed(path):
    source = f"""{PRELUDE}
first = int(input())
store = open_store({str(path)!r})
for number in range(first, first + 25):
    keep(store, call(number, 999))
os.kill(os.getpid(), 9)
"""
    command = [sys.executable, "-c", source]
    writers = [subprocess.Popen(command, stdin=subprocess.PIPE, cwd=ROOT, text=True) for _ in range(8)]
    for number, writer in enumerate(writers):
        with writer.stdin:
            print(1 + 25 * number, file=writer.stdin)
    while any(writer.poll() is None for writer in writers):
        if path.exists():
            with open_store(path) as store:
                assert all(trace.total_tokens == 15 * trace.run_count for trace in store.traces().items)
    assert [writer.returncode for writer in writers] == [-9] * 8
    with open_store(path) as store:
        assert store.tree(trace_id(1)).trace.total_tokens == 15 * 200


def test_a_forked_child_writes_on_after_its_parent_has_closed(path, store):
    store.close()
    source = """
store = open_store(os.environ["DB"])
busy = threading.Thread(target=lambda: [keep(store, run(number)) for number in range(1, 51)])
busy.start()
(began, say_began), (closed, say_closed) = os.pipe(), os.pipe()
if os.fork() == 0:
    keep(store, run(51))
    os.write(say_began, b".")
    os.read(closed, 1)
    keep(store, run(52))
    os._exit(0)
os.read(began, 1)
busy.join()
store.close()
os.write(say_closed, b".")
assert os.wait()[1] == 0
"""
    program(path, source)
    with open_store(path) as store:
        assert store.tree(trace_id(1)).trace.run_count == 52


def test_opening_imports_little_and_writing_nothing(path, store):
    source = """
import runtree.store.sqlite.store
from runtree.store.address import address_of
imported = []
sys.addaudithook(lambda event, arguments: event == "import" and imported.append(arguments[0]))
store = runtree.store.sqlite.store.SQLiteStore(os.environ["DB"] + "2")
keep(store, opened(1, inputs={"q": "天气 " * 200}), piece(1, 0, "x"), opinion("a"))
keep(store, failed(1), call(2, 1, cost=1.0))
bad = [part(3, start_us=-1), RunEntry("sk-proj-" + "a1B" * 20, "é"), part(4, name="\\ud800")]
assert len(store.write(bad)) == 3
print(imported, {"asyncio", "urllib3", "rich", "starlette", "genai_prices"} & set(sys.modules))
"""
    assert program(path, source).stdout == "[] set()\n"


def test_deleted_feedback_leaves_no_text_in_any_file(path, store):
    keep(store, run(1), opinion("slip", comment="my diagnosis"))
    cursor = store.changes().cursor
    store.delete_feedback("slip")
    assert not any(b"my diagnosis" in file.read_bytes() for file in path.parent.iterdir())
    assert [trace.feedback for trace in store.changes(cursor).traces] == [{}]


@pytest.mark.parametrize(
    "letters", ["0123456789abcdef", string.ascii_lowercase + string.digits, "解释用法例子"]
)
def test_a_value_of_unique_words_is_searched_and_erased(path, store, letters):
    chance = random.Random(1)
    words = ["".join(chance.choices(letters, k=40)) for _ in range(6000)]
    keep(store, run(1, outputs={"output": " ".join(words)}), run(1, trace=2, outputs={"output": "plain"}))
    for part in (words[7], words[-1][5:20], words[9][-3:], words[9][:2]):
        assert 1 in numbers(store.traces(Filter(q=part)))
    assert numbers(store.traces(Filter(q="plain"))) == [2]
    assert store.delete(Filter(trace_id=(trace_id(1),))) == 1
    sql(path, "CREATE VIRTUAL TABLE terms USING fts5vocab (search, instance)")
    assert sql(path, "SELECT DISTINCT doc FROM terms") == [(2,)]
