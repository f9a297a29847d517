import base64
import itertools
import json
import random
import subprocess
from urllib.parse import urlparse, urlsplit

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
    "GOCSPX-",
    "ya29.",
    "ya29.c.",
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
        *(
            ("Authorization: {}\nHost: a", f"{scheme} {PASSWORD}")
            for scheme in ("ApiKey", "Api-Key", "Key", "Bot")
        ),
        ("curl -H 'proxy-authorization: {}' -v", "Custom letmein"),
        ('curl -H "Authorization: {}" -H "Host: a"', "Basic YW5uOmE="),
        ("Authorization: {}\nHost: a", 'Digest username="ann", response="a b", nc=1'),
        ("Authorization: {}", "AWS4-HMAC-SHA256 Credential=a/b, SignedHeaders=host;date, Signature=c"),
        ("password => '{}'", "letmein"),
        ("[password] => {}", "letmein"),
        ('password := "{}"', "letmein"),
        ("password     =     {}", "letmein"),
        ("password={}", "Summer(time)"),
        ("(password={})", f"summer({KEY_BODY})"),
        ("password={}", "k_X[9fj2"),
        ("Forgot password: {}", PASSWORD),
        ("Server=a;Uid=sa;Pwd={};", "letmein"),
        ("db_pass={}", "123"),
        ("OPENAI_API_KEY_PROD={}", "letmein"),
        ("GITHUB_TOKEN_TEAM_A={}", "letmein"),
        ("API_KEY_2={}", "letmein"),
        ("secret_key_base: {}", "letmein"),
        ("apiKeyProd = '{}'", "letmein"),
        ("password2={}", "letmein"),
        ("API key: {}", PASSWORD),
        ('os.environ["API_KEY"] = "{}"', "letmein"),
        ("api_key: str = '{}'", "letmein"),
        ("api_key: str | None = '{}'", "letmein"),
        ('api_key: SecretStr = SecretStr("{}")', "letmein"),
        ('{{"name": "Authorization", "value": "{}"}}', "letmein"),
        ("- name: DB_PASSWORD\n  value: {}", "letmein"),
        ("mysql --password {} --host a", "letmein"),
        ("cli --api-key '{}' run", "two words"),
        ("cli --api-key={}", "letmein"),
        ("https://{}@github.com/a/b.git", PASSWORD),
        ("https://{}:x-oauth-basic@github.com", KEY_BODY),
        ("https://deploy2024:{}@example.com", "@a"),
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
        "Prior authorization: required for MRI",
        "Forgot password: click here",
        "PWD=/home/ann TOKEN_LIMIT=5 API_KEY_FILE=a.txt first_pass=done pass: 12",
        "usage: cli --token TOKEN --max-tokens 5 --password --no-auth run; give --api-key to sign in",
        "ssh://git@example.com/a and https://ann@example.com",
        "token = tokens[0]; secret = secrets.token_hex(16); password = read(userName)",
        'api_key: str = os.environ["API_KEY"]; os.environ["API_KEY"] = found',
        '{"type": "token", "value": "Hello"}; put(token, value=3)',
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


@pytest.mark.parametrize("around", ["password={0} {1}", "{1} password={0}", "{1}_password = {0} {1}"])
def test_a_named_secret_is_found_beside_an_encoded_image(around):
    image = base64.b64encode(random.Random(0).randbytes(3000)).decode() + "/db"
    assert recorded(around.format(PASSWORD, image)) == around.format(REDACTED, image)


@pytest.mark.parametrize(
    "unit",
    [
        *(
            "password=*",
            "password=a(",
            "token:None",
            "sk-",
            "eyJ-",
            "://a:",
            "cookie:",
            "token=\\",
            "xsk-proj-",
        ),
        *(
            "--token ",
            "--a",
            "-",
            " ",
            "A_KEY_",
            'authorization:a b="',
            "pwd=/",
            "://a1",
            "ya29.",
            "key:str=",
        ),
    ],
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
        "pwd",
        "db_pass",
        "API key",
        "OPENAI_API_KEY_PROD",
        "SECRET_KEY_BASE",
        "api_key_acme",
    ],
)
def test_a_secret_name_masks_any_value(name):
    assert recorded([{name: "plain"}, {name: {"a": [1]}}]) == [{name: REDACTED}] * 2


def test_harmless_names_and_empty_values_are_left_alone():
    value = {"max_tokens": 5, "token_count": 7, "token": 42, "key": "a", "monkey": "b", "author": "c"}
    value |= {"password_policy": "long", "eos_token": "</s>", "api_key": None, "secret": "", "auth": True}
    value |= {"PWD": "/home/ann", "pass": 3, "forward_pass": "a", "API_KEY_ID": "a", "TOKEN_LIMIT": 5}
    assert recorded(value) == value


@pytest.mark.parametrize(
    "holding",
    [
        lambda secret: [["password", secret]],
        lambda secret: [["token", secret], ["accept", "*/*"]],
        lambda secret: {"name": "Authorization", "value": secret},
        lambda secret: [{"Value": secret, "Key": "DB_PASSWORD"}],
        lambda secret: ["mysql", "--password", secret, "--host", "a"],
        lambda secret: ["--api-key", secret],
        lambda secret: {"password": {"type": "string", "default": secret}},
        lambda secret: {"password": {"anyOf": [{"type": "string", "const": secret}]}},
    ],
    ids=itertools.count(),
)
def test_a_secret_is_known_by_its_neighbour(holding):
    assert recorded(holding("letmein")) == holding(REDACTED)


def test_a_name_in_bytes_masks_its_value():
    assert recorded({b"authorization": PASSWORD}) == {"authorization": REDACTED}
    assert recorded([(b"cookie", b"a=1"), (b"host", b"a")]) == [
        ["cookie", REDACTED],
        ["<bytes: 4 bytes>", "<bytes: 1 bytes>"],
    ]


@pytest.mark.parametrize("parse", [urlparse, urlsplit])
def test_a_parsed_url_is_masked_as_its_text_is(parse):
    url = "postgres://ann:{0}@db/app?sig={0}"
    assert recorded(parse(url.format(PASSWORD))) == url.format(REDACTED)


def test_a_failed_command_keeps_its_password():
    error = subprocess.CalledProcessError(1, ["mysql", "--password", "letmein", "app"])
    assert recorded(str(error)) == str(error).replace("letmein", REDACTED)
    assert "letmein" not in str(recorded(error))


def test_what_only_describes_a_secret_is_left_alone():
    properties = {
        "password": {"type": "string", "description": "Theirs", "minLength": 8},
        "token": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
    }
    value = [["api_key", "model"], {"properties": properties, "required": ["password", "token"]}]
    assert recorded(value) == value
