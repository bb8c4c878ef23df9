"""`advise` on a server."""

import json
import re

import pytest
from loopkit import Loop
from pytest import approx
from serving.kit import vllm
from tracekit import ATTENTION, GEMM

import stepclock

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


@pytest.fixture
def advice(tmp_path):
    def advise(body, marker=None, **job):
        def step(loop):
            began = loop.host
            body(loop)
            loop.trace.annotation(marker or vllm(8), began, loop.host)

        return stepclock.advise.result(Loop(step).trace.write(tmp_path), **job)

    return advise


def by_name(findings):
    return {found.finding: found for found in findings}


def test_an_eager_server_is_told_of_its_own_flag_for_graphs(advice):
    def eager(loop):
        for _ in range(100):
            loop.run(5, dispatch=40)

    (found,) = advice(eager, "step[DECODE bs=8]").findings
    assert (found.finding, found.predicted_ns) == ("launch", approx(500_000, rel=0.02))
    assert "--disable-cuda-graph" in found.remedy


def test_overlapped_scheduling_hides_the_scheduler(advice):
    found = by_name(advice(lambda loop: loop.pause(800, "schedule").run(4000).sync()).findings)["sync"]
    assert found.predicted_ns == approx(4_000_000, rel=0.01) and "--async-scheduling" in found.remedy


def test_a_server_never_hears_of_loaders_or_optimizers(advice):
    found = advice(lambda loop: loop.pause(10_000, LOADER).run(4000).sync())
    assert not re.search("(?i)loader|optimizer", json.dumps(found.rows))


def test_the_slowest_part_is_set_against_its_limit(advice):
    """Llama 3.1 8B reads 15.0 GB of weights in 4.48 ms, and 16,000 cached tokens in 0.626."""
    found = advice(lambda loop: loop.run(3000, ATTENTION).run(5000).run(400), vllm(8, 2000), model="llama-3.1-8b")
    slow = by_name(found.findings)["slow_part"]
    assert "attention" in slow.title and "allow 0.626" in slow.evidence and "--attention-backend" in slow.remedy
    assert slow.predicted_ns == approx(5_400_000 + 626_000 / 0.75, rel=0.01)
    options = by_name(found.options)
    assert options["quantised_weights"].saved_ns == approx(2_500_000, rel=0.01)  # half, without the output head
    assert options["quantised_cache"].saved_ns == approx(0.3 * 626_000 / 0.75, rel=0.03)


@pytest.mark.parametrize(("kernel", "is_offered"), [(GEMM, True), ("sm90_xmma_gemm_e4m3bf16_e4m3f32_f32_tn_n", False)])
def test_weights_that_have_8_bits_are_left_alone(advice, kernel, is_offered):
    found = advice(lambda loop: loop.run(5000, kernel).run(400))
    assert ("quantised_weights" in by_name(found.options)) == is_offered


@pytest.mark.parametrize(("batch", "gains"), [(8, ["1.6"]), (512, [])])
def test_a_larger_batch_pays_while_the_weights_bound_the_gemms(advice, batch, gains):
    found = advice(lambda loop: loop.run(1000, ATTENTION).run(3000), vllm(batch))
    assert re.findall(r"about ([\d.]+) times the tokens/s", " ".join(found.notes)) == gains


def test_sglang_is_known_by_its_ops_under_vllm_s_markers(shared):
    found = stepclock.advise.result(shared / "borrowed/serving/sglang-qwen3-8b-decode", model="qwen3-8b")
    assert "--max-running-requests" in found.notes[0]
    assert "dense GEMMs" in found.findings[0].title and len(found.options) == 2


def test_a_larger_batch_is_free_while_the_host_bounds_the_step(advice):
    def eager(loop):
        for _ in range(50):
            loop.run(10, ATTENTION, dispatch=100).run(10, dispatch=100)

    assert "about 2.0 times the tokens/s, in a step of about the same length" in advice(eager).notes[0]


def overlapping_server(folder, *, host_us, kernels, graphed_step=None):
    """Each step launches its work, records an event, and then waits for the event of the step before."""
    done = [0]

    def step(loop):
        began = loop.host
        loop.pause(host_us, "schedule")
        if len(done) == graphed_step:
            link = {"correlation": 10**6, "device": 0, "stream": 7}
            loop.trace.call("cudaGraphLaunch", loop.host - 5, loop.host, args=link)
            loop.trace.span("kernel", GEMM, loop.host, loop.host + 5, 7, link, pid=0)
        for duration, dispatch in kernels:
            loop.run(duration, dispatch=dispatch)
        loop.trace.call("cudaEventRecord", loop.host, loop.host + 1)
        resumed = max(loop.host + 2, done[-1] + 1)
        loop.trace.call("cudaEventSynchronize", loop.host + 1, resumed)
        done.append(loop.gpu)
        loop.host = resumed
        loop.trace.annotation(vllm(8), began, loop.host)

    return Loop(step, steps=6).trace.write(folder)


def test_a_wait_for_the_step_before_is_not_for_this_one(tmp_path):
    """The host bounds the step, and its wait returns amid the step's kernels. With longer ones, the GPU bounds it."""
    path = overlapping_server(tmp_path, host_us=2000, kernels=[(100, 50)] * 16)
    (slower_ns,) = stepclock.whatif(path, {"compute": 0.5}, steps="3:5")["predicted_ns"]
    assert slower_ns == approx(3_200_000, rel=0.02)
    (found,) = stepclock.advise.result(path).findings
    assert found.finding == "host" and found.remedy.startswith("Scheduling is overlapped")


def test_a_server_that_replays_graphs_is_told_to_capture_larger_ones(tmp_path):
    path = overlapping_server(tmp_path, host_us=10, kernels=[(5, 40)] * 100 + [(500, 40)], graphed_step=1)
    (found,) = stepclock.advise.result(path).findings
    assert "Raise --max-cudagraph-capture-size" in found.remedy and "enforce-eager" not in found.remedy


def test_a_larger_batch_reads_only_the_experts_that_it_adds(advice):
    """16 tokens that each take 8 of 128 experts touch 64% of them, and 32 touch 87%: 1.36 times as many."""
    found = advice(lambda loop: loop.run(9000, "fused_moe_kernel").run(1000), vllm(16), model="qwen3-30b-a3b", layers=4)
    assert "in a step 32% longer" in found.notes[0]
