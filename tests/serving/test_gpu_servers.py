"""Recordings of vLLM 0.26 and SGLang 0.5.17 on an H100, by the scripts in benchmarks/serving, cut to a few steps.

All but one decode 32 requests of about 2,070 tokens with 8 layers of Llama 3.1 8B. Without a profiler, the step of
vLLM's default server took 2.69 ms.
"""

import gzip
import json
from pathlib import Path

import pytest
from pytest import approx

import stepclock

SERVERS = Path(__file__).parents[1] / "fixtures/servers"
MODEL = {"model": "llama-3.1-8b", "layers": 8}
DEFAULT_NS = 2_690_000


def recording(change):
    return SERVERS / f"vllm-h100-{change}.json.gz"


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


def test_graphs_in_pieces_are_told_from_whole_ones():
    """Of 16 layers of Llama 3.2 3B, with --max-num-seqs 12, which is no captured size. Its kernels take 2.88 ms."""
    found = stepclock.advise.result(recording("pieces")).findings[0]
    assert (found.finding, found.predicted_ns) == ("launch", approx(2_880_000, rel=0.05))
    assert "--max-num-seqs" in found.remedy and "enforce-eager" not in found.remedy


def test_sglang_0_5_marks_a_draft_s_prefill_like_any_other():
    """With EAGLE. Its decoding drafts replay graphs, and have a range but no marker."""
    path = SERVERS / "sglang-h100-eagle.json.gz"
    steps = stepclock.sql(path, "SELECT kind, draft_passes, draft_ns > 0 FROM serving_steps ORDER BY step")
    assert steps.rows() == [("prefill", 1, True), ("decode", 0, True), ("decode", 0, True)]


def test_sglang_s_preparing_of_the_next_step_is_no_overlap():
    """Without overlap, SGLang's step took 3.75 ms, and 2.80 with it."""
    (found,) = stepclock.advise.result(SERVERS / "sglang-h100-no-overlap.json.gz").findings
    assert "--disable-overlap-schedule" in found.remedy and found.predicted_ns == approx(2_800_000, rel=0.05)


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
