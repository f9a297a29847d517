"""The tracer that LANGSMITH_TRACING attaches."""

import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import ModuleType

import langsmith
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers import LangChainTracer
from langsmith import run_trees
from langsmith._internal import _context
from langsmith.anonymizer import create_anonymizer

import runtree
from runtree.integrations.langsmith import configuration, from_environment, sdk
from tests.support import run_program, run_python, write_program

ADDRESS = "someone@example.com"
ANONYMIZER = create_anonymizer([{"pattern": ADDRESS, "replace": "<email>"}])


@runtree.trace(metadata={"to": ADDRESS})
def greet(address):
    runtree.event("greeted", {"who": address})
    return f"Hello {address}"


def in_a_pool(function, *arguments):
    with ThreadPoolExecutor() as pool:
        return pool.submit(function, *arguments).result()


def leaks(*servers):
    return any(ADDRESS.encode() in request.body for server in servers for request in server.requests)


@pytest.mark.parametrize("command", [[], ["-m", "runtree", "run", "--quiet"]])
def test_the_variables_alone_send_a_programs_runs(server, tmp_path, command):
    source = "import runtree, sys; runtree.trace(name='job')(lambda: 1)(); print('langsmith' in sys.modules)"
    result = run_python(*command, write_program(tmp_path, source), env=server.env)
    assert (result.stdout, server.tree()) == ("False\n", ["job"])


def test_the_sdks_default_client_and_a_late_import(server, tmp_path):
    source = """
        import runtree

        @runtree.trace
        def root():
            from langchain_core.runnables import RunnableLambda
            RunnableLambda(runtree.trace(name="leaf")(lambda x: x), name="runnable").invoke(1)

        root()
    """
    result = run_program(tmp_path, source, env=server.env)
    assert (result.stderr, server.tree()) == ("", [("root", [("runnable", ["leaf"])])])


@pytest.mark.parametrize(
    ("variables", "is_on", "warned"),
    [
        ({"LANGSMITH_TRACING": "true"}, True, None),
        ({"LANGSMITH_TRACING": "", "LANGCHAIN_TRACING_V2": "true"}, True, None),
        ({"LANGSMITH_TRACING": "true", "LANGCHAIN_TRACING_V2": "false"}, False, None),
        ({"LANGSMITH_TRACING": "true", "LANGCHAIN_TRACING_V2": '""'}, False, None),
        *[({"LANGSMITH_TRACING": value}, False, None) for value in ("", "false", "False", "0")],
        *[({"LANGSMITH_TRACING": value}, False, repr(value)) for value in ("True", "1", '"true"', "true\r")],
    ],
)
def test_it_is_on_exactly_where_the_sdk_is(monkeypatch, logged, variables, is_on, warned):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert bool(from_environment()) is langsmith.utils.tracing_is_enabled() is is_on
    remedy = "sends nothing to LangSmith, whose SDK takes only true; set LANGSMITH_TRACING=true"
    assert logged() == ([f"runtree: LANGSMITH_TRACING={warned} {remedy}"] if warned else [])


@pytest.mark.parametrize("field", ["inputs", "outputs", "metadata"])
def test_hiding_also_when_set_after_the_import(server, switch_on, monkeypatch, field):
    switch_on()
    monkeypatch.setenv(f"LANGSMITH_HIDE_{field.upper()}", "True")
    greet(ADDRESS)
    assert runtree.flush()
    sent = server.run("greet")
    values = sent | sent["extra"]
    assert [name for name in ("inputs", "outputs", "metadata") if not values[name]] == [field]
    assert bool(sent["events"][0]["kwargs"]) is (field != "outputs")


@pytest.mark.parametrize(
    ("name", "value", "warning"),
    [
        ("LANGSMITH_TRACING", "false", None),
        ("LANGSMITH_TRACING_SAMPLING_RATE", "0", None),
        ("LANGSMITH_TRACING_SAMPLING_RATE", "half", "set it to a number from 0 to 1"),
        ("LANGSMITH_RUNS_ENDPOINTS", '{"http://127.0.0.1:9": "key"}', "uses LANGSMITH_RUNS_ENDPOINTS"),
        ("LANGSMITH_TRACING_MODE", "otel", "uses LANGSMITH_TRACING_MODE"),
        ("LANGSMITH_AGENT_ID", "helper", "uses LANGSMITH_AGENT_ID"),
    ],
)
def test_settings_under_which_nothing_is_sent(server, switch_on, monkeypatch, logged, name, value, warning):
    switch_on()
    monkeypatch.setenv(name, value)
    greet("a"), greet("b")
    assert (runtree.flush(), server.writes) == (True, [])
    assert [warning in message for message in logged()] == ([True] if warning else [])


