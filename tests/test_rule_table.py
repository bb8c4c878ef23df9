"""The rule table by itself, applied with plain DuckDB.

Both fixtures hold real kernel names, some cut short, with model-labelled classes. kernel-names.jsonl gives a bucket;
kernel-names-categories.jsonl, gathered from public source code and profiles, gives a category too.
"""

import json
import re
from collections import namedtuple
from importlib.resources import files
from pathlib import Path

import duckdb
import pytest

Rule = namedtuple("Rule", "priority rule bucket category kind name_pattern unless_pattern op_pattern")
Work = namedtuple("Work", "name ops kind", defaults=[(), "kernel"])

# The work that one rule matches.
MATCHES = """
    SELECT position FROM work
    WHERE coalesce(kind = $kind, kind <> 'host')
        AND coalesce(regexp_matches(name, $name_pattern), true)
        AND NOT coalesce(regexp_matches(name, $unless_pattern), false)
        AND ($op_pattern IS NULL OR len([op FOR op IN ops IF regexp_matches(op, $op_pattern)]) > 0)
"""

GEMM = "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNT"
ADD = "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>"
INDEX_PUT = "void at::native::index_elementwise_kernel<128, 4, at::native::index_put_kernel_impl<OpaqueType<2>>>"
SEND_RECV = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"
FOREACH = "void at::native::(anonymous namespace)::multi_tensor_apply_kernel"
SDPA = "aten::scaled_dot_product_attention"
HANDWRITTEN = "stepclock::unfused_attention"
OPTIMIZER = "Optimizer.step#AdamW.step"

