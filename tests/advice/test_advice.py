"""`advise` as a whole: its ranking, its outputs, several ranks, and `whatif --fix`."""

import itertools
import json
import shutil
from pathlib import Path

import pytest
from loopkit import Loop, advice
from pytest import approx
from tracekit import ALL_REDUCE, GEMM, SEND_RECV, Trace, collective

import stepclock

EXAMPLES = Path(__file__).parents[2] / "examples/traces"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
TO_NHWC = "void cudnn::engines_precompiled::nchwToNhwcKernel<__nv_bfloat16>"
COLUMNS = [
    "finding",
    "title",
    "wall_ns",
    "predicted_ns",
    "saved_ns",
    "low_ns",
    "high_ns",
    "evidence",
    "where",
    "remedy",
]


def convolving(loop):
    loop.run(3000, TO_NHWC, "aten::cudnn_convolution").run(5000, "sm90_xmma_fprop", "aten::cudnn_convolution")


def test_a_fix_that_the_host_hides_comes_after_the_hosts(tmp_path):
    result = advice(lambda loop: convolving(loop.pause(20_000, LOADER)), tmp_path)
    assert [found.finding for found in result.findings] == ["data_loading"]
    (later,) = result.later
    assert (later.finding, later.wall_ns, later.predicted_ns) == ("conv_layout", approx(8e6), approx(5e6))


def test_two_fixes_together_save_less_than_their_sum(tmp_path):
    def step(loop):
        convolving(loop)
        loop.run(4000, "implicit_convolve_sgemm<float>", "aten::cudnn_convolution").pause(7000, "logging")

    result = advice(step, tmp_path)
    assert {found.finding for found in result.findings} == {"conv_layout", "fp32_matmul"}
    assert result.together.predicted_ns == approx(7e6, rel=0.02)  # the host's own time
    assert result.together.saved_ns < 0.9 * sum(found.saved_ns for found in result.findings)


def test_json_has_the_columns_and_the_evidence_as_data_and_decompose_the_same(tmp_path, report):
    path = Loop(convolving).trace.write(tmp_path)
    document = report("advise", path)
    (row,), (found,) = document["rows"], document["findings"]
    assert list(row)[:10] == COLUMNS and row["wall_ns"] - row["predicted_ns"] == row["saved_ns"]
    assert [(place["place"], place["time_ns"], place["count"]) for place in found["places"]] == [
        ("conversions", 3_000_000, 1)
    ]
    assert report("decompose", path)["findings"] == [found]


def test_the_manifests_unprofiled_step_is_the_clock(tmp_path):
    folder = shutil.copytree(EXAMPLES / "slow-loader/before", tmp_path / "run")
    (folder / "manifest.json").write_text(json.dumps({"stepclock_manifest": 1, "unprofiled_step_ns": 58_000_000}))
    result = stepclock.advise.result(folder)
    assert (result.wall_source, result.wall_ns) == ("manifest", approx(58e6, rel=0.001))
    assert result.findings[0].predicted_ns == approx(21.2e6, rel=0.05)


def ranks(folder, pauses_us, compute_us, transfer_us):
    """Each rank pauses, computes a backward pass, all-reduces and syncs."""
    step_us = max(pauses_us) + 20 + compute_us + transfer_us + 1
    for rank, pause_us in enumerate(pauses_us):

        def step(loop, pause_us=pause_us):
            ends = loop.host + step_us - 1
            loop.pause(pause_us, "logging").run(compute_us, op="autograd::engine::evaluate_function: MmBackward0")
            group = collective("allreduce", 1000, 1000, list(range(len(pauses_us))), description="mesh_dp")
            loop.run(ends - loop.gpu, ALL_REDUCE, "nccl:all_reduce", args=group).sync()

        Loop(step, rank=rank, world_size=len(pauses_us)).trace.write(folder / f"rank{rank}.json")
    return folder


