"""`stepclock serving`: bands, the split, the fit, and what prefill costs decoding."""

import pytest
from serving.kit import server, vllm
from tracekit import ALL_REDUCE, ATTENTION, ELEMENTWISE, GEMM, Trace

import stepclock
from stepclock.attribute.page_run import PageRun
from stepclock.attribute.report.assembly import run_page
from stepclock.attribute.serving.api import PARTS

EXPERTS = "fused_moe_kernel"


def parts_us(row):
    return {part: row[f"{part}_ns"] / 1000 for part in PARTS if row[f"{part}_ns"]}


def test_a_row_for_each_kind_and_band(tmp_path):
    steps = [(vllm(prompt=500), 5000), (vllm(3), 100), (vllm(4), 300), (vllm(5), 500), (vllm(4, prompt=96), 1000)]
    found = stepclock.serving(server(steps).write(tmp_path))
    assert found.select("kind", "band", "steps", "requests", "tokens", "kv_tokens", "p50_ns", "p99_ns").rows() == [
        ("prefill", 1, 1, 1, 500, 500, 5_000_000, 5_000_000),
        ("mixed", 8, 1, 5, 100, 4096, 1_000_000, 1_000_000),
        ("decode", 4, 2, 3.5, 3.5, 3500, 200_000, 298_000),
        ("decode", 8, 1, 5, 5, 5000, 500_000, 500_000),
    ]
    assert found["tokens_per_s"].to_list() == [100_000, 100_000, 17_500, 10_000]


def test_the_split_adds_up(tmp_path):
    layer = [(GEMM, 10), (ATTENTION, 20), (None, 3), (EXPERTS, 40), (ALL_REDUCE, 7), (ELEMENTWISE, 5)]
    step = [(None, 50), *layer, (GEMM, 30), (ELEMENTWISE, 4)]  # the last two give the logits, and choose from them
    (row,) = stepclock.serving.result(server([(vllm(2), step)] * 3).write(tmp_path), steps="2:").rows
    expected = {"attention": 20, "experts": 40, "gemm": 40, "comm": 7, "sampling": 4, "rest": 5}
    assert parts_us(row) == expected | {"launch_gaps": 3, "scheduler": 50}
    assert row["wall_ns"] == 169_000


def test_draft_and_verify_passes_are_one_iteration(tmp_path):
    iteration = [("step[DRAFT bs=2]", 100)] * 3 + [("step[TARGET_VERIFY bs=2 g_sq=8 g_sk=200]", 1000)]
    (row,) = stepclock.serving.result(server(iteration * 2).write(tmp_path)).rows
    assert (row["kind"], row["steps"], row["tokens"], row["draft_passes"]) == ("decode", 2, 8, 3)
    assert parts_us(row) == {"attention": 200, "gemm": 800, "draft": 300}


def test_decompose_shows_draft_and_verify_passes_apart(tmp_path, cli):
    iteration = [("step[DRAFT bs=2]", 100)] * 3 + [("step[VERIFY bs=2]", 1000)]
    said = cli("decompose", server(iteration * 2).write(tmp_path)).stdout
    assert "Decode verify: median 1.00 ms" in said and "Decode draft: median 0.100 ms" in said
    assert "`stepclock serving` joins them" in said


def with_work_after_the_markers(label, after):
    """As vLLM runs a step: the layers within its marker, and the rest before the next."""
    trace = Trace()
    for start in (1000, 2000, 3000):
        trace.annotation(label, start, start + 300)
        for name, length in [(ATTENTION, 100), (GEMM, 200), *after]:
            trace.kernel(name, start, start + length, launch=start)
            start += length
    return trace


LOGITS_AND_SAMPLING = [(GEMM, 50), (GEMM, 10), (ELEMENTWISE, 40)]  # a product that is split has a second kernel
DRAFT_PASS = [(GEMM, 100), (ATTENTION, 100), (GEMM, 70), (ELEMENTWISE, 30)]


def test_the_last_step_keeps_what_follows_its_marker(tmp_path):
    path = with_work_after_the_markers(vllm(2), [(GEMM, 600), (ELEMENTWISE, 100)]).write(tmp_path)
    found = stepclock.decompose.result(path, by="step")
    assert [row["wall_ns"] for row in found.rows] == [1_000_000] * 3
    assert not found.warnings


