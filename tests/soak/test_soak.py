import os
import re
import sqlite3
from contextlib import closing

import pytest

import runtree
from soak.audit import audit
from soak.ledger import Ledger
from tests.support import ROOT, run_python


def soak(tmp_path, *options):
    arguments = "-m", "soak", "--runs=3000", "--clients=3", "--minutes=4", *options
    return run_python(*arguments, cwd=ROOT, env={"TMPDIR": str(tmp_path)}, check=False, timeout=None)


@pytest.mark.timeout(300)
def test_the_short_form_passes(tmp_path):
    result = soak(tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"stored, [1-9][\d,]* lost", result.stdout)  # the full disks had their effect


@pytest.mark.slow
def test_what_is_planted_is_found(tmp_path):
    result = soak(tmp_path, "--plant")
    failures = re.findall(r"FAILED: ([a-z ]+)", result.stdout)
    assert result.returncode == 1
    assert {
        "objects in the veteran worker",
        "a worker began with ",
        "stored twice",
        "runs lost without a count",
    } <= set(failures), result.stdout


LOSE = "UPDATE runs SET status = 'running' WHERE name = 'step'"


@pytest.mark.parametrize(
    ("damage", "warnings", "faults"),
    [
        ("", "", set()),
        (LOSE, "runtree: dropped 1 run for x\nruntree: dropped 1 more run for x", set()),
        (
            LOSE,
            "runtree: dropped 1 run for x\nruntree: dropped 1 run start for x",
            {"runs lost without a count"},
        ),
        (
            "DELETE FROM runs WHERE name = 'step'",
            "",
            {"runs lost without a count", "traces with a wrong total"},
        ),
        ("UPDATE traces SET input_preview = NULL", "", {"run starts lost without a count"}),
        ("UPDATE runs SET status = 'cancelled'", "", {"stored with the wrong status"}),
        (
            "UPDATE runs SET tags = '[\"request=7\", \"step=1\"]' WHERE name = 'step'",
            "runtree: dropped 1 run for x",
            {"stored twice"},
        ),
    ],
)
def test_the_audit_sees_damage(tmp_path, damage, warnings, faults):
    db, ledger = tmp_path / "traces.db", Ledger(tmp_path)
    with (
        runtree.tracing(handlers=[runtree.StoreTracer(db)], tags=["request=7"]),
        runtree.span("agent", inputs={"question": "why"}),
        ledger.noting(7, 0, "agent"),
    ):
        for step in (1, 2):
            with runtree.span("step", tags=[f"step={step}"]), ledger.noting(7, step, "step"):
                pass
    with runtree.open_store(db) as store:
        while not (traces := store.traces().items) or traces[0].status != "ok":
            runtree.flush(0.05)
    with closing(sqlite3.connect(db, autocommit=True)) as file:
        file.execute(damage)
    (tmp_path / f"{os.getpid()}.log").write_text(warnings)
    found = audit(tmp_path, db)
    assert (found.made, set(found.faults)) == (3, faults)
