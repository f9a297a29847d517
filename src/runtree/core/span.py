"""The life of one run. Decorators, blocks, chain steps and integrations all go through `Span`."""

from collections.abc import Iterator
from typing import Any

from runtree.core import loops, mailbox
from runtree.core.audience import Audience
from runtree.core.context import Frame, process
from runtree.core.handlers import ChunkSink, Listener
from runtree.core.waiting import Backlog
from runtree.model import ids, limits, sampling
from runtree.model.errors import Status, status_of
from runtree.model.faults import contain
from runtree.model.fields import DICT_TYPES, Message, duplicate
from runtree.model.forks import after_fork
from runtree.model.joining import Joiner
from runtree.model.messages import to_message
from runtree.model.parents import RemoteParent
from runtree.model.run import Run
from runtree.model.snapshot import NO_FIELDS, Snapshot, snapshot, valid_text, whole_snapshot
from runtree.model.state import MODEL_TYPES, Payload, RunState, RunType
from runtree.model.usage import to_usage

NO_RESULT = sentinel("NO_RESULT")
INTERRUPT = "__interrupt__"  # the event of a pause for a person
SETTLE_SECONDS = 10.0
CANCELLED_SETTLE_SECONDS = 1.0  # whoever cancelled it has a deadline

# A step's place in its sequence, parallel step or graph says nothing about the runs inside it.
_LOCAL_TAGS = ("seq:step:", "map:key:", "graph:step:", "langsmith:hidden")

_open: dict[Span, None] = {}
after_fork(_open.clear)


