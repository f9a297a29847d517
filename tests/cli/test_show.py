"""`show` and `diff`."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import runtree
from runtree.cli.branches import guides
from runtree.model.entries import TextEntry
from runtree.store import comparing
from tests.cli.commands import chat, run, run_id


def test_the_tree_and_where_its_error_began(cli):
    _, _, _, *lines = cli("show", "00000002").out.splitlines()
    assert lines[:9] == [
        "RUN       NAME        TYPE    TIME  STATUS",
        "00020000  refund      chain  250ms  error",
        "00020001  └─ look_up  tool   250ms  error <- began here",
        "",
        "Error of look_up (00020001)",
        "  KeyError:",
        "    Traceback:",
        "      line 7",
        "    KeyError: 'sku'",
    ]


def test_a_text_that_reads_as_a_number_has_quotes(bare):
    bare.write(run(1, inputs={"text": "17", "number": 17, "word": "17b", "nothing": "null"}))
    assert '  text: "17"\n  number: 17\n  word: 17b\n  nothing: "null"\n' in bare("show", run_id(1)).out


def test_guides():
    assert guides([0, 1, 2, 2, 1, 2, 0]) == ["", "├─ ", "│  ├─ ", "│  └─ ", "└─ ", "   └─ ", ""]


def test_a_runs_id_shows_that_run(cli):
    printed = cli("show", "00010001").out
    assert "  user: Where is my parcel?\n" in printed
    assert "track" not in printed
    assert cli("show", run_id(1, 1).upper(), "--json").json()["parent_run_id"] == run_id(1)


def test_an_id_must_name_one_thing(cli):
    assert cli("show", "0000000").error().startswith("'0000000' starts several ids (")
    assert cli("show", "fff").error().startswith("no trace or run has an id that starts with 'fff'")


def test_json_is_what_the_program_saw(bare):
    @runtree.trace(run_type="llm")
    def speak(prompt):
        runtree.current_run().set_usage(input_tokens=3, output_tokens=4, model="gpt-4o-mini")
        yield from ("你", "好")
        runtree.event("spoken", {"words": 2})

    @runtree.trace(run_type="tool", tags=["risky"])
    def fail():
        raise KeyError("sku")

    @runtree.trace
    def answer(question):
        "".join(speak(question))
        fail()

    collector = runtree.RunCollector()
    handlers = [collector, runtree.StoreTracer(bare.db)]
    with runtree.tracing(handlers=handlers, project="shop", metadata={"a": 1}), pytest.raises(KeyError):
        answer("why?")
    assert runtree.flush(60)
    [root] = collector.traced_runs
    assert bare("show", root.id, "--json").json() == root.to_dict()


def test_json_keeps_every_run_of_a_trace_with_no_root(bare):
    bare.write(run(1, 1, "a"), run(1, 2, "b"))
    root = bare("show", run_id(1), "--json").json()
    assert root["metadata"] == {"runtree_placeholder": True}
    assert [child["name"] for child in root["child_runs"]] == ["a", "b"]


def test_a_very_deep_trace(bare):
    bare.write(*(run(1, number, parent=number - 1) for number in range(1050)))
    assert "└─ (1049) trace1" in bare("show", run_id(1)).out
    assert bare("show", run_id(1), "--json").out.count('"child_runs"') == 1050


def test_long_values_are_cut_unless_all_is_asked_for(bare):
    bare.write(run(1, outputs={"output": "\n".join(f"row {number}" for number in range(100))}))
    assert "    ... 88 more lines; see --full\n    row 94\n" in bare("show", run_id(1)).out
    assert "row 50\n" in bare("show", run_id(1), "--full").out


def test_an_open_call_shows_what_it_has_said(bare):
    call = run(1, run_type="chat_model", end_us=None)
    bare.write(call, TextEntry(call.trace_id, call.span_id, 0, 0, "Once upon"))
    assert bare("show", run_id(1)).out.endswith("so far of trace1 (00010000)\n  assistant: Once upon\n")


def test_markdown_keeps_a_traces_text_as_text(bare):
    text = "```\n![x](http://127.0.0.1:9/x.png) <script>\n````\n# title"
    first, second = chat(1, 1, "Hello", text), chat(1, 2, "Again", "Bye")
    second.inputs["messages"][:0] = [*first.inputs["messages"], first.outputs]
    bare.write(run(1, 0, "`<b>[a](b)", inputs={"<i>": 1}), first, second)
    page = bare("show", run_id(1), "--markdown").out
    tokens = MarkdownIt().parse(page)
    assert {child.type for token in tokens for child in token.children or ()} == {"text", "code_inline"}
    blocks = [token.content.strip() for token in tokens if token.type == "fence"]
    assert blocks[1:] == ["1", "Hello", text, "Again", "Bye"]
    assert "(2 messages as above)" in page


def test_diff_aligns_steps_and_tells_each_change_once(bare):
    long = "You are a careful assistant for a shop. " * 5
    bare.write(
        *(run(1, 0, "answer"), run(1, 1, "cache"), chat(1, 2, f"{long}Be brief.", "Oslo")),
        run(1, 3, "send", inputs={"text": "Oslo"}),
        *(run(2, 0, "answer"), chat(2, 1, f"{long}Be kind.", "Bergen", "gpt-4o")),
        *(run(2, 2, "send", inputs={"text": "Bergen"}), run(2, 3, "log")),
    )
    steps = bare("diff", run_id(1), run_id(2), "--json").json()["steps"]
    assert [step["change"] for step in steps] == ["same", "removed", "changed", "changed", "added"]
    assert [found["path"] for found in steps[2]["differences"]] == [
        "model",
        "inputs.messages[0].content",
        "outputs.content",
    ]
    printed = bare("diff", run_id(1), run_id(2)).out
    assert '    - ...tant for a shop. Be brief."\n    + ...tant for a shop. Be kind."\n' in printed
    assert printed.count("Bergen") == 1
    assert bare("diff", run_id(1), run_id(2), "--full").out.count("    + Bergen\n") == 2


def test_a_repeated_call_is_the_same_whatever_its_ids(bare):
    bare.write(*(entry for n in (1, 2) for entry in (run(n, 0, "answer"), chat(n, 1, "Hi", "Hello"))))
    assert bare("diff", run_id(1), run_id(2)).out.endswith("The steps, inputs and outputs are the same.\n")


@given(st.text("abc", max_size=8), st.text("abc", max_size=8), st.booleans(), st.sampled_from([1, 320]))
def test_an_alignment_has_each_item_once_and_in_order(a, b, pairs_unequal, times):
    a, b = a * times, b * times
    pairs = list(comparing._aligned(a, b, pairs_unequal=pairs_unequal))
    assert [i for i, _ in pairs if i is not None] == list(range(len(a)))
    assert [j for _, j in pairs if j is not None] == list(range(len(b)))
    unequal = Counter(a[i] != b[j] for i, j in pairs if None not in (i, j))
    assert pairs_unequal or not unequal[True]
