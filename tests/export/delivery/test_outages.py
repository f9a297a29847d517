import os
import stat
import time
from compression import zstd
from itertools import pairwise

import pytest

from tests.export.delivery.conftest import LangSmith
from tests.export.langsmith_mock import Refusal

TEN = [str(number) for number in range(10)]
QUICK_RETRIES = """
from runtree.export import outbox, shutdown
outbox._LONGEST_BACKOFF_SECONDS, shutdown.EXIT_STALL_SECONDS = 0.01, 0.5
outbox.IDLE_SECONDS = 600  # a retry that is left to an idle thread would never come
"""

# OTLP retries no 500, and sends no starts.
only_langsmith = pytest.mark.parametrize("backend", [LangSmith], indirect=True)


def test_runs_arrive_with_no_flush_and_leave_nothing_on_disk(backend):
    assert backend.run("make(*range(10))") == ("", [])
    assert (backend.names(), backend.spooled()) == (TEN, [])


def test_a_burst_is_batched_and_counted(backend):
    printed, _ = backend.run("make(*range(3000)); print(runtree.flush(60), tracer.counts)")
    assert printed == "True Counts(sent=3000, spooled=0, dropped=0)"
    assert len(set(backend.names())) == len(backend.names()) == 3000
    assert len(backend.writes) < 100


def test_a_backend_that_never_answers(backend):
    backend.server.hang()
    process = backend.start("""
        make(0)
        input()
        make(*range(1, 10))  # these would wait for the request, if calls did
        print(runtree.flush(0.2), tracer.counts.spooled)
    """)
    backend.until(lambda: backend.server.requests)
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == "False 10\n"
    began = time.monotonic()
    [warning] = process.communicate(timeout=30)[1].splitlines()
    assert time.monotonic() - began < 3
    assert "10 runs did not reach" in warning
    assert str(backend.spool) in warning
    backend.server.recover()
    assert backend.run("") == ("", [])
    assert (backend.names(), backend.spooled()) == (TEN, [])


@pytest.mark.parametrize(
    ("status", "seconds"), [(503, 2), (429, 2), pytest.param(503, 20, marks=pytest.mark.slow)]
)
def test_an_outage_loses_nothing(backend, status, seconds):
    backend.fail(status)
    process = backend.start(f"""
        for number in range(10):
            make(number)
            time.sleep({seconds} / 8)
        input()
    """)
    backend.until(lambda: backend.writes)
    time.sleep(seconds)
    backend.server.recover()
    backend.until(lambda: backend.names() == TEN and not backend.spooled())
    assert len(backend.writes) < 25
    assert "dropped" not in process.communicate("\n")[1]


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured_even_by_flush(backend, status):
    backend.fail(status, times=2, retry_after=1)
    assert backend.run("make(0); print(runtree.flush(0.5), runtree.flush(30))")[0] == "False True"
    assert all(later.time - earlier.time >= 1 for earlier, later in pairwise(backend.writes))
    assert (len(backend.writes), backend.names()) == (3, ["0"])


def test_one_bad_run_spares_the_ten_beside_it(backend):
    backend.refuse("bad")
    printed, [warning] = backend.run(
        "make(*range(5), 'bad', *range(5, 10)); print(runtree.flush(), tracer.counts)"
    )
    assert printed == "False Counts(sent=10, spooled=0, dropped=1)"
    assert "dropped 1 run" in warning
    assert "422" in warning
    assert backend.names() == TEN


@only_langsmith
def test_a_run_that_always_gets_a_500_is_singled_out_and_dropped_once_others_get_through(backend):
    def crash_on_bad(run):
        if run.get("name") == "bad":
            raise Refusal(500, "Internal error")

    backend.server.refuses = crash_on_bad
    process = backend.start(
        QUICK_RETRIES + "make(*range(5), 'bad', *range(5, 10)); input(); print(tracer.counts.dropped)"
    )
    backend.until(lambda: backend.names() == TEN)
    assert process.communicate("\n")[0] == "0\n"
    source = (
        "while not tracer.counts.dropped: make('good'); runtree.flush(0.05)\n"
        "print(runtree.flush() or runtree.flush())"
    )
    printed, warnings = backend.run(QUICK_RETRIES + source)
    assert (printed, backend.spooled()) == ("True", [])
    assert ["keeps failing" in warning for warning in warnings if "dropped 1 run " in warning] == [True]


@only_langsmith
def test_an_outage_of_500s_loses_nothing(backend):
    backend.fail(500, times=60)
    printed, _ = backend.run(QUICK_RETRIES + "make(*range(10)); print(runtree.flush(30), tracer.counts)")
    assert (printed, backend.names()) == ("True Counts(sent=10, spooled=10, dropped=0)", TEN)


