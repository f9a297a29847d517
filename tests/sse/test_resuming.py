import gc
import itertools
import threading
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

import runtree
from runtree.sse import Streams
from tests.sse.direct import Call, come_back
from tests.sse.frames import PATIENCE, PING, chunks_of, eventually, up_to_chunk


def numbers(count, width=0):
    return [str(number).zfill(width) for number in range(count)]


def spill(chunks):
    yield from chunks


def endless(made):
    while True:
        made.append(None)
        yield "x" * 1000


def begin_and_leave(function, *arguments, **options):
    call = Call(runtree.stream_events(function, *arguments), **options)
    last = next(frame for frame in call.frames if frame.event == "data")
    call.leave()
    return last.id


def statuses(collector):
    return lambda: [run.status for run in collector.traced_runs]


@given(st.integers(0, 300), st.lists(st.integers(0, 120), max_size=6), st.sampled_from([1, 5000, 2**20]))
def test_wherever_a_client_drops_it_misses_nothing_or_is_told(count, drops, buffer_bytes):
    streams, chunks = Streams(buffer_bytes=buffer_bytes), numbers(count, width=500)
    call = Call(runtree.stream_events(spill, chunks), resume=streams)
    frames = [next(call.frames)]
    for more in drops:
        frames += itertools.islice((frame for frame in call.frames if frame is not PING), more)
        call.leave()
        if (call := come_back(frames[-1].id, streams)).status != 200:
            break
    else:
        frames += call.read()

    if call.status == 410:
        assert buffer_bytes < 2**20
        assert chunks_of(frames) == chunks[: len(chunks_of(frames))]
    else:
        assert chunks_of(frames) == chunks
        assert [frame.id.split(":")[1] for frame in frames] == [*numbers(count + 3), "end"]


def test_only_the_end_of_a_long_stream_is_held():
    streams = Streams(buffer_bytes=100_000)
    stream = runtree.stream_events(spill, numbers(1000, width=1000))
    frames = Call(stream, resume=streams, select=lambda event: event["data"].get("chunk")).read()
    assert come_back(frames[500].id, streams).status == 410
    assert come_back(frames[-50].id, streams).read() == frames[-49:]


def test_a_frame_larger_than_the_buffer_can_be_fetched_again():
    release, large, streams = threading.Event(), "x" * 100_000, Streams(buffer_bytes=10)

    def root():
        yield large
        release.wait(PATIENCE)

    call = Call(runtree.stream_events(root), resume=streams)
    *_, before, _ = up_to_chunk(call.frames, large)
    call.leave()
    again = come_back(before.id, streams)
    release.set()
    assert chunks_of(again.read()) == [large]


def test_an_id_that_was_never_sent_is_refused():
    streams = Streams()
    *_, last, _ = Call(runtree.stream_events(spill, ["a"]), resume=streams).read()
    stream_id, number = last.id.split(":")
    assert come_back(f"{stream_id}:{int(number) + 1}", streams).status == 410
    assert come_back(last.id, Streams()).status == 410
    assert come_back(last.id, streams).status == 200


def test_a_stream_that_the_program_has_read_is_refused_with_a_warning(caplog):
    stream = runtree.stream_events(spill, ["a"])
    list(stream)
    assert Call(stream).status == 410
    assert "already read" in caplog.text


def test_a_stream_that_the_program_has_only_begun_is_sent_from_there():
    stream = runtree.stream_events(spill, ["a"])
    next(stream)
    assert [frame.data["seq"] for frame in Call(stream).read() if frame.event == "data"] == [1, 2]


def test_a_stream_without_resume_cannot_be_taken_over():
    call = Call(runtree.stream_events(endless, []))
    assert come_back(next(call.frames).id, None).status == 410
    call.leave()


def test_a_second_request_for_one_stream_is_refused_and_spares_the_first():
    stream = runtree.stream_events(spill, chunks := numbers(1000, width=1000))
    first = Call(stream)
    next(first.frames)
    assert Call(stream).status == 410
    assert chunks_of(first.frames) == chunks


def test_a_stream_cancelled_between_its_roots_end_and_its_last_frame_does_not_end_as_ok():
    stream = runtree.stream_events(spill, "x" * 1000)  # these fit the stream's queue, and overfill the feed
    call = Call(stream)
    next(call.frames)
    eventually(lambda: stream.status, "ok")
    stream.cancel()
    *_, last_event, end = call.read()
    assert (last_event.data["event"], end.data) == ("on_chain_stream", {"status": "cancelled"})


def test_stream_ids_owe_nothing_to_the_run_id():
    run_id = runtree.stream_events(int).run_id
    ids = {Call(runtree.stream_events(int, run_id=run_id)).read()[0].id for _ in range(20)}
    assert len(ids) == 20


def test_work_waits_for_a_client_that_is_away_and_is_then_cancelled(collector):
    made = []
    begin_and_leave(endless, made, resume=Streams(grace_seconds=0.5))
    eventually(statuses(collector), ["cancelled"])
    assert len(made) < 1000


def test_work_that_must_finish_gets_past_a_full_buffer(collector):
    begin_and_leave(spill, numbers(3000, 1000), resume=Streams(grace_seconds=0.1), on_disconnect="finish")
    begin_and_leave(spill, numbers(3000, 1000), on_disconnect="finish")
    eventually(statuses(collector), ["ok", "ok"])


def test_a_client_that_returned_outlasts_its_grace_period(collector):
    streams = Streams(grace_seconds=1)
    returned = come_back(begin_and_leave(endless, [], resume=streams), streams)
    next(returned.frames)
    begin_and_leave(endless, [], resume=streams)
    eventually(statuses(collector), ["cancelled"])
    assert len(chunks_of(itertools.islice(returned.frames, 1000))) > 900
    returned.leave()
    eventually(statuses(collector), ["cancelled"] * 2)


def test_beyond_max_waiting_finished_streams_go_first_and_others_with_a_warning(collector, caplog):
    streams = Streams(max_waiting=2, grace_seconds=600)
    oldest = begin_and_leave(endless, [], resume=streams)
    finished = Call(runtree.stream_events(int), resume=streams).read()[0].id
    second = begin_and_leave(endless, [], resume=streams)
    assert [come_back(last, streams).status for last in (oldest, finished, second)] == [200, 410, 200]
    assert caplog.text == ""

    third = begin_and_leave(endless, [], resume=streams)
    assert [come_back(last, streams).status for last in (oldest, second, third)] == [410, 200, 200]
    assert "gave up 1 stream before the end of the grace period" in caplog.text
    for stream in list(streams._feeds.values()):
        stream.abandon()
    eventually(statuses(collector), ["ok", *["cancelled"] * 3])


@pytest.mark.parametrize("options", [{}, {"resume": Streams(grace_seconds=0.05)}], ids=["plain", "resumable"])
def test_nothing_is_kept_afterwards(options):
    streams = [runtree.stream_events(int), runtree.stream_events(endless, [])]
    references = list(map(weakref.ref, streams))
    Call(streams.pop(0), **options).read()
    call = Call(streams.pop(), **options)
    next(call.frames)
    del call  # not even closed

    def remaining():
        gc.collect()
        return [reference() for reference in references]

    eventually(remaining, [None, None])
    eventually(lambda: options["resume"]._feeds if options else {}, {})
