"""What each request does. The seed and its number decide, so client and application agree unasked."""

import random
from typing import Literal, NamedTuple

type Leaving = Literal["cancel", "finish", "resume"]

_WORDS = ["order", "refund", "parcel", "late", "invoice", "address", "订单", "退款", "naïve", "🙂"]


class Plan(NamedTuple):
    steps: int
    words: list[str]  # what the model says in each step
    is_sync: bool
    shows_steps: bool  # or only the model
    pause_seconds: float  # in the last step. A long one has open runs sent, and later their ends.
    fails: bool
    leaves_after: int | None  # frames
    on_leaving: Leaving


def plan_of(seed: int, request: int) -> Plan:
    chance = random.Random(f"{seed} {request}")
    return Plan(
        steps=chance.randint(2, 20),
        words=[f"{word} " for word in chance.choices(_WORDS, k=chance.randint(1, 5))],
        is_sync=chance.random() < 0.15,
        shows_steps=chance.random() < 0.2,
        pause_seconds=0.4 if chance.random() < 0.1 else 0.005,
        fails=chance.random() < 0.02,
        leaves_after=chance.randrange(30) if chance.random() < 0.25 else None,
        on_leaving=chance.choice(["cancel", "cancel", "finish", "resume"]),
    )
