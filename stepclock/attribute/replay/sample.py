"""A few typical steps of a run, on which fixes are priced."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

import numpy as np

from stepclock.attribute.analysis import Analysis
from stepclock.attribute.replay import straggler
from stepclock.attribute.replay.choice import Choice, choose
from stepclock.attribute.replay.edit import Edit, apply
from stepclock.attribute.replay.fetch import (
    Columns,
    Span,
    fetch_columns,
    of_trace,
    span_parameters,
    timelines,
)
from stepclock.attribute.replay.host import Spans
from stepclock.attribute.replay.job import Job
from stepclock.attribute.replay.laps import Lap, lap_of, period
from stepclock.attribute.replay.memory import Room
from stepclock.attribute.replay.overhead import BIN_NS, EventCosts, Overhead
from stepclock.attribute.replay.timeline import NONE, Cover, Flags, Places, Times, rows_of
from stepclock.attribute.replay.trace import Pace, TraceGraph
from stepclock.base.results import Row
from stepclock.queries.catalog import sql_beside

__all__ = ["Edit", "Sample"]

_sql = sql_beside(__file__)


class Sample:
    """The steps are fetched once, and can then be replayed with many edits.

    `steps` has a row for each sampled step and device: `trace_id`, `rank`, `device`, `step`, `start_ns`, `end_ns`, and
    the host's span from `host_start_ns` to `host_end_ns`. Without steps it has the window, and `step` is None.
    """

    def __init__(self, analysis: Analysis, choice: Choice | None = None) -> None:
        self._session = analysis.session
        self.steps, reaches_end = choice or choose(analysis)
        self._repeats = analysis.has_steps
        self._count = len({row["step"] for row in self.steps})
        by_trace = defaultdict(list)
        for row in self.steps:
            by_trace[row["trace_id"]].append(row)
        self._spans: dict[int, Span] = {
            trace_id: (min(row["host_start_ns"] for row in rows), max(row["host_end_ns"] for row in rows))
            for trace_id, rows in by_trace.items()
        }
        has_peers = self._session.column("SELECT count(DISTINCT rank) > 1 FROM _scope")[0]
        laps = []
        for timeline in timelines(self._session, self._spans, _step_columns(self.steps), meets=has_peers):
            opens, closes = (float(at_ns - timeline.origin_ns) for at_ns in self._spans[timeline.trace_id])
            laps.append(lap_of(timeline, opens, closes) if self._repeats else Lap.once(timeline, opens, closes))
        self._paces: dict[tuple[object, ...], list[Pace]] = {}
        self._job = Job([lap.timeline for lap in laps], Room.of(analysis))
        self._traces = [
            _SampledTrace(trace, lap, pace, by_trace[lap.timeline.trace_id], reaches_end)
            for trace, lap, pace in zip(self._job.traces, laps, self._job.measured, strict=True)
        ]

    @property
    def closing_syncs(self) -> list[tuple[int, int]]:
        """The trace and event of each sync that only ends the profile. No replay waits in these."""
        return [(trace.lap.timeline.trace_id, int(event)) for trace in self._traces for event in trace.skipped_events()]

    def step_ns(
        self, edits: Sequence[Edit] = (), event_cost_ns: EventCosts | None = None, least_overhead: float = 0
    ) -> float:
        """The job's mean step once it has settled, after all the edits, and less the profiler's cost.

        Of two durations for one piece of work, the shorter counts. Hidden work still takes turns on its own stream,
        so the step is no shorter than that. `least_overhead` is the `least_share` of `Overhead.on_host`.
        """
        unedited = self._unprofiled(event_cost_ns or {}, least_overhead)
        edited = [trace.edited(edits, pace) for trace, pace in zip(self._traces, unedited, strict=True)]
        paces = [pace for pace, _ in edited]
        if self._repeats:
            total = period(self._job, [trace.lap for trace in self._traces], paces)
        else:
            total = max(float(replay.end.max() - replay.start.min()) for replay in self._job.replay(paces))
        return max(total, *(hidden_ns for _, hidden_ns in edited)) / self._count

    def host_ns(self, event_cost_ns: EventCosts | None = None) -> float:
        """The host's working time a step, less the profiler's cost, as a mean over the ranks."""
        pairs = zip(self._traces, self._overheads, strict=True)
        return fmean(trace.working_ns(cost.on_host(event_cost_ns or {})) for trace, cost in pairs) / self._count

    def gpu_ns(self) -> float:
        """The time a step in which a GPU runs any work, as a mean over the GPUs. Waiting for peers is not work."""
        return fmean(busy for trace in self._traces for busy in trace.busy_ns()) / self._count

    def host_ns_per_cost(self, event_cost_ns: EventCosts, most: float) -> float | None:
        """Where the host dispatches ops and calls, its working time as a multiple of these costs of its events.

        A stretch counts for at most `most` times its cost, since the rest is other code. None if there are none.
        """
        working_ns, cost_ns = np.sum([cost.dispatching_ns(event_cost_ns, most) for cost in self._overheads], axis=0)
        return float(working_ns / cost_ns) if cost_ns else None

    def like_the_others(self, rank: int) -> Edit:
        """Brings a rank's host and kernels to the pace of the median other rank. Empty unless both are sampled."""
        ranks = {t.rank: straggler.RankSample(t.lap.timeline, t.pace, t.lap.closes) for t in self._traces}
        slow = ranks.pop(rank, None)
        return straggler.like_the_others(self._session, slow, list(ranks.values())) if slow and ranks else Edit()

    def _unprofiled(self, costs: EventCosts, least_overhead: float) -> list[Pace]:
        """Each trace's pace less the profiler's cost. Many edits share a few of these."""
        if not costs:
            return [trace.pace for trace in self._traces]
        if (key := (*costs.items(), least_overhead)) not in self._paces:
            self._paces[key] = []
            for trace, cost in zip(self._traces, self._overheads, strict=True):
                host = trace.pace.host.shortened(cost.on_host(costs, least_overhead))
                self._paces[key].append(replace(cost.off_gpu(trace.pace, costs), host=host))
        return self._paces[key]

    @cached_property
    def _overheads(self) -> list[Overhead]:
        spans = span_parameters(self._spans)
        bins = fetch_columns(self._session, _sql("recorded"), **spans, bin_ns=BIN_NS)
        graph_launches = fetch_columns(self._session, _sql("graph_launches"), **spans)
        return [
            Overhead(
                trace.lap,
                trace.pace.host,
                *(of_trace(rows, trace.lap.timeline.trace_id) for rows in (bins, graph_launches)),
            )
            for trace in self._traces
        ]


