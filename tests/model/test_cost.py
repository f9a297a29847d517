from decimal import Decimal

import genai_prices
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import runtree
from runtree.model import wording
from runtree.model.cost import Billing, cost_of
from tests.support import run_program

HAIKU = "claude-haiku-4-5"  # per million: 1 in, 5 out, 0.1 read from the cache, 1.25 or 2 written to it
LISTED = [
    (provider.id, model.id)
    for provider in genai_prices.data_snapshot.get_snapshot().providers
    for model in provider.models
    if provider.find_model(model.id) is model and not isinstance(model.prices, list)
]


@pytest.fixture(autouse=True)
def _listed_prices(collector):
    yield
    runtree.set_prices({})


def model_call(model, run_type="chat_model", **usage):
    with runtree.span("model", run_type=run_type) as run:
        run.set_usage(model=model, **usage)
        run.set_outputs("An answer")
    return run


def millionths(model, **usage):
    cost = model_call(model, **usage).usage.get("cost")
    return None if cost is None else round(cost * 1e6, 6)


@pytest.mark.parametrize(
    ("details", "cost"),
    [
        ({}, 100 + 50),
        ({"cache_read": 80}, 20 + 8 + 50),
        ({"cache_creation": 80}, 20 + 100 + 50),
        ({"cache_creation": 80, "ephemeral_1h_input_tokens": 40}, 20 + 50 + 80 + 50),
        ({"cache_creation": 0, "ephemeral_5m_input_tokens": 40, "ephemeral_1h_input_tokens": 40}, 200),
        ({"cache_read": 101}, None),
    ],
    ids=str,
)
def test_cached_tokens_are_a_part_of_the_input(details, cost):
    assert millionths(HAIKU, input_tokens=100, output_tokens=10, input_token_details=details) == cost


def test_reasoning_is_paid_for_once():
    assert millionths(HAIKU, input_tokens=0, output_tokens=10, output_token_details={"reasoning": 8}) == 50


def test_a_long_prompt_is_wholly_in_the_next_tier():
    costs = [millionths("claude-sonnet-4-5", input_tokens=count) for count in (200_000, 200_001)]
    assert costs == [200_000 * 3, 200_001 * 6]


def test_an_embedding_model_is_found_by_its_name():
    assert millionths("text-embedding-3-small", input_tokens=100) == 2


def test_the_service_tier_counts_however_it_is_reported():
    usage = {"input_tokens": 1000, "output_tokens": 0}
    as_langchain = usage | {"input_token_details": {"flex": 200, "flex_cache_read": 800}}
    as_openai = usage | {"input_token_details": {"cache_read": 800}}
    standard = cost_of(as_openai, "gpt-5", Billing())
    flex = cost_of(as_openai, "gpt-5", Billing(terms=(("service_tier", "flex"),)))
    assert flex == cost_of(as_langchain, "gpt-5", Billing()) == pytest.approx(standard / 2)


def test_a_known_address_decides_whose_prices_apply():
    usage, model = {"input_tokens": 1000}, "deepseek-chat"
    assert cost_of(usage, model, Billing("openai", "https://api.deepseek.com/v1/")) > 0
    assert cost_of(usage, model, Billing("openai", "http://127.0.0.1:8080/v1/")) is None
    assert cost_of(usage, model, Billing("ollama")) is None
    assert cost_of(usage, HAIKU, Billing("openai", "http://127.0.0.1:8080/v1/")) == 0.001


@pytest.mark.parametrize(
    ("model", "usage"),
    [("my-own-model", {"input_tokens": 5}), (HAIKU, {"total_tokens": 5}), ("whisper-1", {"input_tokens": 5})],
)
def test_an_unknown_cost_is_absent(model, usage):
    assert "cost" not in model_call(model, **usage).usage


def test_a_given_cost_stands_and_a_worked_out_one_follows_the_counts():
    assert millionths(HAIKU, input_tokens=100, cost=0) == 0
    with runtree.span("model") as run:
        run.set_usage(input_tokens=100)
        run.set_usage(model=HAIKU)
        assert run.usage["cost"] == 100e-6
        run.set_usage(output_tokens=10)
    assert run.usage["cost"] == 150e-6


@settings(max_examples=400)
@example(("google", "gemini-3.8-live"), [0, 1, 0, 0, 1, 0, 0, 0, 0])  # audio has a rate, and the cache none
@given(st.sampled_from(LISTED), st.lists(st.sampled_from([0, 0, 1, 977, 150_000]), min_size=9, max_size=9))
def test_the_sum_is_the_librarys_own(listed, numbers):
    assume(any(numbers))
    fresh, read, brief, hour, audio, text, reasoning, speech, searches = numbers
    inputs, outputs = fresh + read + brief + hour + audio, text + reasoning + speech
    usage = {
        "input_tokens": inputs,
        "output_tokens": outputs,
        "input_token_details": {
            "cache_read": read,
            "ephemeral_5m_input_tokens": brief,
            "ephemeral_1h_input_tokens": hour,
            "audio": audio,
        },
        "output_token_details": {"reasoning": reasoning, "audio": speech},
        "web_searches": searches,
    }
    theirs = genai_prices.Usage(
        input_tokens=inputs,
        output_tokens=outputs,
        cache_read_tokens=read,
        cache_write_tokens=brief + hour,
        cache_write_5m_tokens=brief,
        cache_write_1h_tokens=hour,
        input_audio_tokens=audio,
        output_audio_tokens=speech,
        output_reasoning_tokens=reasoning,
        web_searches=searches,
    )
    provider, model = listed
    ours = cost_of(usage, model, Billing(provider))
    try:
        found = genai_prices.calc_price(theirs, model, provider_id=provider)
    except ValueError:
        assert ours is None
    else:
        is_by_token = found.model_price.input_mtok is not None or not any(vars(found.model_price).values())
        assert ours == (pytest.approx(float(found.total_price), abs=1e-11) if is_by_token else None)


