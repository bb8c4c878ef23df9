"""The batch of each step, from markers or from the ops of a loop that generates text."""

import pytest
from serving.kit import server, vllm
from tracekit import GEMM, Trace

import stepclock

MARKERS = {
    "execute_new_2_cached_0": ("prefill", 2, None, None),
    "execute_new_0_cached_3": ("decode", 3, 3, None),
    "execute_new_1_cached_3": ("mixed", 4, None, None),
    "execute_context_2(512)_generation_0(0)": ("prefill", 2, 512, None),
    "execute_context_0(0)_generation_8(32)": ("decode", 8, 32, None),
    "execute_context_10(500)_generation_7(7)": ("mixed", 17, 507, None),
    "execute_7_context_1(sq5sk8sqsq25sqsk40)_generation_2(sq2sk90sqsq2sqsk90)": ("mixed", 3, 7, 98),
    "step[DECODE bs=64]": ("decode", 64, 64, None),
    "step[DECODE bs=2 g_sqsq=2 g_sqsk=30 g_sk=30]": ("decode", 2, 2, 30),
    "step[EXTEND bs=2 toks=12]": ("prefill", 2, 12, None),
    "step[EXTEND bs=2 toks=12 c_sq=12 c_sqsq=80 c_sqsk=120 c_sk=20 forward_id=9]": ("prefill", 2, 12, 20),
    "step[MIXED bs=5]": ("mixed", 5, None, None),
    "step[MIXED bs=2 c=1 g=1 c_sq=5 c_sk=8 c_sqsq=25 c_sqsk=40 g_sq=1 g_sk=12 g_sqsq=1 g_sqsk=12]": ("mixed", 2, 6, 20),
    "step[TARGET_VERIFY bs=8]": ("decode", 8, None, None),
    "step[VERIFY bs=8 g_sq=32 g_sqsq=128 g_sqsk=3200 g_sk=800]": ("decode", 8, 32, 832),  # without the new ones
    "step[DRAFT_LOOP raw_bs=5 bs=8 topk=1]": ("decode", 5, None, None),
    "step[IDLE bs=0]": (None, None, None, None),
    "[Executor] _forward_step: 0 ctx reqs, 10 gen reqs": ("decode", 10, 10, None),
    "[Executor] _forward_step 65: 1 ctx reqs, 0 gen reqs": ("prefill", 1, None, None),
    "[Executor] _forward_step 66: 10 ctx reqs, 700 ctx tokens, 20 gen reqs": ("mixed", 30, 720, None),
}


def batches(source, columns="kind, requests, tokens, kv_tokens", **options):
    return stepclock.sql(source, f"SELECT {columns} FROM steps ORDER BY step", **options).rows()


def test_each_server_s_markers(tmp_path):
    found = batches(server([(label, 100) for label in MARKERS]).write(tmp_path))
    assert dict(zip(MARKERS, found, strict=True)) == MARKERS


def test_draft_passes_belong_to_the_iteration_that_they_serve(tmp_path):
    labels = ["EXTEND bs=1 toks=9", "DRAFT bs=1 toks=9", "DRAFT bs=1", "DRAFT bs=1", "VERIFY bs=1"]
    labels += ["DRAFT_EXTEND_V2 bs=1", "DRAFT bs=1"]
    path = server([(f"step[{label}]", 100) for label in labels]).write(tmp_path)
    assert batches(path, "kind, pass, iteration") == [
        ("prefill", None, 1),
        ("prefill", "draft", 1),
        ("decode", "draft", 5),
        ("decode", "draft", 5),
        ("decode", "verify", 5),
        ("decode", "draft", 5),
        ("decode", "draft", None),
    ]
    assert stepclock.decompose(path, by="step", steps="verify")["step"].to_list() == [5]


def test_a_plain_marker_catches_up_if_its_range_says_so(tmp_path):
    labels = ["DRAFT bs=1", "VERIFY bs=1", "DRAFT bs=1", "EXTEND bs=1 toks=9"]
    trace = server([(f"step[{label}]", 100) for label in labels]).annotation("draft_extend", 1199, 1300)
    assert batches(trace.write(tmp_path), "iteration") == [(2,), (2,), (2,), (4,)]


def test_both_servers_verify_the_same_pairs(tmp_path):
    """Two requests of 10 tokens verify 4 more. Those see 11, 12, 13 and 14 keys."""
    labels = [
        "execute_8_context_0(sq0sk0sqsq0sqsk0)_generation_2(sq8sk28sqsq32sqsk112)",
        "step[VERIFY bs=2 g_sq=8 g_sqsq=32 g_sqsk=80 g_sk=20]",
    ]
    path = server([(label, 100) for label in labels]).write(tmp_path)
    assert stepclock.sql(path, "SELECT kv_tokens, decode_pairs FROM _label_batches").rows() == [(28, 100)] * 2


