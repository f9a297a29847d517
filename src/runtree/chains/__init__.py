"""Small pipelines of traced steps: `ChatPrompt | FakeChatModel | StrParser`, and plain functions."""

from runtree.chains.chain import Chain
from runtree.chains.composites import Parallel, Sequence
from runtree.chains.fake_model import FakeChatModel
from runtree.chains.prompt import ChatPrompt
from runtree.chains.step import Step, StrParser

__all__ = ["Chain", "ChatPrompt", "FakeChatModel", "Parallel", "Sequence", "Step", "StrParser"]
