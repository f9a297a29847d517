import pytest

from runtree.store.address import address_of
from runtree.store.reaching import reaches
from tests.server.serving import serving


@pytest.mark.parametrize(
    ("endpoint", "db", "expected"),
    [
        ("http://localhost:4318", "http://127.0.0.1:4318/", True),
        ("http://[::1]:4318", "http://localhost:4318", True),
        ("https://Traces.example.com:443/a", "https://traces.example.com/a", True),
        ("https://traces.example.com/b", "https://traces.example.com/a", False),
        ("http://localhost:4319", "http://localhost:4318", False),
        ("http://localhost:port", "http://localhost:4318", False),
        ("", "http://localhost", False),
    ],
)
def test_spellings_of_a_servers_address(endpoint, db, expected):
    assert reaches(endpoint, address_of(db)) is expected


def test_a_file_is_reached_only_through_its_own_live_server(tmp_path):
    file, other, link = (address_of(tmp_path / name) for name in ("a.db", "b.db", "link.db"))
    (tmp_path / "link.db").symlink_to(file.text)
    with serving(file.text) as server:
        assert [reaches(server.url, address) for address in (file, link, other)] == [True, True, False]
        assert not reaches(f"http://127.0.0.1:{server.port - 1}", file)
        assert not reaches(f"http://example.com:{server.port}", file)
        server.kill()
        assert not reaches(server.url, file)
