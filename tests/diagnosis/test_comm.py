"""`comm`: sizes, matching across ranks, waiting and parallelism."""

import pytest
from tracekit import ALL_REDUCE, GEMM, SEND_RECV, Trace, collective

import stepclock

MIB = 2**20


def write_ranks(folder, traces):
    for rank, trace in enumerate(traces):
        trace.write(folder / f"{rank}.json")
    return folder


def test_time_is_waiting_for_the_last_rank_and_then_transfer(tmp_path):
    traces = []
    for rank, (arrival, clock) in enumerate([(1000, 0), (1300, 5_000_000), (1900, 70_000), (1100, 0)]):
        trace = Trace(rank, 4).kernel(GEMM, clock + 1000, clock + 1200)
        args = collective("allreduce", 500_000, 500_000, [0, 1, 2, 3])
        traces.append(trace.kernel(ALL_REDUCE, clock + arrival, clock + 2000, stream=9, args=args))

    with stepclock.load(write_ranks(tmp_path, traces)) as source:
        (row,) = stepclock.comm(source).to_dicts()
        offsets = stepclock.sql(source, "SELECT offset_ns // 1000 FROM clock_offsets ORDER BY rank").to_series()

    assert offsets.to_list() == [0, 5_000_000, 70_000, 0]
    assert (row["collective"], row["group_size"], row["bytes"], row["calls"]) == ("all_reduce", 4, 1_000_000, 4)
    assert (row["total_ns"], row["wait_ns"], row["exposed_ns"]) == (2_700_000, 2_300_000, 2_400_000)
    assert (row["exposed_wait_ns"], row["algbw_gb_s"], row["busbw_gb_s"]) == (2_000_000, 10, 15)


def test_clocks_align_through_a_chain_of_sub_groups(tmp_path):
    traces = []
    for rank, clock in enumerate([0, 100, 2000, 30_000]):
        row, column = [rank // 2 * 2, rank // 2 * 2 + 1], [rank % 2, rank % 2 + 2]
        trace = Trace(rank, 4)
        for end, name, ranks in [(200, "tp", row), (400, "dp", column)]:
            args = collective("allreduce", 8, 8, ranks, name=f"{name}{ranks[0]}", description=f"mesh_{name}")
            trace.kernel(ALL_REDUCE, clock + end - 50 + 10 * rank, clock + end, args=args)
        traces.append(trace)

    with stepclock.load(write_ranks(tmp_path, traces)) as source:
        offsets = stepclock.sql(source, "SELECT offset_ns // 1000, reference_rank FROM clock_offsets ORDER BY rank")
        waits = stepclock.comm(source).sort("group_name")["parallelism", "wait_ns"]

    assert offsets.rows() == [(0, 0), (100, 0), (2000, 0), (30_000, 0)]
    assert waits.rows() == [("dp", 20_000), ("dp", 20_000), ("tp", 10_000), ("tp", 10_000)]


@pytest.mark.parametrize(("numbered", "matched"), [(True, 2), (False, 0)])
def test_a_rank_that_missed_a_call_is_matched_by_sequence_number_or_not_at_all(tmp_path, numbered, matched):
    traces = [Trace(0, 2), Trace(1, 2)]
    for rank, sequence in [(0, 7), (0, 8), (1, 8)]:
        args = collective("allreduce", 8, 8, [0, 1]) | ({"Seq": sequence} if numbered else {})
        traces[rank].kernel(ALL_REDUCE, 100 * sequence + 10 * rank, 100 * sequence + 50, args=args)

    assert stepclock.comm(write_ranks(tmp_path, traces))["calls", "matched_calls"].rows() == [(3, matched)]


def test_kernels_without_arguments_count_and_say_what_is_missing(tmp_path, report):
    traces = [Trace(rank, 2).kernel(ALL_REDUCE, 100 + 30 * rank, 200) for rank in range(2)]

    document = report("comm", write_ranks(tmp_path, traces))

    (row,) = document["rows"]
    assert (row["collective"], row["calls"], row["exposed_ns"], row["wait_ns"]) == ("all_reduce", 2, 170_000, 30_000)
    assert (row["bytes"], row["group_size"], row["parallelism"], row["busbw_gb_s"]) == (None, None, None, None)
    assert "record_shapes=True" in document["warnings"][-1]


def test_an_old_trace_gives_name_and_size_in_its_annotation(tmp_path):
    shapes = {"Input Dims": [[4, 256]], "Input type": ["c10::Half"]}
    trace = (
        Trace().span("user_annotation", "nccl:all_to_all", 90, 99, args=shapes).kernel(SEND_RECV, 100, 200, launch=95)
    )
    assert stepclock.comm(trace.write(tmp_path))["collective", "bytes"].rows() == [("all_to_all", 2048)]


def transfer(trace, operation, peer, at, end, ranks=(0, 1)):
    """A batch of one, as batch_isend_irecv makes it: the arguments are on the host only."""
    args = collective(operation, MIB, MIB, list(ranks))
    trace.op(
        "record_param_comms", at - 20, at - 15, args=args | {"Dst Rank" if operation == "send" else "Src Rank": peer}
    )
    return trace.kernel(SEND_RECV, at, end, launch=at - 10)


def test_a_peer_is_a_rank_of_the_job_and_not_a_place_in_its_group(tmp_path):
    stages = (1, 3, 5, 7)
    sender = transfer(Trace(1, 8), "send", 3, 500, 550, stages)
    receiver = transfer(Trace(3, 8), "recv", 1, 100, 550, stages)

    rows = stepclock.comm(write_ranks(tmp_path, [sender, receiver]))["collective", "matched_calls", "wait_ns"].rows()

    assert rows == [("recv", 1, 400_000), ("send", 1, 0)]


def test_a_pipelines_waiting_is_its_bubble(tmp_path, cli):
    first, last = Trace(0, 2).step(1, 0, 2100), Trace(1, 2).step(1, 0, 2100)
    transfer(first.kernel(GEMM, 100, 500, launch=50), "send", 1, 500, 550)
    transfer(last, "recv", 0, 100, 550).op("aten::mm", 540, 545)
    last.backward("MmBackward0", 545, 560, forward_start=540).kernel(GEMM, 550, 1500, launch=548, tid=2)
    transfer(last, "send", 0, 1500, 1550)
    transfer(first, "recv", 1, 550, 1550)

    rows = stepclock.comm(write_ranks(tmp_path, [first, last]))[
        "collective", "parallelism", "bytes", "bubble_ns"
    ].rows()

    assert rows == [("recv", "pp", 2 * MIB, 1_350_000), ("send", "pp", 2 * MIB, 0)]
    assert "Pipeline bubble: 0.675 ms" in cli("comm", tmp_path).stdout


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("mesh_dp_shard_cp", "dp"),
        ("DATA_PARALLEL_GROUP_WITH_CP", "dp"),
        ("TENSOR_MODEL_PARALLEL_GROUP", "tp"),
        ("EXPERT_TENSOR_PARALLEL_GROUP", "tp"),
        ("EXPERT_MODEL_PARALLEL_GROUP", "ep"),
        ("PIPELINE_MODEL_PARALLEL_GROUP", "pp"),
        ("mesh_cp", "cp"),
        ("TENSOR_AND_DATA_PARALLEL_GROUP", None),
        ("EXPERT_TENSOR_MODEL_PIPELINE_PARALLEL_GROUP", None),
        ("HYBRID_DP_CP_GROUP_4", "cp"),
        ("dcp:device", "cp"),
        ("pcp:device", "cp"),
        ("mesh_sp", "cp"),
        ("default_pg", None),
        ("output_step", None),
    ],
)
@pytest.mark.slow_variants
def test_a_groups_name_tells_its_parallelism(tmp_path, description, expected):
    trace = Trace().kernel(ALL_REDUCE, 100, 200, args=collective("allreduce", 8, 8, [0, 1], description=description))
    assert stepclock.comm(trace.write(tmp_path))["parallelism"].to_list() == [expected]


