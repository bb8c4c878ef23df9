"""Which steps a trace has, and what each owns."""

import pytest
from tracekit import ATTENTION, ELEMENTWISE, GEMM, Trace, split_us

import stepclock

WINDOWS = "SELECT step, start_ns // 1000, end_ns // 1000, kernels FROM steps ORDER BY start_ns"


def windows(trace, folder, **options):
    return stepclock.sql(trace.write(folder), WINDOWS, **options).rows()


def test_a_step_ends_with_its_marker_when_the_host_is_behind(tmp_path):
    trace = Trace().step(5, 100, 200).step(6, 200, 300)
    trace.kernel(GEMM, 120, 130, launch=110).kernel(GEMM, 220, 230, launch=210)
    assert windows(trace, tmp_path) == [(5, 100, 200, 1), (6, 200, 300, 1)]


def test_a_step_ends_with_its_work_when_the_gpu_trails(tmp_path):
    trace = Trace().kernel(GEMM, 100, 500).step(1, 100, 110).step(2, 110, 120)
    trace.kernel(GEMM, 500, 900, launch=105).kernel(GEMM, 900, 1300, launch=115, tid=2)
    assert windows(trace, tmp_path) == [(1, 500, 900, 1), (2, 900, 1300, 1)]


def test_a_marker_owns_launches_until_the_next_one_and_a_stub_is_no_step(tmp_path):
    trace = Trace().step(1, 100, 150).step(2, 200, 250).step(3, 250, 251)
    trace.kernel(GEMM, 180, 190, launch=170).kernel(GEMM, 220, 230, launch=210)
    assert windows(trace, tmp_path) == [(1, 100, 190, 1), (2, 190, 250, 1)]


def test_work_outside_all_steps_is_reported(tmp_path, report):
    trace = Trace().step(1, 100, 200).kernel(GEMM, 120, 130, launch=110).kernel(GEMM, 300, 2300, launch=290)
    (warning,) = report("decompose", trace.write(tmp_path))["warnings"]
    assert "1 kernel or copy belongs to none, and 2.000 ms" in warning


def test_a_step_marker_comes_before_profiler_steps(tmp_path):
    trace = Trace().step(9, 100, 300).annotation("iter a", 100, 200).annotation("iter b", 200, 300)
    trace.kernel(GEMM, 120, 130, launch=110).kernel(GEMM, 220, 230, launch=210)
    assert windows(trace, tmp_path, step_marker="^iter") == [(1, 100, 200, 1), (2, 200, 300, 1)]


def test_serving_steps_are_told_apart_and_waits_lie_outside(tmp_path, report):
    trace = Trace()
    for label, start in [
        ("execute_context_2(512)_generation_0(0)", 1000),
        ("execute_context_0(0)_generation_8(8)", 1100),
        ("execute_context_0(0)_generation_8(8)", 900_000),
    ]:
        trace.annotation(label, start, start + 100).annotation("step[DECODE bs=8]", start + 1, start + 50)
        trace.kernel(GEMM, start + 20, start + 60, launch=start + 10)

    document = report("decompose", trace.write(tmp_path))

    assert [(times["kind"], times["steps"]) for times in document["step_times"]] == [("prefill", 1), ("decode", 2)]
    assert document["rows"][0]["wall_ns"] == 300_000
    assert any("waiting for requests" in warning for warning in document["warnings"])


def unmarked(names):
    trace = Trace()
    for place, name in enumerate(names):
        trace.kernel(name, 100 + 10 * place, 108 + 10 * place)
    return trace


def test_the_period_of_an_unmarked_trace_is_the_step_and_not_the_layer(tmp_path):
    step = ["embedding", *[GEMM, ATTENTION] * 4, "adam"]
    assert windows(unmarked(step * 2), tmp_path) == [(1, 100, 198, 10), (2, 198, 298, 10)]


def test_one_unmarked_step_has_no_period(tmp_path, report):
    document = report("decompose", unmarked(["embedding", *[GEMM, ATTENTION] * 4, "adam"]).write(tmp_path))
    assert document["rows"][0]["steps"] == 0
    assert "no steps were found" in document["warnings"][0]


