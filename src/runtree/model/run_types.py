"""The types of run. They stand apart so that reading a store need not load what records one."""

from typing import Literal, get_args

type RunType = Literal["chain", "llm", "chat_model", "tool", "prompt", "parser", "retriever", "embedding"]

RUN_TYPES: tuple[RunType, ...] = get_args(RunType.__value__)
MODEL_TYPES = frozenset({"llm", "chat_model", "embedding"})
