"""What a filter expression asks of a run, and how much of that the store can answer by itself."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple

from runtree.model import ids
from runtree.model.fields import Json
from runtree.model.state import RUN_TYPES
from runtree.server.langsmith.expressions import Expression, Group, Test
from runtree.server.langsmith.views import RunView
from runtree.store import paging, quantities
from runtree.store.filters import Filter, metadata_text
from runtree.wire.langsmith_values import quoted, read_id, read_json, read_time

type Condition = Callable[[RunView], bool]
type _Check = Callable[[Any], bool]

_ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPERATORS = ("eq", "neq", *_ORDERINGS, "in", "like", "has", "exists", "search")
_STATUSES = {
    "success": ("ok",),
    "pending": ("running",),
    "cancelled": ("cancelled", "abandoned"),
    "error": ("error",),
    "interrupted": ("interrupted",),
}


def _text(name: str, value: Json) -> str:
    if (text := metadata_text(value)) is None:
        raise ValueError(f"{name} is compared with one value, not {quoted(value)}")
    return text


def _number(name: str, value: Json) -> float:
    try:
        return float(value)
    except TypeError, ValueError:
        raise ValueError(f"{name} is compared with a number, not {quoted(value)}") from None


def _seconds(name: str, value: Json) -> float:
    is_duration = type(value) is str and value[-1:].isalpha()
    return quantities.duration(name, value).total_seconds() if is_duration else _number(name, value)


def _time(name: str, value: Json) -> Json:
    return ids.to_datetime(read_time(name, value) or 0)


def _flag(name: str, value: Json) -> bool:
    return _one_of(("true", "false"))(name, value) == "true"


def _one_of(words: Iterable[str]) -> Callable[[str, Json], str]:
    def word(name: str, value: Json) -> str:
        if (text := _text(name, value).lower()) not in words:
            raise ValueError(f"{name}={quoted(value)} is unknown; use one of {', '.join(words)}")
        return text

    return word


class _Field(NamedTuple):
    of: Callable[[Any], Json]  # takes a run, or for a field of a family, one of the run's items
    reader: Callable[[str, Json], Json] | None = _text  # of what it is compared with; None for any JSON
    family: str = ""


_FIELDS = {
    "id": _Field(lambda run: run.row.id, read_id),
    "trace_id": _Field(lambda run: run.row.trace_id, read_id),
    "parent_run_id": _Field(lambda run: run.parent_run_id, read_id),
    "reference_example_id": _Field(lambda run: run.body.reference_example_id, read_id),
    "is_root": _Field(lambda run: run.row.parent_span_id is None, _flag),
    "name": _Field(lambda run: run.row.name),
    "run_type": _Field(lambda run: run.run_type, _one_of([t for t in RUN_TYPES if t != "chat_model"])),
    "status": _Field(lambda run: run.status, _one_of(_STATUSES)),
    "error": _Field(lambda run: run.error),
    "thread_id": _Field(lambda run: run.thread_id),
    "start_time": _Field(lambda run: run.row.start_time, _time),
    "end_time": _Field(lambda run: run.end_time, _time),
    "latency": _Field(lambda run: run.latency, _seconds),
    "prompt_tokens": _Field(lambda run: run.total_usage.get("input_tokens", 0), _number),
    "completion_tokens": _Field(lambda run: run.total_usage.get("output_tokens", 0), _number),
    "total_tokens": _Field(lambda run: run.total_usage.get("total_tokens", 0), _number),
    "total_cost": _Field(lambda run: run.total_usage.get("cost"), _number),
    "metadata_key": _Field(operator.itemgetter(0), _text, "metadata"),
    "metadata_value": _Field(operator.itemgetter(1), None, "metadata"),
    "feedback_key": _Field(operator.attrgetter("key"), _text, "feedback"),
    "feedback_score": _Field(operator.attrgetter("score"), _number, "feedback"),
    "feedback_value": _Field(operator.attrgetter("value"), None, "feedback"),
}
_ITEMS: dict[str, Callable[[RunView], Iterable[Any]]] = {
    "metadata": lambda run: run.metadata.items(),
    "feedback": lambda run: run.feedback,
}


def condition_of(expression: Expression) -> Condition:
    if isinstance(expression, Test):
        return _test(expression)
    if expression.operator == "and":
        required = list(_required(expression.items))
        return lambda run: all(condition(run) for condition in required)
    options, wanted = list(map(condition_of, expression.items)), expression.operator == "or"
    return lambda run: any(option(run) for option in options) == wanted


def requirements(expression: Expression) -> Iterator[Expression]:
    """The parts that must all hold. Tests of one item of metadata or feedback stay together."""
    if isinstance(expression, Group) and expression.operator == "and":
        if together := [item for item in expression.items if _family(item)]:
            yield Group("and", together)
        for item in expression.items:
            if not _family(item):
                yield from requirements(item)
    else:
        yield expression


def narrowed(where: Filter, requirement: Expression) -> Filter:
    """A filter that passes at least the runs that meet both."""
    match requirement:
        case Test("search", _, words):
            return where.but(q=f"{where.q or ''} {words}".strip())
        case Test(name, field, value) if (
            field in _FIELDS and value is not None and name not in ("in", "like")
        ):
            return _narrowed_by_field(where, name, field, _operand(field, value))
        case Test("in", "trace_id", list(trace_ids)) if None not in trace_ids:
            return where.but(trace_id=trace_ids)
        case Test("has", "tags", str(tag)) if tag:
            return where.but(tag=(*where.tag, tag))
        case Group("and", [Test("eq", "metadata_key", str(key)), Test("eq", "metadata_value", str(text))]):
            # The model's name may be the run's own field, and quoted text may stand for its content.
            if key != "ls_model_name" and not text.startswith('"'):
                return where.but(metadata=where.metadata | {key: text})
        case Group("and", [Test("eq", "feedback_key", str(key)), *_]):
            return where.but(feedback=key)
    return where


def _narrowed_by_field(where: Filter, name: str, field: str, value: Json) -> Filter:
    match name, field:
        case "eq", "name" | "is_root":
            return where.but(**{field: value})
        case "eq", "trace_id":
            return where.but(trace_id=(value,))
        case "eq", "thread_id":
            return where.but(thread=value)
        case "eq", "feedback_key":
            return where.but(feedback=value)
        case "eq", "status":
            return where.but(status=_STATUSES[value])
        case "eq", "run_type" if value != "llm":  # which stands for two of runtree's
            return where.but(run_type=value)
        case "gt" | "gte", "start_time":
            return where.but(since=max(value, where.since or value))
        case "lt", "start_time":
            return where.but(until=min(value, where.until or value))
        case "gt" | "gte", "latency" if 1 < value * 1000 < 1e12:
            return where.but(min_duration_ms=int(value * 1000) - 1)
    return where


def _required(items: list[Expression]) -> Iterator[Condition]:
    """Tests of a key and its value or score speak of one item, until another key is named."""
    groups: dict[str, list[list[Expression]]] = {}
    for item in items:
        if not (family := _family(item)):
            yield condition_of(item)
            continue
        own = groups.setdefault(family, [[]])
        if _names_key(item) and any(map(_names_key, own[-1])):
            own.append([])
        own[-1].append(item)
    for family, own in groups.items():
        for group in own:
            yield _some_item(family, Group("and", group))


def _family(expression: Expression) -> str:
    if isinstance(expression, Test):
        return _FIELDS[expression.field].family if expression.field in _FIELDS else ""
    families = set(map(_family, expression.items))
    return families.pop() if expression.operator == "or" and len(families) == 1 else ""


def _names_key(expression: Expression) -> bool:
    if isinstance(expression, Test):
        return expression.field.endswith("_key")
    return any(map(_names_key, expression.items))


def _some_item(family: str, expression: Expression) -> Condition:
    items, check = _ITEMS[family], _item_check(expression)
    return lambda run: any(map(check, items(run)))


def _item_check(expression: Expression) -> _Check:
    if isinstance(expression, Test):
        return _comparison(expression)
    checks, combine = list(map(_item_check, expression.items)), all if expression.operator == "and" else any
    return lambda item: combine(check(item) for check in checks)


def _test(test: Test) -> Condition:
    match test:
        case Test("search", _, words):
            return partial(_has_words, _text("search", words))
        case Test("has" | "eq", "tags" | "tag", tag):
            wanted = _text("tags", tag)
            return lambda run: wanted in run.row.tags
        case Test("exists", "metadata", key):
            return _some_item("metadata", Test("eq", "metadata_key", key))
        case Test("has", "metadata", text):
            if type(pairs := read_json(_text("metadata", text).encode(errors="replace"))) is not dict:
                raise ValueError("""has(metadata, ...) takes a JSON object, such as '{"tenant": "acme"}'""")
            return lambda run: pairs.items() <= run.metadata.items()
    if test.field not in _FIELDS:
        raise ValueError(
            f"{test.operator}({quoted(test.field)}, ...) is not supported; compare {', '.join(_FIELDS)}, "
            "or use has(tags, ...), has(metadata, ...) or search(...)"
        )
    return _some_item(family, test) if (family := _family(test)) else _comparison(test)


def _comparison(test: Test) -> _Check:
    name, field = test.operator, _FIELDS[test.field]
    if name == "neq":
        equals = _comparison(test._replace(operator="eq"))
        return lambda subject: not equals(subject)
    if name == "eq" or name == "in":
        given = test.value if name == "in" and type(test.value) is list else [test.value]
        wanted = {None if value is None else _operand(test.field, value) for value in given}
        if field.reader is None:
            return lambda subject: not wanted.isdisjoint(_spellings(field.of(subject)))
        return lambda subject: field.of(subject) in wanted
    if name == "like":
        pattern = re.sub(r"[*?\[]", r"[\g<0>]", _text(test.field, test.value)).replace("%", "*").casefold()
        return lambda subject: fnmatchcase((metadata_text(field.of(subject)) or "").casefold(), pattern)
    if name not in _ORDERINGS:
        raise ValueError(
            f"{quoted(name)} does not apply to {test.field}; the operators are {', '.join(_OPERATORS)}"
        )
    compare, bound = _ORDERINGS[name], (field.reader or _number)(test.field, test.value)
    kinds = (int, float) if type(bound) is float else (type(bound),)
    return lambda subject: type(value := field.of(subject)) in kinds and compare(value, bound)


def _operand(field: str, value: Json) -> Json:
    return (_FIELDS[field].reader or _text)(field, value)


def _spellings(value: Json) -> list[str | None]:
    """People write a value of metadata bare, or as JSON."""
    if value is None:
        return [None]
    text = metadata_text(value)
    return [] if text is None else [text, f'"{text}"']


def _has_words(words: str, run: RunView) -> bool:
    if not (trace := run.trace):
        return False
    if words not in trace.matches:
        where = Filter(q=words, trace_id=(run.row.trace_id,))
        trace.matches[words] = {row.span_id for row in paging.items(partial(run.reading.store.runs, where))}
    return run.row.span_id in trace.matches[words]
