import array
import collections
import datetime as dt
import enum
import ipaddress
import pathlib
import re
import types
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

import msgspec
import numpy as np
import pydantic
import pytest

import runtree
from tests.model.helpers import KEY, PASSWORD, REDACTED, recorded
from tests.support import run_program

Point = collections.namedtuple("Point", "x y")


class Colour(enum.StrEnum):
    RED = "red"


@dataclass(slots=True)
class Slotted:
    shown: int
    hidden: str = field(default="private", repr=False)


class Struct(msgspec.Struct):
    size: int


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Point(1, 2), {"x": 1, "y": 2}),
        (Colour.RED, "red"),
        (Slotted(1), {"shown": 1, "hidden": "<builtins.str>"}),
        (Struct(2), {"size": 2}),
        (dt.datetime(2020, 1, 2, 3, tzinfo=dt.UTC), "2020-01-02T03:00:00+00:00"),
        (dt.date(2020, 1, 2), "2020-01-02"),
        (dt.timedelta(seconds=61), "0:01:01"),
        (Decimal("1.10"), "1.10"),
        (Fraction(1, 3), "1/3"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (pathlib.Path("notes.txt"), "notes.txt"),
        (ipaddress.ip_network("127.0.0.0/8"), "127.0.0.0/8"),
        (re.compile("a+"), "a+"),
        (range(10**12), "range(0, 1000000000000)"),
        (array.array("i", [1, 2]), [1, 2]),
        (collections.Counter("aab"), {"a": 2, "b": 1}),
        (collections.ChainMap({"a": 1}, {"a": 2, "b": 3}), {"a": 1, "b": 3}),
        (collections.ChainMap({"a": 1}, collections.UserDict(b=3)), [{"a": 1}, {"b": 3}]),
        (types.MappingProxyType({"a": 1}), {"a": 1}),
        (types.SimpleNamespace(a=1), {"a": 1}),
        (frozendict(a=1), {"a": 1}),
        (ValueError("bad"), {"type": "ValueError", "message": "bad"}),
        (int, "<class builtins.int>"),
        (
            [np.int64(3), np.float32(0.5), np.float64("nan"), np.True_, np.str_("a")],
            [3, 0.5, "NaN", True, "a"],
        ),
        (object(), "<builtins.object>"),
    ],
)
def test_known_types(value, expected, caplog):
    assert recorded(value) == expected
    assert not caplog.records


def test_an_ordered_dict_keeps_its_own_order():
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    assert list(recorded(ordered)) == ["b", "a"]


def test_a_pydantic_iterable_field_is_not_advanced():
    class Job(pydantic.BaseModel):
        numbers: Iterable[int]

    job = Job(numbers=iter([1, 2]))
    assert recorded(job)["numbers"].endswith("ValidatorIterator>")
    assert list(job.numbers) == [1, 2]


def test_a_pydantic_model_shows_stored_fields_but_not_those_its_author_hid():
    class Account(pydantic.BaseModel, extra="allow"):
        name: str
        pin: pydantic.SecretStr
        note: str = pydantic.Field(default="private", exclude=True)

        @pydantic.computed_field
        def balance(self) -> int:
            pytest.fail("computed")

    assert recorded(Account(name="Ann", pin="1234", more=[1])) == {
        "name": "Ann",
        "pin": "<pydantic.types.SecretStr>",
        "note": "<builtins.str>",
        "more": [1],
    }
    assert recorded(pydantic.RootModel[list[int]]([1])) == [1]


HOOKS = ("__repr__", "__str__", "__iter__", "__len__", "__bool__", "__eq__", "__hash__", "__getattribute__")


def spying(base, calls):
    """Methods that work as `base`'s do, and tell of it."""

    def spy(name):
        def method(*args):
            calls.append(name)
            return getattr(base, name)(*args)

        return method

    return {name: spy(name) for name in (*HOOKS, "__getitem__", "items", "keys") if hasattr(base, name)}


@pytest.mark.parametrize("base", [object, dict, list, tuple, set, str, int, float, collections.OrderedDict])
def test_no_method_of_a_class_or_its_metaclass_is_called(base, caplog):
    calls = []
    meta = type("Meta", (type,), spying(type, calls))
    members = spying(base, calls) | {
        "__class__": property(calls.append),
        "__hash__": lambda _: calls.append(0) or 0,
    }
    value = meta("Spy", (base,), members)()
    everywhere = [
        value,
        {value: 1},
        {value},
        collections.OrderedDict({value: 1}),
        collections.Counter([value]),
    ]
    calls.clear()
    assert len(recorded(everywhere)) == 5
    assert calls == []
    assert not caplog.records


def test_no_property_of_a_dataclass_is_read():
    @dataclass
    class Lazy:
        rows: list

    class Loading(Lazy):
        rows = property(lambda self: pytest.fail("read"), lambda self, value: None)

    class Proxy(Lazy):
        __dict__ = property(lambda self: pytest.fail("read"))

    assert recorded(Loading([1])) == {}
    assert recorded(Proxy([1])).endswith("Proxy>")


def test_a_django_queryset_is_never_evaluated(tmp_path):
    source = """
        import contextlib, django, runtree
        from django.conf import settings

        settings.configure(
            DEBUG=True,
            DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
            INSTALLED_APPS=["django.contrib.contenttypes"],
        )
        django.setup()
        from django.contrib.contenttypes.models import ContentType
        from django.db import connection
        from django.utils.functional import SimpleLazyObject

        @runtree.trace
        def view(rows, user):
            raise LookupError(rows)

        collector = runtree.RunCollector()
        with runtree.tracing(handlers=[collector]), contextlib.suppress(LookupError):
            view(ContentType.objects.all(), SimpleLazyObject(ContentType.objects.first))
        run = collector.traced_runs[0]
        print(*run.inputs.values(), run.error.message, len(connection.queries))
    """
    rows = "<django.db.models.query.QuerySet>"
    assert run_program(tmp_path, source).stdout.split() == [
        rows,
        "<django.utils.functional.SimpleLazyObject>",
        rows,
        "0",
    ]


def test_a_serializer_covers_subclasses_and_types_seen_before_and_is_masked():
    class Client:
        pass

    class Special(Client):
        pass

    assert recorded(Special()).endswith("Special>")
    runtree.register_serializer(Client, lambda _: {"since": dt.date(2020, 1, 2), "password": PASSWORD})
    assert recorded([Special()]) == [{"since": "2020-01-02", "password": REDACTED}]


def test_a_serializer_that_raises_is_logged_once_and_spares_the_rest(caplog):
    class Broken:
        pass

    def serialize(_):
        raise ValueError(KEY)

    runtree.register_serializer(Broken, serialize)
    first, second, other = recorded([Broken(), Broken(), "fine"])
    assert (first == second, first.endswith("Broken>"), other) == (True, True, "fine")
    assert len(caplog.records) == 1
    assert KEY not in caplog.text


def test_a_serializer_that_never_gets_plainer_is_cut():
    class Endless:
        pass

    runtree.register_serializer(Endless, lambda _: Endless())
    assert recorded(Endless()) == "<cut: nested too deeply>"


@pytest.mark.parametrize(
    ("cls", "serializer", "error", "words"),
    [
        ("Point", str, TypeError, "needs a class first, not 'Point'"),
        (Point, "text", TypeError, "must be a function of one Point"),
        (str, str.upper, ValueError, "pass redact="),
    ],
)
def test_a_wrong_registration_raises(cls, serializer, error, words):
    with pytest.raises(error, match=words):
        runtree.register_serializer(cls, serializer)
