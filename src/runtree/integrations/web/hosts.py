"""The hosts that the user has named as ones that may get trace headers."""

import re
from typing import NamedTuple, Self

from runtree.model.options import shown

_PATTERN = r"(?:(\*\.)?([a-z0-9_-]+(?:\.[a-z0-9_-]+)*)\.?|\[([0-9a-f:.]+)\])(?::([0-9]{1,5}))?"


class Host(NamedTuple):
    name: str
    port: int | None  # None stands for any
    subdomains: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(_PATTERN, text.lower())
        if match is None or (match[4] and not 0 < int(match[4]) < 65536):
            raise ValueError(
                f"{shown(text)} in hosts is no host; give one in ASCII, with no scheme or path, "
                "such as 'search', 'search:8000', '*.svc.local' or '[::1]'"
            )
        wildcard, name, address, port = match.groups()
        return cls(name or address, int(port) if port else None, bool(wildcard))

    def matches(self, name: str, port: int | None) -> bool:
        name = name.lower().strip("[]").removesuffix(".")
        is_named = name.endswith(f".{self.name}") if self.subdomains else name == self.name
        return is_named and self.port in (None, port)
