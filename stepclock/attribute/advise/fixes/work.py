"""Fixes that change the GPU's work."""

from stepclock.attribute.advise.fixes.fix import Evidence, Fix, Words
from stepclock.render.text import ms, size

_PADDED_TO = 64  # 8 would do for alignment; 64 also fills the tensor cores' tiles
_MASKS = "Compiled whole, a transformers model gives attention a mask, which slows it"
_BY_LAYER = "Fuse them: call layer.compile() on each of the model's layers, and compile the loss function."
# The remedy and the caution, by the `detail` of small_kernels.sql.
_COMPILING = {
    None: ("Fuse them with model = torch.compile(model), or compile the model's blocks one by one.", ""),
    "whole": (
        "Fuse them with model = torch.compile(model). The prediction counts what that costs attention.",
        f" {_MASKS}. Compiling each layer and the loss by themselves avoids it, for a step "
        "nearer the low end of the range.",
    ),
    "unknown": (
        "Fuse them: compile each of the model's layers, and its loss.",
        f" {_MASKS}; the high end of the range counts that.",
    ),
    "by_layer": (_BY_LAYER, f" {_MASKS} by as much as fusing saves."),
    "unpriced": (_BY_LAYER, f" {_MASKS} where it is fused."),
}


def _fp32_matmul(found: Evidence) -> Words:
    lines = {
        "torch.backends.cudnn.allow_tf32 = True"
        if place.detail == "conv"
        else 'torch.set_float32_matmul_precision("high")'
        for place in found.places
    }
    return Words(
        "Matrix products run in fp32, without the tensor cores",
        found.takes("fp32 kernels"),
        f"Turn TF32 on, at the top of the script: {'; '.join(sorted(lines))}.",
        "It changes numerics: inputs keep 10 bits of mantissa, and sums stay in fp32.",
    )


def _bf16(found: Evidence) -> Words:
    return Words(
        "The model runs in 32 bits",
        found.takes("float products, attention kernels and activations"),
        'Run the forward pass under torch.autocast("cuda", dtype=torch.bfloat16).',
        "It changes numerics: check that the loss follows the same curve.",
    )


def _fp8(found: Evidence) -> Words:
    return Words(
        "Large matrix products could run in FP8",
        found.takes("16-bit products with no side under 1,024"),
        "Convert the linear layers with torchao's convert_to_float8_training, or Transformer Engine, and compile them."
        if found.is_training
        else "Serve a checkpoint that is quantised to FP8.",
        "It changes numerics: check the model's quality.",
    )


def _misaligned_gemm(found: Evidence) -> Words:
    remedy = f"Pad the sides of these products to multiples of {_PADDED_TO}. record_shapes=True would name them."
    if found.largest.detail:
        what, side = found.largest.detail.split()
        remedy = f"Pad the {what} from {int(side):,} to {-(-int(side) // _PADDED_TO) * _PADDED_TO:,}."
        if what == "vocabulary":
            remedy += f" In transformers: model.resize_token_embeddings(pad_to_multiple_of={_PADDED_TO})."
    return Words(
        "A side of a matrix product is no multiple of 8",
        found.takes("misaligned products"),
        remedy,
        "Checkpoints need the same padding.",
    )


def _conv_layout(found: Evidence) -> Words:
    return Words(
        "Convolutions run with their channels first",
        found.takes("layout conversions and channels-first norms"),
        "Give the model and its input .to(memory_format=torch.channels_last).",
    )


def _unfused_attention(found: Evidence) -> Words:
    return Words(
        "Attention runs unfused",
        found.takes("kernels of attention"),
        'Call F.scaled_dot_product_attention or, in transformers, set attn_implementation="sdpa". If the model calls '
        "it already, its math backend was chosen: torch.nn.attention.sdpa_kernel with a fused one says why.",
        "The attention weights are then not returned.",
    )


def _old_attention(found: Evidence) -> Words:
    return Words(
        "Attention runs kernels made for older GPUs",
        found.takes("FlashAttention 2 or memory-efficient kernels"),
        "Run the model under sdpa_kernel(SDPBackend.CUDNN_ATTENTION), or use FlashAttention 3 or 4.",
    )


def _small_kernels(found: Evidence) -> Words:
    moved = f" and move {size(moved_bytes)}" if (moved_bytes := found.largest.bytes) else ""
    largest = f". In the costliest kind of chain, {found.largest.count:,.0f} take {ms(found.largest.time_ns)} ms{moved}"
    remedy, caution = _COMPILING[found.largest.detail]
    return Words(
        "Pointwise ops, norms and casts run unfused",
        found.takes("kernels in chains") + (largest if len(found.places) > 1 else ""),
        remedy,
        f"Shapes that change are compiled again.{caution}",
    )


def _around_optimizer(found: Evidence) -> Words:
    return Words(
        "Gradients are checked, cast or scaled one by one",
        found.takes("kernels between the backward pass and the update"),
        "Treat all tensors in one call, with the torch._foreach_ ops or clip_grad_norm_(…, foreach=True).",
    )


def _unfused_optimizer(found: Evidence) -> Words:
    name = (found.largest.place or "").removeprefix("Optimizer.step#").removesuffix(".step")
    if name in ("Adam", "AdamW", "SGD"):
        remedy = f"Make it torch.optim.{name}(…, fused=True)."
    else:
        remedy = "Use a fused one, such as AdamW(…, fused=True), or call torch.compile(optimizer.step)."
    return Words("The optimizer is not fused", found.takes("kernels of its update"), remedy)


def _recompute(found: Evidence) -> Words:
    return Words(
        "The forward pass is recomputed",
        found.takes("recomputed kernels"),
        "Turn activation checkpointing off. Checkpointing only some layers saves that share.",
        "It needs memory for all activations: `stepclock memory` shows today's peak.",
    )


def _copies(found: Evidence) -> Words:
    moved = f" for {size(total)}" if (total := sum(place.bytes or 0 for place in found.places)) else ""
    pin = "Pin the host's tensors (pin_memory=True), and copy" if found.largest.detail == "pageable" else "Copy"
    return Words(
        "Copies between host and GPU hold up the work",
        found.takes("copies") + moved,
        f"{pin} with non_blocking=True on a second stream, a step ahead.",
        "It needs GPU memory for one more batch.",
    )


FIXES = (
    Fix("fp32_matmul", _fp32_matmul, "roofline"),
    Fix("bf16", _bf16, "roofline", doubt=1.4),
    Fix("fp8", _fp8, "roofline", doubt=1.25, is_option=True),
    Fix("misaligned_gemm", _misaligned_gemm, "kernels"),
    Fix("conv_layout", _conv_layout, "decompose --by category", ("layout",), doubt=1.5),
    Fix("unfused_attention", _unfused_attention, "decompose --by category", ("unfused",), doubt=2),
    Fix("old_attention", _old_attention, "kernels", ("attention",)),
    Fix("small_kernels", _small_kernels, "decompose --by category", doubt=1.8, host_doubt=0.4),
    Fix("around_optimizer", _around_optimizer, "decompose --by phase", ("optimizer",)),
    Fix("unfused_optimizer", _unfused_optimizer, "decompose --by category", ("optimizer",), doubt=1.4),
    Fix("recompute", _recompute, "decompose --by phase", ("recompute",), on_cpu=True),
    Fix("copies", _copies, "kernels", ("host_to_device", "device_to_host"), doubt=2),
)
