"""Recordings of vLLM 0.26 on an H100, by benchmarks/serving/record_vllm.py, cut to a few steps.

Each decodes 32 requests of about 2,070 tokens with 8 layers of Llama 3.1 8B. Without a profiler, the default server's
step took 2.69 ms.
"""

import gzip
import json
from pathlib import Path

import pytest
from pytest import approx

import stepclock

MODEL = {"model": "llama-3.1-8b", "layers": 8}
DEFAULT_NS = 2_690_000


def recording(change):
    return Path(__file__).parents[1] / f"fixtures/servers/vllm-h100-{change}.json.gz"


def test_a_default_server_is_advised_nothing_and_its_options_keep_the_model():
    advice = stepclock.advise.result(recording("default"), **MODEL)
    assert (advice.findings, advice.warnings, advice.wall_ns) == ([], [], approx(DEFAULT_NS, rel=0.03))
    (cache,) = [option for option in advice.options if option.finding == "quantised_cache"]
    assert cache.places[0].place == "flash::FlashAttnFwdSm90"
    assert cache.command.endswith("--model llama-3.1-8b --layers 8")


@pytest.mark.parametrize(("change", "finding"), [("no-overlap", "sync"), ("eager", "launch")])
def test_undoing_a_change_gives_the_default_server_s_step(change, finding):
    found = stepclock.advise.result(recording(change)).findings[0]
    assert (found.finding, found.predicted_ns) == (finding, approx(DEFAULT_NS, rel=0.05))
    assert ("whether scheduling is overlapped" in found.caution) == (change == "eager")


def test_a_cache_of_8_bits_shows_in_the_kernels_names():
    report = stepclock.serving.result(recording("fp8-cache"), **MODEL)
    assert report.setup.precision.kv == "fp8" and report.rows[0]["attention_ns"] > report.rows[0]["attention_floor_ns"]
    assert [warning.code for warning in report.warnings] == ["precision_assumed", "profiler_overhead"]


def test_a_draft_follows_logits_that_were_launched_within_the_marker():
    """The served model's products are those before the sampler's kernel: 4 a layer, and the output head."""
    events = json.loads(gzip.decompress(recording("draft").read_bytes()))["traceEvents"]
    kernels = sorted((event for event in events if event["cat"] == "kernel"), key=lambda kernel: kernel["ts"])
    sampled = next(place for place, kernel in enumerate(kernels) if "rejection_greedy" in kernel["name"])
    products = [kernel for kernel in kernels[:sampled] if "nvjet" in kernel["name"] or "splitK" in kernel["name"]]
    assert sum("nvjet" in kernel["name"] for kernel in products) == 33
    (gemm_ns,) = stepclock.sql(recording("draft"), "SELECT gemm_ns FROM serving_steps ORDER BY step LIMIT 1")["gemm_ns"]
    assert gemm_ns == approx(1000 * sum(kernel["dur"] for kernel in products), rel=0.008)
