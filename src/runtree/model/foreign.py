"""Makes what another SDK recorded fit to store: masked, within runtree's limits, and priced."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from runtree.model.cost import Billing, cost_of
from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.model.fields import Json
from runtree.model.plain import texts_if_plain
from runtree.model.redaction import DEFAULT_REDACTOR
from runtree.model.secrets import any_secret
from runtree.model.snapshot import size_if_clean, snapshot
from runtree.model.usage import Usage, to_usage

_LABEL_BYTES = 4096
_REMEMBERED_LABEL = 200  # characters


def adopt[E: (RunEntry, FeedbackEntry)](entry: E, billing: Billing | None = None) -> E:
    """A masked entry, which shares with `entry` the values that need no change.

    Ids and the dotted order stay as they are, so the decoder must check their form.
    A run with a model and usage but no cost is priced, by default as its `ls_provider` would.
    """
    if isinstance(entry, FeedbackEntry):
        return _adopt_feedback(entry)
    return _adopt_run(entry, billing)


def _adopt_run(run: RunEntry, billing: Billing | None) -> RunEntry:
    inputs, outputs, error, metadata, events, usage = _masked(
        run.inputs, run.outputs, run.error, run.metadata, run.events, run.usage and to_usage(run.usage)
    )
    return replace(
        run,
        name=run.name and masked_label(run.name),
        project=run.project and masked_label(run.project),
        inputs=inputs,
        outputs=outputs,
        error=error,
        tags=run.tags and list(map(masked_label, run.tags)),
        metadata=metadata,
        events=events and [event for event in events if isinstance(event, dict)],  # not a mark of a cut
        usage=usage and _priced(usage, run, billing),
        model=run.model and masked_label(run.model),
        reference_example_id=run.reference_example_id and masked_label(run.reference_example_id),
        writer=run.writer and masked_label(run.writer),
    )


def _adopt_feedback(feedback: FeedbackEntry) -> FeedbackEntry:
    value, comment, correction, score = _masked(
        feedback.value, feedback.comment, feedback.correction, feedback.score
    )
    is_number = type(score) is not str  # NaN and the infinities have become text
    return replace(
        feedback,
        key=masked_label(feedback.key),
        project=feedback.project and masked_label(feedback.project),
        score=score if is_number else None,
        value=value if is_number or value is not None else score,
        comment=comment,
        correction=correction,
    )


def _priced(usage: Usage, run: RunEntry, billing: Billing | None) -> Usage:
    if run.model and "cost" not in usage:
        if billing is None:
            provider = run.metadata and run.metadata.get("ls_provider")
            billing = Billing(masked_label(provider) if type(provider) is str else None)
        if (cost := cost_of(usage, masked_label(run.model), billing)) is not None:
            usage["cost"] = cost
    return usage


def _masked(*values: Json) -> Sequence[Json]:
    """Most values need no change, and one walk and one scan of them all shows that."""
    texts = texts_if_plain(values)
    if texts is not None and size_if_clean(texts) is not None and not any_secret(texts):
        return values
    return [None if value is None else DEFAULT_REDACTOR.view(snapshot(value)) for value in values]


def masked_label(text: str) -> str:
    return _remembered_label(text) if len(text) <= _REMEMBERED_LABEL else _mask_label(text)


def _mask_label(text: str) -> str:
    return DEFAULT_REDACTOR.name(snapshot(text, _LABEL_BYTES).data)


_remembered_label = lru_cache(4096)(_mask_label)
