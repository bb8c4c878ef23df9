"""Advice for real jobs, against the step that was measured after each fix."""

import json

import pytest
from pytest import approx

import stepclock

MISTAKES = {
    "alignment": "misaligned_gemm",
    "attention": "unfused_attention",
    "copies": "copies",
    "data": "data_loading",
    "fusion": "small_kernels",
    "graph": "launch",
    "layout": "conv_layout",
    "optimizer": "unfused_optimizer",
    "syncs": "sync",
    "tf32": "fp32_matmul",
}


@pytest.mark.parametrize(("job", "finding"), MISTAKES.items())
def test_the_mistake_comes_first_and_not_after_its_fix(shared, job, finding):
    fixes = shared / "recorded/fixes"
    first = stepclock.advise.result(fixes / job / "before").findings[0]
    measured_ms = json.loads((fixes / "truth.json").read_text())[job]["after_ms"]
    assert (first.finding, first.predicted_ns / 1e6) == (finding, approx(measured_ms, rel=0.15))
    assert finding not in [found.finding for found in stepclock.advise.result(fixes / job / "after").findings]


def test_a_pipeline_without_its_straggler_is_as_fast_as_an_even_one(shared):
    first = stepclock.advise.result(shared / "recorded/workloads/pipeline-slow-2").findings[0]
    assert (first.finding, first.where, first.predicted_ns) == ("straggler_host", "rank 2", approx(157e6, rel=0.1))


def test_sdpas_math_backend_is_unfused_attention_and_not_a_choice_of_fp32(shared):
    advised = stepclock.advise(shared / "traces/captured/attn-math")["finding"].to_list()
    assert advised[0] == "unfused_attention" and "fp32_matmul" not in advised


def test_a_jax_job_is_advised_in_its_own_terms(shared):
    first = stepclock.advise.result(shared / "recorded/jax/attention-xla").findings[0]
    assert "jax.nn.dot_product_attention" in first.remedy and first.low_ns < 10.4e6 < first.high_ns


@pytest.mark.parametrize("name", ["compiled", "launchbound", "syncs", "stack", "recompute"])
def test_the_range_of_a_host_bound_step_holds_its_time_without_the_profiler(shared, name):
    facts = json.loads((shared / "traces/expected.json").read_text())[f"captured/{name}"]["facts"]
    advice = stepclock.advise.result(shared / "traces/captured" / name)
    assert advice.wall_low_ns < 1e6 * facts["unprofiled_step_ms"] < advice.wall_high_ns


def test_pauses_under_posted_receives_are_the_hosts_and_no_bubble(shared):
    """Each stage sleeps 20 ms in each of six forward passes, and computes for 0.2 ms."""
    found = {
        found.finding: found for found in stepclock.advise.result(shared / "recorded/workloads/pipeline-even").findings
    }
    assert sum(place.time_ns for place in found["host"].places) == approx(120e6, rel=0.05)
    assert "pipeline_bubble" not in found


def test_fusing_saves_the_same_with_and_without_the_ops(shared):
    """Without ops, only its place in the step shows what DeepSpeed does to the gradients."""
    with_ops, without = (
        stepclock.advise(shared / "traces/captured" / name).filter(finding="small_kernels")["saved_ns"][0]
        for name in ("llama8b-flash", "llama8b-flash-cuda-only")
    )
    assert without == approx(with_ops, rel=0.1)
