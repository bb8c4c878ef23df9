"""The fixes that change what the host does, and the clock without the profiler."""

import pytest
from loopkit import Loop, advice, predicted_us
from pytest import approx
from tracekit import ELEMENTWISE, GEMM, Trace

import stepclock

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


@pytest.mark.parametrize(
    ("name", "cat", "finding"),
    [
        (LOADER, "user_annotation", "data_loading"),
        ("cudaMalloc", "cuda_runtime", "allocator"),
        ("<built-in function collect>", "python_function", "gc"),
        ("_compile.compile_inner (dynamo_timed)", "user_annotation", "compile"),
    ],
)
def test_without_a_stall_the_step_is_the_gpus_work(tmp_path, name, cat, finding):
    found = predicted_us(lambda loop: loop.pause(10_000, name, cat).run(4000), tmp_path)
    assert found == {finding: approx(4000, rel=0.01)}


def test_a_loader_that_the_gpus_work_hides_costs_nothing(tmp_path):
    assert predicted_us(lambda loop: loop.pause(3000, LOADER).run(4000), tmp_path) == {}


@pytest.mark.parametrize(("loader", "words"), [("SingleProcess", "has no workers"), ("MultiProcessing", "fall behind")])
def test_a_loader_with_workers_is_not_told_to_get_some(tmp_path, loader, words):
    name = LOADER.replace("SingleProcess", loader)
    assert words in advice(lambda loop: loop.pause(10_000, name).run(4000), tmp_path).findings[0].remedy


def test_a_sync_that_only_exposes_a_stall_is_not_the_advice(tmp_path):
    assert list(predicted_us(lambda loop: loop.pause(3000, LOADER).run(4000).sync(), tmp_path)) == ["data_loading"]


def test_without_syncs_the_host_works_while_the_gpu_does(tmp_path):
    def step(loop):
        for _ in range(10):
            loop.run(400, dispatch=150).sync()

    assert predicted_us(step, tmp_path) == {"sync": approx(4000, rel=0.01)}


@pytest.mark.parametrize(("op", "remedy"), [("aten::diff", "unmasked"), ("aten::eq", "torch.where")])
def test_a_sync_within_transformers_has_its_own_remedy(tmp_path, op, remedy):
    def step(loop):
        loop.run(2, ELEMENTWISE, op).run(2, "Memcpy DtoH (Device -> Pinned)", "aten::is_nonzero", cat="gpu_memcpy")
        loop.sync().run(4000, dispatch=900)

    (found,) = advice(step, tmp_path).findings
    assert found.finding == "sync" and remedy in found.remedy


def launches(loop):
    for _ in range(100):
        loop.run(5, dispatch=40)


def test_a_graph_leaves_the_gpus_work(tmp_path):
    assert predicted_us(launches, tmp_path) == {"launch": approx(500, rel=0.02)}


def test_a_job_that_replays_a_graph_is_not_advised_one(tmp_path):
    def step(loop):
        link = {"correlation": loop.host}
        loop.trace.call("cudaGraphLaunch", loop.host, loop.host + 50, args=link)
        for place in range(100):
            start = loop.host + 50 + 8 * place
            loop.trace.span("kernel", GEMM, start, start + 5, 7, link | {"device": 0, "stream": 7}, pid=0)
        loop.host += 900

    assert "launch" not in predicted_us(step, tmp_path)


@pytest.mark.parametrize(("dims", "share_left"), [([[8, 8]] * 2, 0.48), ((), 0.52)])
def test_the_profilers_cost_is_taken_out_of_a_host_bound_step_and_widens_the_range(tmp_path, dims, share_left):
    result = advice(lambda loop: [loop.run(5, dims=dims, dispatch=40) for _ in range(100)], tmp_path)
    assert (result.profiled_ns, result.wall_source) == (approx(4e6, rel=0.01), "estimate")
    assert result.wall_low_ns < result.wall_ns < result.wall_high_ns < result.profiled_ns
    assert result.wall_ns == approx(share_left * 4e6, rel=0.05)


def test_a_step_that_the_gpu_bounds_loses_nothing_to_the_profiler(tmp_path):
    result = advice(lambda loop: loop.run(10_000), tmp_path)
    noise = 0.03  # between runs
    assert [result.wall_low_ns, result.wall_ns, result.wall_high_ns] == approx(
        [10e6 * (1 - noise), 10e6, 10e6 * (1 + noise)], rel=0.001
    )


