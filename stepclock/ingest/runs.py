"""From trace files to a run: ranks, cycles, and what is missing."""

import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import accumulate, count, groupby, pairwise

from stepclock.base.errors import StepclockError
from stepclock.ingest.captures import apart_from_captures
from stepclock.ingest.loaded import Loaded, file_name
from stepclock.ingest.numbering import with_ranks_numbered
from stepclock.ingest.replicas import with_replicas_apart
from stepclock.store.records import CAPTURE_CYCLE, Member, Run, Sidecar, Skipped, StoredWarning

_MINUTE_NS = 60 * 10**9
_DAY_NS = 24 * 60 * _MINUTE_NS
_YEAR_2001_NS = 10**18  # a trace that starts earlier has no date


def assemble(name: str, traces: list[Loaded], sidecars: list[Sidecar], skipped: list[Skipped]) -> Run:
    """The first revision of a run. Raises if the traces cannot be of one job."""
    warnings = _skipped_warnings(skipped) + _manifest_warnings(traces, sidecars)
    traces, captures = apart_from_captures(traces)
    has_gpu_work = any(trace.file.devices for trace in traces)
    traces = traces if has_gpu_work else _without_front_ends(traces, warnings)
    traces = with_replicas_apart(with_ranks_numbered(_without_merged_copies(traces, warnings), warnings))
    members = []
    in_order = sorted(traces, key=lambda trace: (trace.rank, trace.span, trace.path))
    for rank, of_rank in groupby(in_order, key=lambda trace: trace.rank):
        kept = _without_copies(list(of_rank), warnings)
        _refuse_two_jobs(kept, has_gpu_work)
        cycles: dict[object, count[int]] = defaultdict(lambda: count(1))
        members += [Member(trace.file.trace_id, trace.path, rank, next(cycles[trace.process])) for trace in kept]
    warnings += _rank_warnings(traces, has_gpu_work) + _date_warnings(traces)
    if captures:
        members += [
            Member(trace.file.trace_id, trace.path, trace.rank, CAPTURE_CYCLE)
            for trace in sorted(captures, key=lambda trace: trace.path)
        ]
        warnings += _capture_warnings([trace.path for trace in captures if not trace.is_capture])
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
    return Run(name, 1, now, members, sidecars, skipped, warnings)


def _without_front_ends(traces: list[Loaded], warnings: list[StoredWarning]) -> list[Loaded]:
    """Where the workers run on CPUs too, only its file's name tells vLLM's front end from a second job."""
    front_ends = [trace for trace in traces if ".async_llm." in file_name(trace.path)]
    if len(front_ends) == len(traces):
        return traces
    warnings += _skipped_warnings([Skipped(trace.path, "is of the server's front end") for trace in front_ends])
    return [trace for trace in traces if trace not in front_ends]


def _without_merged_copies(traces: list[Loaded], warnings: list[StoredWarning]) -> list[Loaded]:
    """A merged file often lies beside the files that it was made of. Those know their hosts and groups, and so stay.

    Its base of time is that of one of them, so times are compared without it.
    """
    alone = defaultdict(list)
    for trace in traces:
        if trace.file.parts == 1:
            alone[trace.file.pid, *trace.file.devices].append(trace)
    repeats: dict[tuple[str, int], str] = {}  # the path and part of each, and the path of what it repeats
    for part in (trace for trace in traces if trace.file.parts > 1):
        start_ns, end_ns = part.file.start_ns or 0, part.file.end_ns or 0
        within = [
            own
            for own in alone[part.file.pid, *part.file.devices]
            if start_ns <= (own.file.start_ns or 0) and (own.file.end_ns or 0) <= end_ns
        ]
        if any(own.file.start_ns == start_ns for own in within) and any(own.file.end_ns == end_ns for own in within):
            repeats[part.path, part.file.part] = within[0].path
        else:  # the merged file has more of that rank's cycles
            repeats |= {(own.path, 0): part.path for own in within if own.rank == part.rank}
    for path, original in {path: original for (path, _), original in sorted(repeats.items(), reverse=True)}.items():
        message = f"{file_name(path)} and {file_name(original)} hold the same trace. Each repeated trace counts once"
        warnings.append(StoredWarning("duplicate_file", message))
    return [trace for trace in traces if (trace.path, trace.file.part) not in repeats]


def _without_copies(traces: list[Loaded], warnings: list[StoredWarning]) -> list[Loaded]:
    """A trace often lies beside its own gzipped or re-indented copy."""
    kept: dict[object, Loaded] = {}
    for trace in traces:
        first = kept.setdefault(trace.outline, trace)
        if first is not trace:
            message = f"{file_name(trace.path)} is a copy of {file_name(first.path)}, and counts once"
            warnings.append(StoredWarning("duplicate_file", message))
    return list(kept.values())


def _refuse_two_jobs(traces: list[Loaded], has_gpu_work: bool) -> None:
    """A server's front end leaves a trace without GPU work under its worker's rank, which is no conflict."""
    claims = defaultdict(list)
    for trace in traces:
        for device in trace.file.devices if has_gpu_work else [None]:
            claims[device].append(trace)
    for device, claimants in claims.items():
        for earlier, later in pairwise(claimants):
            # Containers reuse process ids, but two cycles of one process cannot run side by side.
            middle = sum(earlier.span) // 2
            if earlier.process != later.process or later.span[0] < middle:
                where = f"rank {later.rank}" + ("" if device is None else f" and device {device}")
                raise StepclockError(
                    f"two processes claim {where}: {earlier.path} and {later.path}. They are two jobs: "
                    "load each as its own run, with `stepclock ingest TRACES --db FILE --run NAME`"
                )


