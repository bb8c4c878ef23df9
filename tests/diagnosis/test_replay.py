"""The replay across ranks, and the sample of steps that fixes are priced on. Times are in microseconds."""

from types import SimpleNamespace

import numpy as np
import pytest
from tracekit import ALL_REDUCE, ATTENTION, GEMM, SEND_RECV, Trace, collective

import stepclock
from stepclock.attribute.replay import graph, memory
from stepclock.attribute.replay.graph import Delays, Graph
from stepclock.attribute.replay.host import HostClock, Spans, least_covering
from stepclock.attribute.replay.sample import Edit, Sample
from stepclock.ingest.formats.kineto import has_scanner


def predicted_us(source, speedup=None, **options):
    return [time / 1000 for time in stepclock.whatif(source, speedup, **options)["predicted_ns"]]


def write_all_reduce(folder, computes, clock_errors=(0, 0, 0)):
    """Each rank computes for its own time, and then all reduce for 100."""
    for rank, (compute, error) in enumerate(zip(computes, clock_errors, strict=False)):
        at = 100_000 + error
        end = at + max(computes) + 100
        args = collective("allreduce", 8, 8, list(range(len(computes))))
        trace = Trace(rank, len(computes)).kernel(GEMM, at, at + compute, launch=at)
        trace.kernel(ALL_REDUCE, at + compute, end, launch=at + 2, args=args)
        trace.call("cudaDeviceSynchronize", at + 4, end).step(1, at, end).write(folder / f"rank{rank}.json")
    return folder


@pytest.mark.parametrize("clock_errors", [(0, 0, 0), (0, 50_000, -70_000)])
def test_a_collective_starts_its_transfer_when_the_last_rank_arrives(tmp_path, clock_errors):
    with stepclock.load(write_all_reduce(tmp_path, (200, 800, 300), clock_errors)) as run:
        assert predicted_us(run, "compute=1") == [900] * 3
        assert predicted_us(run, "compute=2") == [500] * 3
        assert predicted_us(run, "comm=2") == [850] * 3  # only the transfer is faster, and not the wait
        assert predicted_us(run, "compute=8", on_ranks=1) == [400] * 3  # rank 2 is now the last
        assert predicted_us(run, "compute=8", on_ranks="0,2") == [900] * 3
        gone = stepclock.whatif(run, remove="comm")
        assert gone.select("predicted_comm_ns", "predicted_idle_ns").rows() == [(0, 600_000), (0, 0), (0, 500_000)]


def test_ranks_chooses_the_rows_and_on_ranks_what_changes(tmp_path, cli):
    write_all_reduce(tmp_path, (200, 800))
    assert predicted_us(tmp_path, "compute=2", ranks=0, on_ranks=1) == [500]
    text = cli("whatif", tmp_path, "--speedup", "compute=2", "--on-ranks", "1").stdout
    assert "With compute 2× as fast on rank 1, a step would take 0.500 ms" in text
    assert "they go from 0 to 1" in cli("whatif", tmp_path, "--remove", "comm", "--on-ranks", "5", status=1).stderr


def test_a_job_that_does_not_fit_is_replayed_in_parts_that_keep_their_waits(tmp_path, monkeypatch, report):
    monkeypatch.setattr(memory.Room, "fits", lambda self, work, links: work <= 4)
    document = report("whatif", write_all_reduce(tmp_path, (200, 300, 800)), "--speedup", "compute=2")
    assert [row["predicted_ns"] for row in document["rows"]] == [750_000, 750_000, 500_000]
    assert "replayed in 2 parts" in document["warnings"][-1]


