"""With both integrations on, a LangChain model's call is still one run."""

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI, OpenAI, OpenAIEmbeddings

import runtree
from tests.integrations.sdks.clients import CHAT, MESSAGES, settled, taken
from tests.mock_apis import Answer
from tests.support import shapes

# LangChain shares its HTTP clients between models, and never closes them.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)

GPT_COST, CLAUDE_COST = (20 * 0.15 + 80 * 0.075 + 5 * 0.6) / 1e6, (20 + 80 * 0.1 + 5 * 5) / 1e6


@pytest.fixture
def to_openai(server, clients):
    sync, later = (clients.client("openai", is_async)._client for is_async in (False, True))
    return {
        "base_url": f"{server.url}/v1",
        "api_key": "none",
        "http_client": sync,
        "http_async_client": later,
    }


@pytest.fixture(params=["chat", "responses", "anthropic"])
async def model_and_cost(request, server, to_openai):
    server.answers = [Answer(input_tokens=100, cached_tokens=80)]
    if request.param != "anthropic":
        uses_responses = request.param == "responses"
        yield (
            ChatOpenAI(model="gpt-4o-mini", stream_usage=True, use_responses_api=uses_responses, **to_openai),
            GPT_COST,
        )
        return
    model = ChatAnthropic(model="claude-haiku-4-5", max_tokens=50, base_url=server.url, api_key="none")
    yield model, CLAUDE_COST
    model._client.close()
    await model._async_client.close()


def tokens_in(events):
    chunks = [
        event["data"]["chunk"] for event in events if event["event"].endswith(("model_stream", "llm_stream"))
    ]
    return [text for chunk in chunks if (text := getattr(chunk, "content", chunk))]


@pytest.mark.parametrize("method", ["invoke", "ainvoke", "stream", "astream"])
async def test_one_run_counted_once(collector, model_and_cost, method):
    model, cost = model_and_cost
    with runtree.span("root") as root:
        result = await settled(getattr(model, method)("Hi"))
        if "stream" in method:
            await taken(result)
    assert shapes(collector) == [("root", [type(model).__name__])]
    assert (root.total_usage["total_tokens"], root.total_usage["cost"]) == (105, pytest.approx(cost))


@pytest.mark.parametrize("method", ["generate", "agenerate"])
@pytest.mark.filterwarnings("ignore:Unexpected type for token usage")  # LangChain adds up absent details
async def test_a_batch_has_one_run_for_each_prompt(collector, model_and_cost, method):
    model, cost = model_and_cost
    with runtree.span("root") as root:
        await settled(getattr(model, method)([[AIMessage("a")], [AIMessage("b")]]))
    assert shapes(collector) == [("root", [type(model).__name__] * 2)]
    assert root.total_usage["cost"] == pytest.approx(2 * cost)


@pytest.mark.parametrize("is_async", [False, True])
async def test_tokens_are_streamed_once(model_and_cost, is_async):
    events = runtree.stream_events(model_and_cost[0], "Hi")
    assert tokens_in([event async for event in events] if is_async else list(events)) == ["Hello", " there"]


async def test_a_reply_from_the_local_cache_costs_nothing(collector, server, model_and_cost):
    model, cost = model_and_cost
    model.cache = InMemoryCache()
    with runtree.span("root") as root:
        model.invoke("Hi")
        model.invoke("Hi")
        list(runtree.stream_events(lambda: model.invoke("Hi")))
    assert len(server.requests) == 1
    assert [run.usage["cost"] for run in collector.find(run_type="chat_model")] == [pytest.approx(cost), 0, 0]
    assert (root.total_usage["cost"], "unpriced_calls" in root.total_usage) == (pytest.approx(cost), False)


@pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")  # the SDK says so of this API
async def test_a_text_model(collector, to_openai):
    events = list(runtree.stream_events(OpenAI(model="gpt-3.5-turbo-instruct", **to_openai), "Hi"))
    assert (shapes(collector), tokens_in(events)) == (["OpenAI"], ["Hello", " there"])


async def test_embeddings_have_no_langchain_run_and_get_the_sdks(collector, to_openai):
    OpenAIEmbeddings(check_embedding_ctx_length=False, **to_openai).embed_query("Hi")
    assert shapes(collector) == ["openai.embeddings"]


async def test_a_direct_call_inside_a_runnable_is_its_child(collector, clients):
    RunnableLambda(lambda _: clients.resource(CHAT).create(**CHAT.arguments), name="step").invoke(1)
    assert shapes(collector) == [("step", ["openai.chat.completions"])]


async def test_the_programs_own_model_gets_its_usage_from_the_sdks_run(collector, clients):
    class Own(BaseChatModel):
        _llm_type = "own"

        def _stream(self, messages, stop=None, run_manager=None, **kwargs):
            with clients.resource(MESSAGES).stream(**MESSAGES.arguments) as reply:
                for text in reply.text_stream:
                    yield ChatGenerationChunk(message=AIMessageChunk(text))

        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            text = "".join(chunk.text for chunk in self._stream(messages))
            return ChatResult(generations=[ChatGeneration(message=AIMessage(text))])

    assert tokens_in(runtree.stream_events(Own(), "Hi")) == ["Hello", " there"]
    assert shapes(collector) == [("Own", ["anthropic.messages"])]
    assert collector.traced_runs[0].total_usage["total_tokens"] == 15