@pytest.mark.parametrize(("call", "step_us"), [("cudaGraphLaunch", 1020), ("hipGraphLaunch", 1500)])
def test_the_slow_launch_of_a_cuda_graph_is_the_profilers(tmp_path, call, step_us):
    def step(loop):
        link = {"correlation": loop.host, "device": 0, "stream": 7}
        loop.trace.call(call, loop.host, loop.host + 500, args=link)
        loop.host = loop.gpu = loop.host + 500
        for _ in range(100):
            loop.trace.span("kernel", GEMM, loop.gpu, loop.gpu + 10, 7, link, pid=0)
            loop.gpu += 10
        loop.sync()

    assert advice(step, tmp_path).wall_ns / 1000 == approx(step_us, rel=0.02)


def test_two_syncs_in_a_row_are_one_wait(tmp_path):
    (found,) = advice(lambda loop: loop.run(4000).sync().sync().pause(900, "logging"), tmp_path).findings
    assert "waits for the GPU once" in found.evidence


@pytest.mark.parametrize(("cat", "asks_for_stacks"), [("user_annotation", True), ("python_function", False)])
def test_stacks_are_asked_for_only_where_there_are_none(tmp_path, cat, asks_for_stacks):
    def step(loop):
        began = loop.host
        loop.pause(10_000, "train.py(7): log", cat).run(4000)
        loop.trace.span(cat, "train.py(1): main", began, loop.host)

    (found,) = advice(step, tmp_path).findings
    assert (found.finding, "with_stack" in found.remedy) == ("host", asks_for_stacks)


def test_the_pause_that_ends_the_trace_has_the_name_of_the_others(tmp_path):
    def step(loop):
        loop.run(100, op="aten::embedding")
        loop.host += 10_000

    (found,) = advice(step, tmp_path, steps=2).findings
    assert [(place.place, place.count) for place in found.places] == [("code before aten::embedding", 1)]


def test_idle_time_is_not_judged_where_kernels_are_lost(tmp_path):
    def step(loop):
        loop.run(100).trace.call("cudaLaunchKernel", loop.host, loop.host + 2, args={"correlation": 10**6 + loop.host})
        loop.pause(10_000, "logging")

    result = advice(step, tmp_path)
    assert (result.findings, result.remainders) == ([], []) and "lacks kernels" in result.notes[0]


def test_a_stall_in_one_step_of_a_hundred_counts_for_a_hundredth(tmp_path):
    numbers = iter(range(100))

    def step(loop):
        if next(numbers) == 50:
            loop.pause(20_000, "<built-in function collect>", "python_function")
        loop.run(4000).sync()

    (found,) = stepclock.advise.result(Loop(step, steps=100).trace.write(tmp_path)).findings
    assert (found.finding, found.saved_ns) == ("gc", approx(200e3, rel=0.02))


def test_a_stall_that_is_nearly_all_of_the_trace_leaves_only_the_work(tmp_path):
    trace = Trace().kernel(GEMM, 1000, 1200, launch=990)
    link = {"correlation": 99, "device": 0, "stream": 7}
    trace.call("cudaLaunchKernel", 1200, 3_001_200, args=link).span(
        "kernel", ELEMENTWISE, 3_001_200, 3_001_400, 7, link, pid=0
    )
    (found,) = stepclock.advise.result(trace.write(tmp_path)).findings
    assert (found.finding, found.predicted_ns) == ("compile", approx(400e3, rel=0.05))


def test_memsets_are_not_counted_as_kernels(tmp_path):
    def step(loop):
        for _ in range(50):
            loop.run(2, "Memset (Device)", dispatch=40, cat="gpu_memset").run(5, dispatch=40)

    assert "to launch 50 kernels" in advice(step, tmp_path).findings[0].evidence


def test_the_hosts_clock_owns_up_to_what_it_does_not_judge(tmp_path, cli):
    trace = Trace()
    for step in range(3):
        trace.step(step, step * 1000, step * 1000 + 1000).op("aten::mm", step * 1000, step * 1000 + 100)
    said = " ".join(cli("advise", trace.write(tmp_path), "--device", "cpu").stdout.split())
    assert "only recomputation, gc, exposed comm and stragglers are judged" in said


def test_nested_stalls_count_once(tmp_path):
    def step(loop):
        loop.trace.annotation("compile_attempt_0 (dynamo_timed)", loop.host + 100, loop.host + 8000)
        loop.pause(9000, "dynamo").run(1000)

    found = advice(step, tmp_path).findings[0]
    assert [(place.place, place.time_ns) for place in found.places] == [("dynamo", 9_000_000)]