def test_a_receive_waits_for_its_send_but_a_buffered_send_waits_for_nobody(tmp_path):
    def transfer(operation, peer):
        return collective(operation, 8, 8, [0, 1]) | {"Dst Rank" if operation == "send" else "Src Rank": peer}

    sender, receiver = Trace(0, 2), Trace(1, 2)
    for trace in (sender, receiver):  # shows that the clocks agree
        trace.kernel(ALL_REDUCE, 1000, 1010, launch=1000, args=collective("allreduce", 8, 8, [0, 1]))
    sender.kernel(ATTENTION, 1010, 2010, launch=1002)
    sender.kernel(SEND_RECV, 2010, 2020, launch=1004, args=transfer("send", 1))
    receiver.kernel(GEMM, 1010, 5010, launch=1002)
    receiver.kernel(SEND_RECV, 5010, 5020, launch=1004, args=transfer("recv", 0))
    for rank, (trace, end) in enumerate([(sender, 2020), (receiver, 5020)]):
        trace.call("cudaDeviceSynchronize", 1006, end).step(1, 1000, end).write(tmp_path / f"rank{rank}.json")
    with stepclock.load(tmp_path) as run:
        assert predicted_us(run, "gemm=0.5") == [1020, 8020]
        assert predicted_us(run, "gemm=100") == [1020, 1020]


def test_calls_that_are_matched_crosswise_make_no_cycle(tmp_path):
    for rank, groups in enumerate(("ab", "ba")):
        trace = Trace(rank, 2)
        for at, group in zip((1000, 1300), groups, strict=True):
            trace.kernel(GEMM, at, at + 100, launch=1000 + at / 1000 - 1)
            args = collective("allreduce", 8, 8, [0, 1], group)
            trace.kernel(ALL_REDUCE, at + 100, at + 300, launch=1000.1 + at / 1000 - 1, args=args)
        trace.call("cudaDeviceSynchronize", 1010, 1600).step(1, 1000, 1600).write(tmp_path / f"rank{rank}.json")
    with stepclock.load(tmp_path) as run:
        assert predicted_us(run, "compute=1") == [600, 600]
        assert predicted_us(run, "compute=2") == [550, 550]  # each second call is held to its peer's first


def test_a_faster_host_gains_until_the_gpu_is_the_limit(tmp_path):
    trace = Trace().step(1, 1000, 1400)
    for launch in (1000, 1100, 1200, 1300):
        trace.kernel(GEMM, launch, launch + 40, launch=launch)
    with stepclock.load(trace.write(tmp_path)) as run:
        assert [predicted_us(run, f"host={factor}") for factor in (0.5, 2, 10)] == [[800], [200], [160]]


def test_host_stays_a_pattern_where_it_names_a_kernel(tmp_path):
    path = Trace().step(1, 1000, 1400).kernel("fill_host_table", 1000, 1100, launch=1000).write(tmp_path)
    with stepclock.load(path) as run:
        assert [predicted_us(run, f"{target}=2") for target in ("host", "cpu:host")] == [[400], [200]]


@pytest.mark.parametrize(
    ("queries", "work_ends", "expected"),
    [
        ((), 11_000, 6000),  # spins on memory
        (range(1100, 11_001, 100), 10_950, 6025),
        ((), 7000, 11_000),  # the pause outlasts the kernel, so the host was at work
        ((1100, *range(10_990, 11_000)), 10_999, 11_000),  # the allocator's burst of queries
    ],
)
def test_a_host_that_polls_is_waiting(tmp_path, queries, work_ends, expected):
    trace = Trace().kernel(GEMM, 1000, work_ends, launch=1000).kernel(ATTENTION, 11_001, 11_100, launch=11_001)
    for at in queries:
        trace.call("cudaEventQuery", at, at + 1)
    trace.call("cudaDeviceSynchronize", 11_200, 11_201).step(1, 1000, 12_000)
    assert predicted_us(trace.write(tmp_path), "gemm=2") == [expected]


def test_deepeps_host_is_waiting_for_most_of_its_step(shared):
    (row,) = stepclock.whatif(shared / "traces/public/deepseek-v3-train", remove="kernel:.").to_dicts()
    assert row["predicted_ns"] < 0.4 * row["wall_ns"]


