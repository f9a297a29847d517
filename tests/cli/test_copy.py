import pytest

from runtree.model.entries import FeedbackEntry, TextEntry
from runtree.store import copying
from runtree.store.filters import Filter
from runtree.store.opening import open_store
from runtree.store.sqlite.store import SQLiteStore
from tests.cli.commands import START_US, in_terminal, run, run_id
from tests.server.samples import add_token
from tests.server.serving import serving

NOTHING = dict.fromkeys(
    ["traces", "runs", "feedback", "tokens", "present", "deleted", "revoked", "faults"], 0
)


@pytest.fixture
def target(tmp_path):
    return tmp_path / "target.db"


@pytest.fixture
def copy(cli, target):
    return lambda *words: cli.without_db("copy", cli.db, target, *words)


def contents(cli, db):
    with open_store(db) as store:
        return sorted(cli("export", db=db).out.splitlines()), store.tokens()


def test_it_copies_runs_live_text_feedback_and_tokens(cli, copy, target):
    speaking = run(4, run_type="chat_model", end_us=None)
    waiting = FeedbackEntry(run_id(9, 2), run_id(8), "early", START_US)
    cli.write(speaking, TextEntry(speaking.trace_id, speaking.span_id, 0, 0, "So far"), waiting)
    with open_store(cli.db) as store:
        add_token(store, "ci")
    checked = f"Checked 4 traces with 8 runs, 2 pieces of feedback and 1 token in {target}."
    assert copy() == (0, f"{checked}\n", "")
    assert contents(cli, target) == contents(cli, cli.db)
    assert copy().out == f"{checked} 3 traces had been copied before.\n"


def test_into_a_server_with_a_bar(cli, target, monkeypatch):
    cli.write(*map(run, range(10, 400)))
    monkeypatch.setenv("RUNTREE_TOKEN", "own")
    with serving(target, token="own") as server:
        code, screen = in_terminal("copy", cli.db, server.url, columns=200)
    assert (code, "Copying" in screen, "Checked 393 traces" in screen) == (0, True, True)
    assert contents(cli, target) == contents(cli, cli.db)


def test_run_again_it_brings_what_has_changed(cli, copy, target):
    cli.write(run(4), run(4, 1, end_us=None), run(5))
    copy()
    cli.write(run(4, 1), run(2, 2), run(6), FeedbackEntry(run_id(9, 1), run_id(1), "helpful", START_US + 1))
    assert copy("--json").json() == NOTHING | {"traces": 6, "runs": 12, "feedback": 1, "present": 2}
    assert contents(cli, target) == contents(cli, cli.db)


@pytest.mark.parametrize("writes", [1, 2, 3])
def test_it_can_be_interrupted_in_the_middle_of_a_trace(cli, copy, target, monkeypatch, writes):
    allowed, write = iter(range(writes)), SQLiteStore.write

    def write_some(store, entries):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return write(store, entries)

    with monkeypatch.context() as patches:
        patches.setattr(copying, "BATCH_ENTRIES", 2)
        patches.setattr(SQLiteStore, "write", write_some)
        assert copy().code == 130
    assert copy().code == 0
    assert contents(cli, target) == contents(cli, cli.db)


def test_what_the_target_lost_in_silence_is_reported(copy, monkeypatch):
    write = SQLiteStore.write

    def write_most(store, entries):
        kept = [entry for entry in entries if getattr(entry, "name", "look_up") != "look_up"]
        return write(store, kept)

    monkeypatch.setattr(SQLiteStore, "write", write_most)
    result = copy()
    assert (result.code, result.out.endswith(" 2 items did not arrive.\n")) == (1, True)
    assert result.err.splitlines() == [
        f"trace {run_id(2)}: the target has 1 of its 2 runs",
        f"trace {run_id(1)}: the target lacks some of its feedback",
    ]


def test_the_target_keeps_its_deletions_and_its_tokens(cli, copy, target):
    with open_store(cli.db) as source, open_store(target) as store:
        store.write([run(2)])
        store.delete(Filter(trace_id=(run_id(2),)))
        add_token(source, "ci")
        add_token(store, "ci")
        own, result = store.tokens(), copy()
        assert store.tokens() == own
    assert (result.code, result.err) == (1, "token 'ci': the target has another of that name\n")
    assert "Left out 1 trace that had been deleted there." in result.out


def test_a_token_that_was_revoked_in_the_target_stays_so(cli, copy, target):
    with open_store(cli.db) as source:
        add_token(source, "ci")
    copy()
    with open_store(target) as store:
        store.set_token("ci", None)
        result = copy()
        assert (result.code, store.tokens()) == (0, [])
    assert "Left out 1 token that had been revoked there." in result.out


def test_a_filter_leaves_the_tokens_out(cli, copy):
    with open_store(cli.db) as store:
        add_token(store, "ci")
    assert copy("--project", "china", "--json").json() == NOTHING | {"traces": 1, "runs": 2}


def test_a_wrong_source_or_target(cli, target, tmp_path):
    assert cli.without_db("copy", tmp_path / "typo.db", target).error().startswith("there is no file")
    assert not target.exists()
    target.symlink_to(cli.db)
    assert cli.without_db("copy", cli.db, target).error().endswith("name another store as the target")