def test_comm_is_hidden_only_as_far_as_there_is_compute(tmp_path, cli):
    result = stepclock.advise.result(ranks(tmp_path, [10, 10], compute_us=4000, transfer_us=50_000))
    (found,) = result.findings
    assert found.finding == "exposed_comm" and 2e6 < found.saved_ns <= 4e6
    assert [left.bucket for left in result.remainders] == ["comm"]
    assert "we know no fix for most of that" in " ".join(cli("advise", tmp_path).stdout.split())


def test_a_mended_straggler_frees_every_rank(tmp_path):
    folder = ranks(tmp_path, [100, 100, 9000], compute_us=4000, transfer_us=50)
    found = stepclock.advise.result(folder).findings[0]
    assert (found.finding, found.where, found.predicted_ns) == ("straggler_host", "rank 2", approx(4.17e6, rel=0.02))
    assert stepclock.whatif(folder, fix="straggler_host")["predicted_ns"].to_list() == approx([4.17e6] * 3, rel=0.02)


def test_whatif_applies_a_fix_and_scales_what_it_leaves(tmp_path):
    path = Loop(convolving).trace.write(tmp_path)
    assert stepclock.whatif(path, fix="conv_layout")["predicted_ns"].to_list() == approx([5e6], rel=0.01)
    assert stepclock.whatif(path, {"conv": 2}, fix=["conv_layout"])["predicted_ns"][0] == approx(2.5e6, rel=0.01)


def test_whatif_says_when_a_fix_is_unknown_or_applies_to_nothing(tmp_path, cli):
    path = Loop(convolving).trace.write(tmp_path)
    assert "applies to nothing" in cli("whatif", path, "--fix", "gc").stderr
    with pytest.raises(stepclock.StepclockError, match="did you mean conv_layout"):
        stepclock.whatif(path, fix="conv-layout")


def test_comm_without_its_peers_may_be_waiting_and_so_may_save_nothing(tmp_path):
    folder = ranks(tmp_path, [10, 10], compute_us=4000, transfer_us=2000)
    (whole,), (alone,) = (stepclock.advise.result(source).findings for source in (folder, folder / "rank0.json"))
    assert whole.high_ns < whole.wall_ns < alone.high_ns
    assert "may be waiting" in alone.evidence and "may be waiting" not in whole.evidence


def test_a_pipelines_bubble_is_its_time_to_fill_and_drain(tmp_path):
    """Four microbatches go through four stages and back, in turns of 1 ms. A stage works in 8 of the 14 turns."""
    for stage in range(4):
        trace = Trace(stage, 4)
        for step in range(3):
            opens = now = 14_000 * step
            launches = itertools.count(opens + 1, 5)
            trace.step(step + 1, opens, opens + 14_000).call("cudaDeviceSynchronize", opens + 500, opens + 14_000)
            for first_turn, source in ((stage, stage - 1), (10 - stage, stage + 1)):
                for turn in range(first_turn, first_turn + 4):
                    starts = opens + 1000 * turn + 20
                    if 0 <= source < 4:
                        receive = collective("recv", 8, 8, [0, 1, 2, 3], description="mesh_pp") | {"Src Rank": source}
                        trace.kernel(SEND_RECV, max(now, opens + 10), starts, launch=next(launches), args=receive)
                    trace.kernel(GEMM, starts, now := starts + 980, launch=next(launches))
            norm = collective("allreduce", 1, 1, [0, 1, 2, 3], description="mesh_pp")
            trace.kernel(ALL_REDUCE, now, opens + 14_000 + 5, launch=next(launches), args=norm)
        trace.write(tmp_path / f"rank{stage}.json")

    found = {found.finding: found for found in stepclock.advise.result(tmp_path).findings}["pipeline_bubble"]
    assert "4 stages and 4 microbatches" in found.evidence
    assert found.places[0].time_ns == approx(6e6, rel=0.02) and 0.25 * 6e6 < found.saved_ns < 0.5 * 6e6