def stepping(*, host, kernel, steps=3, syncs=False, closing_sync=False, slow=None, rank=None, label=None):
    """Each step launches 4 kernels, each inside an op and followed by `host` of work. `slow` adds to some steps."""
    trace, now, free = Trace(rank, 2), 1000, 0
    for step in range(steps):
        opened = now
        if pause := (slow or {}).get(step):
            trace.annotation(label or "other", now, now := now + pause)
        for _ in range(4):
            start = max(now, free)
            trace.op("aten::mm", now, now + 5).kernel(GEMM, start, free := start + kernel, launch=now)
            now += host
        if syncs or (closing_sync and step == steps - 1):
            trace.call("cudaDeviceSynchronize", now, now := max(now, free))
        trace.step(step, opened, now)
    return trace.call("cudaDeviceSynchronize", now + 1, max(now, free) + 2)


def kernels(run, **change):
    return Edit(work=[row | change for row in run.session.rows("SELECT trace_id, event_id FROM _kernels")])


def host_spans(sample, kept):
    rows = [(s["trace_id"], s["host_start_ns"], s["host_end_ns"] - s["host_start_ns"]) for s in sample.steps]
    return Edit(host=dict(zip(("trace_id", "start_ns", "dur_ns"), np.array(rows).T, strict=True)) | {"kept": kept})


@pytest.mark.parametrize("closing_sync", [False, True])
def test_a_job_settles_at_the_pace_of_its_slower_side(tmp_path, closing_sync):
    with stepclock.load(stepping(host=100, kernel=300, closing_sync=closing_sync).write(tmp_path)) as run:
        sample = Sample(run)
        assert (sample.step_ns(), sample.host_ns(), sample.gpu_ns()) == (1_200_000, 400_000, 1_200_000)
        assert sample.step_ns([kernels(run, dur_ns=200_000)]) == 800_000
        assert sample.step_ns([kernels(run, dur_ns=20_000)]) == 400_000
        both = [kernels(run, dur_ns=20_000), kernels(run, dur_ns=200_000), host_spans(sample, 0.5)]
        assert sample.step_ns(both) == 200_000
        assert sample.step_ns([*both, host_spans(sample, 0)]) == 80_000
        assert sample.step_ns([kernels(run, is_gone=True)]) == 400_000
        assert sample.step_ns([kernels(run, is_hidden=True, dur_ns=150_000)]) == 600_000  # its stream is the limit


def test_a_sync_in_every_step_stays_until_it_is_edited_out(tmp_path):
    trace = stepping(host=100, kernel=300, syncs=True, slow=dict.fromkeys(range(3), 500))
    with stepclock.load(trace.write(tmp_path)) as run:
        sample = Sample(run)
        syncs = run.session.rows("SELECT trace_id, event_id FROM _events WHERE name = 'cudaDeviceSynchronize'")
        assert sample.step_ns() == 1_700_000
        assert sample.step_ns([Edit(syncs=syncs)]) == sample.step_ns([host_spans(sample, 0)]) == 1_200_000


def test_the_profilers_cost_is_taken_out_up_to_a_bound(tmp_path):
    with stepclock.load(stepping(host=125, kernel=10).write(tmp_path)) as run:
        sample = Sample(run)
        assert sample.step_ns([], {"op": 20_000, "call": 5000}) == pytest.approx(400_000)
        assert sample.host_ns({"op": 10**9}) == pytest.approx(100_000)


@pytest.mark.parametrize(
    ("steps", "slow", "label", "expected"),
    [
        (5, {4: 4000}, None, 400),  # an accident
        (4, {2: 3000}, "load_batch", 1400),  # a stall with a name
        (17, dict.fromkeys((4, 12), 8000), None, 1400),  # part of the job
    ],
)
def test_the_sample_has_slow_steps_unless_one_is_an_accident(tmp_path, steps, slow, label, expected):
    with stepclock.load(stepping(host=100, kernel=10, steps=steps, slow=slow, label=label).write(tmp_path)) as run:
        assert Sample(run).step_ns() / 1000 == pytest.approx(expected, rel=0.05)


