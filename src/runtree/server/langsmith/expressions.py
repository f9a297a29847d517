"""Parses LangSmith's two filter languages into one tree.

One is calls, as in `and(eq(name, "plan"), gt(latency, 5))`, and one is clauses, as in
`name:plan AND latency:>5`.
"""

import json
import re
from typing import NamedTuple

from runtree.model.fields import Json
from runtree.wire.langsmith_values import quoted


class Test(NamedTuple):
    operator: str
    field: str
    value: Json = None


class Group(NamedTuple):
    operator: str  # "and", "or" or "not"
    items: list[Expression]


type Expression = Test | Group

_LONGEST = 100_000
_DEEPEST = 50
_TEXT = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_CALL_TOKEN = re.compile(rf"""{_TEXT}|[^\s()\[\],'"]++|\S""", re.DOTALL)
_CLAUSE_TOKEN = re.compile(rf"""(?:{_TEXT}|[^\s()'"])++|\S""", re.DOTALL)
_IS_CALL = re.compile(r"\s*(?!not\s*\([^(]*:)[a-z_]+\s*\(")
_CLAUSE = re.compile(r"(-?)([\w.-]+):(>=|<=|>|<|)(.+)", re.DOTALL)
_COMPARISONS = {"": "eq", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}
_WORDS = {"true": True, "false": False, "null": None, "none": None}


def parse(text: str) -> Expression:
    if len(text) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST:,} characters")
    is_call = _IS_CALL.match(text)
    tokens = _Tokens((_CALL_TOKEN if is_call else _CLAUSE_TOKEN).findall(text))
    expression = _call(tokens, 0) if is_call else _alternatives(tokens, 0)
    if tokens.next:
        raise ValueError(f"{quoted(tokens.next)} is not expected")
    return expression


class _Tokens:
    def __init__(self, tokens: list[str]) -> None:
        self._left = tokens[::-1]

    @property
    def next(self) -> str:
        return self._left[-1] if self._left else ""

    def take(self, expected: str = "") -> str:
        if not self._left:
            raise ValueError("it ends too soon")
        if expected and self.next != expected:
            raise ValueError(f"{expected!r} is expected before {quoted(self.next)}")
        return self._left.pop()

    def skip(self, token: str) -> bool:
        return self.next.upper() == token and bool(self.take())


def _call(tokens: _Tokens, depth: int) -> Expression:
    _check_depth(depth)
    operator = tokens.take()
    tokens.take("(")
    expression: Expression
    if operator in ("and", "or", "not"):
        expression = Group(operator, [_call(tokens, depth + 1)])
        while operator != "not" and tokens.skip(",") and tokens.next != ")":
            expression.items.append(_call(tokens, depth + 1))
    elif operator == "search":
        expression = Test(operator, "", _value(tokens.take()))
    else:
        field = _unquoted(tokens.take())
        tokens.take(",")
        expression = Test(operator, field, _list(tokens) if tokens.skip("[") else _value(tokens.take()))
    tokens.take(")")
    return expression


def _list(tokens: _Tokens) -> list[Json]:
    values = []
    while not tokens.skip("]"):
        values.append(_value(tokens.take()))
        tokens.skip(",")
    return values


def _alternatives(tokens: _Tokens, depth: int) -> Expression:
    options: list[Expression] = []
    while not options or tokens.skip("OR"):
        required = [_clause(tokens, depth)]
        while tokens.skip("AND") or tokens.next.upper() not in ("", ")", "OR"):
            required.append(_clause(tokens, depth))
        options.append(required[0] if len(required) == 1 else Group("and", required))
    return options[0] if len(options) == 1 else Group("or", options)


def _clause(tokens: _Tokens, depth: int) -> Expression:
    _check_depth(depth)
    if tokens.skip("NOT") or tokens.skip("-"):
        return Group("not", [_clause(tokens, depth + 1)])
    if tokens.skip("("):
        inner = _alternatives(tokens, depth + 1)
        tokens.take(")")
        return inner
    token = tokens.take()
    if not (clause := _CLAUSE.fullmatch(token)):
        if token[0] not in "\"'":
            raise ValueError(
                f"{quoted(token)} is no clause, such as status:error; quote text to search for it"
            )
        return Test("search", "", _unquoted(token))
    test = _field_test(clause[2], _COMPARISONS[clause[3]], clause[4])
    return Group("not", [test]) if clause[1] else test


def _field_test(field: str, operator: str, token: str) -> Expression:
    family, _, key = field.partition(".")
    if key and family in ("metadata", "feedback"):
        tests: list[Expression] = [Test("eq", f"{family}_key", key)]
        if token != "*":
            value = _value(token)
            is_score = family == "feedback" and type(value) is not str
            tests.append(Test(operator, "feedback_score" if is_score else f"{family}_value", value))
        return Group("and", tests)
    if token == "*":
        return Test("neq", field)
    if "*" in token and token[0] not in "\"'":
        return Test("like", field, token.replace("*", "%"))
    return Test("has" if field == "tags" and operator == "eq" else operator, field, _value(token))


def _value(token: str) -> Json:
    if token.lower() in _WORDS:
        return _WORDS[token.lower()]
    if re.fullmatch(r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?", token):
        return json.loads(token)
    return _unquoted(token)


def _unquoted(token: str) -> str:
    if token in "\"'()[],":
        raise ValueError(f"{token!r} is not expected")
    if not re.fullmatch(_TEXT, token, re.DOTALL):
        return token
    if token[0] == "'":
        return re.sub(r"\\([\\'])", r"\1", token[1:-1])
    try:
        return str(json.loads(token, strict=False))
    except ValueError:  # a backslash that escapes nothing
        return token[1:-1]


def _check_depth(depth: int) -> None:
    if depth > _DEEPEST:
        raise ValueError(f"it is nested more than {_DEEPEST} levels deep")
