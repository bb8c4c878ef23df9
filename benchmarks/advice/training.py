"""Turns a job's settings into its step: a transformers model with random weights, trained or served on one device."""

import dataclasses
import gc
import itertools
from collections.abc import Callable
from contextlib import nullcontext

import feeds
import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.integrations.sdpa_attention import sdpa_attention_forward

# While it is captured or compiled, transformers passes SDPA a full mask, which takes slower kernels. It makes no mask
# for an implementation that it does not know, and these batches have no padding.
transformers.AttentionInterface.register("unmasked", sdpa_attention_forward)

HEADS = {
    "causal": transformers.AutoModelForCausalLM,
    "masked": transformers.AutoModelForMaskedLM,
    "seq2seq": transformers.AutoModelForSeq2SeqLM,
    "image": transformers.AutoModelForImageClassification,
}


@dataclasses.dataclass(frozen=True)
class Settings:
    """The defaults are a reasonable eager job."""

    head: str  # a key of HEADS
    config: dict  # for AutoConfig.for_model
    batch: int
    size: int  # tokens in a sequence, or pixels on an image's side
    train: bool = True
    precision: str = "autocast"  # to bf16, with float32 weights; or "bf16" weights, "tf32" or "fp32"
    attention: str | None = None  # transformers' attn_implementation; its default is SDPA
    sdpa_backend: str | None = None
    channels_last: bool = True
    adamw: dict = dataclasses.field(default_factory=lambda: {"fused": True})
    feed: Callable = feeds.resident
    workers: int = 8
    monitor: str | None = None  # "gradients", "activations" or "samples"
    read_monitor: bool = False  # with .item(), value by value
    checkpointing: bool = False
    empty_cache: bool = False
    collect_garbage: bool = False
    clip_foreach: bool | None = None  # how gradients are clipped, if they are
    fp8: bool = False  # needs torchao
    compile: str | None = None  # torch.compile's mode
    metric_lengths: range | None = None  # a metric is compiled for each of these shapes, one a step
    graph: bool = False
    stacks: bool = False  # in the profile


def build_model(job: Settings, device: str) -> torch.nn.Module:
    torch.backends.cuda.matmul.allow_tf32 = job.precision != "fp32"
    config = transformers.AutoConfig.for_model(**job.config)
    config.use_cache = False
    with torch.device(device):
        model = HEADS[job.head].from_config(config, attn_implementation=job.attention)
    if job.precision == "bf16":
        model.bfloat16()
    if job.channels_last:
        model.to(memory_format=torch.channels_last)
    if job.checkpointing:
        model.gradient_checkpointing_enable()
    if job.fp8:
        from torchao.float8 import convert_to_float8_training

        convert_to_float8_training(model)
    if job.compile:
        model.compile(mode=job.compile)
    return model.train(job.train)


def build_step(job: Settings, device: str) -> Callable[[], None]:
    model = build_model(job, device)
    batches = job.feed(job, device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, capturable=job.graph, **job.adamw)
    monitored = []
    lengths = itertools.cycle(job.metric_lengths or ())
    torch._dynamo.config.recompile_limit = 256
    metric = torch.compile(lambda tokens: tokens.float().log1p().mean(), backend="aot_eager", dynamic=False)

    def note(value: torch.Tensor) -> None:
        monitored.append(value.item() if job.read_monitor else value)

    if job.monitor == "activations":
        for module in model.modules():
            if isinstance(module, torch.nn.Linear):
                module.register_forward_hook(lambda _module, _inputs, output: note(output.detach().amax()))

    def forward(inputs: torch.Tensor, labels: torch.Tensor | None):
        backend = sdpa_kernel(getattr(SDPBackend, job.sdpa_backend)) if job.sdpa_backend else nullcontext()
        with backend, torch.autocast(device, torch.bfloat16, enabled=job.precision == "autocast"):
            return model(inputs, labels=labels)

    @torch.no_grad()
    def serve() -> None:
        inputs, _ = next(batches)
        forward(inputs, None)

    def train() -> None:
        monitored.clear()
        inputs, labels = next(batches)
        output = forward(inputs, labels)
        output.loss.backward()
        if job.monitor == "gradients":
            for parameter in model.parameters():
                note(parameter.grad.norm())
        if job.clip_foreach is not None:
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1, foreach=job.clip_foreach)
        optimizer.step()
        optimizer.zero_grad()
        if job.monitor == "samples":
            for predicted, label in zip(output.logits.argmax(-1), labels, strict=True):
                note(predicted == label)
        if job.metric_lengths:
            note(metric(inputs.flatten()[: next(lengths)].clone()))
        if job.empty_cache:
            torch.cuda.empty_cache()
        if job.collect_garbage:
            gc.collect()

    step = train if job.train else serve
    return captured(step) if job.graph else step


def captured(step: Callable[[], None]) -> Callable[[], None]:
    """The step as one CUDA graph."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    graph.step = step  # the graph reads the model's memory, so it must keep the model alive
    return graph.replay
