"""Every Python example in the docs runs, and prints the text block that follows it."""

import re
import uuid

import pytest

import runtree
from runtree import chains, server, sse
from tests.export.langsmith_mock import MockLangSmith
from tests.mock_apis import MockApis
from tests.server.serving import serving
from tests.support import ROOT, run_program, run_python, write_program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
USUAL_SERVER = "http://127.0.0.1:4318"


def timeless(text):
    return re.sub(r"\b(\d+ms|\d+\.\d\ds)\b", "TIME", text)


def output_beside_a_server(folder, source):
    """The server holds one slow model call."""
    usage = {"input_tokens": 10, "output_tokens": 5}
    call = {
        "id": str(uuid.uuid4()),
        "name": "model",
        "run_type": "llm",
        "start_time": "2027-01-01T00:00:00Z",
        "end_time": "2027-01-01T00:00:06Z",
        "inputs": {"messages": [{"role": "user", "content": "Rain?"}]},
        "outputs": {"role": "assistant", "content": "Take an umbrella.", "usage_metadata": usage},
    }
    with serving(folder / "traces.db") as server:
        server.http.post("/runs", json=call).raise_for_status()
        return run_program(folder, source.replace(USUAL_SERVER, server.url)).stdout


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        pytest.param(*example, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, example in enumerate(EXAMPLE.findall(page.read_text()), 1)
    ],
)
def test_example(tmp_path, source, printed):
    if "\ndef test_" in source:
        run_python("-m", "pytest", write_program(tmp_path, source, "test_app.py"), cwd=tmp_path)
        return
    if USUAL_SERVER in source:
        assert output_beside_a_server(tmp_path, source) == printed
        return
    with MockApis() as server, MockLangSmith() as langsmith:
        addresses = {"OPENAI_BASE_URL": f"{server.url}/v1", "ANTHROPIC_BASE_URL": server.url}
        keys = {"OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none"}
        keys |= {"LANGSMITH_ENDPOINT": langsmith.url, "LANGSMITH_API_KEY": langsmith.api_key}
        result = run_program(tmp_path, source, env=addresses | keys, cwd=tmp_path)
    assert (timeless(result.stdout), result.stderr) == (timeless(printed), "")


def test_the_chain_example():
    printed = run_python(ROOT / "examples/chain_events.py").stdout
    assert printed == "[start] Sequence\nruntree 把每次调用记录成一棵树。\n[end] Sequence\n"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text()
    names = [name for module in (runtree, chains, server, sse) for name in module.__all__]
    assert [name for name in names if f"`{name}`" not in reference] == []


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        text = target.read_text(errors="ignore") if target.exists() else None  # it may be a picture
        headings = None if text is None else re.findall(r"^#+ (.*)", text, re.MULTILINE)
        if headings is None or (anchor and anchor not in map(anchor_of, headings)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
