"""Fixes for how ranks work together."""

from stepclock.attribute.advise.fixes.fix import Evidence, Fix, Words
from stepclock.render.text import figure, ms

_OVERLAPPING = {
    "dp": "Overlap it with the backward pass: smaller gradient buckets (DDP's bucket_cap_mb), prefetching in FSDP, "
    "overlap_comm in DeepSpeed, or --overlap-grad-reduce and --overlap-param-gather in Megatron.",
    "tp": "Overlap it with the products beside it: async tensor parallelism in torchtitan, or "
    "--tp-comm-overlap in Megatron.",
    "ep": "Run one microbatch's dispatch under another's compute, as Megatron's "
    "--overlap-moe-expert-parallel-comm does.",
    "cp": "Send the next block of keys and values while attention runs on this one.",
}


def _exposed_comm(found: Evidence) -> Words:
    usual = "Start it with async_op=True, and wait for it only where its result is needed."
    parallelism, _, unmatched = (found.largest.detail or "").partition(" ")
    evidence = (
        f"In typical steps, {'collectives' if unmatched else 'transfers'} are exposed for {ms(found.time_ns)} ms, "
        f"longest in {found.largest.place}. The saving counts only what the step's compute can hide"
    )
    if unmatched:
        evidence += ". Without their peers' calls, some of that may be waiting for other ranks, which cannot be hidden"
    return Words(
        "Communication is not hidden",
        evidence,
        _OVERLAPPING.get(parallelism, usual),
        "Buffers that are in flight need memory.",
    )


def _slow_link(found: Evidence) -> Words:
    place = found.largest
    return Words(
        "Collectives run far below the link's rate",
        f"{place.place} reaches {figure((place.bytes or 0) / max(place.time_ns, 1))} GB/s of bus bandwidth within "
        f"one host, whose GPUs are linked at {place.detail} GB/s",
        "NCCL_DEBUG=INFO shows the transport, which should be P2P. Look for NCCL_P2P_DISABLE, for containers that "
        "cannot see each other's GPUs, and for ranks that share a GPU.",
    )


def _straggler(finding: str, doing: str, remedy: str) -> Fix:
    def words(found: Evidence) -> Words:
        evidence = f"On its own, {found.largest.place} takes {ms(found.largest.time_ns)} ms longer than the other ranks"
        return Words(f"The other ranks wait for one that is {doing}", evidence, remedy)

    return Fix(finding, words, "stragglers", on_cpu=True, role="stall")


def _pipeline_bubble(found: Evidence) -> Words:
    layout = found.largest.detail or ""
    remedy = "Halve that with twice as many microbatches of half the size."
    caution = "Smaller microbatches run less efficiently."
    if "interleaved" not in layout:
        remedy += " Two virtual stages a rank (an interleaved schedule) do so too."
        caution += " Interleaving sends twice as often, which can cost more than it saves."
    evidence = f"With {layout}, the stages wait {ms(found.time_ns)} ms for it to fill and drain"
    return Words("The pipeline's stages wait for each other", evidence, remedy, caution)


# These are found by search.py, and have no changes in SQL.
STRAGGLERS = {
    "data_loading": _straggler(
        "straggler_data_loading", "loading data", "Check its shard, its storage and its loader's workers."
    ),
    "host": _straggler(
        "straggler_host", "busy on the host", "Look for logging, checkpoints or a crowded CPU on that rank."
    ),
    "work": _straggler(
        "straggler_work", "longer in kernels", "Balance the work, or check that GPU's clocks and power."
    ),
}
PIPELINE_BUBBLE = Fix("pipeline_bubble", _pipeline_bubble, "comm")

FIXES = (
    Fix("exposed_comm", _exposed_comm, "comm", ("comm",), doubt=1.5, on_cpu=True),
    Fix("slow_link", _slow_link, "comm", ("comm",), doubt=2),
)
