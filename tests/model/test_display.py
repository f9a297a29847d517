import contextlib
import re
from html.parser import HTMLParser

import pytest
from IPython.core.formatters import DisplayFormatter

import runtree
from runtree.model import wording

HOSTILE = '<script>alert(1)</script><img src="x">\x1b[2J\u202e\r'


def displayed(run):
    return DisplayFormatter().format(run)[0]


@pytest.fixture
def agent(collector):
    with contextlib.suppress(KeyError), runtree.span("agent", inputs={"question": "你好"}) as root:
        with runtree.span("model", run_type="chat_model") as model:
            model.set_usage(input_tokens=1200, output_tokens=34)
        with runtree.span("search", run_type="tool"):
            raise KeyError("city")
    return root


def test_the_tree_marks_where_an_error_began(agent):
    assert re.sub(r"\d+ms|\d\.\d\ds", "TIME", agent.tree()).splitlines() == [
        "agent [chain]  TIME  1,234 tokens  error",
        "  model [chat_model]  TIME  1,234 tokens",
        "  search [tool]  TIME  error: KeyError: 'city'  <- began here",
    ]
    assert str(agent) == agent.tree()


def test_an_open_run_shows_as_running(collector):
    with runtree.span("agent") as run:
        assert run.tree() == "agent [chain]  running"


def test_a_notebook_gets_the_tree_as_text_and_as_html(agent):
    shown = displayed(agent)
    assert shown["text/plain"] == agent.tree()
    assert shown["text/html"].count("<details") == 3
    assert shown["text/html"].count("began here") == 1
    assert "你好" in shown["text/html"]


def test_markup_and_terminal_escapes_stay_text(collector):
    with contextlib.suppress(ValueError), runtree.span(HOSTILE, inputs={HOSTILE: HOSTILE}) as run:
        run.set_outputs(HOSTILE)
        raise ValueError(f"{HOSTILE}\nsecond line")
    shown, tags = displayed(run), set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(shown["text/html"])
    assert tags == {"div", "details", "summary", "b", "span", "pre"}
    assert shown["text/html"].replace("\n", "").isprintable()
    assert shown["text/plain"].isprintable()
    assert "\\u001b[2J" in shown["text/plain"]


def test_a_huge_trace_makes_a_small_page(collector):
    with runtree.span("root", inputs={"text": "a " * 500_000, "numbers": list(range(50_000))}) as root:
        for _ in range(600):
            with runtree.span("step"):
                pass
    page = displayed(root)["text/html"]
    assert "and 101 more runs" in page
    assert len(page) < 300_000


@pytest.mark.parametrize(
    ("data", "columns", "line"),
    [
        ({"a": [1, None], "b": {}}, 80, '{"a": [1, null], "b": {}}'),
        ("abcdefghijkl", 10, '"abcdef...'),
        ("你好你好你好", 10, '"你好你...'),
    ],
)
def test_data_on_one_line_fits_its_columns(data, columns, line):
    assert wording.one_line(data, columns) == line


def test_durations_change_unit_at_a_second():
    assert [wording.duration(ms) for ms in (15.2, 999.6, 2300)] == ["15ms", "1.00s", "2.30s"]
