"""Recordings of vLLM 0.36 and SGLang 1.0 on a CPU, each with a draft model that proposes three tokens.

The served model has 4 layers and the draft 1. The files are cut to a few steps, their annotations and their main ops.
"""

import gzip
import json
import shutil
from pathlib import Path

from pytest import approx
from tracekit import Trace

import stepclock

SERVERS = Path(__file__).parents[1] / "fixtures/servers"
VLLM, SGLANG = SERVERS / "vllm-draft.json.gz", SERVERS / "sglang-draft.json.gz"


def iterations(path):
    return stepclock.sql(path, "FROM serving_steps ORDER BY step", device="cpu")


def events(path):
    return json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]


def test_vllm_s_batches_are_those_that_its_scheduler_gave():
    assert iterations(VLLM).select("kind", "requests", "tokens").rows() == [
        ("prefill", 1, 127),
        ("prefill", 2, 126),
        ("mixed", 4, 124),
        ("mixed", 4, 118),
        ("decode", 4, 16),
        ("decode", 4, 16),
    ]


def test_vllm_s_draft_is_all_from_its_first_product_to_the_next_step():
    markers = [event for event in events(VLLM) if event["name"].startswith("execute_")]
    ops = [event for event in events(VLLM) if event["cat"] == "cpu_op" and event["name"] != "aten::matmul"]
    last_ops = [op for op in ops if op["ts"] > markers[-1]["ts"]]
    draft_lookup = [place for place, op in enumerate(last_ops) if op["name"] == "aten::embedding"][1]
    assert iterations(VLLM)["draft_ns"][-1] == approx(1000 * sum(op["dur"] for op in last_ops[draft_lookup + 1 :]))


def test_vllm_s_front_end_is_no_second_job(tmp_path, cli):
    shutil.copy(VLLM, tmp_path / "rank0.1.pt.trace.json.gz")
    front_end = Trace().op("aten::stack", 0, 1000).write(tmp_path)
    assert "two jobs" in cli("serving", tmp_path, "--device", "cpu", status=1).stderr
    front_end.rename(tmp_path / "node_7.async_llm.1.pt.trace.json")
    assert iterations(tmp_path)["wall_ns"].equals(iterations(VLLM)["wall_ns"])


def test_sglang_s_iterations_are_its_scheduler_s_batches():
    ends_us = [event["ts"] + event["dur"] for event in events(SGLANG) if event["name"] == "scheduler.run_batch"]
    found = iterations(SGLANG)
    assert found["draft_passes"].to_list() == [3 if kind == "decode" else 1 for kind in found["kind"]]
    assert set(found["kind"]) == {"prefill", "decode"}
    assert (found["wall_ns"].cum_sum() / 1000).to_list() == approx(ends_us, abs=3000)
