"""`rm` and `prune`."""

import pytest

from tests.cli.commands import in_terminal, run_id

ALL = ["客服", "refund", "answer"]


@pytest.mark.parametrize(
    ("words", "left"),
    [
        (f"rm 00000001 {run_id(3)}", ["refund"]),
        ("rm --user bob", ["客服", "answer"]),
        ("rm --project shop", ["客服"]),
        ("rm --user nobody", ALL),
        ("rm --all --yes", []),
        ("prune --older-than 2023-11-14T22:16Z", ["客服"]),
        ("prune --older-than 30d --keep-failed", ["refund"]),
        ("prune --max-size 2GB", ALL),
        ("prune --max-size 0 -y", []),
    ],
)
def test_it_erases_what_is_named(cli, words, left):
    assert cli(*words.split(), "--json").json() == {"deleted": 3 - len(left)}
    assert cli.names() == left


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["rm"], "name what to erase"),
        (["rm", "--yes"], "name what to erase"),
        (["rm", "--all", "--user", "bob"], "name what to erase"),
        (["rm", "--all"], "this would erase every trace (3)"),
        (["rm", "--until", "now"], "this would erase every trace (3)"),
        (["rm", "--project", "shop", "--user", "", "--yes"], "argument --user: it is empty"),
        (["rm", "-q", " ", "--yes"], "it is empty"),
        (["rm", ""], "it is empty"),
        (["rm", "--no-root", "--yes"], "--root selects runs"),
        (["rm", "0"], "too short"),
        (["rm", "00010001"], f"is one run; to erase its whole trace, give {run_id(1)}"),
        (["rm", run_id(1), "ffffffff"], "no trace or run has an id"),
        (["prune"], "say what to erase"),
        (["prune", "--keep-failed", "--yes"], "say what to erase"),
        (["prune", "--older-than", "30"], "'30' is not understood"),
        (["prune", "--older-than", "30m"], "this would erase every trace (3)"),
        (["prune", "--max-size", "500"], "all but the newest 500 bytes"),
        (["prune", "--max-size", "1", "--dry-run"], "--dry-run cannot count"),
    ],
    ids=str,
)
def test_a_slip_erases_nothing(cli, words, cause):
    assert cause in cli(*words).error()
    assert cli.names() == ALL


def test_a_dry_run_only_counts(cli):
    assert cli("rm", "--all", "--dry-run").out == "Would erase 3 traces.\n"
    assert cli("prune", "--older-than=1d", "--keep-failed", "--dry-run", "--json").json() == {"matched": 2}
    assert cli.names() == ALL


@pytest.mark.parametrize(("typed", "code", "left"), [("\n", 1, ALL), ("Y\n", 0, ["客服"])])
def test_a_person_is_asked(cli, typed, code, left):
    result = in_terminal("rm", "--db", cli.db, "--project", "shop", typed=typed)
    assert f"Erase 2 of 3 traces in {cli.db}? [y/N]" in result[1]
    assert (result[0], cli.names()) == (code, left)
