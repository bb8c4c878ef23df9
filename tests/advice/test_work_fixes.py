"""The fixes that change kernels: when each applies, and the step that it gives."""

import pytest
from loopkit import advice, predicted_us
from pytest import approx
from tracekit import ELEMENTWISE, GEMM, Trace

import stepclock

SQUARES = [[4096, 4096]] * 2  # their product is 137 GFLOP
FP32_GEMM = "sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize128x128x8"
TF32_GEMM = "sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_tilesize128x128x32"
CONV = "sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc"
TO_NHWC = "void cudnn::engines_precompiled::nchwToNhwcKernel<__nv_bfloat16>"
VECTOR = [[1 << 26]] * 2  # an op on two of these moves 403 MB, which takes an H100 about 135 µs


def test_a_tuned_job_is_told_so(tmp_path, cli):
    assert predicted_us(lambda loop: loop.run(10_000), tmp_path) == {}
    assert "nothing worth over 2%" in cli("advise", tmp_path).stdout


def test_fp32_products_go_at_the_rate_of_tf32(tmp_path):
    result = advice(lambda loop: loop.run(2700, FP32_GEMM, dims=SQUARES, dtype="float"), tmp_path)
    (found,) = result.findings
    assert found.finding == "fp32_matmul" and "set_float32_matmul_precision" in found.remedy
    assert 280 < found.predicted_ns / 1000 < 460  # between 495 TFLOP/s, the peak, and 300
    assert found.low_ns < found.predicted_ns < found.high_ns and "numerics" in found.caution
    assert [option.finding for option in result.options] == ["bf16"]


def test_tf32_is_advised_bf16_and_not_tf32(tmp_path):
    def step(loop):
        loop.run(450, TF32_GEMM, dims=SQUARES, dtype="float")
        loop.run(5, FP32_GEMM, dims=[[64, 1], [1, 1024]], dtype="float")  # RoPE's angles, which never use TF32

    assert list(predicted_us(step, tmp_path)) == ["bf16"]


@pytest.mark.parametrize(("kernel", "advised"), [(FP32_GEMM, ["fp32_matmul"]), ("implicit_convolve_sgemm<__half>", [])])
def test_without_shapes_the_kernels_name_tells_its_precision(tmp_path, kernel, advised):
    assert list(predicted_us(lambda loop: loop.run(2700, kernel), tmp_path)) == advised


def test_fp8_is_only_an_option(tmp_path):
    result = advice(lambda loop: loop.run(1600, dims=[[8192, 8192]] * 2), tmp_path)
    assert (result.findings, [option.finding for option in result.options]) == ([], ["fp8"])


def test_no_precision_is_judged_on_an_unknown_gpu(tmp_path):
    result = advice(lambda loop: loop.run(2700, FP32_GEMM, dims=SQUARES, dtype="float"), tmp_path, gpu="Acme 9")
    assert (result.findings, [warning.code for warning in result.warnings]) == ([], ["unknown_gpu"])


def test_the_side_to_pad_is_the_vocabulary_and_not_an_odd_number_of_tokens(tmp_path):
    def step(loop):
        loop.run(10, "indexSelectLargeIndex", "aten::embedding", [[50_257, 768], [4099]])
        loop.run(4000, "cutlass_80_tensorop_bf16_s16816gemm_bf16_tn_align1", dims=[[4099, 768], [768, 50_257]])
        loop.run(2000, "cutlass_80_tensorop_bf16_s16816gemm_bf16_tn_align1", dims=[[4096, 50_257], [50_257, 768]])

    found = advice(step, tmp_path).findings[0]
    assert found.finding == "misaligned_gemm" and "Pad the vocabulary from 50,257 to 50,304." in found.remedy


def test_an_odd_side_at_full_speed_is_left_alone(tmp_path):
    assert predicted_us(lambda loop: loop.run(200, dims=[[4099, 4096], [4096, 4096]]), tmp_path) == {}


def test_layout_conversions_go(tmp_path):
    def step(loop):
        loop.run(3000, TO_NHWC, "aten::cudnn_convolution").run(5000, CONV, "aten::cudnn_convolution")

    assert predicted_us(step, tmp_path) == {"conv_layout": approx(5000, rel=0.01)}


