"""How each known type becomes plainer data, without running any of the program's code.

Types are named, not imported, and their own methods are called unbound, so that neither an
unused library is loaded nor a subclass's override is run.
"""

import gc
from collections.abc import Callable
from itertools import islice
from types import MemberDescriptorType
from typing import Any
lazy from urllib.parse import urlunparse, urlunsplit

from runtree.model import limits
from runtree.model.providers import langchain
from runtree.model.reading import (
    Items,
    Pairs,
    attributes_of,
    bases_of,
    members_of,
    name_of,
    placeholder,
    qualified_name,
)

type Converter = Callable[[Any], object]

# Keyed by id, since hashing a class runs its metaclass. Holding the class keeps that id its own.
_registered: dict[int, tuple[type, Converter]] = {}
_own: dict[int, tuple[type, Converter | None]] = {}

# A snapshot takes these as they are, without asking for a converter.
_PLAIN_TYPES = (str, int, float, bool, type(None), list, tuple, dict)


def register_serializer[T](cls: type[T], serializer: Callable[[T], object]) -> None:
    """Record instances of `cls` and its subclasses as whatever `serializer` returns for them."""
    if not isinstance(cls, type):
        raise TypeError(f"register_serializer needs a class first, not {cls!r}; pass type(value)")
    if not callable(serializer):
        raise TypeError(f"serializer must be a function of one {cls.__name__}, not {serializer!r}")
    if any(cls is plain for plain in _PLAIN_TYPES):
        raise ValueError(f"{cls.__name__} is always recorded as it is; to change text, pass redact=")
    _registered[id(cls)] = cls, serializer
    _own.clear()


def converter_for(cls: type) -> Converter:
    if own := own_converter_for(cls):
        return own
    return next(_registered[id(base)][1] for base in bases_of(cls) if id(base) in _registered)


def own_converter_for(cls: type) -> Converter | None:
    """None where the user has registered one."""
    entry = _own.get(id(cls))
    if entry is None:
        if len(_own) > 4096:  # some programs make a class per request
            _own.clear()
        entry = _own[id(cls)] = cls, _resolve(cls)
    return entry[1]


def _resolve(cls: type) -> Converter | None:
    bases = bases_of(cls)
    if any(id(base) in _registered for base in bases):
        return None
    members = {name: value for base in reversed(bases) for name, value in members_of(base).items()}
    names = [qualified_name(base) for base in bases]
    if type(members.get("__dict__")) is property:  # a proxy
        return placeholder
    if "enum.Enum" in names:
        return lambda member: attributes_of(member)["_value_"]
    if "urllib.parse.ParseResult" in names or "urllib.parse.SplitResult" in names:
        return _url
    if "builtins.tuple" in names and type(members.get("_fields")) is tuple:
        return lambda row: dict(zip(members["_fields"], tuple.__iter__(row), strict=True))
    for name in names:  # first, since pydantic's base class may precede LangChain's
        if name in langchain.CONVERTERS:
            return langchain.CONVERTERS[name]
    for base, name in zip(bases, names, strict=True):
        if name in _BY_BASE:
            return _BY_BASE[name](base)
        if name in ("pydantic.main.BaseModel", "pydantic.v1.main.BaseModel"):
            return _pydantic_reader(members)
        if name == "msgspec.Struct":
            return _field_reader(
                dict.fromkeys(type.__getattribute__(cls, "__struct_fields__"), True), members
            )
    fields = _declared_fields(members)
    return placeholder if fields is None else _field_reader(fields, members)


def _declared_fields(members: dict[str, Any]) -> dict[str, bool] | None:
    """A record class's field names, each with whether its author lets it be shown."""
    if "__dataclass_fields__" in members:
        fields = members["__dataclass_fields__"].values()
        return {field.name: field.repr for field in fields if field._field_type.name == "_FIELD"}
    if "__attrs_attrs__" in members:
        return {field.name: field.repr is not False for field in members["__attrs_attrs__"]}
    return None


def _field_reader(fields: dict[str, bool], members: dict[str, Any]) -> Converter:
    slots = {name: members[name] for name in fields if type(members.get(name)) is MemberDescriptorType}
    has_dict = len(slots) < len(fields)
    usual_names = tuple(fields) if all(fields.values()) else None

    def read(value: object) -> dict[str, object]:
        stored = dict(attributes_of(value)) if has_dict else {}
        for name, slot in slots.items():
            try:
                stored[name] = slot.__get__(value)
            except AttributeError:
                pass
        if tuple(stored) == usual_names:
            return stored
        return {
            name: stored[name] if shown else placeholder(stored[name])
            for name, shown in fields.items()
            if name in stored
        }

    return read


