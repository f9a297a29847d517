"""`ls`, `search`, `stats` and `tail`, and what all of the store's commands share."""

import json
import os
import re
import signal
import subprocess

import pytest

from runtree.cli import options
from runtree.cli.main import COMMANDS
from runtree.model import wording
from runtree.store.filters import Filter
from tests.cli.commands import ESCAPES, chat, command_line, in_terminal, run, run_id, uncoloured
from tests.server.serving import serving
from tests.support import run_python

READERS = [["ls"], ["show", "a"], ["search", "a"], ["stats"], ["tail"], ["diff", "a", "b"], ["export"]]


def cells(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


def test_the_table(cli):
    header, *rows = cells(cli("ls", "--project", "shop").out)
    assert " ".join(header) == "TRACE STARTED NAME STATUS RUNS TIME TOKENS COST INPUT OUTPUT"
    assert [[row[0], *row[2:8]] for row in rows] == [
        [run_id(2)[:18], "refund", "error", "2", "250ms", *rows[0][6:8]],
        [run_id(1)[:18], "answer", "ok", "3", "250ms", "1,200", "$0.0025"],
    ]


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("", ["客服", "refund", "answer"]),
        ("-p china", ["客服"]),
        ("-q PARCEL", ["answer"]),
        ("--status ERROR,running", ["refund"]),
        ("--has-error", ["refund"]),
        ("--no-has-error", ["客服", "answer"]),
        ("--name look_up --type tool", ["refund"]),
        ("--tag carrier", ["answer"]),
        ("--metadata tier=gold", ["answer"]),
        ("--model gpt-4o", ["客服"]),
        ("--thread t1", ["answer"]),
        ("--user bob", ["refund"]),
        ("--since 2023-11-14T22:15Z --until 2023-11-14T22:16Z", ["refund"]),
        ("--min-duration 0.2s --max-duration 300 --min-tokens 1 --max-cost $1", ["客服", "answer"]),
        ("--feedback helpful --min-score 1", ["answer"]),
        (f"--trace-id {run_id(2)}", ["refund"]),
        ("--runs --type tool", ["look_up", "track"]),
        ("--runs --root -p shop", ["refund", "answer"]),
        ("--projects", ["china", "shop"]),
    ],
)
def test_filters(cli, words, names):
    assert cli.names(*words.split()) == names


def test_every_filter_is_an_option():
    assert set(options._FILTERS) == set(Filter.__struct_fields__)


@pytest.mark.parametrize(("kind", "text"), [("runs", "look_up"), ("threads", "t1"), ("projects", "china")])
def test_the_other_tables(cli, kind, text):
    assert any(text in row for row in cells(cli("ls", f"--{kind}").out))


def test_paging(bare):
    bare.write(*map(run, range(1, 1101)))
    everything = [f"trace{number}" for number in range(1100, 0, -1)]
    assert bare.names("--all") == everything
    assert len(bare("ls", "--all").out.splitlines()) == 1101
    first = bare("ls", "--json", "-n", "1050")
    assert [trace["name"] for trace in first.json()] + bare.names(first.err.split()[-1]) == everything


def test_search_shows_where_it_found_the_words(cli):
    cli.write(run(4, inputs={"text": "filler " * 50 + "the 包裹 is in Bergen"}))
    assert [trace["name"] for trace in cli("search", "包裹", "--json").json()] == ["trace4", "客服"]
    assert "is in Bergen" in cli("search", "bergen", "包裹").out
    assert [row["name"] for row in cli("search", "--runs", "上海", "--json").json()] == ["chat"]
    assert cli("search", '" OR 1') == (0, "", "No traces match.\n")


def test_stats(cli):
    assert cells(cli("stats").out)[1][:3] == ["3", "1 (33.3%)", "250ms"]
    groups = cli("stats", "--by", "project,model", "--type", "chat_model", "--json").json()
    assert sorted((*group["keys"], group["input_tokens"]) for group in groups) == [
        ("china", "gpt-4o", 1000),
        ("shop", "gpt-4o-mini", 1000),
    ]
    assert {row[0] for row in cells(cli("stats", "--by", "user").out)} == {"USER", "ann", "bob", "(none)"}
    assert len(cells(cli("stats", "--by", "time:1m").out)) == 4
    assert "colour" in cli("stats", "--by", "colour").error()


def test_tail_prints_each_matching_trace_once_it_has_ended(cli):
    line = command_line("tail", "--db", cli.db, "--json", "-n", "1", "--project", "shop")
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tail:
        try:
            assert json.loads(tail.stdout.readline())["name"] == "refund"
            cli.write(run(5, end_us=None), run(6, project="china"), run(7))
            assert json.loads(tail.stdout.readline())["name"] == "trace7"
            cli.write(chat(7, 1, "late", "child"), run(5))
            assert json.loads(tail.stdout.readline())["name"] == "trace5"
        finally:
            tail.send_signal(signal.SIGINT)
        assert (tail.communicate(), tail.returncode) == (("", ""), 130)


@pytest.mark.parametrize("columns", [40, 80, 140])
def test_a_table_fits_its_terminal(cli, columns):
    code, shown = in_terminal("ls", "--db", cli.db, columns=columns)
    lines = uncoloured(shown).splitlines()
    assert (code, len(lines), "\x1b[31merror" in shown) == (0, 4, True)
    assert max(map(wording.width, lines)) <= columns
    starts = {wording.width(re.split("STATUS|ok|error", line)[0]) for line in lines}
    assert len(starts) == 1


