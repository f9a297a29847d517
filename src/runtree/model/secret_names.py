"""Tells which keys, headers, flags and arguments hold a secret, by their names."""

import re
from functools import lru_cache

_SECRET_WORDS = (
    *("password", "passwords", "passwd", "passphrase", "secret", "secrets", "apikey", "apikeys"),
    *("authorization", "credential", "credentials", "cookie", "cookies"),
)
_SECRET_WHOLE_WORDS = frozenset({"auth", "jwt", "bearer", "pwd", "pw"})
_KEY_KINDS = frozenset(
    {"api", "secret", "access", "private", "auth", "app", "client", "account", "master", "admin"}
    | {"signing", "encryption", "license", "subscription", "service", "session", "ssh", "deploy"}
    | {"openai", "anthropic", "azure", "google", "gemini", "aws", "stripe", "cohere", "mistral"}
)
# A model's tokens and a listing's cursors are no credentials.
_HARMLESS_TOKEN_KINDS = frozenset(
    {"bos", "eos", "pad", "unk", "sep", "cls", "mask", "stop", "start", "end", "special", "top"}
    | {"first", "last", "next", "new", "per", "max", "min", "input", "output", "page", "continuation"}
)
_HARMLESS_PASS_KINDS = frozenset(
    {"first", "second", "third", "last", "final", "next", "single", "multi", "one", "two", "per"}
    | {"forward", "backward", "render", "low", "high", "band", "boarding", "tests", "num", "must"}
)
# After a secret's name, these say which one it is, or in what form.
QUALIFIERS = frozenset(
    {"value", "hash", "header", "confirm", "confirmation", "string", "str", "base", "raw", "plain", "b"}
    | {"prod", "production", "dev", "development", "staging", "test", "live", "local", "v"}
    | {"old", "new", "primary", "secondary", "backup"}
)
# And these make it the name of a fact about the secret.
_FACTS = frozenset(
    {"id", "ids", "name", "names", "file", "path", "dir", "url", "uri", "endpoint", "host", "port", "arn"}
    | {"type", "kind", "mode", "method", "scheme", "provider", "backend", "algorithm", "format", "policy"}
    | {"count", "limit", "length", "size", "budget", "usage", "ttl", "timeout", "expiry", "expires", "at"}
    | {"seconds", "minutes", "days", "age", "enabled", "required", "set", "prefix", "env", "var", "field"}
    | {"user", "username", "domain", "region", "version", "scope", "issuer", "audience", "sock", "error"}
)
_PLAIN_NAME = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

LONGEST_NAME = 64
NAME_ENDINGS = (*_SECRET_WORDS, *_SECRET_WHOLE_WORDS, "key", "keys", "token", "pass")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a value under this key, header or argument name is a secret."""
    words = [word.lower() for word in _NAME_WORD.findall(name)]
    if len(words) > 8:
        return False
    for end in range(len(words), 0, -1)[:3]:  # at most two words may follow
        if _ends_as_secret(words[end - 1], words[end - 2] if end > 1 else ""):
            after = words[end:]
            # A variable's or an API key's name may go on in any way: `GITHUB_TOKEN_CI`, `api_key_acme`.
            is_open = (name.isupper() or "key" in words[end - 1]) and " " not in name
            if QUALIFIERS.issuperset(after) or (is_open and _FACTS.isdisjoint(after)):
                return True
    return False


def is_secret_label(text: str) -> bool:
    """The same for text that may be a name or anything else, such as the first of a pair."""
    return len(text) <= LONGEST_NAME and _PLAIN_NAME.fullmatch(text) is not None and is_secret_name(text)


def is_secret_flag(text: str) -> bool:
    """Whether what follows this on a command line is a secret."""
    return text.startswith("--") and not text.startswith("--no-") and is_secret_label(text[2:])


def is_count(name: str, number: float) -> bool:
    """Whether a number shows the name to mean something else: a model's token, or tests that pass."""
    return name.lower().endswith("token") or (name.lower() == "pass" and number < 1000)


def is_working_folder(name: str, value: str) -> bool:
    return name.lower() == "pwd" and value.startswith("/")


def _ends_as_secret(last: str, before: str) -> bool:
    if last.endswith(("key", "keys")) and (last.rpartition("key")[0] or before) in _KEY_KINDS:
        return True
    if last.endswith("token"):
        return (last.removesuffix("token") or before) not in _HARMLESS_TOKEN_KINDS
    if last in ("pass", "dbpass", "sshpass", "userpass"):
        return before not in _HARMLESS_PASS_KINDS
    if last == "authentication":  # common in prose, so not among the `NAME_ENDINGS` that text is searched for
        return True
    return last in _SECRET_WHOLE_WORDS or last.endswith(_SECRET_WORDS)
