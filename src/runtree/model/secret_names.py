"""Tells which keys, headers and arguments hold a secret, by their names."""

import re
from functools import lru_cache

_SECRET_WORDS = (
    *("password", "passwords", "passwd", "passphrase", "secret", "secrets", "apikey", "apikeys"),
    *("authorization", "credential", "credentials", "cookie", "cookies"),
)
_SECRET_WHOLE_WORDS = frozenset({"auth", "jwt", "bearer"})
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
_TRAILING_WORDS = frozenset({"value", "hash", "header", "confirm", "confirmation", "string", "str"})
_HEADER_NAME = re.compile(r"(?i:authorization|cookie)|[A-Za-z]+(?:[-_][A-Za-z]+)+")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

LONGEST_NAME = 64
NAME_ENDINGS = (*_SECRET_WORDS, *_SECRET_WHOLE_WORDS, "key", "token")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a value under this key, header or argument name is a secret."""
    words = [word.lower() for word in _NAME_WORD.findall(name)]
    if len(words) > 1 and words[-1] in _TRAILING_WORDS:
        words.pop()
    if not words or len(words) > 8:
        return False
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if last.endswith(("key", "keys")) and (last.rpartition("key")[0] or before) in _KEY_KINDS:
        return True
    if last.endswith("token"):
        return (last.removesuffix("token") or before) not in _HARMLESS_TOKEN_KINDS
    return last in _SECRET_WHOLE_WORDS or last.endswith(_SECRET_WORDS)


def is_secret_header(name: str) -> bool:
    """Whether a pair that starts with `name` is a header, or a setting, whose value is a secret."""
    return len(name) <= LONGEST_NAME and _HEADER_NAME.fullmatch(name) is not None and is_secret_name(name)