def test_counts_of_all_zeros_have_no_cost():
    assert cost_of({"input_tokens": 0, "output_tokens": 0}, "gpt-4o-mini", Billing()) is None


def test_own_prices_beat_the_listed_ones_until_they_are_replaced():
    usage = {
        "input_tokens": 100,
        "output_tokens": 10,
        "input_token_details": {"cache_read": 50, "cache_creation": 10},
        "output_token_details": {"reasoning": 4},
    }
    runtree.set_prices({HAIKU: {"input": 2, "output": Decimal(3)}})
    assert millionths(HAIKU, **usage) == millionths(f"{HAIKU}-20251001", **usage) == 230
    runtree.set_prices(
        {HAIKU: {"input": 2, "output": 3, "cache_read": 0, "cache_creation": 4, "reasoning": 1}}
    )
    assert millionths(HAIKU, **usage) == 80 + 40 + 18 + 4
    runtree.set_prices({})
    assert millionths(HAIKU, input_tokens=100) == 100


def test_a_name_beats_a_pattern():
    runtree.set_prices({"llama-*": {"input": 0, "output": 0}, "llama-big": {"input": 7, "output": 7}})
    names = ["llama-small", "llama-big", "alpaca"]
    assert [millionths(name, input_tokens=1) for name in names] == [0, 7, None]


@pytest.mark.parametrize(
    ("prices", "complaint"),
    [
        (["m"], r"prices=\['m'\].*pass a dict"),
        ({"": {}}, "model=''.*not empty"),
        ({"m": 3}, r"prices\['m'\]=3.*pass a dict"),
        ({"m": {"input": 1}}, "has no 'output'; give both"),
        (
            {"m": {"input": 1, "output": 1, "cached": 1}},
            "unknown key 'cached'; use input, output, cache_read",
        ),
        *(
            ({"m": {"input": rate, "output": 1}}, rf"\['input'\]={rate!r}.*dollars per million")
            for rate in (-1, "1", True, None, float("nan"), float("inf"))
        ),
    ],
)
def test_wrong_prices_raise_and_change_nothing(prices, complaint):
    runtree.set_prices({"m": {"input": 7, "output": 7}})
    with pytest.raises((TypeError, ValueError), match=complaint):
        runtree.set_prices(prices)
    assert millionths("m", input_tokens=1) == 7


def test_a_total_says_how_many_calls_its_cost_leaves_out():
    with runtree.span("root") as root:
        model_call(HAIKU, input_tokens=1000)
        assert root.total_usage == {"input_tokens": 1000, "total_tokens": 1000, "cost": 0.001}
        model_call("my-own-model", input_tokens=5)
        with runtree.span("step"):
            model_call(HAIKU)
        with runtree.span("counted by its wrapper") as wrapper:
            model_call(HAIKU)
            wrapper.set_usage(cost=0.001)
        with pytest.raises(OSError, match="refused"), runtree.span("failed", run_type="chat_model"):
            raise OSError("refused")
    total = {"input_tokens": 1005, "total_tokens": 1005, "cost": 0.002, "unpriced_calls": 2}
    assert root.total_usage == root.record().total_usage == total
    assert root.tree().splitlines()[0].endswith("1,005 tokens  $0.0020 + 2 unpriced calls")


def test_a_call_without_usage_that_outlives_its_parents_is_counted():
    with runtree.span("root") as root:
        model_call(HAIKU, input_tokens=1)
        with runtree.span("step"):
            late = runtree.bind(model_call)
    late(HAIKU)
    assert root.total_usage["unpriced_calls"] == 1


@pytest.mark.parametrize(
    ("dollars", "text"), [(0, "$0.00"), (0.0000045, "$0.0000045"), (0.0421, "$0.042"), (1234.5, "$1,234.50")]
)
def test_how_a_cost_reads(dollars, text):
    assert wording.cost({"cost": dollars}) == text


PRICED_CALL = f"""
        import os, sys, threading, time
        import runtree

        runtree.configure(handlers=[runtree.CallbackHandler()])

        def priced(model="{HAIKU}"):
            with runtree.span("model") as run:
                run.set_usage(input_tokens=1000, model=model)
            return run.usage.get("cost")
"""


def test_the_library_is_loaded_when_first_needed_and_uses_no_network(tmp_path):
    source = """
        sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event))
        runtree.set_prices({"mine": {"input": 2, "output": 2}})
        print(priced(None), priced("mine"), "genai_prices" in sys.modules)
        print(priced(), threading.active_count())
    """
    assert run_program(tmp_path, PRICED_CALL + source).stdout == "None 0.002 False\n0.001 1\n"


def test_a_fork_while_another_thread_loads_the_library(tmp_path):
    source = """
        threading.Thread(target=priced).start()
        while "genai_prices" not in sys.modules:
            time.sleep(0.001)
        if os.fork() == 0:
            import signal
            signal.alarm(10)
            print(priced(), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_program(tmp_path, PRICED_CALL + source).stdout == "0.001\n"


def test_without_the_library_one_warning_says_that_nothing_has_a_cost(tmp_path):
    source = """
        sys.modules["genai_prices"] = None
        print(priced(), priced("gpt-5"))
    """
    result = run_program(tmp_path, PRICED_CALL + source)
    assert (result.stdout, result.stderr.count("so no call has a cost")) == ("None None\n", 1)