@only_langsmith
@pytest.mark.parametrize("is_refused", [True, False])
def test_a_dropped_start_is_counted_since_the_end_lacks_the_inputs(backend, is_refused):
    backend.spool.write_text("a file where the folder should be")
    backend.fail(422, times=int(is_refused))
    source = f"""
        from runtree.export import outbox
        outbox.MEMORY_BYTES = {9999 if is_refused else 0}
        with runtree.span("open", inputs={{"question": "why"}}):
            print(runtree.flush())
            outbox.MEMORY_BYTES = 9999
        print(runtree.flush(), tracer.counts)
    """
    printed, [warning] = backend.run(source)
    assert printed == "False\nTrue Counts(sent=1, spooled=0, dropped=0)"
    assert "dropped 1 run start" in warning


def test_drops_are_summed_up_once_the_backend_is_back(backend):
    backend.spool.write_text("a file where the folder should be")
    backend.fail(503)
    process = backend.start("""
        from runtree.export import outbox
        outbox.MEMORY_BYTES = 0
        for number in range(3):
            make(number)
            while tracer.counts.dropped <= number:
                time.sleep(0.01)
        outbox.MEMORY_BYTES = 9999
        make("kept")
        time.sleep(60)
    """)
    backend.until(lambda: backend.writes)
    backend.server.recover()
    assert "dropped 1 run" in process.stderr.readline()
    assert "dropped 2 more runs" in process.stderr.readline()


def test_later_drops_are_summed_up(backend):
    backend.refuse("bad")
    _, [first, rest] = backend.run("make(*['bad'] * 7)")
    assert "dropped 1 run" in first
    assert "dropped 6 more runs" in rest


def test_an_oversized_run_arrives_cut_down(backend):
    backend.server.most_bytes = 50_000
    _, [warning] = backend.run("make(*range(5)); make('huge', size=200_000); make(*range(5, 10))")
    assert backend.names() == [*TEN, "huge"]
    assert "word word <cut: " in backend.text_of("huge")
    assert "cut down" in warning


def test_a_refused_key_gets_one_warning_and_no_storm(backend):
    backend.fail(401)
    source = """
        for number in range(10):
            make(number)
            assert not runtree.flush()
    """
    _, [warning] = backend.run(source, attach=False, env=backend.variables)
    assert backend.key_variable in warning
    assert len(backend.writes) == 1
    backend.server.recover()
    backend.run("", attach=False, env=backend.variables)
    assert backend.names() == TEN


def test_tenants_never_mix_and_the_spool_is_private(backend):
    with backend.make_server() as other:
        backend.fail(503, retry_after=60)
        backend.run(
            f"""
            for name, tracer in dict(mine=exporter(), other_key=exporter(key="other-key"), other_host=exporter("{other.url}")).items():
                with runtree.tracing(handlers=[tracer]):
                    make(name)
            """,  # noqa: E501
            attach=False,
        )
        assert backend.names(other) == ["other_host"]
    assert stat.S_IMODE(backend.spool.stat().st_mode) == 0o700
    assert len(backend.spooled()) == 2
    for path in backend.spooled():
        header, _, frame = path.read_bytes().partition(b"\n")
        assert (header, stat.S_IMODE(path.stat().st_mode)) == (b"runtree spool 1", 0o600)
        assert b"-key" not in zstd.decompress(frame) + path.name.encode()
    backend.server.recover()
    backend.run("")
    assert (backend.names(), len(backend.spooled())) == (["mine"], 1)


def spool_each(backend, names):
    backend.fail(503, retry_after=60)
    backend.run(f"for name in {names}: make(name); runtree.flush(5)")
    backend.server.recover()
    assert len(backend.spooled()) == len(names)


@pytest.mark.parametrize(("kept", "added"), [(-9, 0), (0, 0), (-6, 6)])
def test_a_corrupt_file_is_set_aside(backend, kept, added):
    spool_each(backend, ["a", "b", "c"])
    broken = backend.spooled()[1]
    broken.write_bytes(broken.read_bytes()[:kept] + bytes(added))
    _, [warning] = backend.run("")
    assert f"{broken}.corrupt" in warning
    assert backend.names() == ["a", "c"]
    assert backend.run("print(runtree.flush())") == ("True", [])


def test_several_processes_drain_one_spool_without_repeats(backend):
    names = [f"{number:02}" for number in range(60)]
    spool_each(backend, names)
    program = backend.write("print(runtree.flush(30))")
    for process in [backend.launch(program) for _ in range(4)]:
        assert process.communicate(timeout=60) == ("True\n", "")
    assert (backend.names(), backend.spooled()) == (names, [])


