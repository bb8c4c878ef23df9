"""The step's time without the profiler, which slows the host."""

from collections.abc import Sequence
from typing import Literal

from stepclock.attribute.replay.sample import Edit, Sample

# What the profiler costs the host, in ns for each recorded event with shapes. From benchmarks/profiler_cost.py.
EVENT_COST_NS = {"op": 2100.0, "annotation": 2100.0, "call": 7000.0, "frame": 300.0}
# A slower host pays more for each. On fast and slow ones alike, the profiler took about half of the time in dispatch.
_SHARE_OF_DISPATCH = 0.52
_SHARE_WITHOUT_SHAPES = 0.48
_LEAST_COST, _MOST_COST = 0.5, 4.0  # times the usual
_LOW_COST, _HIGH_COST = 0.7, 1.2  # the true cost lies between these multiples of the estimate
_MOST_GAP_COST_NS = 300.0  # what the profiler may add between two kernels
_HALVINGS = 7


class Clock:
    """Takes out each event's cost: as estimated for this host, or as much as gives the unprofiled `measured_ns`."""

    def __init__(
        self, sample: Sample, measured_ns: float | None, profiled_ns: float | None, *, has_shapes: bool
    ) -> None:
        self._sample = sample
        self._unedited: dict[float, float] = {}  # the step, by the cost
        self.source: Literal["manifest", "estimate"] = "manifest" if measured_ns else "estimate"
        self._share = _SHARE_OF_DISPATCH if has_shapes else _SHARE_WITHOUT_SHAPES
        self._cost, self._scale = _estimated_cost(sample, self._share), 1.0
        if measured_ns:
            self._cost = self._matching_cost(measured_ns)
            self._scale = measured_ns / self._replayed(self._cost)  # what the host's share does not explain
        elif profiled_ns:  # the sampled steps may be slower than the mean, but no job is slower without the profiler
            self._scale = min(profiled_ns / self._replayed(self._cost * _LOW_COST), 1)

    def step_ns(self, edits: Sequence[Edit] = (), side: int = 0) -> float:
        """`side` is -1 for the shortest that the doubt about the profiler's cost allows, and 1 for the longest."""
        if side == 0 or self.source == "manifest":
            return self._scale * self._replayed(self._cost, edits)
        if side > 0:
            return self._scale * self._replayed(self._cost * _LOW_COST, edits)
        # Compiled code records few events, and yet the profiler can slow it nearly as much as it does dispatch.
        costs = _event_costs(self._cost * _HIGH_COST) | {"kernel": _MOST_GAP_COST_NS}
        return self._scale * max(self._sample.step_ns(edits, costs, self._share), 1)

    def _replayed(self, cost: float, edits: Sequence[Edit] = ()) -> float:
        if not edits and cost in self._unedited:
            return self._unedited[cost]
        step_ns = max(self._sample.step_ns(edits, _event_costs(cost)), 1)
        if not edits:
            self._unedited[cost] = step_ns
        return step_ns

    def _matching_cost(self, measured_ns: float) -> float:
        """The estimated one where that comes within 1%, or where no cost would match."""
        estimated_ns = self._replayed(self._cost)
        if abs(estimated_ns / measured_ns - 1) < 0.01 or estimated_ns < 1.01 * self._replayed(_MOST_COST) > measured_ns:
            return self._cost
        low, high = 0.0, _MOST_COST
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self._replayed(middle) > measured_ns else (low, middle)
        return (low + high) / 2


def _event_costs(multiple: float) -> dict[str, float]:
    return {kind: multiple * usual for kind, usual in EVENT_COST_NS.items()}


def _estimated_cost(sample: Sample, share: float) -> float:
    """As a multiple of the usual cost. Frames only add to the time, so they are left out of the profiler's half."""
    whole_ns = {kind: usual / (1 if kind == "frame" else share) for kind, usual in EVENT_COST_NS.items()}
    multiple = sample.host_ns_per_cost(whole_ns, _MOST_COST)
    return 1 if multiple is None else max(multiple, _LEAST_COST)
