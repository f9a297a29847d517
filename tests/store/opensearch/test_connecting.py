"""Hosts, passwords and certificates. nginx stands in front of the node, which has neither of the last two."""

import logging
import subprocess
import traceback
from base64 import b64encode
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from runtree import open_store
from runtree.store.errors import StoreError
from tests.sse.servers import free_port, program, running
from tests.store.opensearch import node
from tests.store.samples import keep, numbers, run
from tests.support import run_program, run_python

PASSWORD = "hunter2@/?#ü"
_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary_paths}
    server {{
        listen 127.0.0.1:{secure} ssl;
        ssl_certificate host.pem;
        ssl_certificate_key host.key;
        auth_basic cluster;
        auth_basic_user_file users;
        location / {{ proxy_pass http://{node}; }}
    }}
    server {{ listen 127.0.0.1:{website}; return 200 hello; }}
    server {{ listen 127.0.0.1:{broken}; return 502; }}
}}
"""


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    folder = tmp_path_factory.mktemp("front")
    signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for name, more in (("ca", ""), ("host", signed)):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        arguments = f"req -x509 {key} -subj /CN={name} -out {name}.pem {more}".split()
        subprocess.run([program("openssl"), *arguments], cwd=folder, check=True, capture_output=True)
    (folder / "users").write_text(f"ann:{{PLAIN}}{PASSWORD}\n")
    ports = {name: free_port() for name in ("secure", "website", "broken", "closed")}
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(_NGINX.format(node=node.host(), temporary_paths=paths, **ports))
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with running(command, ports["secure"], folder / "nginx.log"):
        hosts = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        yield SimpleNamespace(ca=folder / "ca.pem", node=node.host(), port=ports["secure"], **hosts)


def prefix_of(store):
    return store.address.rpartition("/")[2]


@pytest.mark.parametrize("spelling", [PASSWORD, quote(PASSWORD, safe="")])
def test_a_password_and_an_authority_with_a_host_that_is_down(store, front, spelling, caplog):
    caplog.set_level(logging.DEBUG)
    hosts = f"{front.closed}, {front.secure}"
    with open_store(f"OpenSearch+HTTPS://ann:{spelling}@{hosts}/{prefix_of(store)}/?ca={front.ca}") as secure:
        keep(secure, run(1))
        assert numbers(secure.traces()) == [1]
        assert "hunter2" not in f"{secure!r} {secure._indices.target!r} {caplog.text}"
    assert b64encode(f"ann:{PASSWORD}".encode()).decode() not in caplog.text


def test_requests_go_on_past_a_proxy_whose_node_is_down(store, front, caplog):
    with open_store(f"opensearch+http://{front.broken},{front.node},{front.closed}/{prefix_of(store)}") as it:
        keep(it, run(1))
        assert numbers(it.traces()) == [1]
    assert sorted(caplog.messages) == [
        f"OpenSearch at http://{host} does not answer, so its requests go to the other hosts"
        for host in sorted([front.broken, front.closed])
    ]


@pytest.mark.parametrize(
    ("address", "remedy"),
    [
        ("https://ann:hunter2@{secure}/x?ca={ca}", "right user and password; check them"),
        ("https://{secure}/x?ca={ca}", "put USER:PASSWORD@ before the host"),
        ("https://ann:hunter2@{secure}/x", r"not trusted .* \?ca=PATH"),
        ("https://ann:hunter2@localhost:{port}/x?ca={ca}", "Hostname mismatch"),
        ("https://ann:hunter2@{node}/x", r"no TLS connection .* opensearch\+http://"),
        ("http://ann:hunter2@{secure}/x", r"status 400; check the host, the port and http\(s\)"),
        ("http://ann:hunter2@{closed},{closed}/x", r"\(Connection refused\); check that it is running"),
        ("http://ann:hunter2@{website}/x", "does not answer as OpenSearch does"),
        ("http://ann:hunter2@{broken}/x", "see that the cluster is up"),
        ("https://ann:hunter2@{secure}/x?ca={ca}.missing", "No such file or directory; give the path"),
        ("https://ann:hunter2@{secure}/x?ca=/dev/null", "holds no certificate"),
        ("http://ann:hunter2@{node}/x?ca={ca}", r"ca= needs .* opensearch\+https://"),
        ("http://ann:hunter2/x", "wrong host or port"),
        ("http://ann:hunter2@/x", "wrong host or port"),
        ("http://hunter2@{node}/x", "no password"),
        ("http://{node}/x?password=hunter2", "unknown option"),
        ("http://{node}/x?shards=0", "from 1 to 1024"),
        ("http://{node}/a.*", "prefix of letters"),
    ],
)
def test_a_wrong_address_gives_one_line_that_says_what_to_do(front, address, remedy, caplog):
    caplog.set_level(logging.DEBUG)
    address = f"opensearch+{address.format(**vars(front))}"
    with pytest.raises((StoreError, ValueError), match=remedy) as caught:
        open_store(address)
    assert "\n" not in str(caught.value)
    assert "hunter2" not in "".join([*traceback.format_exception(caught.value), caplog.text])


def test_a_missing_extra_says_what_to_install():
    code = "import sys; sys.modules['opensearchpy'] = None; import runtree.__main__"
    result = run_python("-c", code, "ls", "--db", "opensearch+http://ann:hunter2@127.0.0.1:9", check=False)
    [line] = result.stderr.splitlines()
    assert line.endswith(
        "127.0.0.1:9/runtree needs OpenSearch's driver; run: pip install 'runtree[opensearch]'"
    )


TRACED = """
    import logging, os, runtree

    logging.basicConfig(level=logging.DEBUG)
    with runtree.span("parent"):
        pass