@pytest.mark.parametrize(("numbers", "steps"), [(range(6), 0), ([0] * 6, 6)])
def test_a_period_that_moves_on_through_the_layers_is_no_step(tmp_path, numbers, steps):
    trace = unmarked([GEMM, ATTENTION] * 6)
    for place, number in enumerate(numbers):
        trace.annotation(f"FSDP::pre_forward (blocks.{number})", 101 + 20 * place, 105 + 20 * place)
    assert len(windows(trace, tmp_path)) == steps


def test_the_kernels_with_which_rocm_copies_do_not_break_a_period(tmp_path):
    copy = "__amd_rocclr_copyBuffer"
    assert len(windows(unmarked([GEMM, ATTENTION, copy, GEMM, ATTENTION, GEMM, copy, ATTENTION]), tmp_path)) == 3


def test_a_rank_without_steps_keeps_its_row_and_stays_out_of_the_mean(tmp_path):
    stepped = Trace(rank=0, world_size=2).step(1, 100, 200).step(2, 200, 300)
    stepped.kernel(GEMM, 120, 130, launch=110).kernel(GEMM, 220, 230, launch=210).write(tmp_path / "rank0.json")
    Trace(rank=1, world_size=2).kernel(GEMM, 100, 5100).write(tmp_path / "rank1.json")
    result = stepclock.decompose.result(tmp_path)
    assert [(row["steps"], row["wall_ns"]) for row in result.rows] == [(2, 200_000), (0, 5_000_000)]
    (wall,) = (row for row in result.means.rows if row["part"] == "wall")
    assert (wall["mean_ns"], wall["max_ns"]) == (100_000, 100_000)
    assert any("left out of the means" in str(warning) for warning in result.warnings)


def test_step_count_divides_the_kernels(tmp_path):
    assert windows(unmarked("abcd"), tmp_path, step_count=2) == [(1, 100, 118, 2), (2, 118, 138, 2)]


@pytest.fixture
def microbatches(tmp_path):
    trace = Trace()
    for step in range(4):
        start = 100 * (step + 1)
        trace.step(step, start, start + 100).kernel(GEMM, start + 20, start + 30 + step, launch=start + 10)
        if step % 2:
            trace.annotation("Optimizer.step#SGD.step", start + 50, start + 70)
            trace.kernel(ELEMENTWISE, start + 70, start + 80, launch=start + 60)
    return trace.write(tmp_path)


def test_microbatches_are_noticed_and_can_be_joined(microbatches, report):
    (warning,) = report("decompose", microbatches)["warnings"]
    assert "only 2 of 4 steps run the optimizer" in warning and "--group-steps 2" in warning

    joined = report("decompose", microbatches, "--group-steps", 2, "--by", "step")
    assert [(row["step"], row["wall_ns"]) for row in joined["rows"]] == [(0, 200_000), (2, 200_000)]
    assert joined["warnings"] == []


def test_steps_narrows_a_report(microbatches, report):
    (row,) = report("decompose", microbatches, "--steps", "1:2")["rows"]
    assert (row["steps"], row["kernels"], split_us(row)) == (2, 3, {"compute": 33, "idle": 167})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--steps", "7:9"], "they go from 0 to 3"),
        (["--ranks", "5"], "they go from 0 to 0"),
        (["--step-marker", "nothing"], "matches no annotation"),
        (["--step-marker", "("], "no regular expression"),
        (["--step-count", "99"], "more than a device has kernels"),
        (["--group-steps", "9"], "needs at least 9 steps"),
        (["--window", "gpu", "--by", "step"], "leave out --window gpu"),
    ],
)
def test_options_that_leave_nothing_say_why(microbatches, cli, flags, message):
    (line,) = cli("decompose", microbatches, *flags, status=1).stderr.splitlines()
    assert message in line


def test_the_host_clock_is_split_only_when_asked(tmp_path, cli, report):
    trace = Trace().step(1, 100, 200).op("aten::linear", 110, 130).op("aten::mm", 112, 128)
    trace.op("aten::scaled_dot_product_attention", 130, 140).annotation("gloo:all_reduce", 135, 170, tid=2)
    path = trace.write(tmp_path)

    assert "no GPU work" in cli("decompose", path, status=1).stderr
    document = report("decompose", path, "--device", "cpu")
    assert split_us(document["rows"][0]) == {"attention": 10, "compute": 20, "comm": 30, "idle": 40}
    assert "say nothing about a GPU" in document["warnings"][0]
