"""Behaviour recorded from langchain-core 1.9.8, in runtree's data shapes.

Each file in `recorded/` has a tree of nodes to build, an input, and what streaming it must give.
"""

import json
from pathlib import Path

import jsonpatch
import pytest

import runtree
from tests.scenarios import builders
from tests.scenarios.compare import compare

SCENARIOS = sorted(Path(__file__).with_name("recorded").glob("*.json"))


def normalised(value):
    if isinstance(value, list):
        return list(map(normalised, value))
    if not isinstance(value, dict):
        return value
    if {"role", "content"} <= value.keys():
        return {key: value[key] for key in ("role", "content", "usage") if key in value}
    if value.keys() >= {"type", "message"}:
        return value["message"]
    library_keys = ("versions", "ls_", "lc_")
    return {key: normalised(item) for key, item in value.items() if not key.startswith(library_keys)}


async def read(stream, reader):
    values, error = [], None
    try:
        if reader == "async":
            async for value in stream:
                values.append(value)
        else:
            for value in stream:
                values.append(value)
    except ValueError as raised:
        error = str(raised)
    return json.loads(json.dumps(values)), error


def test_every_scenario_is_there():
    assert len(SCENARIOS) == 22


@pytest.mark.parametrize("reader", ["sync", "async"])
@pytest.mark.parametrize("build", [builders.own, builders.langchain])
@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
async def test_scenario(path, build, reader):
    scenario = json.loads(path.read_text())
    arguments = build(scenario["root"]), scenario["input"]
    options = {"config": scenario.get("config"), **scenario.get("filters", {})}
    collector = runtree.RunCollector()

    with runtree.tracing(handlers=[collector]):
        events, error = await read(runtree.stream_events(*arguments, **options), reader)
    actual = {"events": events, "error": error, "runs": [root.to_dict() for root in collector.traced_runs]}
    if scenario.get("log"):
        patches, _ = await read(runtree.stream_log(*arguments, **options), reader)
        actual["log"] = jsonpatch.apply_patch({}, [operation for patch in patches for operation in patch])

    assert compare(scenario, normalised(actual)) == []