"""
FORKING = """
    runtree.flush(40)
    if os.fork() == 0:
        with runtree.span("forked"):
            pass
        runtree.flush(40)
        os._exit(0)
    os.wait()
"""


def test_a_program_traces_straight_into_the_cluster(store, front, tmp_path):
    address = f"opensearch+https://ann:{PASSWORD}@{front.secure}/{prefix_of(store)}?ca={front.ca}"
    result = run_program(tmp_path, TRACED + FORKING, env={"RUNTREE_DB": address})
    assert [trace.name for trace in store.traces().items] == ["forked", "parent"]
    assert "hunter2" not in result.stderr


def test_the_spool_holds_no_password(front, tmp_path):
    address, spool = f"opensearch+http://ann:hunter2@{front.closed}/x", tmp_path / "spool"
    env = {"RUNTREE_DB": address, "RUNTREE_SPOOL": str(spool)}
    result = run_program(tmp_path, TRACED, env=env)
    files = [path for path in spool.rglob("*") if path.is_file()]
    assert files
    assert "hunter2" not in f"{result.stderr} {files} {[path.read_bytes() for path in files]}"


def test_runs_that_waited_under_a_wrong_password_arrive_under_the_right_one(store, front, tmp_path):
    for password in ("mistyped", PASSWORD):
        address = f"opensearch+https://ann:{password}@{front.secure}/{prefix_of(store)}?ca={front.ca}"
        flush = f"    runtree.flush({40 if password == PASSWORD else 0})"
        run_program(tmp_path, TRACED + flush, env={"RUNTREE_DB": address, "RUNTREE_SPOOL": str(tmp_path)})
    assert [trace.name for trace in store.traces().items] == ["parent", "parent"]


@pytest.mark.parametrize(
    "address",
    [
        "opensearch+https:/ann:hunter2@host/x",
        "opensearch+https//ann:hunter2@host",
        "ann:hunter2@host/x",
        "host:9200/x",
    ],
)
def test_a_mistyped_address_makes_no_file_that_is_named_after_it(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="lacks its start") as caught:
        open_store(address)
    assert ("hunter2" in str(caught.value), list(tmp_path.iterdir())) == (False, [])


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("ls opensearch+http://{at}/x", "unrecognized arguments: opensearch+http://127.0.0.1"),
        ("ls --db http://{at}/x", "put opensearch+ before the address"),
        ("ls --db opensearch+http://{at}/mistyped", "check the prefix"),
    ],
)
def test_a_command_with_a_slip_in_its_address(words, remedy, ask):
    words = words.format(at=f"ann:hunter2@@{node.host()}").split()
    [line] = run_python("-m", "runtree", *words, check=False).stderr.splitlines()
    assert (remedy in line, "hunter2" in line, ask("GET", "/mistyped*")) == (True, False, {})
