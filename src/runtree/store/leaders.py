"""Which run speaks for a trace: its root, or else its earliest run that has something to say."""

from runtree.model.entries import RunEntry
from runtree.store.facts import start_of

type Precedence = tuple[bool, bool, int, int, int, str]
type Leaders = dict[str, tuple[Precedence, str]]
"""For each of `head`, `project`, `thread_id`, `user_id` and `first_token_us`, a run and what it says."""


def offer(leaders: Leaders, run: RunEntry, labels: dict[str, str]) -> bool:
    """Take in a new or changed run. False if a leader has fallen back, so all runs must be offered anew."""
    span_id = run.span_id
    # With a coarse clock, a parent and its first child start together.
    precedence = (
        run.parent_span_id is not None,
        run.start_us is None,
        start_of(run),
        len(run.dotted_order or ""),
        -(run.end_us or 0),
        span_id,
    )
    holds = True
    for subject, said in (
        ("head", span_id),
        ("project", run.project),
        ("thread_id", labels.get("thread_id")),
        ("user_id", labels.get("user_id")),
        ("first_token_us", run.first_token_us),
    ):
        leader = leaders.get(subject)
        if said and (leader is None or precedence <= leader[0]):
            leaders[subject] = precedence, str(said)
        elif leader is not None and leader[0][-1] == span_id:
            holds = False
    return holds


def said(leaders: Leaders, subject: str) -> str | None:
    return leaders[subject][1] if subject in leaders else None
