"""Code that was written for LangChain or LangSmith works, or is told the right form."""

import pytest
from langchain_core.runnables import RunnableLambda

import runtree

WAY_TO_ATTACH = r"RunCollector is no LangChain callback; attach it with runtree\.tracing\(handlers="


def test_a_handler_among_langchains_callbacks():
    with pytest.raises(AttributeError, match=WAY_TO_ATTACH):
        RunnableLambda(str.upper).invoke("a", {"callbacks": [runtree.RunCollector()]})


def test_a_model_that_reports_its_usage_as_for_langsmith():
    @runtree.trace(run_type="llm", metadata={"ls_provider": "openai", "ls_model_name": "gpt-4o-mini"})
    def model(prompt):
        return {"text": "Hi", "usage_metadata": {"input_tokens": 1000, "output_tokens": 100}}

    with runtree.tracing(handlers=[collector := runtree.RunCollector()]):
        model("Hello")
    [run] = collector.traced_runs
    assert (run.model, run.usage["total_tokens"]) == ("gpt-4o-mini", 1100)
    assert run.usage["cost"] == pytest.approx((1000 * 0.15 + 100 * 0.6) / 1e6)


@pytest.mark.parametrize(("word", "option"), [("tool", "run_type"), ("search", "name")])
def test_a_positional_option_of_the_decorator(word, option):
    with pytest.raises(TypeError, match=rf"write trace\({option}='{word}'\)"):
        runtree.trace(word)