def test_a_missing_key_gets_one_warning(server, switch_on, monkeypatch, logged):
    monkeypatch.setattr("runtree.integrations.langsmith.configuration._HOSTED_DOMAIN", server.url)
    switch_on(LANGSMITH_API_KEY="")
    greet("a"), greet("b")
    assert (runtree.flush(), server.requests) == (True, [])
    assert logged() == [
        "runtree: LANGSMITH_TRACING is on, but no run is sent without a key; set LANGSMITH_API_KEY"
    ]


@pytest.mark.parametrize("enabled", [False, "local"])
def test_it_obeys_enabled_in_pools_too(server, switch_on, make_client, enabled):
    switch_on()
    with runtree.span("root"), langsmith.tracing_context(enabled=enabled, client=make_client()):
        greet(ADDRESS)
        with runtree.span("hidden"):
            in_a_pool(greet, ADDRESS)
            with langsmith.tracing_context(enabled=True), runtree.span("shown"):
                pass
    assert runtree.flush()
    assert (server.tree(), len(server.runs)) == ([("root", ["shown"])], 2)


def test_a_pool_that_is_used_directly_in_the_sdks_block_obeys_it(server, switch_on, make_client):
    switch_on()
    with langsmith.tracing_context(enabled=False):
        in_a_pool(greet, ADDRESS)
    with runtree.span("root"), langsmith.tracing_context(client=make_client(anonymizer=ANONYMIZER)):
        in_a_pool(greet, ADDRESS)
    assert runtree.flush()
    assert (server.tree(), leaks(server)) == ([("root", ["greet"])], False)


def test_it_obeys_what_is_configured_for_the_process(server, switch_on, make_client, monkeypatch):
    switch_on()
    monkeypatch.setattr(run_trees, "_CLIENT", make_client(anonymizer=ANONYMIZER))
    greet(ADDRESS)
    monkeypatch.setattr(_context, "_GLOBAL_TRACING_ENABLED", False)
    greet("unsent")
    assert runtree.flush()
    assert (server.run("greet")["inputs"], leaks(server)) == ({"address": "<email>"}, False)


def test_it_takes_the_contexts_project_client_tags_and_metadata(server, other_server, switch_on, make_client):
    switch_on(LANGSMITH_PROJECT="from variable")
    client, collector = make_client(other_server, anonymizer=ANONYMIZER), runtree.RunCollector()
    told = {
        "project_name": "p",
        "client": client,
        "tags": ["t"],
        "metadata": {"password": "1", "by": ADDRESS},
    }

    @runtree.trace(name="root")
    def fail():
        in_a_pool(greet, ADDRESS)
        raise ValueError(ADDRESS)

    with langsmith.tracing_context(**told), runtree.tracing(handlers=[collector]), suppress(ValueError):
        fail()
    assert runtree.flush()
    root = other_server.run("root")
    assert (server.writes, other_server.tree(), leaks(other_server)) == ([], [("root", ["greet"])], False)
    assert (root["session_name"], root["tags"]) == ("p", ["t"])
    assert root["extra"]["metadata"] == {"password": "[REDACTED]", "by": "<email>"}
    assert collector.find(name="greet")[0].inputs == {"address": ADDRESS}


def test_the_anonymizer_of_an_enclosing_traceable_or_langchain_tracer(
    server, other_server, switch_on, make_client
):
    switch_on()
    client = make_client(other_server, anonymizer=ANONYMIZER)
    langsmith.traceable(name="traceable", client=client)(lambda: greet(ADDRESS))()
    RunnableLambda(lambda x: greet(x), name="runnable").invoke(
        ADDRESS, {"callbacks": [LangChainTracer(client=client)]}
    )
    assert runtree.flush()
    assert other_server.tree() == [("traceable", ["greet"]), ("runnable", ["greet"])]
    assert (server.writes, leaks(other_server)) == ([], False)


def test_a_traceable_keeps_its_own_anonymizer_under_a_run(server, switch_on, make_client):
    switch_on()
    with runtree.span("root"):
        langsmith.traceable(name="child", client=make_client(anonymizer=ANONYMIZER))(lambda to: to)(ADDRESS)
    assert runtree.flush()
    assert (server.tree(), leaks(server)) == ([("root", ["child"])], False)