EXAMPLES = [
    # Copies and memsets.
    (Work("Memcpy PtoP (Device -> Device)", kind="memcpy"), "peer_copy"),
    (Work("Memcpy HtoD (Pinned -> Device)", kind="memcpy"), "copy_to_device"),
    (Work("Memcpy DtoH (Device -> Pageable)", kind="memcpy"), "copy_to_host"),
    (Work("Memcpy HtoH (Pinned -> Pinned)", kind="memcpy"), "memcpy"),
    (Work("MEMORY_COPY_HOST_TO_DEVICE"), "copy_to_device"),
    # Everything that an attention call launches is attention...
    (Work(GEMM, [SDPA, "aten::_scaled_dot_product_attention_math", "aten::bmm"]), "unfused_attention_op"),
    (Work(ADD, [SDPA, "aten::_scaled_dot_product_flash_attention"]), "fused_attention_op"),
    (Work(ADD, ["FlashAttnVarlenFuncBackward"]), "fused_attention_op"),
    (Work(ADD, ["RingFlashAttnFunc", "flash_attn::_flash_attn_forward"]), "fused_attention_op"),
    (Work(ADD, ["FusedAttnFuncBackward"]), "fused_attention_op"),
    (Work(ADD, ["xformers::efficient_attention_forward_ck"]), "fused_attention_op"),
    (Work(ADD, ["vllm::unified_attention_with_output"]), "fused_attention_op"),
    (Work(GEMM, [HANDWRITTEN]), "handwritten_attention"),
    (Work("triton_per_fused__softmax_1", [HANDWRITTEN]), "inductor_handwritten_attention"),
    (Work("aten::matmul", [HANDWRITTEN], "host"), "host_handwritten_attention"),
    # ...except comm, memory, cache writes and projections.
    (Work(SEND_RECV, [SDPA]), "send_recv"),
    (Work("Memcpy DtoD (Device -> Device)", [SDPA], "memcpy"), "copy_on_device"),
    (Work("Memset (Device)", [SDPA], "memset"), "memset"),
    (Work("__amd_rocclr_copyBuffer", [SDPA]), "runtime_copy_kernel"),
    (Work("void vllm::reshape_and_cache_flash_kernel", ["vllm::unified_attention_with_output"]), "kv_cache"),
    (Work(ADD, ["vllm::unified_attention", "_C_cache_ops::convert_fp8"]), "kv_cache_op"),
    (Work(INDEX_PUT, ["sglang::unified_attention_with_output"]), "index"),
    (Work(GEMM, ["vllm::unified_mla_attention_with_output"]), "gemm"),
    # The module or ring schedule around attention is not an attention call.
    (Work(ADD, ["RingFlashAttnFunc"]), "elementwise"),
    (Work(ADD, ["AttnFuncWithCPAndKVP2P"]), "elementwise"),
    (Work(ADD, ["nn.Module: LlamaAttention_0", "attention"]), "elementwise"),
    (Work(GEMM, ["aten::_native_multi_head_attention"]), "gemm"),
    # Names from vLLM and SGLang that hold another family's word.
    (Work("_gemma_rmsnorm_kernel"), "norm"),
    (Work("_grouped_gemma_rmsnorm_kernel"), "norm"),
    (Work("void vllm::silu_mul_fp8_quant_deep_gemm_kernel<4224, 1024>"), "activation"),
    (Work("_fwd_kernel_expand_to_masked_slab"), "expert_layout"),
    (Work("void sm100::prefill::fused_norm_rope_attn_rope_cast_fwd::core_attn::fwd_kernel<Params>"), "flash_mla"),
    (Work("(anonymous namespace)::direct_dcp_kv_gather_multimem_kernel"), "collective"),
    # Ops that tell more than the kernel's name.
    (Work(ADD, ["aten::cross_entropy_loss"]), "loss_op"),
    (Work(ADD, ["aten::rms_norm"]), "norm_op"),
    (Work(ADD, ["aten::embedding_backward"]), "embedding_op"),
    (Work(ADD, ["aten::convolution"]), "convolution_op"),
    (Work(ADD, ["aten::relu_"]), "activation_op"),
    (Work(ADD, [OPTIMIZER]), "optimizer_step"),
    (Work(GEMM, [OPTIMIZER]), "gemm"),
    (Work(SEND_RECV, [OPTIMIZER]), "send_recv"),
    (Work(GEMM, ["aten::_grouped_mm"]), "expert_gemm_op"),
    (Work(FOREACH, ["aten::_foreach_copy_"]), "foreach_copy_op"),
    (Work(FOREACH, [OPTIMIZER, "aten::_foreach_copy_"]), "optimizer_step"),
    (Work("void cudnn::ops::nchwToNhwcKernel<float, float>", ["aten::convolution"]), "layout_conversion"),
    # Names.
    (Work(FOREACH + "<at::native::CopyFunctor<long, long, 2, 1, 1>>"), "foreach_copy"),
    (Work("void tensorTransformGeneric<float, float, float, true, false, false>"), "layout_conversion"),
    (Work("void fft2d_r2c_32x32<float, false, 5u, true>(float2*, cudnn::reduced_divisor)"), "convolution"),
    (Work("void DSE::regular_fft_pad<0, 1, 128, 16, 32, 1, float, float, float2>"), "convolution"),
    (Work("_matmul_ogs_NNT_bf16xbf16xmxfp4_16x128x256x1_swiglu"), "expert_gemm"),
    (Work("void deep_gemm::sm90_fp8_gemm_1d2d_impl<4096u, 7168u, (deep_gemm::GemmType)2>"), "expert_gemm"),
    (Work("void deep_gemm::sm90_fp8_gemm_1d2d_impl<4096u, 7168u, (deep_gemm::GemmType)0>"), "gemm"),
    (Work("void cutlass::device_kernel<dpsk::grouped_gemm::cuda::m_grouped_fp8_ptp128c::GemmKernel>"), "expert_gemm"),
    (Work("void cutlass::device_kernel<dpsk::grouped_gemm::cuda::fp8_ptp128c::GemmKernel>"), "gemm"),
    (Work("sage_fwd"), "sage_attention"),
    (Work("sage_quant_v_kernel"), "quantize"),
    (Work("triton_for_fused_0"), "inductor_foreach"),
    (Work("triton_red_fused__log_softmax__to_copy_11"), "inductor_loss"),
    (Work("triton_per_fused__softmax_1"), "inductor_softmax"),
    (Work("void at::native::nll_loss_forward_reduce_cuda_kernel_2d<float, float, long>"), "loss"),
    # XLA, whose scopes stand in for ops.
    (Work("fusion_7", ["jit(step)/jvp(layer_0)/te_fused_attn_forward_ffi"]), "fused_attention_scope"),
    (Work("fusion_7", ["jit(step)/jvp(layer_0)/mlp/dot_general"]), "xla_product_scope"),
    (Work("fusion_7"), "xla_fusion"),
    (Work("loop_select_subtract_fusion_3"), "xla_pointwise"),
    (Work("wrapped_convert"), "xla_pointwise"),
    (Work("gemm_fusion_dot_21"), "gemm"),
    # llama.cpp.
    (Work("void mm_ids_helper<8>(int const*, int*)"), "ggml_expert_matmul"),
    (Work("void mul_mat_q<(ggml_type)12, 128, false>(char const*, int const*)"), "ggml_matmul"),
    (Work("void soft_max_f32<true, 256, 256, float>(float const*)"), "ggml_softmax"),
    (Work("void norm_f32<1024>(float const*, float*)"), "ggml_norm"),
    (Work("void k_get_rows_float<float, float>(float const*, int const*)"), "ggml_rows"),
    (Work("void cpy_scalar<&(void cpy_1_scalar<float, float>(char const*, char*))>(char const*)"), "ggml_copy"),
    (Work("void k_bin_bcast<&(op_add(float, float)), float, float, float>(float const*)"), "ggml_pointwise"),
    (Work("argmax_f32(float const*, int*, long)"), "ggml_reduce"),
    (Work("void ssm_conv_f32<true, true, 128ul, 4ul>(float const*)"), "recurrent"),
    # A job without a GPU.
    (Work("gloo:all_reduce", kind="host"), "host_all_reduce"),
    (Work("gloo:all_gather", kind="host"), "host_all_gather"),
    (Work("c10d::_reduce_scatter_base_", kind="host"), "host_reduce_scatter"),
    (Work("gloo:all_to_all", kind="host"), "host_all_to_all"),
    (Work("gloo:broadcast", kind="host"), "host_broadcast"),
    (Work("gloo:reduce", kind="host"), "host_reduce_to_root"),
    (Work("gloo:recvAnySource", kind="host"), "host_send_recv"),
    (Work("gloo:barrier", [OPTIMIZER], "host"), "host_collective"),
    (Work("aten::_scaled_dot_product_flash_attention_for_cpu_backward", kind="host"), "host_attention"),
    (Work("aten::_scaled_dot_product_attention_math", kind="host"), "host_unfused_attention"),
    (Work("aten::bmm", [SDPA], "host"), "host_attention_op"),
    (Work("aten::to", kind="host"), "host_copy"),
    (Work("aten::zero_", kind="host"), "host_fill"),
    (Work("aten::_grouped_mm", kind="host"), "host_expert_gemm"),
    (Work("aten::linear", kind="host"), "host_gemm"),
    (Work("aten::conv2d", kind="host"), "host_convolution"),
    (Work("aten::cross_entropy_loss", kind="host"), "host_loss"),
    (Work("aten::native_layer_norm_backward", kind="host"), "host_norm"),
    (Work("aten::silu", kind="host"), "host_activation"),
    (Work("aten::softmax", kind="host"), "host_softmax"),
    (Work("aten::embedding", kind="host"), "host_embedding"),
    (Work("aten::mul_", [OPTIMIZER], "host"), "host_optimizer_step"),
    (Work("aten::index_select", kind="host"), "host_index"),
    (Work("aten::reshape", kind="host"), "host_layout"),
    (Work("aten::mean", kind="host"), "host_reduce"),
    (Work("aten::mul_", kind="host"), "host_elementwise"),
    (Work("aten::upsample_linear1d", kind="host"), "host_catch_all"),
]


