"""The fixes for how ranks work together.

fixtures/ranks has jobs of benchmarks/advice/ranks.py, on an H200 with torch 2.11, less most of their ops and arguments.
"""

import itertools
from pathlib import Path

import pytest
from loopkit import Loop
from pytest import approx
from tracekit import ALL_REDUCE, GEMM, SEND_RECV, Trace, collective

import stepclock

RECORDED = Path(__file__).parents[1] / "fixtures/ranks"
BACKWARD = "autograd::engine::evaluate_function: MmBackward0"


def findings(source):
    return {found.finding: found for found in stepclock.advise.result(source).findings}


def ranks(folder, pauses_us, compute_us, transfer_us):
    """Each rank pauses, computes a backward pass, all-reduces and syncs."""
    step_us = max(pauses_us) + 20 + compute_us + transfer_us + 1
    for rank, pause_us in enumerate(pauses_us):

        def step(loop, pause_us=pause_us):
            ends = loop.host + step_us - 1
            loop.pause(pause_us, "logging").run(compute_us, op=BACKWARD)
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


@pytest.mark.parametrize(("slow_us", "finding"), [(100, "exposed_comm"), (9000, "straggler_host")])
def test_some_of_many_ranks_give_the_prediction_that_all_of_a_few_do(tmp_path, slow_us, finding):
    few, many = (ranks(tmp_path / str(count), [100] * count + [slow_us], 4000, 2000) for count in (2, 9))
    assert findings(many)[finding].predicted_ns == approx(findings(few)[finding].predicted_ns, rel=0.001)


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

    found = findings(tmp_path)["pipeline_bubble"]
    assert "4 stages and 4 microbatches" in found.evidence
    assert found.places[0].time_ns == approx(6e6, rel=0.02) and 0.25 * 6e6 < found.saved_ns < 0.5 * 6e6


def test_an_interleaved_pipeline_is_not_advised_to_interleave():
    found = findings(RECORDED / "interleaved")["pipeline_bubble"]
    assert "4 interleaved stages and 4 microbatches" in found.evidence
    assert "interleav" not in (found.remedy + found.caution).lower()


def test_gradients_hide_under_the_backward_pass_and_only_once():
    """With small buckets the step took 230 ms, and a third of it is still exposed comm."""
    found = findings(RECORDED / "one-bucket")["exposed_comm"]
    assert found.saved_ns < 94e6 and found.low_ns < 230e6 < found.high_ns  # the backward pass computes for 94 ms
    assert "exposed_comm" not in findings(RECORDED / "small-buckets")


def test_sends_of_no_known_purpose_are_not_advised_to_be_hidden(tmp_path):
    path = Loop(lambda loop: loop.run(4000, op=BACKWARD).run(4000, SEND_RECV, "send")).trace.write(tmp_path)
    assert findings(path) == {}


def test_nccl_through_sockets_is_a_slow_link():
    """Only the files' names say that the two ranks have one host."""
    found = stepclock.advise.result(RECORDED / "sockets").findings[0]
    assert found.finding == "slow_link" and "1.48 GB/s" in found.evidence and "450 GB/s" in found.evidence


def all_reducing(folder, rates_gb_s, hosts=(None, None), devices=(0, 1), group_size=2, **about):
    """Two ranks all-reduce 100 MB at each of the rates, in every step."""
    for rank in (0, 1):

        def step(loop, device=devices[rank]):
            for rate in rates_gb_s:
                group = collective("allreduce", 50_000_000, 50_000_000, list(range(group_size)))
                loop.run(100_000 / rate, ALL_REDUCE, "nccl:all_reduce", args=group | {"device": device})

        named = {"host_name": hosts[rank]} if hosts[rank] else {}
        Loop(step, rank=rank, world_size=16, **named, **about).trace.write(folder / f"rank{rank}.json")
    return findings(folder)


@pytest.mark.parametrize("where", [{}, {"hosts": "aa", "devices": (0, 0)}])
def test_a_slow_link_is_priced_at_two_thirds_of_its_rate(tmp_path, where):
    assert all_reducing(tmp_path, [20], **where)["slow_link"].predicted_ns == approx(100e6 / 300 + 30e3, rel=0.01)


@pytest.mark.parametrize(
    ("rates_gb_s", "where"),
    [
        pytest.param([20], {"hosts": "ab"}, id="two hosts"),
        pytest.param([20], {"devices": (0, 0)}, id="perhaps two hosts"),
        pytest.param([20], {"group_size": 4}, id="may wait for ranks without a trace"),
        pytest.param([20, 300], {}, id="another call is fast"),
        pytest.param([45], {"gpu": "AMD Instinct MI300X"}, id="a pair has one of seven links"),
    ],
)
def test_a_slow_collective_alone_is_no_slow_link(tmp_path, rates_gb_s, where):
    assert "slow_link" not in all_reducing(tmp_path, rates_gb_s, **where)