@pytest.fixture(scope="module")
def unnamed(tmp_path_factory):
    trace = Trace(0, 8)
    for place, ranks in enumerate([[0, 1], [0, 2, 4, 6]], 1):
        trace.kernel(
            ALL_REDUCE, 100 * place, 100 * place + 60 - place, args=collective("allreduce", 8, 8, ranks, str(place))
        )
    return trace.write(tmp_path_factory.mktemp("unnamed"))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--layout", "tp=2,dp=4"], ["tp", "dp"]),
        (["--layout", "dp=4,tp=2"], [None, None]),
        (["--group", "2=EP"], [None, "ep"]),
    ],
)
def test_the_user_can_name_groups(unnamed, report, flags, expected):
    assert [row["parallelism"] for row in report("comm", unnamed, *flags)["rows"]] == expected


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--layout", "tp=2,dp=2"], 1, "the job has 8"),
        (["--layout", "tp=two"], 2, "not a valid integer"),
        (["--group", "9=tp"], 1, "no call is in a group named '9'"),
        (["--group", "1=xp"], 1, "one of dp, tp"),
        (["--group", "tp"], 2, "NAME=KIND"),
    ],
)
def test_bad_names_are_refused(unnamed, cli, flags, status, message):
    assert message in cli("comm", unnamed, *flags, status=status).stderr


def test_each_planted_collective_has_its_bytes_group_and_bus_factor(shared):
    rows = stepclock.comm(shared / "traces/captured/collectives").to_dicts()
    found = {
        (row["collective"], row["group_size"], row["bytes"] // MIB, round(row["busbw_gb_s"] / row["algbw_gb_s"], 6))
        for row in rows
    }
    assert found == {
        ("all_reduce", 4, 2, 1.5),
        ("all_reduce", 2, 2, 1),
        ("all_gather", 4, 8, 0.75),
        ("reduce_scatter", 4, 8, 0.75),
        ("all_to_all", 4, 2, 0.75),
        ("broadcast", 4, 2, 1),
        ("send_recv", 4, 2, 1),
    }
    assert all(row["matched_calls"] == row["calls"] and row["parallelism"] is None for row in rows)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("captured/mesh", {("all_gather", "dp"), ("reduce_scatter", "dp"), ("all_reduce", "tp")}),
        ("captured/ring-plain", {("send_recv", "cp")}),
        ("public/deepseek-v3-train", {("all_to_all", "ep")}),
    ],
)
def test_parallelism_of_real_jobs(shared, name, expected):
    assert set(stepclock.comm(shared / "traces" / name)["collective", "parallelism"].rows()) == expected
