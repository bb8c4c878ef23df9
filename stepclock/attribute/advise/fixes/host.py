"""Fixes that change what the host does."""

from stepclock.attribute.advise.fixes.fix import Evidence, Fix, Words
from stepclock.render.text import ms


def _data_loading(found: Evidence) -> Words:
    where = found.largest.place or ""
    if "SingleProcess" in where:
        remedy = (
            "The DataLoader has no workers. Give it num_workers=8, pin_memory=True, and copy with non_blocking=True."
        )
    elif "MultiProcessing" in where:
        remedy = (
            "The DataLoader's workers fall behind. Add more, make each sample cheaper, or read from faster storage."
        )
    else:
        remedy = "Prepare batches in the background, as a DataLoader with num_workers and pin_memory=True does."
    return Words(
        "The GPU waits for data",
        f"The host spends {ms(found.time_ns)} ms in {where}",
        remedy,
        "Workers need CPU cores and host memory.",
    )


def _sync(found: Evidence) -> Words:
    where, caution = found.largest.place or "", ""
    if found.largest.detail == "packing" and len(found.places) == 1:
        remedy = (
            'transformers skips it for attention that it does not know: AttentionInterface.register("unmasked", '
            'sdpa_attention_forward), with attn_implementation="unmasked".'
        )
        caution = "Attention then gets no mask, which is wrong for padding, packed sequences or a sliding window."
    elif where.endswith("DeviceSynchronize"):
        remedy = "Remove torch.cuda.synchronize() from the loop, unless it is there for the profile alone."
    else:
        remedy = (
            "Keep the values on the GPU (torch.where for an `if`, a tensor for a running sum), and read them once "
            'every few steps. torch.cuda.set_sync_debug_mode("warn") shows each line that syncs.'
        )
    times = {0: "now and then", 1: "once", 2: "twice"}.get(round(found.count), f"{found.count:,.0f} times")
    evidence = f"The host waits for the GPU {times}, {'longest ' * (round(found.count) > 1)}in {where}"
    return Words("Syncs empty the GPU's queue", evidence, remedy, caution)


def _launch(found: Evidence) -> Words:
    kernels = f"{found.count:,.0f} kernels that a graph could hold"
    return Words(
        "The GPU waits between launches",
        f"Under the profiler the host takes {ms(found.time_ns)} ms to launch {kernels}",
        'Replay them as a CUDA graph: torch.compile(model, mode="reduce-overhead"), or torch.cuda.graph.',
        "Shapes must stay the same, syncs must stay outside the graph, and it keeps its own memory.",
    )


def _allocator(found: Evidence) -> Words:
    return Words(
        "The allocator calls the driver",
        found.takes(f"calls such as {found.largest.place}"),
        "Remove torch.cuda.empty_cache() from the loop. If there is none, keep shapes steady, or set "
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
    )


def _compile(found: Evidence) -> Words:
    return Words(
        "Code is compiled or loaded within the steps",
        f"The host spends {ms(found.time_ns)} ms in {found.largest.place}",
        "If these were the job's first steps, profile later ones. Otherwise TORCH_LOGS=recompiles names what changed.",
    )


def _gc(found: Evidence) -> Words:
    return Words(
        "Python collects garbage",
        f"Collections take {ms(found.time_ns)} ms",
        "Call gc.freeze() after the first steps, and gc.collect() only every few hundred steps.",
    )


def _host(found: Evidence) -> Words:
    most = "all of it" if len(found.places) == 1 else f"{ms(found.largest.time_ns)} ms of it"
    stacks = " A profile with with_stack=True names its functions, and shows garbage collection."
    return Words(
        "The GPU waits for host code",
        f"It has no work for {ms(found.time_ns)} ms in pauses of the host, {most} in {found.largest.place}",
        "Shorten the code in those pauses, or move it to where the GPU has work queued. The saving is for all of it."
        + ("" if found.largest.detail == "stacks" else stacks),
    )


FIXES = (
    Fix("data_loading", _data_loading, "idle", ("data_loading",), host_doubt=0.3, role="stall"),
    Fix("sync", _sync, "idle", ("sync",), host_doubt=0.5, role="symptom"),
    Fix("launch", _launch, "idle", role="symptom"),
    Fix("allocator", _allocator, "idle", ("allocator",), sql_name="stall", role="stall"),
    Fix("compile", _compile, "idle", ("compile",), sql_name="stall", role="stall"),
    Fix("gc", _gc, "idle", ("gc",), sql_name="stall", role="stall", on_cpu=True),
    Fix("host", _host, "idle", host_doubt=0.8, role="symptom", pipeline_sql_name="host_under_transfers"),
)
