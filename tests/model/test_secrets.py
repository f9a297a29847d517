import base64
import itertools
import json
import random

import pytest

from runtree.model.secrets import mask_text
from tests.model.helpers import KEY, KEY_BODY, PASSWORD, REDACTED, recorded

PREFIXES = [
    "sk-",
    "sk-ant-api03-",
    "sk_live_",
    "lsv2_pt_",
    "hf_",
    "gsk_",
    "ghp_",
    "github_pat_",
    "xoxb-",
    "AIza",
]
KEYS = [
    *(prefix + KEY_BODY for prefix in PREFIXES),
    "AKIA" + "FAKE" * 4,
    ".".join(["eyJ" + KEY_BODY, KEY_BODY, KEY_BODY]),
    "-----BEGIN " + f"PRIVATE KEY-----\n{KEY_BODY}\n-----END " + "PRIVATE KEY-----",
]


@pytest.mark.parametrize("key", KEYS, ids=itertools.count())
@pytest.mark.parametrize("around", ["{}", "use {}, please", "密钥是{}。", "line\\n{}", "q=a%20{}&b"])
def test_a_key_is_known_by_its_form(key, around):
    assert recorded(around.format(key)) == around.format(REDACTED)


@pytest.mark.parametrize("before", ["mykeyis", "x" * 5000, "a/" * 5000], ids=["word", "long word", "path"])
def test_a_key_that_is_glued_to_other_text(before):
    assert recorded(before + KEY) == before + REDACTED


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("postgres://ann:{}@db.example/app", PASSWORD),
        ("redis://:{}@cache.example", "p@ss"),
        ("amqp://ann:{}@queue.example", "with/slash"),
        ("amqp://ann:{}@queue.example", "123#abc"),
        ("https://aws:{}@index.example/simple", KEY_BODY * 50),
        ("https://files.example/a?X-Amz-Signature={}&b=1", KEY_BODY),
        ("https://maps.example/?key={}", PASSWORD),
        ("host=db password={} user=ann", "letmein"),
        ("DB_PASSWORD={}\nDEBUG=1", "my_password"),
        ("SECRET_KEY={}", "correct.horse"),
        ("password: {} and more", "Swordfish"),
        ("password={}", "*Tr0ub(4dor"),
        ("password={}", "$ecret"),
        ("password={}", "Nonesuch"),
        ("aws_secret_access_key = {}", KEY_BODY),
        ("login(api_key='{}')", "two words"),
        ('{{"password": "{}", "user": "ann"}}', 'a\\"b'),
        ('{{"private_key": "{}"}}', "long " * 5000),
        ('"{{\\"token\\": \\"{}\\"}}"', PASSWORD),
        ("Authorization: {}", "Basic " + KEY_BODY),
        ("sent Bearer {} twice", KEY_BODY),
        ("Cookie: {}\nHost: a", "a=1; session=2"),
    ],
    ids=itertools.count(),
)
def test_a_secret_is_known_by_its_place(template, secret):
    assert recorded(template.format(secret)) == template.format(REDACTED)


@pytest.mark.parametrize(
    "text",
    [
        "the password policy",
        "max_tokens=5, token_count: 12, eos_token='</s>', next_page_token=abc123",
        "0194f7a2-7c3e-7b11-8000-123456789abc",
        "task-management-framework-overview",
        "risk-assessment-2024-Q3-report and sk-learn-compatible-estimators",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "The secret: practice. A token: one unit of text.",
        "the Bearer responsibilities",
        "https://example.com:8443/users/ann@example.com",
        "https://example.com:8443?to=ann@example.com",
        "client = Client(api_key=api_key, token=settings.auth_token, password=self.password)",
        'api_key = os.environ["OPENAI_API_KEY"]; password = getpass()',
        'headers = {"Authorization": f"Bearer {token}", "X-Api-Key": found}',
        'print("Token: " + token); getpass("Password: ", stream)',
        "def login(password: str, api_key: SecretStr | None = None): ...",
        "api_key: Your key for the service.\npassword: The user's password.",
        "API_KEY=${API_KEY} PASSWORD=$DB_PASS token=<yours> password=****",
        json.dumps({"key": "colour", "token": None, "has_password": True, "sort_key": "name"}),
    ],
)
def test_harmless_text_is_left_alone(text):
    assert recorded(text) == text


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_an_encoded_image_is_left_alone(encode):
    image = encode(random.Random(0).randbytes(300_000)).decode()
    url = f"data:image/png;base64,{image}/sk-{image}"
    assert recorded(url) == url


@pytest.mark.parametrize(
    "unit",
    ["password=*", "password=a(", "token:None", "sk-", "eyJ-", "://a:", "cookie:", "token=\\", "xsk-proj-"],
)
def test_repetitive_text_neither_stalls_the_scan_nor_hides_a_key(unit):
    assert KEY not in mask_text(f"{unit * 20_000} @\n{KEY}")


@pytest.mark.parametrize(
    "name",
    [
        "api_key",
        "apiKey",
        "X-API-Key",
        "OPENAI_API_KEY",
        "secretkey",
        "Authorization",
        "db_password",
        "token",
    ],
)
def test_a_secret_name_masks_any_value(name):
    assert recorded([{name: "plain"}, {name: {"a": [1]}}]) == [{name: REDACTED}] * 2


def test_harmless_names_and_empty_values_are_left_alone():
    value = {"max_tokens": 5, "token_count": 7, "token": 42, "key": "a", "monkey": "b", "author": "c"}
    value |= {"password_policy": "long", "eos_token": "</s>", "api_key": None, "secret": "", "auth": True}
    assert recorded(value) == value
