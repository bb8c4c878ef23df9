"""Remedies for jobs that do not run on PyTorch, in whose terms the fixes are written."""

from typing import Literal

from stepclock.attribute.analysis import Analysis

Framework = Literal["torch", "jax", "other"]

_ANY_FRAMEWORK = {
    "fp32_matmul": "Let the products use TF32, or keep their inputs in 16 bits.",
    "bf16": "Compute in bfloat16.",
    "fp8": "Run the linear layers in FP8.",
    "conv_layout": "Keep the tensors with their channels last (NHWC).",
    "unfused_attention": "Turn on a fused kernel for attention, such as FlashAttention or cuDNN's.",
    "old_attention": "Use cuDNN's attention, or FlashAttention 3 or 4.",
    "unfused_optimizer": "Update all the parameters in one fused kernel.",
    "copies": "Copy from pinned memory on a second stream, a step ahead.",
    "data_loading": "Prepare the batches in the background.",
    "sync": "Wait for the GPU only where the host needs a result.",
    "launch": "Capture them in a CUDA graph, and replay that.",
    "allocator": "Allocate the buffers once, and keep them.",
    "compile": "If these were the job's first steps, profile later ones.",
    "host": "Shorten the code in those pauses, or run it while the GPU has work. The saving is for all of it.",
    "exposed_comm": "Run it on a stream of its own, and wait for it only where its result is needed.",
}
_JAX = {
    "fp32_matmul": 'Leave jax_default_matmul_precision at its default, or set it to "tensorfloat32".',
    "unfused_attention": 'Call jax.nn.dot_product_attention(…, implementation="cudnn").',
    "sync": "Read results, and call block_until_ready(), only once every few steps.",
    "launch": "Put the whole step under one jax.jit, with XLA's command buffers on.",
    "compile": "If these were the job's first steps, profile later ones. Else JAX_LOG_COMPILES=1 names the cause.",
    "exposed_comm": "Add xla_gpu_enable_latency_hiding_scheduler=true to XLA's flags.",
}
REMEDIES: dict[Framework, dict[str, str]] = {"torch": {}, "jax": _ANY_FRAMEWORK | _JAX, "other": _ANY_FRAMEWORK}


def framework_of(analysis: Analysis) -> Framework:
    if analysis.format == "jax":
        return "jax"
    if analysis.step_source == "serving":  # whose engines have remedies of their own
        return "torch"
    runs_torch = "SELECT bool_or(_is_eager(name) OR _is_inductors(name)) FROM _classes"
    return "torch" if analysis.format == "kineto" or analysis.session.column(runs_torch)[0] else "other"
