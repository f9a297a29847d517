"""The login profile that LangSmith's command line saves. Its SDKs take from it what no variable says."""

import os
from pathlib import Path

import msgspec

from runtree.model import variables


class Profile(msgspec.Struct):
    api_url: str | None = None
    api_key: str | None = None
    api_key_env: str | None = None
    workspace_id: str | None = None

    @property
    def key(self) -> str:
        return self.api_key or variables.text(self.api_key_env or "")


class _Config(msgspec.Struct):
    current_profile: str | None = None
    profiles: dict[str, Profile] = {}


def current() -> Profile:
    """Empty where there is none, or none that can be read, as in the SDKs."""
    path = os.path.expanduser(variables.text("LANGSMITH_CONFIG_FILE") or "~/.langsmith/config.json")
    try:
        config = msgspec.json.decode(Path(path).read_bytes(), type=_Config)
    except OSError, msgspec.MsgspecError:
        return Profile()
    name = variables.text("LANGSMITH_PROFILE") or config.current_profile or "default"
    return config.profiles.get(name) or Profile()