@pytest.mark.parametrize(
    ("tokens", "after", "expected"),
    [
        (8, DRAFT_PASS * 2, {"attention": 100, "gemm": 260, "sampling": 40, "draft": 600}),
        (2, DRAFT_PASS * 2, {"attention": 300, "gemm": 600, "sampling": 30, "rest": 70}),  # nothing is verified
        (8, [(GEMM, 600)], {"attention": 100, "gemm": 860, "rest": 40}),  # more logits, and no model
    ],
)
def test_vllm_drafts_after_sampling_and_without_a_mark(tmp_path, tokens, after, expected):
    trace = with_work_after_the_markers(f"execute_context_0(0)_generation_2({tokens})", LOGITS_AND_SAMPLING + after)
    (row,) = stepclock.serving.result(trace.write(tmp_path)).rows
    assert parts_us(row) == expected


def test_the_fit_finds_what_was_planted(tmp_path):
    sizes = [(batch, context) for batch in (1, 8, 32) for context in (500, 2000, 8000)]
    steps = [(vllm(batch, context), 2000 + 10 * batch + batch * context / 100) for batch, context in sizes]
    (fit,) = stepclock.serving.result(server(steps).write(tmp_path)).fits
    assert (fit.base_ns, fit.size_ns, fit.kv_token_ns) == pytest.approx((2e6, 10_000, 10))
    assert fit.error < 1e-6


def test_the_fit_owns_up_to_a_curve_and_to_sizes_that_move_together(tmp_path):
    (fit,) = stepclock.serving.result(server([(vllm(n), 100 + n**3) for n in range(1, 9)]).write(tmp_path)).fits
    assert fit.kv_token_ns is None and fit.error > 0.1
    assert not stepclock.serving.result(server([(vllm(4), 100)] * 8).write(tmp_path)).fits


def test_a_mixed_step_is_set_against_decoding_as_many(tmp_path, cli):
    path = server([(vllm(2), 100), (vllm(6), 300), (vllm(4, prompt=50), 1000)]).write(tmp_path)
    held = stepclock.serving.result(path).held_up
    assert (held.steps, held.delay_ns, held.share) == (1, 800_000, 4 * 800 / (2 * 100 + 6 * 300 + 4 * 1000))
    assert "Prefill held up decoding in 1 mixed step" in cli("serving", path).stdout


def test_training_is_refused(tmp_path, cli):
    trace = Trace().step(1, 0, 100).annotation("Optimizer.step#SGD.step", 10, 50).kernel(ELEMENTWISE, 30, 40, launch=20)
    assert "a trace of training" in cli("serving", trace.write(tmp_path), "--batch", 1, status=1).stderr


def test_the_page_plots_each_step_against_its_batch(tmp_path):
    path = server([(vllm(batch), 100 * batch) for batch in (1, 2, 4, 8)]).write(tmp_path)
    with stepclock.load(path) as run:
        page = run_page(PageRun(run, job={"model": "tiny"}), {}, None, ["serving"])
    plot = next(block for block in page.sections[0].blocks if block.id == "serving-steps")
    assert (list(plot.data[0]["x"]), list(plot.data[0]["y"])) == ([1, 2, 4, 8], [0.1, 0.2, 0.4, 0.8])
    assert [line["name"] for line in plot.data[1:]] == ["fitted", "limit"]


@pytest.mark.parametrize("name", ["sglang-qwen3-8b-decode", "vllm-moe-decode"])
def test_real_servers_agree_with_decompose(shared, name):
    with stepclock.load(shared / "borrowed/serving" / name) as run:
        (row,), (split,) = stepclock.serving.result(run).rows, stepclock.decompose.result(run).rows
    assert sum(row[f"{part}_ns"] for part in PARTS) == row["wall_ns"] == split["wall_ns"]
    assert (row["attention_ns"], row["launch_gaps_ns"] + row["scheduler_ns"]) == (
        split["attention_ns"],
        split["idle_ns"],
    )
