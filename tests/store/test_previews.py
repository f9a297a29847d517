import pytest

from runtree.store.previews import preview


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("## Plan\n\n> See **the `len` docs** and *this*.", "Plan See the len docs and this."),
        (
            "Run:\n```python\n# twice\nx **= 2\n```\nor [read](https://a.example/b).",
            "Run: # twice x **= 2 or read.",
        ),
        ("```json\n[1, 2", "[1, 2"),
        ("这是**重点**。![图](data:image/png;base64,AAAA", "这是重点。图"),
    ],
)
def test_markdown_is_left_out(text, shown):
    assert preview({"output": text}, "assistant") == shown


@pytest.mark.parametrize(
    "text",
    ["2**3**4 and 2 * 3 * 4", "f(*args, **kwargs)", "__init__ a[0](b) #1", "ls *.py src/*/*.md", "1 > 0"],
)
def test_what_only_looks_like_markdown_stays(text):
    assert preview({"output": text}, "assistant") == text
