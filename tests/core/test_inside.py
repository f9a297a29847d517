import runtree
from runtree import trace
from tests.core.recording import STORY, story


def test_hooks_hear_chunks_and_events_in_order(hooks):
    story()
    assert hooks.calls == STORY


def test_current_run_is_the_innermost(collector):
    seen = []

    @trace
    def outer():
        trace(name="inner")(lambda: seen.append(runtree.current_run()))()
        seen.append(runtree.current_run())

    outer()
    assert seen == [*collector.find("inner"), *collector.find("outer")]
    assert runtree.current_run() is None


def test_emitted_chunks_are_the_output_unless_it_returns_one(collector):
    @trace
    def speak(result):
        runtree.emit("你")
        runtree.emit("好")
        return result

    speak(None)
    speak("done")
    assert [run.outputs for run in collector.traced_runs] == [{"output": "你好"}, {"output": "done"}]


def test_an_event_is_kept_as_it_was_and_masked(collector):
    data = {"done": 3, "api_key": "hunter2hunter2"}
    with runtree.span("work") as run:
        runtree.event("progress", data)
        data["done"] = 4
    assert [(event["name"], event.get("data")) for event in run.events] == [
        ("start", None),
        ("progress", {"done": 3, "api_key": "[REDACTED]"}),
        ("end", None),
    ]


def test_outside_a_run_they_do_nothing(hooks):
    runtree.emit("a")
    runtree.event("progress")
    assert hooks.calls == []


def test_nothing_follows_a_runs_end(hooks):
    with runtree.span("work"):
        late = runtree.bind(lambda: (runtree.emit("a"), runtree.event("progress")))
    late()
    assert hooks.calls == [("start", "work"), ("ok", "work")]