def test_no_colour_is_obeyed(cli):
    assert "\x1b" not in in_terminal("ls", "--db", cli.db, env={"NO_COLOR": "1"})[1]


def test_escapes_in_a_trace_stay_text(cli):
    names = {"thread_id": ESCAPES, "user_id": ESCAPES, ESCAPES: ESCAPES}
    error = {"type": ESCAPES, "message": ESCAPES, "traceback": ESCAPES}
    cli.write(
        run(
            4,
            0,
            ESCAPES,
            inputs={ESCAPES: f"word {ESCAPES}"},
            metadata=names,
            project=ESCAPES,
            tags=[ESCAPES],
        ),
        chat(4, 1, ESCAPES, f"a\n{ESCAPES}", ESCAPES, error=error, project=ESCAPES),
    )
    ours, other = run_id(4), run_id(1)
    for words in (
        *(f"ls {kind}" for kind in ("", "--runs", "--threads", "--projects")),
        *(f"show {ours} {form}" for form in ("", "--full", "--markdown")),
        *(f"diff {other} {ours} {form}" for form in ("", "--full")),
        "search word",
        "stats --by user,model",
    ):
        printed = cli(*words.split()).out
        assert ("\\u001b]0" in printed, set(printed) & set("\x1b\x07\x9b\u202e")) == (True, set()), words
    shown = in_terminal("show", ours, "--json", "--db", cli.db)[1]
    assert ("\x9b" in shown, json.loads(shown)["name"]) == (False, ESCAPES)


@pytest.mark.parametrize("words", [["ls"], ["ls", "--json"], ["export"]], ids=" ".join)
def test_a_closed_pipe_ends_it_quietly(cli, words):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run(command_line(*words, "--db", cli.db), stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


def test_closed_streams_are_no_error(cli):
    line = command_line("rm", "--user", "bob", "--db", cli.db)
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *line], check=True)
    assert cli.names() == ["客服", "answer"]


@pytest.mark.parametrize("words", [*READERS, ["rm", "--all"], ["prune", "--older-than=1d"]], ids=" ".join)
def test_a_missing_file_is_named_and_not_made(bare, tmp_path, words):
    assert bare(*words).error().startswith(f"there is no file {bare.db}; check the path")
    assert list(tmp_path.iterdir()) == []


def test_an_empty_store_says_how_to_record(bare):
    bare.write()
    hint = f"record a first trace with `runtree run --db {bare.db} app.py`.\n"
    assert bare("ls") == (0, "", f"There are no traces in {bare.db} yet; {hint}")
    assert bare("stats").err.endswith(hint)
    assert bare("ls", "--json").json() == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("ls --since 01/02/2027", "argument --since: '01/02/2027' is not understood; give a time"),
        ("ls --status failed", "argument --status: 'failed' is unknown; use one of running, ok"),
        ("ls -n 0", "argument --limit/-n: '0' is not allowed"),
        ("ls --user ann --user bob", "argument --user: it takes one value"),
        ("ls --cursor nonsense", "cursor"),
        ("ls --proj shop", "unrecognized arguments: --proj shop"),
    ],
)
def test_a_mistake_is_one_line(cli, words, cause):
    assert cause in cli(*words.split()).error()


def test_a_file_that_is_no_store_is_left_alone(bare):
    bare.db.write_text("notes " * 1000)
    assert str(bare.db) in bare("ls").error()
    assert bare.db.read_text() == "notes " * 1000


@pytest.mark.parametrize("command", COMMANDS)
def test_help(bare, command):
    assert bare(command, "--help").out.startswith(f"usage: runtree {command}")


def test_ls_loads_nothing_that_it_does_not_need(cli):
    printed = run_python("-X", "importtime", "-m", "runtree", "ls", env={"RUNTREE_DB": str(cli.db)})
    loaded = {line.rpartition("|")[2].strip() for line in printed.stderr.splitlines()}
    assert "answer" in printed.stdout
    assert not loaded & {"rich", "urllib3", "asyncio", "starlette", "runtree.core", "runtree.export"}


def test_a_server_gives_the_same_answers_as_its_file(cli, tmp_path):
    with serving(cli.db) as server:
        for words in (
            "ls",
            "ls --runs --json -n 3",
            "ls --threads",
            "search 包裹",
            "stats --by model",
            f"show {run_id(2)[:8]} --full",
            f"show {run_id(1)} --json",
            f"diff {run_id(1)} {run_id(3)}",
            f"export -o {tmp_path / 'all.jsonl'}",
        ):
            assert cli(*words.split(), db=server.url) == cli(*words.split()), words
        assert cli("import", tmp_path / "all.jsonl", "--json", db=server.url).json()["runs"] == 7
        assert cli("rm", "--user", "bob", db=server.url).out == "Erased 1 trace.\n"
        assert cli("prune", "--older-than", "2023-11-14T22:15Z", db=server.url).out == "Erased 1 trace.\n"
        assert cli.names() == ["客服"]
        assert cli("rm", "--all", "--yes", db=server.url).out == "Erased 1 trace.\n"
    assert server.url in cli("ls", db=server.url).error()
