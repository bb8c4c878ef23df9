"""What the profiler added to the sampled steps, as the host's spans and the share of each that remains without it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stepclock.attribute.replay.fetch import Columns
from stepclock.attribute.replay.host import HostClock, Spans
from stepclock.attribute.replay.laps import Lap
from stepclock.attribute.replay.timeline import NONE, Times
from stepclock.attribute.replay.trace import Pace

EventCosts = Mapping[str, float]  # ns for each op, call, frame and annotation on the host, and each kernel's gap

BIN_NS = 250_000  # the profiler's cost is taken out of the bin in which its events start
_HOST_KINDS = ("op", "call", "frame", "annotation")
_MOST_OVERHEAD = 0.8  # of the working time in a bin, or of the gap before a kernel
_NEAR_NS = 1_000_000  # further from any event than this, the host is in code that the profiler leaves alone
# Under the profiler, the call that launches a CUDA graph takes a microsecond or more for each kernel. Without it, on an
# H200, the call took 4 to 10 µs for up to 2,000 kernels, and a graph of one kernel took 15 µs with its sync.
_GRAPH_LAUNCH_NS = 20_000


class Overhead:
    """`bins` has one trace's rows of recorded.sql, and `graph_launches` those of graph_launches.sql."""

    def __init__(self, lap: Lap, host: HostClock, bins: Columns, graph_launches: Columns) -> None:
        self._bins, origin_ns = bins, lap.timeline.origin_ns
        self._start = (bins["bin_start_ns"] - origin_ns).astype(float)
        self._end = np.maximum(self._start, np.minimum(self._start + BIN_NS, lap.closes))
        self._working = host.working(self._start, self._end)
        launched, length = (graph_launches["start_ns"] - origin_ns).astype(float), graph_launches["dur_ns"]
        self._graphs = Spans(launched, launched + length, np.minimum(_GRAPH_LAUNCH_NS / length, 1))
        work = lap.timeline.work
        self._is_in_graph = np.isin(work.launch, launched)
        returned = np.append(launched + length, NONE)[np.searchsorted(launched, work.launch)]
        self._follows_call = self._is_in_graph & (work.start < returned + _GRAPH_LAUNCH_NS)

    def on_host(self, costs: EventCosts, least_share: float = 0) -> Spans:
        """Near its events, the profiler takes at least `least_share` of the working time, however few they are."""
        share = np.minimum(self._cost(costs) / np.maximum(self._working, 1), _MOST_OVERHEAD)
        parts = [Spans(self._start, self._end, 1 - share), self._graphs]
        if least_share:
            parts.append(Spans(self._start - _NEAR_NS, self._end + _NEAR_NS, np.full(len(share), 1 - least_share)))
        return Spans(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("start", "end", "kept")))

    def off_gpu(self, pace: Pace, costs: EventCosts) -> Pace:
        """The pace with the delays before its kernels as they are without the profiler."""
        latency = np.where(self._is_in_graph, np.minimum(pace.latency, _GRAPH_LAUNCH_NS), pace.latency)
        gap = np.where(self._follows_call, np.minimum(pace.gap, _GRAPH_LAUNCH_NS), pace.gap)
        gap_cost = np.minimum(costs.get("kernel", 0), _MOST_OVERHEAD * np.maximum(gap, 0))
        return replace(pace, gap=gap - gap_cost, latency=latency)

    def dispatching_ns(self, costs: EventCosts, most: float) -> tuple[float, float]:
        """In the bins with ops and calls: the working time, of at most `most` times their cost, and that cost."""
        cost, dispatches = self._cost(costs), (self._bins["op"] > 0) & (self._bins["call"] > 0)
        return np.minimum(self._working, most * cost)[dispatches].sum(), cost[dispatches].sum()

    def _cost(self, costs: EventCosts) -> Times:
        cost: Times = np.sum([self._bins[kind] * costs.get(kind, 0.0) for kind in _HOST_KINDS], axis=0)
        return cost
