"""How each serving engine spells the remedies. The flags are those of vLLM 0.36 and SGLang 1.0."""

import re
from typing import NamedTuple


class Engine(NamedTuple):
    graphs: str
    graph_sizes: str  # where graphs are in use, but not for these steps
    whole_graphs: str  # where decoding replays graphs in pieces
    overlap: str
    fusing: str
    weights: str
    cache: str
    attention: str
    batch: str  # how to allow more requests in a step


VLLM = Engine(
    graphs="Drop --enforce-eager or cudagraph_mode NONE, and see that --max-cudagraph-capture-size reaches this batch.",
    graph_sizes="Raise --max-cudagraph-capture-size to the tokens of these steps.",
    whole_graphs="vLLM does if cudagraph_mode and the attention backend allow it, and a captured size lies between "
    "this batch and --max-num-seqs: make that a multiple of 8.",
    overlap="In vLLM that is --async-scheduling, which is now the default unless a feature turns it off.",
    fusing="vLLM compiles the model unless --enforce-eager is given.",
    weights="Serve an FP8 checkpoint, or give --quantization fp8_per_tensor (fp8 in older releases).",
    cache="Give --kv-cache-dtype fp8.",
    attention="Try another --attention-backend.",
    batch="If requests are waiting, raise --max-num-seqs.",
)
_SGLANG = Engine(
    graphs="Drop --disable-decode-cuda-graph, and see that --cuda-graph-max-bs-decode reaches this batch. In older "
    "releases they are --disable-cuda-graph and --cuda-graph-max-bs.",
    graph_sizes="Raise --cuda-graph-max-bs-decode (--cuda-graph-max-bs in older releases) or "
    "--cuda-graph-max-bs-prefill.",
    whole_graphs="See that --cuda-graph-max-bs-decode reaches this batch, and that decoding keeps its full graphs.",
    overlap="SGLang does, unless --disable-overlap-schedule is given or a feature turns it off.",
    fusing="Try --enable-torch-compile.",
    weights="Serve an FP8 checkpoint, or give --quantization fp8.",
    cache="Give --kv-cache-dtype fp8_e4m3.",
    attention="Try another --attention-backend.",
    batch="If requests are waiting, raise --max-running-requests.",
)
_TENSORRT_LLM = Engine(
    graphs="Give cuda_graph_config a max_batch_size that reaches this batch, with enable_padding.",
    graph_sizes="Raise cuda_graph_config's max_batch_size, with enable_padding. Those graphs are for decoding.",
    whole_graphs="Give cuda_graph_config a max_batch_size that reaches this batch, with enable_padding.",
    overlap="TensorRT-LLM does, unless disable_overlap_scheduler is set.",
    fusing="Try torch_compile_config.",
    weights="Serve an FP8 checkpoint.",
    cache="Set kv_cache_config's dtype to fp8.",
    attention="Try another attn_backend.",
    batch="If requests are waiting, raise max_batch_size.",
)
SCRIPT = Engine(
    graphs='In transformers, generate(cache_implementation="static") does so for decoding. Elsewhere, use '
    'torch.compile(model, mode="reduce-overhead") with a cache of fixed size.',
    graph_sizes="Pad their inputs to a few fixed shapes, and capture those too.",
    whole_graphs="That needs a cache of fixed size, and no graph break in attention.",
    overlap="In a loop of your own, feed each token back on the GPU, and read it on the host a step later.",
    fusing='torch.compile does that. In transformers, generate(cache_implementation="static") compiles decoding.',
    weights="Load an FP8 checkpoint, or quantise the linear layers with torchao.",
    cache="That needs attention kernels that read FP8, as vLLM and SGLang have.",
    attention="Try another attention kernel, such as cuDNN's or FlashAttention 3.",
    batch="Pass more prompts at once.",
)
_BY_MARKER = {r"execute_": VLLM, r"step\[": _SGLANG, r"\[Executor\]": _TENSORRT_LLM}


def engine_of(marker: str | None, *, has_sglang_ops: bool) -> Engine:
    """Some builds of SGLang write vLLM's markers."""
    if has_sglang_ops:
        return _SGLANG
    return next((engine for start, engine in _BY_MARKER.items() if re.match(start, marker or "")), SCRIPT)
