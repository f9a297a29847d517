"""The viewer's files as they are served, and a trace saved as one."""

import json
import re
import uuid
from datetime import UTC, datetime

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from runtree.server import viewer_page
from runtree.server.access import digest_of, new_token
from runtree.store.opening import open_store
from runtree.store.results import Token
from tests.server.serving import serving
from tests.support import run_python
from tests.viewer.pages import root_run, write
from tests.viewer.screenshot import photograph

BREAKING_OUT = "</script><!--<script>document.title = 'broken'</script> \u2028 ünï 😀"


def script_path(server):
    return "/" + re.search(r'src="\./(.*?)"', server.http.get("/").text)[1]


@pytest.mark.parametrize("path", ["/", "/traces/anything", "/compare", "/threads", "/charts"])
def test_each_page_has_a_strict_policy(server, path):
    response = server.http.get(path)
    policy = response.headers["content-security-policy"]
    assert (response.status_code, response.headers["cache-control"]) == (200, "no-cache")
    assert policy.startswith("default-src 'none'; img-src data:;")
    assert "unsafe" not in policy


@pytest.mark.parametrize(
    ("accepted", "encoding"),
    [("br, GZIP;q=0.5", "gzip"), ("gzip;q=0, br", None), ("identity", None)],
)
def test_the_script_is_compressed_and_cached(server, accepted, encoding):
    response = server.http.get(script_path(server), headers={"Accept-Encoding": accepted})
    assert response.content == viewer_page.build().assets["viewer.js"].plain
    assert response.headers.get("content-encoding") == encoding
    assert response.headers["cache-control"].endswith("immutable")


def test_the_script_is_small(server):
    assert int(server.http.get(script_path(server)).headers["content-length"]) < 300_000


def test_other_versions_are_not_cached_and_other_files_not_served(server):
    assert server.http.get("/assets/older/viewer.js").headers["cache-control"] == "no-store"
    assert server.http.get("/assets/older/viewer.py").json() == {
        "error": "the viewer has no file 'viewer.py'"
    }


def test_an_exported_page_shows_its_trace_and_fetches_nothing(page, server, project, tmp_path):
    write(server, [run := root_run("saved", project, outputs={"output": BREAKING_OUT})])
    file = tmp_path / "trace.html"
    run_python("-m", "runtree", "export", "--db", server.db, "--html", run.trace_id, "-o", file)
    assert file.read_bytes() == server.http.get(f"/api/traces/{run.trace_id}/html").content

    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(file.as_uri())
    expect(page.get_by_role("main")).to_contain_text(BREAKING_OUT)
    expect(page).to_have_title("saved · runtree")
    expect(page.get_by_role("navigation", name="Sections")).to_have_count(0)
    assert page.evaluate("document.fonts.load('1em \"Inter Variable\"').then((fonts) => fonts.length)") == 1
    assert [url for url in fetched if not url.startswith("data:")] == [file.as_uri()]


def test_any_text_stays_inside_a_saved_pages_data(tmp_path):
    markup = st.sampled_from(["</script>", "</SCRIPT ", "<!--", "<script>", "-->", "\\", '"', "\r\n"])

    @settings(max_examples=30)
    @given(st.lists(markup | st.text(max_size=3)).map("".join))
    def check(text):
        store.write([run := root_run(text, "any", outputs={"output": text})])
        page = viewer_page.saved_page(store, store.tree(run.trace_id)).decode()
        data = page.partition('id="runtree-saved">')[2].partition("<")[0]
        assert json.loads(data)["runs"][0]["outputs"] == {"output": text}

    with open_store(tmp_path / "traces.db") as store:
        check()


@pytest.mark.slow
def test_the_readmes_picture_can_be_made(page, server, tmp_path):
    photograph(page, server, tmp_path / "viewer.png")
    assert 20_000 < (tmp_path / "viewer.png").stat().st_size < 250_000


def test_saving_needs_a_token_that_may_read_the_trace(tmp_path):
    with serving(tmp_path / "traces.db", token="open-sesame") as server:
        write(server, [ours := root_run("a", "ours"), theirs := root_run("b", "theirs")])
        limited = Token(
            name="ours", digest=digest_of(token := new_token()), project="ours", created=datetime.now(UTC)
        )
        with open_store(server.db) as store:
            store.set_token(limited.name, limited)

        def status(trace_id, token):
            url = f"{server.url}/api/traces/{trace_id}/html"
            return httpx.get(url, headers={"x-api-key": token}, trust_env=False).status_code

        assert status(ours.trace_id, "") == 401
        asked = [ours.trace_id, theirs.trace_id, uuid.uuid7(), "nonsense"]
        assert [status(trace_id, token) for trace_id in asked] == [200, 404, 404, 404]
