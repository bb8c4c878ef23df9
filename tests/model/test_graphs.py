"""Kernels in CUDA graphs take their ops from a capture or an eager run, and nothing that is in doubt."""

import pytest
from tracekit import ATTENTION, ELEMENTWISE, GEMM, Trace

import stepclock
from stepclock.queries import catalog

pytestmark = pytest.mark.filterwarnings("ignore::stepclock.StepclockWarning")

# Each launch of the model: its kernel, its op and its module.
MODEL = [
    (ELEMENTWISE, "aten::mul", "Scale_0"),
    (GEMM, "aten::mm", "Block_0"),
    (ATTENTION, "aten::_flash_attention_forward", "Block_0"),
    (GEMM, "aten::addmm", "Block_1"),
    (ELEMENTWISE, "aten::add", "Block_1"),
    ("argmax_reduce_kernel", "aten::argmax", "Sampler_0"),
]
OPS = [op for _, op, _ in MODEL]
NONE = [None] * len(MODEL)


def replay(rank, streams=1):
    trace = Trace(rank=rank, pid=rank).step(1, 1000, 1100).call("cudaGraphLaunch", 1000, 1005, args={"correlation": 9})
    for place, (kernel, _, _) in enumerate(MODEL):
        where = {"correlation": 9, "grid": [4, 1, 1]}
        trace.kernel(kernel, 1010 + 10 * place, 1018 + 10 * place, stream=place % streams, args=where)
    return trace


def record(trace, how, model=MODEL, start=0, rows=4):
    """`how` is eager, or a capture on CUDA or on ROCm, which names the kernel of each launch."""
    if how != "eager":
        trace.call("cudaStreamBeginCapture", start, start + 1).call("cudaStreamEndCapture", start + 95, start + 96)
    for place, (kernel, op, module) in enumerate(model):
        at = start + 2 + 10 * place
        trace.frame(f"nn.Module: {module}", at, at + 9).frame(f"model.py({place}): forward", at + 1, at + 8)
        trace.op(op, at + 2, at + 7, args={"Input Dims": [[rows, 8], [8, 16]], "Input type": ["float", "float"]})
        if how == "eager":
            trace.kernel(kernel, at + 5, at + 6, launch=at + 3, args={"grid": [rows, 1, 1]})
        else:
            named = {"kernel": kernel} if how == "rocm" else {}
            trace.call("cudaLaunchKernel", at + 3, at + 4, args={"correlation": 1000 + at} | named)
    return trace


OTHER_KERNEL = ("other_kernel", "aten::other", "Other_0")
# What was recorded, then the ops that the replay gets, and whether it gets shapes.
CASES = {
    "a capture on CUDA": (lambda t: record(t, "cuda"), OPS, True),
    "a capture on ROCm": (lambda t: record(t, "rocm"), OPS, True),
    "an eager run": (lambda t: record(t, "eager"), OPS, True),
    "an eager run with more around it": (lambda t: record(t, "eager", [MODEL[1], *MODEL, MODEL[1]]), OPS, True),
    "an eager run of another batch size": (lambda t: record(t, "eager", rows=8), OPS, False),
    "the eager run with the same grids": (lambda t: record(record(t, "eager", rows=8), "eager", start=100), OPS, True),
    "captures that differ only in shapes": (lambda t: record(record(t, "cuda"), "cuda", start=100, rows=8), OPS, False),
    "an eager run with one other kernel": (
        lambda t: record(t, "eager", [*MODEL[:5], OTHER_KERNEL]), [*OPS[:5], None], False,
    ),
    "captures that disagree on an op": (
        lambda t: record(record(t, "cuda"), "cuda", [*MODEL[:5], OTHER_KERNEL], start=100), [*OPS[:5], None], True,
    ),
    "a capture of another length": (lambda t: record(t, "cuda", MODEL[:5]), NONE, False),
    "a capture with its matmuls elsewhere": (lambda t: record(t, "cuda", MODEL[::-1]), NONE, False),
    "an eager run of another model": (lambda t: record(t, "eager", [MODEL[2], *[OTHER_KERNEL] * 5]), NONE, False),
    "a graph with branches": (lambda t: record(t, "cuda"), NONE, False),
}  # fmt: skip


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """One run, with a rank for each case."""
    folder = tmp_path_factory.mktemp("graphs")
    for rank, (case, (recorded, _, _)) in enumerate(CASES.items()):
        replay(rank, streams=2 if "branches" in case else 1).write(folder / "replay" / f"{rank}.json")
        recorded(Trace(rank=rank, pid=rank)).write(folder / "capture" / f"{rank}.json")
    with stepclock.load(folder / "replay", capture=folder / "capture") as run:
        yield run