@pytest.mark.parametrize(("work_us", "kinds"), [(1, ["decode"] * 2), (90, ["decode", None, "decode"])])
def test_an_empty_batch_is_a_step_only_if_it_runs_the_model(tmp_path, work_us, kinds):
    path = server([(vllm(1), 100), (vllm(), work_us), (vllm(1), 100)]).write(tmp_path)
    assert batches(path, "step, kind") == list(enumerate(kinds, 1))


def test_steps_of_another_kind_are_no_wait_for_requests(tmp_path):
    path = server([(vllm(1), 100), (vllm(prompt=9), 9000), (vllm(1), 100)]).write(tmp_path)
    assert stepclock.decompose.result(path, steps="decode").warnings == []


def test_a_kind_chooses_other_steps_on_each_rank(tmp_path, cli):
    server([(vllm(prompt=9), 900), (vllm(1), 100), (vllm(1), 300)], rank=0, world_size=2).write(tmp_path / "0.json")
    server([(vllm(1), 100), (vllm(prompt=9), 700), (vllm(1), 100)], rank=1, world_size=2).write(tmp_path / "1.json")

    def chosen(steps):
        return stepclock.decompose(tmp_path, steps=steps).select("steps", "wall_ns").rows()

    assert chosen("decode") == [(2, 400_000), (2, 200_000)]
    assert chosen(" Prefill, mixed") == [(1, 900_000), (1, 700_000)]
    assert chosen("decode,1:2") == [(1, 100_000), (1, 100_000)]
    assert stepclock.kernels(tmp_path, steps="prefill")["total_ns"].sum() == 1_600_000
    assert "their kinds are decode, prefill" in cli("idle", tmp_path, "--steps", "mixed", status=1).stderr
    assert "the kinds prefill, decode" in cli("idle", tmp_path, "--steps", "decoding", status=2).stderr


def generation(texts, *, shapes=True, appends=True, marks=False):
    """Each text is its batch, its prompt's length and its passes. A pass takes 100 µs, and texts are 5 ms apart."""
    trace, now = Trace(), 1000

    def op(name, args=None):
        nonlocal now
        trace.op(name, now, now + 8, args=args).kernel(GEMM, now + 2, now + 9, launch=now + 1)
        now += 10

    for batch, prompt, passes in texts:
        op("aten::ones"), op("aten::isin")
        for number in range(passes):
            ids = {"Input Dims": [[256, 64], [batch, 1 if number else prompt]]} if shapes else None
            if marks:
                trace.step(number + 1, now, now + 100)
            op("aten::embedding", ids), op("aten::embedding")  # of tokens and of positions
            for name in ["aten::linear", "aten::topk", "aten::linear", "aten::mul", "aten::add"]:
                op(name)
            if not number and not marks:
                trace.op("aten::tril", now - 9, now - 8)
            op("aten::argmax"), op("aten::cat" if appends else "aten::eq"), op("aten::any")
        now += 5000
    return trace


def test_generate_has_steps_without_markers(tmp_path):
    path = generation([(4, 10, 3), (2, 7, 2)]).write(tmp_path)
    assert batches(path, "kind, requests, tokens, kv_tokens, kernels, wall_ns // 1000") == [
        ("prefill", 4, 40, 40, 10, 99),
        ("decode", 4, 4, 44, 10, 100),
        ("decode", 4, 4, 48, 10, 100),
        ("prefill", 2, 14, 14, 10, 99),
        ("decode", 2, 2, 16, 10, 100),
    ]


def test_without_shapes_the_kinds_are_still_found(tmp_path):
    path = generation([(4, 10, 4), (2, 7, 3)], shapes=False).write(tmp_path)
    kinds = ["prefill", "decode", "decode", "decode", "prefill", "decode", "decode"]
    assert batches(path, "kind, requests") == [(kind, None) for kind in kinds]


@pytest.mark.parametrize("shapes", [True, False])
def test_a_loop_that_only_classifies_generates_nothing(tmp_path, shapes):
    path = generation([(4, 10, 1)] * 4, shapes=shapes, appends=False).write(tmp_path)
    assert set(batches(path, "source, kind")) == {("inferred", None)}


def test_a_profiler_step_around_each_pass_takes_its_batch(tmp_path):
    path = generation([(4, 10, 2)], marks=True).write(tmp_path)
    assert batches(path, "source, kind, kv_tokens") == [("profiler", "prefill", 40), ("profiler", "decode", 44)]


def test_a_recorded_generate_call(shared):
    found = batches(shared / "recorded/workloads/generate")
    assert found == [("prefill", 4, 4096, 4096), *(("decode", 4, 4, 4 * (1024 + n)) for n in range(1, 12))]


def test_older_vllm_markers_own_up_to_the_chunks_that_they_hide(tmp_path):
    def warned(*labels):
        report = stepclock.serving.result(server([(label, 100) for label in labels]).write(tmp_path))
        return "hidden_chunks" in [warning.code for warning in report.warnings]

    assert warned("execute_new_1_cached_3", "execute_new_0_cached_4")
    assert not warned("execute_new_0_cached_4", "execute_new_0_cached_4")
