"""What a `multiprocessing` child is handed: its parent run, and the exporters and options around that.

Exporters and rules are pickled one by one, so that none can fail the program's own work.
"""

import functools
import os
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self
lazy import pickle

from runtree.core import configuration, rules
from runtree.core.context import TOP, Block, Frame, Options, Scope, process
from runtree.core.handlers import CallbackHandler
from runtree.core.propagation import as_parent
from runtree.core.rules import UNREACHED, UserRule
from runtree.model.faults import warn_once
from runtree.model.fields import Json
from runtree.model.forks import after_fork
from runtree.model.parents import RemoteParent
from runtree.model.snapshot import snapshot

# A rule that holds a model is sent when a worker starts, but not again with each task.
_MOST_TASK_BYTES = 64 * 1024

repeated_in_children: dict[str, Callable[[], object]] = {}
"""Calls that set up this process apart from `configure`. Each must pickle."""

_pickled_rules: weakref.WeakKeyDictionary[UserRule, bytes | None] = weakref.WeakKeyDictionary()
_latest: tuple[Options, Settings] | None = None
_adopted_version: bytes | None = None
_inherited: tuple[CallbackHandler, ...] = ()  # the exporters that came from the parent


class Parcel(NamedTuple):
    name: str  # an exporter's class, or a rule's key
    pickled: bytes | None


class PackedOptions(NamedTuple):
    plain: Options
    exporters: tuple[Parcel, ...]
    rules: tuple[Parcel, ...]

    @classmethod
    def of(cls, options: Options, *, without: Iterable[CallbackHandler] = ()) -> Self:
        exporters = {id(handler): handler for handler in options.handlers if handler._runtree_exports}
        for handler in without:
            exporters.pop(id(handler), None)
        return cls(
            options._replace(handlers=(), rules=()),
            tuple(Parcel(type(exporter).__name__, _dump(exporter)) for exporter in exporters.values()),
            tuple(_pack_rule(rule) for rule in options.rules if isinstance(rule, UserRule)),
        )

    def unpack(self, stand_ins: Iterable[CallbackHandler] = ()) -> Options:
        """`stand_ins` take the place of exporters of their class that did not arrive."""
        exporters = []
        for parcel in self.exporters:
            if (exporter := _load(parcel)) is not None:
                exporters.append(exporter)
            elif alike := [handler for handler in stand_ins if type(handler).__name__ == parcel.name]:
                exporters += alike
            else:
                warn_once(
                    f"{parcel.name} cannot be pickled, so it gets no runs from this child process; "
                    "attach it in the child too, for example in the pool's initializer"
                )
        return self.plain._replace(handlers=tuple(exporters), rules=tuple(map(_unpack_rule, self.rules)))


class Settings(NamedTuple):
    """What `configure` has set. The environment's part needs no help to reach a child."""

    version: bytes
    options: PackedOptions
    calls: tuple[Callable[[], object], ...]

    def adopt(self) -> None:
        """An exporter replaces the child's own of its class: importing `__main__` again makes twins."""
        global _adopted_version, _inherited
        if self.version == _adopted_version:
            return
        _adopted_version = self.version
        own = configuration.configured().handlers
        options = self.options.unpack(stand_ins=own)
        arrived, outdated = set(map(type, options.handlers)), set(map(id, _inherited))
        others = tuple(each for each in own if type(each) not in arrived and id(each) not in outdated)
        _inherited = options.handlers
        changes = {name: value for name, value in options._asdict().items() if value is not None}
        if options.masking is None:
            del changes["rules"]
        configuration.change(**changes | {"handlers": others + options.handlers})
        for call in self.calls:
            call()


class Handover(NamedTuple):
    settings: Settings
    parent: RemoteParent | None
    options: PackedOptions  # of the `tracing` blocks around the work
    enabled: bool
    private: bool
    tags: tuple[str, ...]
    metadata: Json
    call_metadata: Json

    @classmethod
    def of(cls, frame: Frame) -> Self:
        scope = frame.scope
        options = PackedOptions.of(scope.options, without=process.options.handlers)
        inherited = frame.tags, frame.metadata.data, frame.call_metadata.data
        return cls(settings(), as_parent(frame), options, scope.enabled, scope.private, *inherited)

    @classmethod
    def for_task(cls, frame: Frame) -> Self:
        handover = cls.of(frame)
        packed = handover.settings.options
        light = tuple(
            rule._replace(pickled=None) if len(rule.pickled or b"") > _MOST_TASK_BYTES else rule
            for rule in packed.rules
        )
        return handover._replace(settings=handover.settings._replace(options=packed._replace(rules=light)))

    def receive(self) -> Frame:
        """In the child: take on the parent's settings, and return the frame for its work."""
        self.settings.adopt()
        options = Options(rules=self._displaced_rules()).then(self.options.unpack())
        if options.handlers:
            configuration.activate()
        frame = Block(TOP, Scope(options, enabled=self.enabled, private=self.private))
        frame.reparent(self.parent)
        frame.tags = self.tags
        frame.metadata, frame.call_metadata = snapshot(self.metadata), snapshot(self.call_metadata)
        return frame

    def _displaced_rules(self) -> tuple[UserRule, ...]:
        """A module that a worker imports for a task may call `configure`. The parent's rules still hold."""
        in_force = {rule.key for rule in process.options.rules if isinstance(rule, UserRule)}
        parents = (
            _unpack_rule(parcel) for parcel in self.settings.options.rules if parcel.name not in in_force
        )
        return tuple(rule for rule in parents if rule is not UNREACHED)


def settings() -> Settings:
    """Packed once for each change, and so with one version."""
    global _latest
    latest, options, calls = _latest, configuration.configured(), tuple(repeated_in_children.values())
    if latest is None or latest[0] is not options or latest[1].calls != calls:
        packed = PackedOptions.of(options, without=configuration.environment().handlers)
        latest = _latest = options, Settings(os.urandom(8), packed, calls)
    return latest[1]


def _dump(value: object) -> bytes | None:
    try:
        return pickle.dumps(value)
    except Exception:
        return None  # the child says so, if it turns out to need it


@functools.lru_cache(maxsize=64)
def _load(parcel: Parcel) -> Any:
    """A function that was defined under `if __name__ == "__main__"` pickles, but does not load."""
    try:
        return parcel.pickled and pickle.loads(parcel.pickled)
    except Exception:
        return None


def _pack_rule(rule: UserRule) -> Parcel:
    if rule not in _pickled_rules:
        _pickled_rules[rule] = _dump(rule.function)
    return Parcel(rule.key, _pickled_rules[rule])


def _unpack_rule(parcel: Parcel) -> UserRule:
    if known := rules.find(parcel.name):
        return known
    function = _load(parcel)
    return UNREACHED if function is None else UserRule(function, parcel.name)


@after_fork
def _inherit() -> None:
    global _adopted_version, _inherited
    _inherited = tuple(each for each in configuration.configured().handlers if each._runtree_exports)
    if _latest is not None and _latest[0] is configuration.configured():
        _adopted_version = _latest[1].version
