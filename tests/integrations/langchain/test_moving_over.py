"""What a hand that is used to LangChain and LangSmith writes first is answered with the right form."""

import pytest
from langchain_core.runnables import RunnableLambda

import runtree

WAY_TO_ATTACH = r"RunCollector is no LangChain callback; attach it with runtree\.tracing\(handlers="


def test_a_handler_among_langchains_callbacks():
    with pytest.raises(AttributeError, match=WAY_TO_ATTACH):
        RunnableLambda(str.upper).invoke("a", {"callbacks": [runtree.RunCollector()]})


@pytest.mark.parametrize(("word", "option"), [("tool", "run_type"), ("search", "name")])
def test_a_positional_option_of_the_decorator(word, option):
    with pytest.raises(TypeError, match=rf"write trace\({option}='{word}'\)"):
        runtree.trace(word)