def labelled(fixture):
    lines = (Path(__file__).parent / "fixtures" / fixture).read_text().splitlines()
    return [json.loads(line) for line in lines]


WITH_BUCKET = labelled("kernel-names.jsonl")
WITH_CATEGORY = labelled("kernel-names-categories.jsonl")


@pytest.fixture(scope="module")
def rules():
    folder = files("stepclock") / "queries" / "rules" / "work"
    selects = [f"({file.read_text()})" for file in folder.iterdir() if file.name.endswith(".sql")]
    table = duckdb.connect().sql(" UNION ALL ".join(selects) + " ORDER BY priority")
    assert tuple(table.columns) == Rule._fields
    return [Rule(*row) for row in table.fetchall()]


def classify(rules, work):
    """The first rule that matches each piece of work."""
    rows = [{"position": position, **piece._asdict()} for position, piece in enumerate(work)]
    shape = [{"position": "INTEGER", "name": "VARCHAR", "ops": ["VARCHAR"], "kind": "VARCHAR"}]
    connection = duckdb.connect()
    connection.execute(
        "CREATE TABLE work AS SELECT unnest(from_json(?, ?), max_depth := 2)", [json.dumps(rows), json.dumps(shape)]
    )
    first = {}
    for rule in rules:
        fields = {field: getattr(rule, field) for field in ("kind", "name_pattern", "unless_pattern", "op_pattern")}
        for (position,) in connection.execute(MATCHES, fields).fetchall():
            first.setdefault(position, rule)
    return [first[position] for position in range(len(work))]