def test_a_value_whose_anonymizer_raises_is_dropped(server, switch_on, make_client, logged):
    def broken(data):
        raise KeyError(ADDRESS)

    switch_on()
    with langsmith.tracing_context(client=make_client(anonymizer=broken)):
        greet(ADDRESS)
    assert runtree.flush()
    [warning] = logged()
    assert (server.tree(), leaks(server), ADDRESS in warning) == (["greet"], False, False)
    assert "raised KeyError" in server.run("greet")["inputs"]["inputs"]


def test_with_an_sdk_that_cannot_be_read_only_a_tracer_in_code_sends(server, switch_on, monkeypatch, logged):
    switch_on()
    for name in ("run_trees", "is_unreadable"):
        monkeypatch.setattr(sdk, name, getattr(sdk, name))
    sdk.note_import(ModuleType("langsmith.run_trees"))
    greet("unsent")
    with runtree.tracing(handlers=[runtree.LangSmithTracer()]):
        greet("sent")
    assert runtree.flush()
    [warning] = logged()
    assert (server.run("greet")["inputs"], "upgrade both" in warning) == ({"address": "sent"}, True)


def test_what_runtree_cannot_follow_stops_it_with_a_warning(server, switch_on, make_client, logged):
    switch_on()
    with langsmith.tracing_context(client=make_client(process_buffered_run_ops=list, run_ops_buffer_size=1)):
        greet(ADDRESS)
    with langsmith.tracing_context(replicas=[{"project_name": "copy"}]):
        greet(ADDRESS)
    assert (runtree.flush(), server.writes) == (True, [])
    first, second = logged()
    assert ("process_buffered_run_ops" in first, "replicas" in second) == (True, True)


def test_a_value_marked_as_a_secret_for_the_sdk_reaches_no_record(server, switch_on):
    secret = langsmith.LangSmithSecret(ADDRESS)
    block = {"type": "text", "text": secret}
    messages = [
        HumanMessage([block]),
        {"role": "user", "content": secret},
        {"role": "user", "content": [block]},
    ]

    @runtree.trace(run_type="chat_model", tags=[secret], metadata={"owner": secret})
    def ask(messages, vendor):
        runtree.event("asked", {secret: "Bearer " + secret})
        yield secret
        raise ValueError(secret)

    switch_on()
    with pytest.raises(ValueError, match=ADDRESS):
        list(ask(messages, [secret]))
    assert runtree.flush()
    assert [run["inputs"]["vendor"] for run in server.runs.values()] == [["[REDACTED]"]]
    assert not leaks(server)


def write_profile(tmp_path, monkeypatch, **config):
    (path := tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.setenv("LANGSMITH_CONFIG_FILE", str(path))


@pytest.mark.parametrize(
    "variables", [{}, {"API_KEY": "set", "PROFILE": "other"}, {"ENDPOINT": "http://[::1]:9"}]
)
@pytest.mark.parametrize("chosen", [None, "other", "missing"])
def test_a_login_profile_says_where_runs_go_as_it_does_for_the_sdk(tmp_path, monkeypatch, variables, chosen):
    profiles = {
        "default": {"api_url": "http://127.0.0.1:9/a/", "api_key": "own", "workspace_id": "w"},
        "other": {"api_url": "http://127.0.0.1:9/b", "api_key_env": "OTHER_KEY"},
    }
    write_profile(tmp_path, monkeypatch, current_profile=chosen, profiles=profiles)
    monkeypatch.setenv("OTHER_KEY", "other")
    monkeypatch.delenv("LANGSMITH_ENDPOINT")
    for name, value in variables.items():
        monkeypatch.setenv(f"LANGSMITH_{name}", value)
    with warnings.catch_warnings(action="ignore"):  # of a missing key
        client = langsmith.Client(auto_batch_tracing=False, info={})
    assert configuration.read_account().workspace == sdk.account_of(client).workspace


def test_a_profiles_key_goes_only_to_its_own_endpoint_where_code_names_another(tmp_path, monkeypatch):
    profile = {"api_url": "http://127.0.0.1:9/a", "api_key": "own"}
    write_profile(tmp_path, monkeypatch, profiles={"default": profile})
    assert configuration.read_account("http://127.0.0.1:9/a/").api_key == "own"
    assert configuration.read_account("http://127.0.0.1:9/b").api_key == ""