@pytest.mark.parametrize(("rank", "case"), list(enumerate(CASES)), ids=list(CASES))
def test_what_a_replay_takes_from_a_recording(cases, rank, case):
    _, ops, has_shapes = CASES[case]
    found = cases.session.rows(
        "SELECT op, op_id FROM _matched_kernels JOIN _members USING (trace_id) WHERE rank = $rank ORDER BY start_ns",
        rank=rank,
    )

    assert [row["op"] for row in found] == ops
    assert (found[1]["op_id"] is not None) == has_shapes


def test_a_match_has_its_module_source_and_layer(cases):
    found = stepclock.sql(cases, "SELECT module, source, layer, grid FROM kernels WHERE rank = 0 ORDER BY start_ns")

    assert found.rows()[:4] == [
        ("Scale", "model.py(0): forward", None, [4, 1, 1]),
        ("Block", "model.py(1): forward", 0, [4, 1, 1]),
        ("Block", "model.py(2): forward", 0, [4, 1, 1]),
        ("Block", "model.py(3): forward", 1, [4, 1, 1]),
    ]


def test_the_report_says_how_much_matched(cases):
    found = stepclock.decompose.result(cases, by="op")
    matched = [op is not None for case, (_, ops, _) in CASES.items() for op in ops]

    assert found.graphs["share"] == 1
    assert found.graphs["matched_share"] == pytest.approx(sum(matched) / len(matched))
    assert "unmatched_graphs" in [warning.code for warning in found.warnings]


def test_only_ops_with_sure_shapes_have_a_roofline(cases):
    found = stepclock.roofline.result(cases, peak_tflops=100, peak_gb_s=1000)

    products = {row["rank"]: (row["flop"], row["time_ns"]) for row in found.rows if row["op"] == "aten::mm"}
    assert products == {rank: (2 * 4 * 8 * 16, 8000) for rank, case in enumerate(CASES.values()) if case[2]}
    assert {"unmatched_graphs", "graphs_without_shapes", "unchecked_shapes"} <= {w.code for w in found.warnings}


def test_an_eager_cycle_of_the_run_names_its_graph(tmp_path):
    record(Trace(rank=0, pid=0), "eager").step(0, 0, 100).write(tmp_path / "eager.json")
    replay(0).write(tmp_path / "graphed.json")

    assert stepclock.sql(tmp_path, "SELECT op FROM kernels ORDER BY cycle, start_ns")["op"].to_list() == OPS * 2


def test_an_eager_run_lines_up_with_its_graph(tmp_path):
    eager = record(Trace(rank=0, pid=1), "eager").step(1, 0, 100).write(tmp_path / "eager.json")
    graphed = replay(0).write(tmp_path / "graphed.json")

    matched = stepclock.diff.result(eager, graphed, by="shape", capture=eager)
    unmatched = stepclock.diff.result(eager, graphed, by="shape")

    times = {row["shape"]: (row["before_ns"], row["after_ns"]) for row in matched.rows if row["shape"]}
    assert times == {f"{op} [4,8] [8,16]": (1000, 8000) for op in OPS}
    assert [warning.code for warning in matched.warnings] == ["noise_unknown"]
    assert [warning.code for warning in unmatched.warnings] == ["unmatched_graphs", "noise_unknown"]


def test_the_empty_stand_in_for_places_has_the_same_columns(cases):
    real, empty = (cases.session.query(f"FROM {view} LIMIT 0") for view in ("_places", "_no_places"))

    assert catalog.definitions()["_no_places"].needs == []
    assert (real.columns, real.types) == (empty.columns, empty.types)


@pytest.mark.parametrize(("folder", "layers"), [("sglang-qwen3-8b-decode", 36), ("vllm-moe-decode", 24)])
def test_serving_traces_with_their_captures(shared, folder, layers):
    with stepclock.load(shared / "borrowed/serving" / folder) as run:
        share, found = stepclock.sql(
            run, "SELECT sum(dur_ns) FILTER (op IS NOT NULL) / sum(dur_ns), count(DISTINCT layer) FROM kernels"
        ).row(0)

    assert share > 0.9
    assert found == layers
