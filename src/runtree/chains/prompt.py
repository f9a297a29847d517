"""`ChatPrompt`: fills variables into a list of messages."""

import string
from collections.abc import Mapping, Sequence
from typing import Any, Self

from runtree.chains.call import Call
from runtree.chains.chain import Chain
from runtree.model.fields import Fields
from runtree.model.messages import ROLES, message, to_messages
from runtree.model.options import shown
from runtree.model.snapshot import whole_snapshot

_PLACEHOLDER = "placeholder"


class ChatPrompt(Chain):
    """Takes a dict of variables, or the value of its only one, and gives `{"messages": [...]}`.

    Each message is a (role, template) pair, with `{name}` for a variable and `{{` for a brace.
    `("placeholder", "{history}")` stands for a list of messages, which may be left out.
    """

    def __init__(
        self,
        messages: Sequence[Sequence[str]],
        *,
        name: str = "ChatPrompt",
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(name, "prompt", tags, metadata)
        if isinstance(messages, str):
            raise TypeError(f"messages={shown(messages)} is one string; pass [('user', {shown(messages)})]")
        if not isinstance(messages, list | tuple) or not messages:
            raise TypeError(
                f"messages={shown(messages)} is not allowed; pass pairs, as [('user', '{{question}}')]"
            )
        self._templates = list(map(_checked, messages))
        names = (name for role, text in self._templates if role != _PLACEHOLDER for name in _variables(text))
        self.variables = list(dict.fromkeys(names))

    @classmethod
    def from_messages(cls, messages: Sequence[Sequence[str]], **options: Any) -> Self:
        return cls(messages, **options)

    def _yields(self, call: Call) -> bool:
        return False

    def _compute(self, value: Any, call: Call) -> Fields:
        if not isinstance(value, Mapping):
            if len(self.variables) != 1:
                raise TypeError(
                    f"{self.name} got a {type(value).__name__}; pass a dict with {self.variables}"
                )
            value = {self.variables[0]: value}
        if missing := [name for name in self.variables if name not in value]:
            raise KeyError(
                f"{self.name} is missing {missing} and got {list(value)}; write {{{{ for a plain brace"
            )
        messages = []
        for role, template in self._templates:
            if role == _PLACEHOLDER:
                messages += to_messages(whole_snapshot(value.get(template[1:-1], [])).data)
            else:
                messages.append(message(role, template.format_map(value)))
        return Fields(messages=messages)


def _checked(pair: object) -> tuple[str, str]:
    match pair:
        case [str(role), str(template)]:
            role = role.strip().lower()
        case _:
            raise TypeError(
                f"{shown(pair)} is no message of a prompt; write a pair, as ('user', '{{question}}')"
            )
    if role not in (*ROLES, _PLACEHOLDER):
        raise ValueError(f"the role {role!r} is unknown; use system, user, assistant, tool or placeholder")
    if role == _PLACEHOLDER and [f"{{{name}}}" for name in _variables(template)] != [template]:
        raise ValueError(f"the placeholder {shown(template)} must be one variable, such as '{{history}}'")
    return role, template


def _variables(template: str) -> list[str]:
    try:
        names = [name for _, name, _, _ in string.Formatter().parse(template) if name is not None]
        if all(name.isidentifier() for name in names):
            return names
    except ValueError:
        pass
    raise ValueError(f"the template {shown(template)} has a brace that is no {{variable}}; write it twice")