def test_what_a_killed_process_had_claimed_is_taken_over_at_once(backend):
    spool_each(backend, ["a"])
    backend.server.hang()
    earlier = len(backend.server.requests)
    process = backend.start("input()")
    backend.until(lambda: len(backend.server.requests) > earlier)
    process.kill()
    process.wait()
    backend.server.recover()
    assert backend.run("print(runtree.flush(30))") == ("True", [])
    assert backend.names() == ["a"]


@pytest.fixture
def claimed(backend):
    """A spooled file that this process holds, as one that is sending it would."""
    spool_each(backend, ["a"])
    [path] = backend.spooled()
    with path.rename(f"{path}.1_other").open("r+b") as file:
        os.lockf(file.fileno(), os.F_LOCK, 0)
        yield file


def test_a_flush_takes_over_from_a_process_that_dies_meanwhile(backend, claimed):
    source = "from runtree.export import outbox; outbox.IDLE_SECONDS = 0; make('b'); print(runtree.flush(30))"
    process = backend.start(source)
    backend.until(lambda: backend.names() == ["b"])
    claimed.close()
    assert (process.communicate(timeout=60), backend.names()) == (("True\n", ""), ["a", "b"])


def test_what_a_stuck_process_has_claimed_is_taken_over_in_time(backend, claimed):
    os.utime(claimed.name, (0, 0))
    assert (backend.run("print(runtree.flush(30))"), backend.names()) == (("True", []), ["a"])


def test_exit_does_not_wait_for_what_another_process_has_claimed(backend, claimed):
    process = backend.start("make('b'); print(runtree.flush(0.2))")
    assert process.stdout.readline() == "False\n"
    assert process.wait(3) == 0
    assert backend.names() == ["b"]


def test_a_claimed_file_that_makes_room_is_counted(backend, claimed):
    backend.fail(503, retry_after=60)
    _, warnings = backend.run("from runtree.export import spool; spool.MOST_BYTES = 8000; make('b')")
    assert "dropped 1 run" in warnings[0]


def test_a_spool_that_cannot_be_written_costs_a_counted_warning(backend):
    backend.spool.write_text("a file where the folder should be")
    backend.fail(503, retry_after=60)
    _, [warning] = backend.run("make(*range(10))")
    assert "dropped 10 runs" in warning
    assert "RUNTREE_SPOOL" in warning


def test_on_a_full_disk_runs_wait_in_memory(backend):
    backend.fail(503, times=2)
    source = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        make(*range(10))
        print(runtree.flush(30), tracer.counts)
    """
    assert backend.run(source) == ("True Counts(sent=10, spooled=0, dropped=0)", [])
    assert (backend.names(), backend.spooled()) == (TEN, [])


def test_a_failed_write_keeps_no_run_alive(backend):
    backend.spool.write_text("a file where the folder should be")
    source = """
        import gc
        from runtree.export import outbox
        from runtree.model.state import RunState
        outbox.MEMORY_BYTES = 0
        make(*range(10))
        runtree.flush()
        while gc.collect() or any(type(each) is RunState for each in gc.get_objects()):
            time.sleep(0.05)
        print(tracer.counts.dropped)
    """
    assert backend.start(source).communicate(timeout=20)[0] == "10\n"


def test_a_full_spool_lets_its_oldest_runs_go(backend):
    backend.fail(503, retry_after=60)
    source = """
        from runtree.export import spool
        spool.MOST_BYTES = 20_000
        for number in range(10):
            make(number)
            runtree.flush(5)
        print(tracer.counts.dropped)
    """
    printed, warnings = backend.run(source)
    assert "is full" in warnings[0]
    backend.server.recover()
    backend.run("")
    assert 0 < int(printed) < 10
    assert backend.names() == TEN[int(printed) :]


@pytest.mark.parametrize(("runs", "words"), [(1500, 20_000), (30_000, 200)])
def test_memory_is_bounded_in_an_outage(backend, runs, words):
    backend.server.hang()
    source = f"""
        import resource
        make("first")
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        make(*["run"] * {runs}, size={words})
        runtree.flush(1)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before, tracer.counts.dropped)
    """
    printed, [warning] = backend.run(source)
    kibibytes, dropped = map(int, printed.split())
    assert (kibibytes * 1024 < 64e6, dropped) == (True, 0), kibibytes
    assert f"{runs + 1:,} runs did not reach" in warning


def test_a_stuck_redact_function_does_not_stop_the_program(backend):
    source = """
        runtree.configure(redact=lambda text: time.sleep(1000))
        make(*range(300), size=20_000)
        print("done")
    """
    printed, warnings = backend.run(source)
    assert printed == "done"
    assert "encoding has stalled" in warnings[0]
    assert "(300 in all)" in warnings[-1]
