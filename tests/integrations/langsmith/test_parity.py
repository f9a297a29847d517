"""One program, traced by runtree and by the real SDK, leaves the same runs in LangSmith."""

import asyncio
import uuid
from contextlib import suppress

import langsmith

import runtree

USAGE = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}


def run_program(trace, set_usage):
    @trace(run_type="retriever", name="look up")
    def retrieve(query, k=2):
        return {"documents": [{"page_content": "晴", "metadata": {}}]}

    @trace(run_type="llm", tags=["fast"], metadata={"ls_model_name": "small"})
    def complete(prompt):
        yield {"text": "Hel"}
        yield {"text": "lo"}
        set_usage()

    @trace(run_type="tool")
    def fail():
        raise ValueError("no such city")

    @trace
    def count():
        yield from ({"n": n} for n in range(3))

    @trace
    async def wait():
        await asyncio.sleep(0)

    @trace(metadata={"tenant": "a"})
    def answer(question):
        retrieve(question)
        list(complete(question))
        with suppress(ValueError):
            fail()
        numbers = count()
        next(numbers), next(numbers)
        numbers.close()
        asyncio.run(wait())
        return "Hello"

    answer("天气")


def comparable(server):
    """Without ids and times, and without what says which library sent it."""
    names = {run["id"]: run["name"] for run in server.runs.values()}
    runs = []
    for run in sorted(server.runs.values(), key=lambda run: run["dotted_order"]):
        metadata = run["extra"]["metadata"]
        failed = "error" in run and "status" not in run
        runs.append(
            {field: run.get(field) for field in ("name", "run_type", "session_name", "inputs", "status")}
            | {
                "path": [names[segment[-36:]] for segment in run["dotted_order"].split(".")],
                "id_version": uuid.UUID(run["id"]).version,
                "time_shapes": (len(run["start_time"][:19]), run["end_time"][-6:]),
                "outputs": None if failed else run["outputs"],
                "error": failed and (run["error"].splitlines()[:3], run["error"].splitlines()[-1]),
                "tags": sorted(run["tags"]),
                "events": [event["name"] for event in run.get("events", ())],
                "example": run.get("reference_example_id"),
                "metadata": {
                    key: value
                    for key, value in metadata.items()
                    if not key.startswith(("LANGSMITH_", "ls_method", "revision_id"))
                },
            }
        )
    return runs


def test_the_same_program_leaves_the_same_runs(server, other_server, make_client):
    client = make_client(other_server, auto_batch_tracing=True)
    with langsmith.tracing_context(
        enabled=True, client=client, project_name="shop", tags=["live"], metadata={"thread_id": "t"}
    ):
        run_program(langsmith.traceable, lambda: langsmith.get_current_run_tree().set(usage_metadata=USAGE))
    client.flush()
    tracer = runtree.LangSmithTracer(endpoint=server.url, api_key=server.api_key)
    with runtree.tracing(handlers=[tracer], project="shop", tags=["live"], thread_id="t"):
        run_program(runtree.trace, lambda: runtree.current_run().set_usage(**USAGE))
    assert runtree.flush()
    assert len(server.runs) == 6
    assert comparable(server) == comparable(other_server)