def _pydantic_reader(members: dict[str, Any]) -> Converter:
    declared = members.get("__pydantic_fields__", {})
    hidden = [name for name, field in declared.items() if field.exclude or not field.repr]
    extra = members.get("__pydantic_extra__")
    if members.get("__pydantic_root_model__"):
        return lambda model: attributes_of(model)["root"]

    def read(model: object) -> object:
        stored = attributes_of(model)
        if type(extra) is MemberDescriptorType and (extras := extra.__get__(model)):
            stored = dict(stored) | extras
        if hidden:
            stored = dict(stored) | {name: placeholder(stored[name]) for name in hidden if name in stored}
        return stored

    return read


def _items(base: Any) -> Converter:
    return lambda collection: Items(base.__iter__(collection), base.__len__(collection))


def _sorted_items(base: Any) -> Converter:
    def read(collection: object) -> Items:
        items = list(islice(base.__iter__(collection), limits.ITEMS))
        if all(type(item) is str for item in items) or all(type(item) is int for item in items):
            items.sort()
        return Items(items, base.__len__(collection))

    return read


def _pairs(base: Any) -> Converter:
    return lambda mapping: Pairs(base.items(mapping), base.__len__(mapping))


def _ordered_pairs(base: Any) -> Converter:
    def read(mapping: dict[Any, Any]) -> Pairs:
        # Following the mapping's own order hashes each key.
        is_plain = all(type(key) is str or type(key) is int for key in dict.keys(mapping))
        return Pairs((base if is_plain else dict).items(mapping), dict.__len__(mapping))

    return read


def _size(base: Any) -> Converter:
    return lambda data: f"<{base.__name__}: {base.__len__(data)} bytes>"


def _method(name: str) -> Callable[[Any], Converter]:
    return lambda base: getattr(base, name)


def _attribute(name: str) -> Callable[[Any], Converter]:
    return lambda base: lambda value: attributes_of(value)[name]


def _chain_map(chain: object) -> object:
    layers = attributes_of(chain)["maps"]
    if not all(type(layer) is dict for layer in layers):
        return layers
    merged: dict[Any, Any] = {}
    for layer in reversed(layers):
        merged |= layer
    return merged


def _url(parsed: tuple[Any, ...]) -> str:
    """As text, since its password and signature are found by their places in the whole."""
    parts = [part if type(part) is str else "" for part in tuple.__iter__(parsed)]
    return urlunparse(parts) if len(parts) == 6 else urlunsplit(parts)


def _exception(error: BaseException) -> dict[str, object]:
    arguments = BaseException.args.__get__(error)  # type: ignore[attr-defined]
    return {"type": name_of(type(error)), "message": arguments[0] if len(arguments) == 1 else arguments}


_BY_BASE: dict[str, Callable[[Any], Converter]] = {
    "builtins.str": _method("__str__"),
    "builtins.int": _method("__int__"),
    "builtins.float": _method("__float__"),
    "builtins.dict": _pairs,
    "builtins.frozendict": _pairs,
    "builtins.list": _items,
    "builtins.tuple": _items,
    "builtins.set": _sorted_items,
    "builtins.frozenset": _sorted_items,
    "builtins.bytes": _size,
    "builtins.bytearray": _size,
    "builtins.complex": _method("__repr__"),
    "builtins.range": _method("__repr__"),
    "builtins.type": lambda base: lambda cls: f"<class {qualified_name(cls)}>",
    "builtins.BaseException": lambda base: _exception,
    # A proxy's own methods would call those of the mapping behind it.
    "builtins.mappingproxy": lambda base: lambda proxy: gc.get_referents(proxy)[0],
    "collections.OrderedDict": _ordered_pairs,
    "collections.ChainMap": lambda base: _chain_map,
    "collections.UserDict": _attribute("data"),
    "collections.UserList": _attribute("data"),
    "collections.UserString": _attribute("data"),
    "collections.deque": _items,
    "array.array": _items,
    "types.SimpleNamespace": lambda base: attributes_of,
    "datetime.datetime": _method("isoformat"),
    "datetime.date": _method("isoformat"),
    "datetime.time": _method("isoformat"),
    "datetime.timedelta": _method("__str__"),
    "datetime.timezone": _method("__str__"),
    "zoneinfo.ZoneInfo": _method("__str__"),
    "decimal.Decimal": _method("__str__"),
    "fractions.Fraction": _method("__str__"),
    "uuid.UUID": _method("__str__"),
    "pathlib.PurePath": _method("__str__"),
    "re.Pattern": lambda base: base.pattern.__get__,
    "numpy.generic": _method("item"),
    **{
        f"ipaddress.IPv{version}{kind}": _method("__str__")
        for version in (4, 6)
        for kind in ("Address", "Network", "Interface")
    },
}