@pytest.mark.parametrize(("gpu", "capability", "step_us"), [("H100 80GB HBM3", 9, [1000]), ("A100-SXM4-80GB", 8, [])])
def test_flash_attention_2_is_old_only_on_a_newer_gpu(tmp_path, gpu, capability, step_us):
    properties = [{"id": 0, "name": f"NVIDIA {gpu}", "computeMajor": capability, "computeMinor": 0}]
    found = predicted_us(
        lambda loop: loop.run(1700, "flash_fwd_kernel", "flash"), tmp_path, deviceProperties=properties
    )
    assert list(found.values()) == approx(step_us, rel=0.01)


def chain(loop, kernel=ELEMENTWISE):
    loop.run(1000)
    for op in ("aten::mul", "aten::add") * 5:
        loop.run(140, kernel, op, VECTOR)


def test_a_fused_chain_takes_as_long_as_its_largest_kernel(tmp_path):
    (found,) = advice(chain, tmp_path).findings
    assert (found.finding, found.predicted_ns / 1000) == ("small_kernels", approx(1000 + 140, rel=0.02))
    (place,) = found.places
    assert (place.place.split(": ")[-1], place.count, place.bytes) == ("add mul", 10, 10 * 3 * 2 << 26)


def test_a_compiled_job_is_not_advised_to_compile(tmp_path):
    def step(loop):
        chain(loop)
        loop.run(800, "triton_poi_fused_add_mul_0", "triton_poi_fused_add_mul_0")

    assert predicted_us(step, tmp_path) == {}


@pytest.mark.parametrize(
    ("attention_us", "step_us", "remedy"), [(100, 1142 + 340, "torch.compile"), (1000, 1142 + 1000, "layer")]
)
def test_compiling_transformers_whole_costs_attention_a_mask(tmp_path, attention_us, step_us, remedy):
    def step(loop):
        began = loop.host
        loop.run(2, "void at::native::tensor_kernel_scan_innermost_dim", "aten::diff")
        op = "aten::_scaled_dot_product_cudnn_attention"
        loop.run(attention_us, "cudnn_generated_fort_native_sdpa_sm90_flash_fprop", op, [[1, 8, 512, 64]] * 3)
        shapes = next(event["args"] for event in loop.trace.events if event["name"] == op and event["ts"] > began)
        shapes["Input Dims"] += [[]] * 4
        shapes["Input type"] += ["", "Scalar", "Scalar", "Scalar"]
        shapes["Concrete Inputs"] = ["", "", "", "", "True", "0.", "True"]
        chain(loop)

    (found,) = advice(step, tmp_path).findings
    assert found.predicted_ns / 1000 == approx(step_us, rel=0.02) and remedy in found.remedy


@pytest.mark.parametrize(
    ("kernel", "step_us"),
    [
        ("void at::native::vectorized_elementwise_kernel<4, addcdiv_cuda_kernel>", [2000 + 1000 * 7 / 4 * 1.1]),
        ("FusedAdamMathFunctor", []),
    ],
)
def test_a_fused_update_is_priced_from_the_last_kernel_of_an_unfused_one(tmp_path, kernel, step_us):
    def step(loop):
        loop.run(2000)
        began = loop.host
        loop.run(3000, ELEMENTWISE, "aten::lerp_").run(1000, kernel, "aten::addcdiv_")
        loop.trace.annotation("Optimizer.step#AdamW.step", began, loop.host)

    found = [fix for fix in advice(step, tmp_path).findings if fix.finding == "unfused_optimizer"]
    assert [fix.predicted_ns / 1000 for fix in found] == approx(step_us, rel=0.01)
    assert all("torch.optim.AdamW(…, fused=True)" in fix.remedy for fix in found)


@pytest.mark.parametrize(
    ("copy", "expected"),
    [("Memcpy HtoD (Pageable -> Device)", {"copies": approx(5000, rel=0.01)}), ("Memcpy DtoD (Device -> Device)", {})],
)
def test_only_copies_from_the_host_can_be_hidden(tmp_path, copy, expected):
    def step(loop):
        loop.run(3000, copy, "aten::copy_", cat="gpu_memcpy", args={"bytes": 30_000_000}).run(5000)

    assert predicted_us(step, tmp_path) == expected


def test_fusing_does_not_remove_the_long_gaps_of_a_trace_without_launches(tmp_path):
    trace = Trace().kernel(GEMM, 1000, 2000)
    for start in (2000, 2200, 52_400, 52_600):
        trace.kernel(ELEMENTWISE, start, start + 200)
    assert stepclock.advise(trace.write(tmp_path), window="gpu").is_empty()