def _rank_warnings(traces: list[Loaded], has_gpu_work: bool) -> list[StoredWarning]:
    warnings = []
    ranks = {trace.rank for trace in traces}
    sizes = {trace.file.world_size for trace in traces if trace.file.world_size}
    if len(sizes) > 1:
        message = f"the traces disagree on the world size ({number_ranges(sizes)}): are they of one job?"
        warnings.append(StoredWarning("world_sizes_differ", message))
    world_size = max(sizes, default=max(ranks) + 1 if len(ranks) > 1 else 0)
    if len(offsets := sorted({trace.rank_offset for trace in traces})) > 1:
        world_size = len(offsets) * offsets[1]
        message = (
            f"the traces are of {len(offsets):,} replicas of a server, whose ranks are numbered one replica after "
            f"another: rank {offsets[1]} is the second's rank 0"
        )
        warnings.append(StoredWarning("replicas", message))
    edges = [-1, *sorted(rank for rank in ranks if rank < world_size), world_size]
    if holes := [(low + 1, high - 1) for low, high in pairwise(edges) if high - low > 1]:
        warnings.append(StoredWarning("missing_ranks", f"missing ranks: {_spell(holes)} (the job has {world_size:,})"))
    if has_gpu_work and (without := ranks - {trace.rank for trace in traces if trace.file.devices}):
        message = f"ranks with no GPU work, left out of the reports: {number_ranges(without)}"
        warnings.append(StoredWarning("ranks_without_gpu_work", message))
    return warnings


def _capture_warnings(paths: list[str]) -> list[StoredWarning]:
    if not paths:
        return []
    more = f" (and {len(paths) - 1:,} more like it)" if len(paths) > 1 else ""
    message = f"{file_name(min(paths))}{more} is left out of the times, and only names the kernels in CUDA graphs"
    return [StoredWarning("capture_file", message)]


def _date_warnings(traces: list[Loaded]) -> list[StoredWarning]:
    """Hosts' clocks can be hours apart. So under a day, ranks are suspect only if their traces differ in length too."""
    by_rank = defaultdict(list)
    for trace in traces:
        if trace.span[0] > _YEAR_2001_NS:
            by_rank[trace.rank].append(trace.span)
    in_order = sorted(by_rank, key=lambda rank: min(by_rank[rank]))
    lengths = [max(end - start for start, end in by_rank[rank]) for rank in in_order]
    ends = accumulate((max(end for _, end in by_rank[rank]) for rank in in_order), max)
    for place, (end_ns, rank) in enumerate(zip(ends, in_order[1:], strict=False), 1):
        if (gap_ns := min(by_rank[rank])[0] - end_ns) < _MINUTE_NS:
            continue
        shorter, longer = sorted([max(lengths[:place]), max(lengths[place:])])
        if gap_ns > _DAY_NS or longer > 2 * shorter:
            gap = f"{gap_ns / _DAY_NS:,.1f} days" if gap_ns > _DAY_NS else f"{gap_ns / _MINUTE_NS:,.1f} minutes"
            message = (
                f"these may be two jobs: the traces of ranks {number_ranges(in_order[place:])} begin {gap} after "
                f"those of ranks {number_ranges(in_order[:place])} end. If so, load each job as its own run"
            )
            return [StoredWarning("dates_differ", message)]
    return []


def _skipped_warnings(skipped: list[Skipped]) -> list[StoredWarning]:
    by_reason = defaultdict(list)
    for file in skipped:
        by_reason[file.reason].append(file_name(file.path))
    messages = [
        f"skipped {names[0]}, which {reason}" + (f" (and {len(names) - 1:,} more like it)" if len(names) > 1 else "")
        for reason, names in by_reason.items()
    ]
    return [StoredWarning("skipped_file", message) for message in messages]


def _manifest_warnings(traces: list[Loaded], sidecars: list[Sidecar]) -> list[StoredWarning]:
    recorded = {
        sidecar.path.removesuffix(file_name(sidecar.path)) + name: sha256
        for sidecar in sidecars
        if sidecar.kind == "manifest"
        for name, sha256 in (json.loads(sidecar.text)["outputs"] or {}).items()
    }
    return [
        StoredWarning("changed_file", f"{file_name(path)} has changed since its manifest was written")
        for path, sha256 in dict.fromkeys((trace.path, trace.file.sha256) for trace in traces)
        if recorded.get(path, sha256) != sha256
    ]


def number_ranges(numbers: Iterable[int]) -> str:
    """Such as "0-3, 7"."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(sorted(numbers)), lambda n: n[1] - n[0])]
    return _spell([(run[0], run[-1]) for run in runs])


def _spell(ranges: list[tuple[int, int]], most: int = 20) -> str:
    shown = [str(low) if low == high else f"{low}-{high}" for low, high in ranges[:most]]
    return ", ".join(shown + ["…"] * (len(ranges) > most))