def test_priorities_and_names_are_unique(rules):
    assert len({rule.priority for rule in rules}) == len({rule.rule for rule in rules}) == len(rules)
    assert rules[0].priority >= 100
    assert all(re.fullmatch("[a-z_]+", rule.rule) for rule in rules)


def test_every_rule_has_a_bucket_a_category_and_a_known_kind(rules):
    assert {rule.bucket for rule in rules} == {"attention", "compute", "comm", "memory"}
    assert {rule.kind for rule in rules} == {"kernel", "memcpy", "memset", "host", None}
    assert all(rule.category for rule in rules)


def test_a_catch_all_ends_the_gpu_rules_and_the_host_rules(rules):
    assert [rule.rule for rule in rules if rule.kind != "host"][-1] == "catch_all"
    assert [rule.rule for rule in rules if rule.kind == "host"][-1] == "host_catch_all"


def test_an_op_moves_time_only_from_compute_to_attention(rules):
    work = [Work(row["name"]) for row in WITH_BUCKET + WITH_CATEGORY]
    by_name = classify(rules, work)
    moves = set()
    for op in [SDPA, "FlashAttnFunc", "_C_cache_ops::convert_fp8", "aten::cross_entropy_loss", OPTIMIZER]:
        under_op = classify(rules, [piece._replace(ops=[op]) for piece in work])
        moves |= {(before.bucket, after.bucket) for before, after in zip(by_name, under_op, strict=True)}
    assert {(before, after) for before, after in moves if before != after} == {("compute", "attention")}


def test_real_names_get_their_bucket(rules):
    found = classify(rules, [Work(row["name"]) for row in WITH_BUCKET])
    wrong = [(row, rule.rule) for row, rule in zip(WITH_BUCKET, found, strict=True) if row["bucket"] != rule.bucket]
    assert len(wrong) <= len(WITH_BUCKET) / 100, wrong


def test_real_names_get_their_category(rules):
    found = classify(rules, [Work(row["name"]) for row in WITH_CATEGORY])
    classed = [
        {"bucket": rule.bucket, "category": rule.category, "name": row["name"]}
        for row, rule in zip(WITH_CATEGORY, found, strict=True)
    ]
    assert classed == WITH_CATEGORY


def test_examples_get_their_rule(rules):
    work = [example for example, _ in EXAMPLES]
    assert [(example, rule.rule) for example, rule in zip(work, classify(rules, work), strict=True)] == EXAMPLES


def test_every_rule_wins_some_example(rules):
    work = [Work(row["name"]) for row in WITH_BUCKET + WITH_CATEGORY] + [example for example, _ in EXAMPLES]
    assert {rule.rule for rule in rules} - {rule.rule for rule in classify(rules, work)} == set()
