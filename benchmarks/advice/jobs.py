"""The jobs, by set and by mistake.

Constants were set on `fit`, on `host`, whose jobs the host bounds, and on `more`, which has the other fixes.
`check` and `final` were held out. `more/fp8` needs torchao.
"""

from dataclasses import replace
from typing import NamedTuple

import feeds
from models import bert, convnet, decoder, gpt2, t5, vit
from training import Settings


class Job(NamedTuple):
    mistake: str
    fix: str | None
    before: Settings
    after: Settings | None


def change(mistake, fix, wrong, right=None):
    """Makes jobs that have the `wrong` settings before the fix, and the `right` ones or the defaults after it."""

    def job(model, batch, size, **shared):
        settings = Settings(*model, batch, size, **shared)
        return Job(mistake, fix, replace(settings, **wrong), replace(settings, **(right or {})))

    return job


def misaligned(model, batch, size, **padded):
    before = Settings(*model, batch, size)
    [(side, length)] = padded.items()
    after = replace(before, config=before.config | padded)
    return Job(f"{side} is {before.config[side]:,}", f"padded to {length:,}", before, after)


eager_attention = change("transformers' eager attention", "SDPA", {"attention": "eager"})
pageable = change(
    "each batch is copied from pageable memory",
    "pinned memory, prefetched on a side stream",
    {"feed": feeds.pageable},
    {"feed": feeds.prefetched},
)
no_workers = change("the DataLoader has no workers", "8 workers", {"workers": 0})
uncompiled = change("eager pointwise chains", "torch.compile", {}, {"compile": "default"})
uncompiled_small = change("a small batch, run eagerly", "torch.compile with graphs", {}, {"compile": "reduce-overhead"})
no_graph = change("a small batch, launched eagerly", "one CUDA graph", {}, {"graph": True})
nchw = change("NCHW convolutions under autocast", "channels_last", {"channels_last": False})
looped_adamw = change("AdamW(foreach=False)", "AdamW(fused=True)", {"adamw": {"foreach": False}})
item_calls = change("values are checked with .item()", "the same checks with no .item()", {"read_monitor": True})
no_tf32 = change("float32 matmuls with TF32 off", "TF32 on", {"precision": "fp32"}, {"precision": "tf32"})
no_autocast = change("TF32 matmuls", "bf16 autocast", {"precision": "tf32"})
flash = change(
    "SDPA's flash backend", "cuDNN's", {"sdpa_backend": "FLASH_ATTENTION"}, {"sdpa_backend": "CUDNN_ATTENTION"}
)
checkpointed = change("every layer is checkpointed", "no checkpointing", {"checkpointing": True})
emptied_cache = change("empty_cache() each step", "no such call", {"empty_cache": True})
masking = change("transformers looks for packed sequences", "attention without masks", {}, {"attention": "unmasked"})
collected = change("gc.collect() each step", "no such call", {"collect_garbage": True})
clipped_singly = change(
    "clip_grad_norm_(foreach=False)", "foreach=True", {"clip_foreach": False}, {"clip_foreach": True}
)
recompiled = change(
    "a compiled metric meets a new shape each step",
    "one shape",
    {"metric_lengths": range(100, 350)},
    {"metric_lengths": range(100, 101)},
)
no_fp8 = change("bf16 products", "torchao's FP8", {}, {"fp8": True})

COMPILED = {"precision": "bf16", "attention": "unmasked", "compile": "default"}
TUNED = Settings(*decoder("llama", 3072, 4, 8192, 24, 8), 8, 2048, **COMPILED)
SERVED = {"train": False, "precision": "bf16", "attention": "unmasked"}
WIDE_RESNET = convnet("resnet", layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[128, 256, 512, 1024])

