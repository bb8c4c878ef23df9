"""One trace's part of the graph.

Its moments are: the host's beginning, and its resuming after each wait for the GPU; the start of each piece of work;
and the start of the transfer, for work that meets other ranks. All else lies at a fixed offset from one of those.
"""

from dataclasses import dataclass

import numpy as np

from stepclock.attribute.replay.graph import Delays, Moments, Points
from stepclock.attribute.replay.host import HostClock
from stepclock.attribute.replay.memory import Tally
from stepclock.attribute.replay.timeline import ENQUEUE_NS, NONE, Flags, Places, Timeline, Times
from stepclock.attribute.replay.waits import find_waits


@dataclass(frozen=True)
class Pace:
    """How long things take in one replay."""

    duration: Times  # of each piece of work; of its transfer, where it meets other ranks
    latency: Times  # from its launch to its start, at least
    gap: Times  # after the work before it on its stream
    is_absent: Flags  # work that is not launched, takes no time and meets nobody
    host: HostClock
    is_skipped: Flags  # waits of the host that no longer wait for the GPU


class TraceGraph:
    def __init__(self, timeline: Timeline, moments: Moments, tally: Tally) -> None:
        self.timeline = timeline
        work, members = timeline.work, timeline.members
        self.host_waits, self.work_waits = host, _ = find_waits(timeline, tally)

        self.resumes = moments.add(1 + len(host.resume))
        self.starts = moments.add(len(work.start))
        # When the work gets going: at its start, unless it first waits for other ranks.
        self.transfers = self.starts.copy()
        meeting_work = np.unique(members.work)
        self.transfers[meeting_work] = moments.add(len(meeting_work))

        self._resumed = np.append(timeline.begins, host.resume)  # as measured
        # How many waits lie before each launch. A blocking copy is launched before its own.
        self._waits_passed = np.minimum(
            np.searchsorted(host.arrival, work.launch), np.searchsorted(host.resume, work.turn, "right")
        ).astype(np.int32)

    def measured_pace(self) -> Pace:
        work, members = self.timeline.work, self.timeline.members
        waited = np.zeros(len(work.start))
        np.maximum.at(waited, members.work, members.wait)
        return Pace(
            duration=work.end - work.start - waited,
            latency=self.work_waits.launch_delay,
            gap=self.work_waits.stream_delay,
            is_absent=np.zeros(len(waited), bool),
            host=HostClock.measured(self.host_waits),
            is_skipped=np.zeros(len(self.host_waits.resume), bool),
        )

    def in_order(self) -> Places:
        """The moments of the host and the starts of the work, each after all that it waits for in this trace."""
        turns = np.concatenate([[NONE], self.host_waits.resume, self.timeline.work.turn])
        return np.concatenate([self.resumes, self.starts])[np.argsort(turns, kind="stable")]

    def pin(self, least: Times) -> None:
        """Fixes the moments that wait for nothing at their measured times."""
        work = self.timeline.work
        is_free = work.is_first & (work.launch == NONE)
        is_free[self.work_waits.links.waiter] = False
        least[self.starts[is_free]] = work.start[is_free]
        least[self.resumes[0]] = self.timeline.begins

    def ends(self, pace: Pace) -> Points:
        return Points(self.transfers, np.where(pace.is_absent, 0, pace.duration))

    def delays(self, pace: Pace) -> list[Delays]:
        ends = self.ends(pace)
        return [*self._of_work(pace, ends), *self._of_host(pace, ends)]

    def host_times(self, measured: Times, pace: Pace, times: Times) -> Times:
        """When the host reaches what it reached at `measured`, given the time of every moment."""
        passed = np.searchsorted(self.host_waits.resume, measured, "right")
        next_resume = np.append(times[self.resumes[1:]], np.inf)[passed]
        reached: Times = np.minimum(self._on_host(measured, passed, pace).at(times), next_resume)
        return reached

    def _on_host(self, measured: Times, waits_passed: Places, pace: Pace) -> Points:
        since_resuming = pace.host.reading(measured) - pace.host.reading(self._resumed)[waits_passed]
        return Points(self.resumes[waits_passed], since_resuming)

    def _of_work(self, pace: Pace, ends: Points) -> list[Delays]:
        """Work starts after its launch, the work before it on its stream, and what it awaits on other streams."""
        work, links = self.timeline.work, self.work_waits.links
        launches = self._on_host(work.launch, self._waits_passed, pace)
        # Absent work waits for no launch, unless it opens its stream and so has nothing else to follow.
        absent_latency = np.where(work.is_first & (work.event_id >= 0), np.minimum(pace.latency, 0), NONE)
        latency = np.where(pace.is_absent, absent_latency, pace.latency)

        follower = np.flatnonzero(~work.is_first)
        leader = follower - 1
        gap = np.where(pace.is_absent[follower], 0, pace.gap[follower])
        # A negative gap is an overlap with the work before, and shrinks with that work.
        overlaps = np.flatnonzero(gap < 0)
        gap[overlaps] = np.round(gap[overlaps] * self._remaining_share(leader[overlaps], ends))

        link_delay = np.where(pace.is_absent[links.waiter], np.minimum(links.delay, 0), links.delay)
        return [
            launches.precede(self.starts, latency),
            ends[leader].precede(self.starts[follower], gap),
            ends[links.work].precede(self.starts[links.waiter], link_delay),
        ]

    def _remaining_share(self, rows: Places, ends: Points) -> Times:
        measured = self.timeline.work.end[rows] - self.timeline.work.start[rows]
        meets = self.transfers[rows] != self.starts[rows]  # an overlap with a wait for other ranks stays as it is
        return np.where(meets, 1, ends.offset[rows] / np.maximum(measured, 1))

    def _of_host(self, pace: Pace, ends: Points) -> list[Delays]:
        """The host resumes once it has arrived and done the call's own work, and the awaited work has ended."""
        waits, links = self.host_waits, self.host_waits.links
        arrivals = self._on_host(waits.arrival, np.arange(len(waits.arrival)), pace)
        resumes = self.resumes[1:]
        cost = pace.host.working(waits.resume - waits.cost, waits.resume)
        cost = np.where(pace.is_skipped, np.minimum(cost, ENQUEUE_NS), cost)
        link_delay = np.where(pace.is_skipped[links.waiter], NONE, links.delay + (cost - waits.cost)[links.waiter])
        return [arrivals.precede(resumes, cost), ends[links.work].precede(resumes[links.waiter], link_delay)]
