"""A real model behind a real OpenAI-compatible server, `transformers serve`.

The server has an environment of its own in the user's cache folder, of several gigabytes.
"""

import os
import socket
import subprocess
import time
from pathlib import Path

import httpx2
import pytest
from langchain_openai import ChatOpenAI

import runtree
from tests.integrations.sdks.clients import Clients, settled, taken
from tests.support import run_python, shapes

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REQUIREMENTS = ["transformers[serving]==5.27.1", "torch==2.16.0"]
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
REQUEST = {"model": MODEL, "messages": QUESTION, "max_tokens": 16, "temperature": 0}
ENVIRONMENT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "runtree-tests/model-server"


def is_up(url):
    try:
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if not (ENVIRONMENT / "bin/pip").exists():
        run_python("-m", "venv", ENVIRONMENT)
    subprocess.run([ENVIRONMENT / "bin/pip", "install", "--quiet", *REQUIREMENTS], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", tmp_path_factory.mktemp("server") / "log"
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with (
        log.open("w") as output,
        subprocess.Popen(
            [ENVIRONMENT / "bin/transformers", "serve", MODEL, *options],
            env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"},
            stdout=output,
            stderr=subprocess.STDOUT,
        ) as server,
    ):
        try:
            while not is_up(url):
                assert server.poll() is None, log.read_text()
                time.sleep(0.5)
            yield url
        finally:
            server.kill()


@pytest.fixture
async def clients(url):
    clients = Clients(url)
    yield clients
    await clients.close()


async def test_a_reply_and_its_usage_are_the_servers(collector, clients):
    reply = clients.client("openai", timeout=300).chat.completions.create(**REQUEST)
    [run] = collector.traced_runs
    assert "Paris" in run.outputs["content"]
    assert run.outputs["content"] == reply.choices[0].message.content
    assert run.outputs["finish_reason"] == reply.choices[0].finish_reason
    assert run.usage == {
        "input_tokens": reply.usage.prompt_tokens,
        "output_tokens": reply.usage.completion_tokens,
        "total_tokens": reply.usage.total_tokens,
    }


@pytest.mark.parametrize("is_async", [False, True])
async def test_tokens_reach_a_stream_and_are_priced_as_the_user_says(collector, clients, is_async):
    runtree.set_prices({MODEL: {"input": 1, "output": 2}})
    chat = clients.client("openai", is_async, timeout=300).chat.completions

    async def answer():
        return await taken(
            await settled(chat.create(**REQUEST, stream=True, stream_options={"include_usage": True}))
        )

    stream = runtree.stream_events(answer, include_types=["chat_model"])
    tokens = [event["data"]["chunk"].content async for event in stream if "chunk" in event["data"]]
    sent = [text for chunk in stream.result if chunk.choices and (text := chunk.choices[0].delta.content)]
    usage, [run] = stream.result[-1].usage, collector.find(run_type="chat_model")
    assert len(tokens) > 3
    assert (tokens, run.outputs["content"]) == (sent, "".join(sent))
    assert 0 < run.time_to_first_token_ms < run.duration_ms
    assert run.usage["cost"] == pytest.approx((usage.prompt_tokens + 2 * usage.completion_tokens) / 1e6)


async def test_the_responses_api(collector, clients):
    responses = clients.client("openai", timeout=300).responses
    events = list(
        responses.create(model=MODEL, input=QUESTION[0]["content"], max_output_tokens=16, stream=True)
    )
    [run] = collector.traced_runs
    assert (run.status, run.outputs["content"]) == ("ok", events[-1].response.output_text)
    assert run.usage["total_tokens"] == events[-1].response.usage.total_tokens


async def test_through_langchain_it_is_one_run(collector, clients):
    http_client = clients.client("openai")._client
    model = ChatOpenAI(
        model=MODEL,
        base_url=f"{clients.url}/v1",
        api_key="none",
        max_tokens=16,
        timeout=300,
        http_client=http_client,
    )
    reply = model.invoke(QUESTION)
    assert shapes(collector) == ["ChatOpenAI"]
    assert collector.traced_runs[0].total_usage["total_tokens"] == reply.usage_metadata["total_tokens"]


async def test_a_stream_that_is_left_early(collector, clients):
    with clients.client("openai", timeout=300).chat.completions.create(**REQUEST, stream=True) as chunks:
        first = next(text for chunk in chunks if (text := chunk.choices[0].delta.content))
    assert [(run.status, run.outputs["content"]) for run in collector.traced_runs] == [("cancelled", first)]
