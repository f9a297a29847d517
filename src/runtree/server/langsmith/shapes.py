"""A run's JSON in each version of LangSmith's API."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from statistics import fmean

import msgspec

from runtree.model.fields import Json
from runtree.model.usage import Usage
from runtree.server.langsmith.projects import project_id
from runtree.server.langsmith.views import RunView
from runtree.wire.langsmith_values import quoted

type _Field = Callable[[RunView], Json]

_PREVIEW_CHARACTERS = 200
_V1_REQUIRED = ("id", "name", "run_type", "start_time", "trace_id", "dotted_order")
_COUNTS = {
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
    "total_tokens": "total_tokens",
}
_DETAILS = {"prompt_token_details": "input_token_details", "completion_token_details": "output_token_details"}
_USAGE_FIELDS = frozenset({*_COUNTS, *_DETAILS, "total_cost"})
_BODY_FIELDS = frozenset(
    {"inputs", "outputs", "inputs_preview", "outputs_preview", "extra", "metadata", "events", "dotted_order"}
)
# What LangSmith has and runtree does not keep.
_V2_NULL = frozenset(
    {"manifest", "attachments", "share_url", "price_model_id", "reference_dataset_id", "is_in_dataset"}
    | {"prompt_cost", "completion_cost", "prompt_cost_details", "completion_cost_details"}
    | {"thread_evaluation_time", "last_queued_at", "inserted_at"}
)


def v1_run(view: RunView, select: Collection[str] | None = None) -> dict[str, Json]:
    names = _V1 if not select else [name for name in _V1 if name in select or name in _V1_REQUIRED]
    return {name: _V1[name](view) for name in names} | _usage_fields(view.total_usage)


def v2_names(selects: Collection[str] | None) -> list[str]:
    names = list(dict.fromkeys(["id", *(name.lower() for name in selects or ())]))
    for name in names:
        if name not in _V2 and name not in _USAGE_FIELDS and name not in _V2_NULL:
            raise ValueError(f"{quoted(name.upper())} cannot be selected; use {', '.join(_V2).upper()}")
    return names


def v2_run(view: RunView, names: Collection[str], *, with_totals: bool) -> dict[str, Json]:
    counts: dict[str, Json] = {}
    if not _USAGE_FIELDS.isdisjoint(names):
        counts = _usage_fields(view.total_usage if with_totals else view.row.usage or {})
        counts |= {name: {"raw": counts[name]} for name in _DETAILS if counts[name]}
    return {name: _V2[name](view) if name in _V2 else counts.get(name) for name in names}


def v2_runs(views: list[RunView], names: Collection[str], *, with_totals: bool) -> list[dict[str, Json]]:
    if views and not _BODY_FIELDS.isdisjoint(names):
        views[0].reading.load_bodies(views)  # much quicker than one by one
    return [v2_run(view, names, with_totals=with_totals) for view in views]


def _usage_fields(usage: Usage) -> dict[str, Json]:
    fields: dict[str, Json] = {theirs: round(usage.get(ours) or 0) for theirs, ours in _COUNTS.items()}
    for theirs, ours in _DETAILS.items():
        details = usage[ours] if type(usage.get(ours)) is dict else {}
        fields[theirs] = {name: round(n) for name, n in details.items() if type(n) is not dict} or None
    return fields | {"total_cost": usage.get("cost")}


def _metadata(view: RunView) -> dict[str, Json]:
    usage = {"total_cost" if name == "cost" else name: n for name, n in (view.row.usage or {}).items()}
    return view.metadata | ({"usage_metadata": usage} if usage else {})


def _events(view: RunView) -> list[Json]:
    events: list[Json] = (
        [{"name": "new_token", "time": view.first_token_time}] if view.first_token_time else []
    )
    for event in view.body.events or ():
        data = event.get("data")
        details = data if isinstance(data, dict) or data is None else {"data": data}
        events.append({"name": event.get("name"), "time": event.get("time"), "kwargs": details})
    return events


def _feedback_stats(view: RunView) -> dict[str, Json] | None:
    by_key = defaultdict(list)
    for each in view.feedback:
        by_key[each.key].append(each)
    statistics = {}
    for key, given in by_key.items():
        scores = [each.score for each in given if each.score is not None]
        statistics[key] = {
            "n": len(given),
            "avg": fmean(scores) if scores else None,
            "min": min(scores, default=None),
            "max": max(scores, default=None),
            "values": dict(Counter(each.value for each in given if type(each.value) is str)),
            "comments": [each.comment for each in given if each.comment],
        }
    return statistics or None


def _preview(value: Json) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()[:_PREVIEW_CHARACTERS]


_SHARED: dict[str, _Field] = {
    "id": lambda view: view.row.id,
    "trace_id": lambda view: view.row.trace_id,
    "parent_run_ids": lambda view: [row.id for row in view.ancestors],
    "dotted_order": lambda view: view.dotted_order,
    "name": lambda view: view.row.name,
    "start_time": lambda view: view.row.start_time,
    "end_time": lambda view: view.end_time,
    "first_token_time": lambda view: view.first_token_time,
    "inputs": lambda view: view.body.inputs or {},
    "outputs": lambda view: view.body.outputs,
    "error": lambda view: view.error,
    "tags": lambda view: view.row.tags,
    "extra": lambda view: {"metadata": _metadata(view)},
    "events": _events,
    "thread_id": lambda view: view.thread_id,
    "feedback_stats": _feedback_stats,
    "reference_example_id": lambda view: view.body.reference_example_id,
    "app_path": lambda view: f"/traces/{view.row.trace_id}",
}
_V1: dict[str, _Field] = _SHARED | {
    "parent_run_id": lambda view: view.parent_run_id,
    "session_id": lambda view: project_id(view.row.project),
    "run_type": lambda view: view.run_type,
    "status": lambda view: view.status,
}
_V2: dict[str, _Field] = _SHARED | {
    "project_id": lambda view: project_id(view.row.project),
    "run_type": lambda view: view.run_type.upper(),
    "status": lambda view: view.status.upper(),
    "is_root": lambda view: view.row.parent_span_id is None,
    "latency_seconds": lambda view: view.latency,
    "metadata": _metadata,
    "ls_user_id": lambda view: view.trace and view.trace.summary.user_id,
    "error_preview": lambda view: view.row.error,
    "inputs_preview": lambda view: _preview(view.body.inputs),
    "outputs_preview": lambda view: _preview(view.body.outputs),
}
