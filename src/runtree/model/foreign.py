"""Makes what another SDK recorded fit to store: masked, within runtree's limits, and priced."""

from functools import lru_cache

from msgspec.structs import replace

from runtree.model.cost import Billing, cost_of
from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.model.fields import Json
from runtree.model.redaction import DEFAULT_REDACTOR
from runtree.model.secrets import any_secret
from runtree.model.snapshot import snapshot
from runtree.model.usage import Usage, to_usage

_LABEL_BYTES = 4096
_REMEMBERED_LABEL = 200  # characters


def adopt[E: (RunEntry, FeedbackEntry)](entry: E, billing: Billing | None = None) -> E:
    """A masked copy. Ids and the dotted order stay as they are, so the decoder must check their form.

    A run with a model and usage but no cost is priced, by default as its `ls_provider` would.
    """
    if isinstance(entry, FeedbackEntry):
        return _adopt_feedback(entry)
    return _adopt_run(entry, billing)


def _adopt_run(run: RunEntry, billing: Billing | None) -> RunEntry:
    inputs, outputs, error, metadata, events = _masked(
        run.inputs, run.outputs, run.error, run.metadata, run.events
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
        usage=run.usage and _priced_usage(run, billing),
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


def _priced_usage(run: RunEntry, billing: Billing | None) -> Usage | None:
    usage: Usage | None = _masked(to_usage(run.usage))[0]
    if usage and run.model and "cost" not in usage:
        if billing is None:
            provider = run.metadata and run.metadata.get("ls_provider")
            billing = Billing(masked_label(provider) if type(provider) is str else None)
        if (cost := cost_of(usage, masked_label(run.model), billing)) is not None:
            usage["cost"] = cost
    return usage


def _masked(*values: Json) -> list[Json]:
    """Each value has limits of its own, but one scan serves them all: most hold no secret."""
    snapshots = [None if value is None else snapshot(value) for value in values]
    texts = [text for taken in snapshots if taken for text in taken.texts]
    is_clean = not any_secret(texts)
    return [
        taken and (taken.data if is_clean and not taken.suspect else DEFAULT_REDACTOR.view(taken))
        for taken in snapshots
    ]


def masked_label(text: str) -> str:
    return _remembered_label(text) if len(text) <= _REMEMBERED_LABEL else _mask_label(text)


def _mask_label(text: str) -> str:
    return DEFAULT_REDACTOR.name(snapshot(text, _LABEL_BYTES).data)


_remembered_label = lru_cache(4096)(_mask_label)