class Span(Frame):
    """Made where the call is made, and started when its work begins. No method fails the program."""

    state: RunState
    run: Run
    yields = False  # its chunks are its result
    has_chunks = False
    is_otel_span = False  # an OpenTelemetry backend gets it, so other libraries' spans can hang under it
    model: str | None = None
    tool_call_id: str | None = None
    sent_order: str | None = None  # its dotted order in LangSmith, where runs of LangSmith's SDK alter that
    _loop: loops.Loop | None = None

    def __init__(
        self,
        outer: Frame,
        audience: Audience,
        name: str,
        run_type: RunType,
        inputs: Payload | None,
        tags: tuple[str, ...] = (),
        metadata: Snapshot = NO_FIELDS,
    ) -> None:
        self.outer: Frame = outer
        self.scope = outer.scope
        self.audience = audience
        self.gates = audience.gates
        self.name = name
        self.run_type = run_type
        self.epoch = process.epoch
        self.metadata = outer.metadata if metadata is NO_FIELDS else outer.metadata | metadata
        self.started = self.ended = False
        self.result: Any = NO_RESULT  # the program's own value, while listeners hear of the end
        self._inputs = inputs
        self._joiner: Joiner | None = None
        self._sinks: tuple[ChunkSink, ...] = ()
        self._run_tags = self.tags = outer.tags
        if tags:
            self._run_tags = tuple(dict.fromkeys(outer.tags + tags))
            self.tags = tuple([tag for tag in self._run_tags if not tag.startswith(_LOCAL_TAGS)])

    @property
    def span(self) -> Span:
        return self

    @property
    def input_bytes(self) -> int:
        inputs = self.state.inputs
        return inputs.snapshot.size if inputs else 0

    @property
    def output_bytes(self) -> int:
        outputs, error = self.state.outputs, self.state.error
        return (outputs.snapshot.size if outputs else 0) + (error.size if error else 0)

    def start(self, run_id: str | None = None) -> None:
        outer, audience = self.outer, self.audience
        parent = outer.span
        if parent is not None and parent.epoch is not self.epoch:
            parent = None
        if outer.reserved_id and run_id in (None, outer.reserved_id[0]):
            run_id = outer.reserved_id.pop()
        self.parent = parent
        self.state = state = RunState(
            None if parent is None else parent.state,
            self.name,
            self.run_type,
            run_id,
            self._inputs,
            self._run_tags,
            self.metadata,
            self.model,
            audience.project,
            audience.redactor,
        )
        self.run = Run(state)
        if parent is None:
            state.outermost_for = audience.ids
            remote = outer.remote or (process.foreign_parent(self) if process.foreign_parent else None)
            if remote is not None or audience.sample_rate < 1:
                self._place_root(remote)
        else:
            parent.state.children[state.order] = self.run
            if parent.audience is not audience:
                state.outermost_for = audience.ids - parent.audience.ids
        if audience.awaited:
            self._loop = self.find_loop()
        self.started = True
        _open[self] = None
        try:
            self._announce_start(iter(audience.listeners))
        except BaseException as error:
            self.fail(error)
            raise

    def emit(self, chunk: Any) -> None:
        """Pass on a chunk, and keep it for the output."""
        if self.ended:
            return
        try:
            if type(chunk) is not str or self.run_type == "chat_model":
                chunk, size = self.read_chunk(chunk)
                kept = duplicate(chunk)
            elif chunk.isascii():
                kept, size = chunk, len(chunk)
            else:
                try:
                    size = len(chunk.encode())
                except UnicodeEncodeError:
                    chunk = valid_text(chunk)
                    size = len(chunk.encode())
                kept = chunk
            joiner = self._joiner
            if joiner is None:
                joiner = self._joiner = Joiner(limits.TEXT_BYTES)
                self.has_chunks = True
                self.state.first_chunk_us = ids.now_us()
            joiner.add(kept, size)
            for sink in self._sinks:
                sink(chunk, size)
        except Exception as error:
            contain(error, "a chunk was not recorded")

    on_yield = emit

    def drop_sink(self, sink: ChunkSink) -> None:
        self._sinks = tuple([other for other in self._sinks if other is not sink])

    def read_chunk(self, chunk: object) -> tuple[Any, int]:
        """A chunk as plain data, and its size in bytes."""
        if type(chunk) is Message and len(chunk) == 2:  # a model's plain token
            role, text = chunk.get("role"), chunk.get("content")
            if type(role) is type(text) is str and text.isascii():
                return Message(chunk), len(text)
        taken = whole_snapshot(chunk)
        data = taken.data
        if self.run_type == "chat_model" or (self.run_type == "llm" and type(data) is dict):
            data = to_message(data) or data
        if type(data) is Message and len(data) == 2:
            return data, max(0, taken.size - 128)  # only the text is kept of it
        return data, taken.size

    def event(self, name: str, data: object) -> None:
        if self.ended:
            return
        try:
            event = name, ids.now_us(), whole_snapshot(data)
            self.state.add_event(event)
            for listener in self.audience.listeners:
                listener.event(self, event)
        except Exception as error:
            contain(error, "an event was not recorded")

    def end(
        self, result: object = NO_RESULT, status: Status = "ok", error: BaseException | None = None
    ) -> None:
        """End the run, once. Without a result, the output is its joined chunks."""
        if self.ended or self.epoch is not process.epoch:
            return
        self.ended = True
        state, parent = self.state, self.parent
        end_us = ids.now_us()  # recording the outcome is not the program's time
        try:
            _open.pop(self, None)
            self._record_outcome(result, status, error)
        except Exception as failure:
            contain(failure, "a run's output was not recorded")
        finally:
            state.finish(status, end_us)
            if parent is not None and not parent.audience.keeps_tree:
                parent.state.children.pop(state.order, None)
            self.result, self._joiner, self._sinks = result, None, ()
            try:
                self._announce_end(iter(self.audience.listeners))
            finally:
                self.result = NO_RESULT

    def fail(self, error: BaseException) -> None:
        if not self.started:
            return
        try:
            status = status_of(error)
            self.end(NO_RESULT, status, error if status == "error" else None)
        except RecursionError as overflow:
            contain(overflow, "the stack was too deep to end a run, so it stays open until exit")

    def pace(self) -> None:
        """Wait while a queue is full. Raises where a stream's reader has left."""
        for gate in self.gates:
            if gate.blocked:
                gate.wait()

    async def apace(self) -> None:
        for gate in self.gates:
            if gate.blocked:
                await gate.await_room()

    @property
    def awaits_hooks(self) -> bool:
        return bool(self.audience.awaited and self.started and (self.state.outermost_for or self._is_last))

    @property
    def _is_last(self) -> bool:
        """It has outlived its parent, so no run above will wait for its hooks."""
        return self.parent is not None and self.parent.ended

    def is_last_for(self, handler: object) -> bool:
        return id(handler) in self.state.outermost_for or self._is_last

    @property
    def settle_seconds(self) -> float:
        return CANCELLED_SETTLE_SECONDS if self.state.status == "cancelled" else SETTLE_SECONDS

    async def settle(self) -> None:
        """An async root waits for the async hooks that its tree set off, but not for a stuck handler."""
        boxes = [
            box
            for hook in self.audience.awaited
            if self.is_last_for(hook.handler) and (box := mailbox.by_handler.get(id(hook.handler)))
        ]
        if boxes and loops.running_loop():
            await Backlog(boxes, self.settle_seconds, patience=self.settle_seconds).settle()

    def find_loop(self) -> loops.Loop | None:
        """The program's loop: the running one, or the one from which this thread got its work."""
        inherited = self._loop or (self.parent and self.parent._loop) or self.scope.live_loop()
        return loops.running_loop() or inherited

    def _place_root(self, remote: RemoteParent | None) -> None:
        trace, decided = self.state.trace, None
        if remote is not None:
            self.state.join(remote)
            decided = remote.sampled
        trace.sampled = sampling.keeps(trace.id, self.audience.sample_rate) if decided is None else decided

    def _record_outcome(self, result: object, status: Status, error: BaseException | None) -> None:
        state = self.state
        is_model = self.run_type in MODEL_TYPES
        if error is not None:
            state.set_error(error)
        if state.outputs is None and (error is None or is_model):
            if self._joiner is not None and (result is NO_RESULT or result is None or self.yields):
                joined = snapshot(self._joiner.result())
                joined.in_pieces, joined.unfinished = self._joiner.is_list, status != "ok"
                state.set_output(joined)
            elif result is not NO_RESULT:
                taken = snapshot(result)
                taken.unfinished = status != "ok"
                state.set_output(taken)
        if is_model and state.usage is None and state.outputs is not None:
            output = state.outputs.snapshot.data
            # A model that was written for LangSmith's `@traceable` has its names for the usage and itself.
            reported = type(output) in DICT_TYPES and (output.get("usage") or output.get("usage_metadata"))
            if reported and (usage := to_usage(reported)):
                if state.model is None and type(name := state.metadata.data.get("ls_model_name")) is str:
                    state.model = name
                state.set_usage(usage)

    def _announce_start(self, listeners: Iterator[Listener]) -> None:
        for listener in listeners:
            try:
                if sink := listener.start(self):
                    self._sinks += (sink,)
            except BaseException as error:
                try:
                    contain(error, "the start of a run did not reach every handler")
                except BaseException:  # they will all hear of its end, so they must hear of this
                    self._announce_start(listeners)
                    raise

    def _announce_end(self, listeners: Iterator[Listener]) -> None:
        for listener in listeners:
            try:
                listener.end(self)
            except BaseException as error:
                try:
                    contain(error, "the end of a run did not reach every handler")
                except BaseException:  # Ctrl-C goes on to the program, once the others have heard
                    self._announce_end(listeners)
                    raise


def cancel_open_runs() -> None:
    for span in reversed(list(_open)):
        span.end(status="cancelled")