def test_without_steps_or_launches_the_sample_is_the_window(tmp_path):
    with stepclock.load(Trace().kernel(GEMM, 1000, 1100).kernel(ATTENTION, 1130, 1230).write(tmp_path)) as run:
        sample = Sample(run)
        assert (sample.step_ns(), sample.step_ns([kernels(run, dur_ns=10_000)])) == (230_000, 50_000)


def test_a_wait_for_work_that_the_trace_lacks_is_no_part_of_the_period(tmp_path):
    trace = Trace().step(1, 1000, 2000).call("cudaDeviceSynchronize", 2001, 60_001)
    trace.kernel(GEMM, 50_000, 55_000, launch=1000).kernel(GEMM, 55_000, 60_000, launch=1100)
    with stepclock.load(trace.write(tmp_path)) as run:
        assert Sample(run).step_ns() == run.mean_step_ns == 10_000_000


def test_of_many_ranks_the_straggler_is_sampled_and_can_be_mended(tmp_path):
    write_all_reduce(tmp_path, [200] * 6 + [800] + [200] * 3, [0] * 10)
    with stepclock.load(tmp_path) as run:
        sample = Sample(run)
        assert len(sample.steps) == 8
        assert (sample.step_ns(), sample.step_ns([sample.like_the_others(6)])) == (900_000, 300_000)


def test_a_real_pipeline_with_its_straggler_mended_takes_as_long_as_an_even_one(shared):
    with stepclock.load(shared / "recorded/workloads/pipeline-slow-2") as run:
        sample = Sample(run)
        assert sample.step_ns() == pytest.approx(run.mean_step_ns, rel=0.02)
        assert sample.step_ns([sample.like_the_others(2)]) == pytest.approx(156.8e6, rel=0.1)


@pytest.mark.parametrize("cells", [1, 2, 8, 37])
def test_the_least_share_agrees_with_a_plain_scan(cells):
    chance = np.random.default_rng(cells)
    (first, after), values = np.sort(chance.integers(0, cells + 1, (2, 9)), axis=0), chance.random(9)
    expected = [values[(first <= cell) & (cell < after)].min(initial=np.inf) for cell in range(cells)]
    assert least_covering(cells, first, after, values).tolist() == expected


def test_the_shares_of_a_shortened_clock_multiply_and_spare_its_waits():
    def spans(*rows):
        return Spans(*np.array(rows, float).T)

    waits = SimpleNamespace(arrival=np.array([40.0]), resume=np.array([65.0]), cost=np.array([5.0]))  # from 40 to 60
    clock = HostClock.measured(waits).shortened(spans((20, 80, 0.5))).shortened(spans((0, 30, 0.5), (10, 100, 0.2)))

    edges = np.array([0.0, 10, 20, 40, 60, 80, 100, 110])
    assert np.diff(clock.reading(edges)) == pytest.approx([5, 2, 2, 20, 2, 4, 10])
    assert clock.working(edges[:1], edges[-1:]) == pytest.approx([25])


@pytest.mark.skipif(not has_scanner(), reason="the C files are not built")
def test_the_compiled_loop_gives_the_times_of_the_one_in_python(monkeypatch):
    random = np.random.default_rng(0)
    turn = random.permutation(500)
    pairs = np.array([sorted(random.choice(500, 2, replace=False), key=turn.__getitem__) for _ in range(2000)])
    delays = [Delays(*pairs.T, np.where(random.random(2000) < 0.1, -np.inf, random.normal(10, 20, 2000)))]
    least = np.where(random.random(500) < 0.1, 0, -np.inf)
    moments = Graph(delays, turn)

    assert graph._compiled_loop()
    compiled = moments.earliest(least, moments.lengths(delays))
    monkeypatch.setattr(graph, "_compiled_loop", lambda: None)
    assert compiled.tolist() == moments.earliest(least, moments.lengths(delays)).tolist() != least.tolist()