class _SampledTrace:
    def __init__(self, graph: TraceGraph, lap: Lap, measured: Pace, steps: list[Row], reaches_end: bool) -> None:
        self.lap, self.rank, self._waits = lap, steps[0]["rank"], graph.host_waits
        spans = sorted({(row["host_start_ns"], row["host_end_ns"]) for row in steps})
        opens, closes = (np.array(spans) - lap.timeline.origin_ns).astype(float).T
        # Between two steps, a server waits for requests.
        outside = Spans(closes[:-1], np.maximum(closes[:-1], opens[1:]), np.zeros(len(spans) - 1))
        self.pace = replace(
            measured,
            is_absent=lap.is_earlier,
            host=measured.host.shortened(outside),
            is_skipped=self._closing_syncs(opens, closes) if reaches_end else measured.is_skipped,
        )

    def edited(self, edits: Sequence[Edit], pace: Pace) -> tuple[Pace, float]:
        """The pace after the edits, and the most hidden work on one stream."""
        return apply(edits, self.lap.timeline, self._waits, pace)

    def skipped_events(self) -> Places:
        return self._waits.event_id[self.pace.is_skipped]

    def working_ns(self, overhead: Spans) -> float:
        clock = self.pace.host.shortened(overhead)
        return float(clock.working(np.array([self.lap.timeline.begins]), np.array([self.lap.closes]))[0])

    def busy_ns(self) -> list[float]:
        """For each device."""
        work = self.lap.timeline.work
        start = np.where(self.pace.is_absent, work.end, work.end - self.pace.duration)
        busy = []
        for device in np.unique(work.device):
            rows = rows_of(work.device, device)
            order = rows.start + np.argsort(start[rows])
            busy.append(Cover(start[order], work.end[order]).total)
        return busy

    def _closing_syncs(self, opens: Times, closes: Times) -> Flags:
        """The device syncs after the trace's last launch, if the other steps end in none: they only end the profile."""
        timeline = self.lap.timeline
        calls, launches = timeline.calls, np.sort(np.append(NONE, timeline.work.launch))
        is_device_sync = np.isin(self._waits.event_id, calls.event_id[calls.is_device_sync])
        step = np.maximum(np.searchsorted(opens, self._waits.arrival, "right") - 1, 0)
        last_launch = launches[np.searchsorted(launches, closes) - 1]
        is_closing = is_device_sync & (self._waits.arrival >= last_launch[step])
        is_only_in_last = len(opens) > 1 and bool((step[is_closing] == len(opens) - 1).all())
        closing: Flags = is_closing & is_only_in_last
        return closing


def _step_columns(steps: list[Row]) -> Columns:
    """In the form of steps.sql."""
    steps = sorted(steps, key=lambda row: (row["trace_id"], row["device"], row["start_ns"]))
    names = {"opens_ns": "host_start_ns", "closes_ns": "host_end_ns"}
    names |= {name: name for name in ("trace_id", "device", "step", "start_ns", "end_ns")}
    columns = {name: np.array([row[source] or 0 for row in steps]) for name, source in names.items()}
    return columns | {"is_chosen": np.ones(len(steps), bool), "has_marker": np.ones(len(steps), bool)}