SETS = {
    "fit": {
        "alignment": misaligned(bert(768, 12, vocabulary=30_522), 32, 512, vocab_size=30_528),
        "attention": eager_attention(gpt2(1024, 8), 8, 1024),
        "copies": pageable(vit(512, 12), 192, 224),
        "data": no_workers(convnet("resnet"), 160, 192, feed=feeds.AugmentedImages.feed),
        "fusion": uncompiled(decoder("qwen3", 1024, 6, 3072, 8, 4), 8, 2048),
        "graph": no_graph(bert(768, 12), 8, 128, **SERVED),
        "layout": nchw(convnet("resnet"), 128, 224),
        "optimizer": looped_adamw(gpt2(1600, 8), 4, 1024),
        "syncs": item_calls(bert(1024, 12), 24, 512, monitor="gradients"),
        "tf32": no_tf32(bert(768, 12), 12, 512),
    },
    "check": {
        "alignment": misaligned(decoder("llama", 1024, 8, 2730, 16), 8, 2048, intermediate_size=2752),
        "attention": eager_attention(vit(768, 12, pixels=384), 36, 384),
        "copies": pageable(convnet("resnet"), 128, 288, train=False),
        "data": no_workers(bert(768, 8), 40, 512, feed=feeds.TokenizedText.feed),
        "fusion": uncompiled(gpt2(1280, 6), 24, 512),
        "graph": no_graph(vit(1024, 24), 16, 224, **SERVED),
        "layout": nchw(convnet("regnet"), 128, 224),
        "optimizer": looped_adamw(decoder("llama", 3072, 4, 8192, 24, 8), 2, 1024),
        "syncs": item_calls(decoder("mistral", 1536, 8, 4096, 12, 4), 8, 1024, monitor="activations"),
        "tf32": no_tf32(vit(768, 12), 48, 224),
    },
    "final": {
        "alignment": misaligned(decoder("mistral", 1280, 6, 3584, 10, 2, 32_001), 12, 1024, vocab_size=32_064),
        "attention": eager_attention(decoder("qwen2", 1536, 6, 8960, 12, 2), 4, 2048),
        "copies": pageable(convnet("convnext"), 160, 192),
        "data": no_workers(vit(1024, 12), 64, 224, feed=feeds.CompressedImages.feed),
        "fusion": uncompiled(decoder("gemma", 2048, 4, 8192, 16, 4), 8, 1024),
        "graph": no_graph(convnet("resnet"), 48, 160),
        "layout": nchw(WIDE_RESNET, 512, 128),
        "optimizer": looped_adamw(t5(2048, 4, 5120), 16, 256),
        "syncs": item_calls(vit(768, 8, pixels=128), 384, 128, monitor="samples"),
        "tf32": no_tf32(decoder("llama", 1024, 4, 2816, 16), 2, 4096),
    },
    "host": {
        "graph-bert": no_graph(bert(512, 8), 8, 128, attention="unmasked"),
        "graph-vit": no_graph(vit(384, 12), 8, 224, attention="unmasked"),
        "graph-llama": no_graph(decoder("llama", 2048, 12, 5632, 16, 4), 1, 64, **SERVED),
        "graph-convnext": no_graph(convnet("convnext"), 4, 224, train=False),
        "graph-compiled": uncompiled_small(gpt2(512, 4), 4, 256, attention="unmasked"),
        "fusion-llama": uncompiled(decoder("llama", 512, 4, 1408, 8), 4, 256, attention="unmasked"),
        "fusion-qwen": uncompiled(decoder("qwen3", 1024, 6, 3072, 8, 4), 2, 128, **SERVED),
        "fusion-t5": uncompiled(t5(2048, 4, 5120), 16, 256, adamw={"foreach": False}),
    },
    "more": {
        "bf16": no_autocast(decoder("llama", 1536, 6, 4096, 12), 8, 1024),
        "old_attention": flash(decoder("llama", 2048, 4, 5632, 16), 2, 8192, precision="bf16"),
        "recompute": checkpointed(decoder("qwen2", 2048, 8, 5632, 16, 4), 4, 2048, precision="bf16"),
        "allocator": emptied_cache(vit(768, 12), 128, 224),
        "gc": collected(gpt2(1024, 12), 8, 1024),
        "gc-stacks": collected(bert(1024, 12), 24, 512, stacks=True),
        "compile": recompiled(bert(768, 12), 16, 512),
        "around_optimizer": clipped_singly(bert(512, 24), 8, 128, attention="unmasked"),
        "around_optimizer-large": clipped_singly(bert(1024, 24), 8, 512, attention="unmasked"),
        "fp8": no_fp8(decoder("llama", 4096, 2, 14336, 32, 8), 8, 2048, **COMPILED),
        "syncs-packing": masking(decoder("mistral", 1536, 8, 4096, 12, 4), 8, 1024, monitor="activations"),
        "tuned": Job("none: compiled, in bf16, with a fused optimizer", None, TUNED, None),
    },
}
