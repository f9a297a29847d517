"""What the LANGSMITH_ variables say, or their older LANGCHAIN_ twins."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from runtree.export.http import check_endpoint
from runtree.export.langsmith import Account
from runtree.integrations.langsmith import profiles
from runtree.model import variables
from runtree.model.fields import Json
from runtree.model.options import shown
from runtree.wire.langsmith import Hider

_HOSTED_DOMAIN = ".smith.langchain.com"
HOSTED_ENDPOINT = f"https://api{_HOSTED_DOMAIN}"
DEFAULT_PROJECT = "default"


class Configuration(NamedTuple):
    project: str
    hiders: tuple[Hider, ...]
    sample_rate: float
    revision: str


def read() -> Configuration:
    hidden = [field for field in ("inputs", "outputs", "metadata") if _flag(f"HIDE_{field.upper()}")]
    return Configuration(
        _text("PROJECT") or _text("SESSION"),
        (partial(_empty, hidden),) if hidden else (),
        _sample_rate(),
        _text("REVISION_ID"),
    )


def read_account(endpoint: object = None, api_key: object = None) -> Account:
    """Each argument that is None comes from the environment, or else from the login profile."""
    profile = profiles.current()
    usual = Account((profile.api_url or HOSTED_ENDPOINT).rstrip("/"))
    address = check_endpoint(*_given_or_set("endpoint", endpoint, usual.endpoint)).rstrip("/")
    if endpoint is not None and Account(address).address != usual.address:
        profile = profiles.Profile()  # its key is not for that server
    return Account(
        address,
        _check_header(*_given_or_set("api_key", api_key, profile.key)),
        _check_header(*_given_or_set("workspace_id", None, profile.workspace_id or "")),
        ca_path=variables.text(variables.first_set("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")),
        compresses=not _flag("DISABLE_RUN_COMPRESSION"),
    )


def lacks_key(account: Account) -> bool:
    """A server of one's own may need none."""
    return not (account.api_key or account.headers) and account.address.endswith(_HOSTED_DOMAIN)


def other_destination() -> str | None:
    """The variable by which the SDK sends runs to somewhere other than a project at one endpoint."""
    for setting in ("RUNS_ENDPOINTS", "AGENT_ID"):
        if _text(setting):
            return _name(setting)
    if _text("TRACING_MODE").lower() == "otel":
        return _name("TRACING_MODE")
    return _name("OTEL_ONLY") if not _text("TRACING_MODE") and _flag("OTEL_ONLY") else None


def _name(setting: str) -> str:
    return variables.first_set(f"LANGSMITH_{setting}", f"LANGCHAIN_{setting}")


def _text(setting: str) -> str:
    return variables.text(_name(setting))


def _flag(setting: str) -> bool:
    return variables.flag(_name(setting))


def _given_or_set(option: str, value: object, default: str = "") -> tuple[str, object]:
    return (option, value) if value is not None else (_name(option.upper()), _text(option.upper()) or default)


def _check_header(option: str, value: object) -> str:
    """The value is a credential, so the error does not quote it."""
    text = value.strip().strip("\"'") if isinstance(value, str) else None
    if text is None or not (text.isascii() and text.isprintable()):
        raise ValueError(f"{option} is not one line of ASCII text; copy it again from LangSmith's settings")
    return text


def _sample_rate() -> float:
    name = _name("TRACING_SAMPLING_RATE")
    with suppress(ValueError):
        if 0 <= (rate := float(variables.text(name) or 1)) <= 1:
            return rate
    raise ValueError(f"{name}={shown(variables.text(name))} is not allowed; set it to a number from 0 to 1")


def _empty(hidden: list[str], field: str, value: Json) -> Json:
    return {} if field in hidden else value
