"""Real recordings, against a separate plain reader and against what was planted in them."""

import gzip
import json

import pytest
from conftest import SHARED
from formats.nsightkit import EXAMPLES, Export, rows

import stepclock

_REFERENCE = SHARED / "other-formats.json"
REFERENCE = json.loads(_REFERENCE.read_text()) if _REFERENCE.is_file() else {}


@pytest.mark.parametrize("name", REFERENCE)
def test_each_devices_window_is_that_of_the_plain_reader(shared, name):
    """That reader counts XLA's memsets among its kernels."""
    kernels = """SELECT count(*) FROM _events JOIN _files USING (trace_id)
        WHERE cat = 'kernel' OR (cat = 'memset' AND format = 'jax') GROUP BY trace_id, device"""
    expected = REFERENCE[name]["devices"].values()
    with stepclock.load(shared / name, window="gpu") as run:
        found = stepclock.decompose(run).select("wall_ns", "idle_ns", "comm_ns").rows()
        counts = run.session.column(kernels)

    assert sorted(found) == sorted((row["wall_ns"], row["idle_ns"], row["exposed_comm_ns"]) for row in expected)
    assert sorted(counts) == sorted(row["kernels"] for row in expected if row["kernels"])


def test_a_real_recording_reads_the_same_in_the_tables_of_rocpd(shared, tmp_path):
    """Its JSON is moved into the columns that rocprofv3 fills. There an agent goes by its node, and not its handle."""
    source = shared / "borrowed/formats/rocprof-json"
    (process,) = json.loads(gzip.decompress((source / "908_results.json.gz").read_bytes()))["rocprofiler-sdk-tool"]
    database, pid = Export(), process["metadata"]["pid"]
    database.tables.clear()

    def add(table, **row):
        database.add(f"rocpd_{table}_0000_aaaa", **row)

    add("info_process", id=pid, pid=pid)
    nodes = {agent["id"]["handle"]: agent["node_id"] for agent in process["agents"]}
    for agent in process["agents"]:
        about = {"type_index": agent["logical_node_type_id"], "product_name": agent["product_name"]}
        add("info_agent", id=agent["node_id"], type={1: "CPU", 2: "GPU"}[agent["type"]], **about)
    for symbol in process["kernel_symbols"]:
        add("info_kernel_symbol", id=symbol["kernel_id"], display_name=symbol["formatted_kernel_name"])
    for number, record in enumerate(process["buffer_records"]["kernel_dispatch"], 1):
        info = record["dispatch_info"]
        add("event", id=number, stack_id=record["correlation_id"]["internal"])
        where = {"pid": pid, "agent_id": nodes[info["agent_id"]["handle"]], "stream_id": record["stream_id"]["handle"]}
        times = {"start": record["start_timestamp"], "end": record["end_timestamp"]}
        add("kernel_dispatch", id=info["dispatch_id"], kernel_id=info["kernel_id"], event_id=number, **where, **times)

    query = "SELECT device, stream, name, start_ns, dur_ns FROM kernels ORDER BY ALL"
    found = rows(database.write(tmp_path / "908_results.db"), query)
    assert len(found) == 43_915 and found == rows(source, query)


def test_one_job_under_two_profilers_agrees(shared):
    query = "SELECT count(*), avg(wall_ns), avg(attention_ns), avg(compute_ns) FROM steps"
    (nsight,), (torch,) = (rows(shared / "recorded" / folder / "twin", query) for folder in ("nsys", "workloads"))
    assert nsight[0] == 3 and nsight == pytest.approx(torch, rel=0.03)


def test_the_ops_of_emit_nvtx_cost_what_torch_profilers_do(shared):
    query = "SELECT phase, dtype, count(*), sum(flop) FROM roofline_calls WHERE kind = 'gemm' GROUP BY ALL ORDER BY ALL"
    found = rows(shared / "recorded/nsys/twin-ops", query)
    assert len(found) > 1 and found == rows(shared / "recorded/workloads/twin", query)


def test_jax_steps_take_what_they_do_without_the_profiler(shared):
    truth = json.loads((shared / "recorded/jax/truth.json").read_text())["attention-cudnn"]
    steps = rows(shared / "recorded/jax/attention-cudnn", "SELECT wall_ns / 1e6, attention_ns / 1e6 FROM steps")

    assert [wall for wall, _ in steps] == pytest.approx([truth["unprofiled_step_ms"]] * truth["steps"], rel=0.03)
    assert all(2 < attention < 3 for _, attention in steps)


def test_the_rank_that_sleeps_is_named_and_collectives_have_bandwidths():
    with stepclock.load(EXAMPLES / "nsight") as run:
        assert stepclock.stragglers(run).filter("straggler")["rank"].to_list() == [1]
        assert rows(run, "SELECT count(*), count(bytes), count(busbw_gb_s) FROM collectives") == [(24, 24, 24)]
