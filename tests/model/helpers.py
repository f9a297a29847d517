"""Made-up keys, and ways to pass a value through a traced call."""

import json

import runtree

REDACTED = "[REDACTED]"
KEY_BODY = "Fake0" * 8
KEY = "sk-" + "proj-" + KEY_BODY
PASSWORD = "not" + "-real-" + "42"


@runtree.trace
def take(*args, **kwargs):
    pass


def run_of(function, *args, **kwargs):
    """The root of one call. It needs no fixture, so that property tests can use it."""
    collector = runtree.RunCollector()
    with runtree.tracing(handlers=[collector]):
        function(*args, **kwargs)
    (run,) = collector.traced_runs
    return run


def recorded(value):
    return run_of(take, value=value).inputs["value"]


def streamed(chunks, *, run_type="chain", close=False):
    """The run of a generator of these chunks, read to its end or closed just before."""

    @runtree.trace(run_type=run_type)
    def produce():
        yield from chunks

    def consume():
        stream = produce()
        for _ in chunks:
            next(stream)
        return stream.close() if close else list(stream)

    return run_of(consume)


def everything_shown(run):
    return "\n".join([json.dumps(run.to_dict()), run.to_json().decode(), run.tree(), run._repr_html_()])


def assert_valid_json(run):
    fields = run.to_dict()
    del fields["child_runs"]
    strict = json.dumps(fields, allow_nan=False, ensure_ascii=False).encode()
    assert json.loads(strict) == json.loads(run.to_json()) == fields
    assert b"\\u0000" not in strict.replace(b"\\\\", b"")
