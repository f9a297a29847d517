import pytest
from langchain_core.documents import Document
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.prompt_values import ChatPromptValue, StringPromptValue
from langchain_core.runnables import RunnablePassthrough
from langgraph.types import Send

import runtree
from tests.model.helpers import KEY, REDACTED, recorded, run_of, streamed

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
USAGE = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
CALL = {"id": "a", "name": "add", "arguments": {"x": 1}}
FRAGMENTS = [
    AIMessageChunk("", tool_call_chunks=[{"id": "a", "name": "add", "args": '{"x"', "index": 0}]),
    AIMessageChunk("", tool_call_chunks=[{"args": ": 1}", "index": 0}], chunk_position="last"),
]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (SystemMessage("Be brief"), {"role": "system", "content": "Be brief"}),
        (HumanMessage(f"你好 {KEY}", id="1"), {"role": "user", "content": f"你好 {REDACTED}", "id": "1"}),
        (ChatMessage("No", role="critic"), {"role": "critic", "content": "No"}),
        (
            HumanMessage([{"type": "text", "text": "Look"}, IMAGE]),
            {"role": "user", "content": "Look", "parts": [IMAGE]},
        ),
        (
            AIMessage("Hi", usage_metadata=USAGE, response_metadata={"stop_reason": "end"}, id="lc_run-1"),
            {"role": "assistant", "content": "Hi", "usage": USAGE, "finish_reason": "end"},
        ),
        (
            AIMessage("Hi", additional_kwargs={"reasoning_content": "Hm"}),
            {"role": "assistant", "content": "Hi", "parts": [{"type": "reasoning", "content": "Hm"}]},
        ),
        (
            AIMessage(
                [{"type": "tool_use", "id": "a", "name": "add", "input": {"x": 1}}],
                tool_calls=[{"id": "a", "name": "add", "args": {"x": 1}}],
            ),
            {"role": "assistant", "content": "", "tool_calls": [CALL]},
        ),
        (FRAGMENTS[0] + FRAGMENTS[1], {"role": "assistant", "content": "", "tool_calls": [CALL]}),
        (
            ToolMessage("Failed", tool_call_id="a", status="error", artifact=[1]),
            {"role": "tool", "content": "Failed", "tool_call_id": "a", "status": "error", "artifact": [1]},
        ),
        (Document("Text", metadata={"page": 1}), {"page_content": "Text", "metadata": {"page": 1}}),
        (ChatPromptValue(messages=[HumanMessage("Hi")]), {"messages": [{"role": "user", "content": "Hi"}]}),
        (StringPromptValue(text="Hi"), "Hi"),
        (RunnablePassthrough(), "<langchain_core.runnables.passthrough.RunnablePassthrough>"),
        (Send("node", {"a": 1}), {"node": "node", "arg": {"a": 1}}),
    ],
)
def test_langchains_values_take_runtrees_shapes(value, expected):
    assert recorded(value) == expected


def test_chunks_merge_into_one_message():
    outputs = streamed([AIMessageChunk("Hi"), *FRAGMENTS]).outputs
    assert (outputs.content, outputs.tool_calls) == ("Hi", [CALL])


def test_running_totals_on_chunks_are_not_added_up():
    chunks = [
        AIMessageChunk("a", usage_metadata={"input_tokens": 10, "output_tokens": n, "total_tokens": 10 + n})
        for n in range(1, 6)
    ]
    usage = streamed(chunks, run_type="chat_model").usage
    assert usage == {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}


def test_a_retrievers_list_is_its_documents():
    run = run_of(runtree.trace(run_type="retriever")(lambda: [Document("Text", id="1")]))
    assert run.outputs == {"documents": [{"page_content": "Text", "metadata": {}, "id": "1"}]}
